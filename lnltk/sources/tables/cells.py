"""The cells of feature columns, read according to their roles."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from lnltk.artifacts import Blobs, spool
from lnltk.artifacts.container import release
from lnltk.progress import tracked
from lnltk.sources.column_roles import Role
from lnltk.sources.findings import counted
from lnltk.sources.images import pack_images
from lnltk.sources.options import SourceOptions
from lnltk.sources.tables import dates, numbers
from lnltk.sources.tables.image_files import ImageFiles
from lnltk.sources.tables.table import TEXT, Table
from lnltk.wording import flag

Values: TypeAlias = np.ndarray | pa.Array  # float64 with NaN for numbers and dates, else text
# The `decimal` mark, the `date_order`, and the columns of `abbreviated` numbers such as 1.2k.
Formats: TypeAlias = dict[str, Any]

_SAMPLE, _MOST_FILES = 5000, 100


def read_cells(
    table: Table, roles: Mapping[str, str], options: SourceOptions, usual: Formats | None = None
) -> tuple[dict[str, Values], Formats]:
    """Each column's values, and the formats that the table was found to use.

    `usual` has the formats of the training table, if these are new rows. What a column leaves open
    is settled by the other columns, and failing them by those.
    """
    # Trimmed text is a copy, so only one column's is held at a time.
    written = {name: role for name, role in roles.items() if not _is_typed(table, name, role)}
    decimal_marks, orders, abbreviated = {}, {}, []
    for name, role in written.items():
        if role == Role.NUMBER:
            cells = table.text(name)
            first, rest = cells[:_SAMPLE], cells[_SAMPLE:]
            decimal_marks[name] = numbers.decimal_mark(first) or numbers.decimal_mark(rest.unique())
            abbreviated += [name] * (usual is None and numbers.are_abbreviated(cells))
        elif role == Role.DATE:
            orders[name] = dates.date_order(table.text(name))
    # A few new rows may not show that 5M is millions, and the model has learnt it one way.
    usual = {"abbreviated": abbreviated} if usual is None else usual
    formats: Formats = {
        "abbreviated": usual.get("abbreviated", []),
        "decimal": options.decimal or _agreed(decimal_marks) or usual.get("decimal"),
        "date_order": options.date_order or _agreed(orders) or usual.get("date_order"),
    }
    values: dict[str, Values] = {}
    is_large = spool.is_large(8 * len(table) * len(roles))
    for name, role in tracked("Reading the columns", list(roles.items())):
        if name not in written:
            typed = (
                table.columns[name].cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            )
            values[name] = np.where(np.isfinite(typed), typed, np.nan)
        elif role == Role.NUMBER:
            mark = options.decimal or decimal_marks[name] or formats["decimal"]
            values[name] = _numbers(
                table, name, table.text(name), mark, name in formats["abbreviated"]
            )
        elif role == Role.DATE:
            order = options.date_order or orders[name] or formats["date_order"]
            values[name] = _dates(table, name, table.text(name), order)
        else:
            cells, raw = table.text(name), table.columns[name]
            values[name] = raw if cells.equals(raw) else cells
        # Each file stays open, and a process may have only so many.
        if is_large and len(values) <= _MOST_FILES and isinstance(values[name], np.ndarray):
            values[name] = spool.spooled([values[name]]).view(np.float64)
    return values, {key: each for key, each in formats.items() if each}


def read_texts(cells: pa.Array) -> Blobs:
    def encoded(start: int) -> list[bytes]:
        release()
        return cells[start : start + _SAMPLE].cast(pa.large_binary()).to_pylist()

    return Blobs.pack(chain.from_iterable(map(encoded, range(0, len(cells), _SAMPLE))))


def read_images(table: Table, column: str, files: ImageFiles) -> Blobs:
    """Unreadable files become problems of the table."""
    cells = table.text(column).to_pylist()
    packed = pack_images(table.pictures[column] if column in table.pictures else files.paths(cells))
    for row, fault in packed.faults.items():
        place = table.quote(column, np.array([row]))
        table.findings.problems.append(f"{place}: {fault if cells[row] else 'no image is named'}.")
    table.findings.notes += packed.notes
    return packed.images


def _is_typed(table: Table, name: str, role: str) -> bool:
    return role == Role.NUMBER and table.columns[name].type != TEXT


def _agreed(found: Mapping[str, str | None]) -> str | None:
    shown = set(found.values()) - {None}
    return shown.pop() if len(shown) == 1 else None


def _numbers(
    table: Table, name: str, cells: pa.Array, mark: str | None, abbreviated: bool
) -> np.ndarray:
    if mark is None and len(unclear := np.flatnonzero(numbers.depends_on_mark(cells))):
        table.findings.problems.append(
            f"{table.quote(name, unclear)}: the comma may mark thousands or decimals. Give "
            f"{flag('decimal', '.')} for thousands, or {flag('decimal', ',')} for decimals."
        )
    return _with_strays_noted(
        table, name, cells, numbers.parse_numbers(cells, mark or ".", abbreviated), "number"
    )


def _dates(table: Table, name: str, cells: pa.Array, order: str | None) -> np.ndarray:
    if order is None and len(unclear := np.flatnonzero(dates.depends_on_order(cells))):
        table.findings.problems.append(
            f"{table.quote(name, unclear)}: the day or the month may come first. Give "
            f"{flag('date_order', 'dmy')} or {flag('date_order', 'mdy')}."
        )
    return _with_strays_noted(table, name, cells, dates.parse_dates(cells, order or "dmy"), "date")


def _with_strays_noted(
    table: Table, name: str, cells: pa.Array, values: np.ndarray, role: str
) -> np.ndarray:
    unread = np.flatnonzero(np.isnan(values))
    strays = unread[~numbers.missing(cells.take(unread))]
    if len(strays) > 1 and len(unread) == len(values):
        table.findings.problems.append(f"{table.quote(name, strays)}: expected a {role}.")
    elif len(strays):
        table.findings.notes.append(
            f"Read {counted(len(strays), 'cell')} as missing, for holding no {role} like the "
            f"others: {table.quote(name, strays)}."
        )
    return values
