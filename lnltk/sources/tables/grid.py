"""Finding the table in a sheet or a text file, among titles, units, totals and empty rows."""

import re
from array import array
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lnltk import limits
from lnltk.errors import InputError
from lnltk.sources.findings import Findings, counted, some
from lnltk.sources.options import SourceOptions
from lnltk.sources.spelling import fold
from lnltk.sources.tables.numbers import is_missing, read_number
from lnltk.sources.tables.spooled import joined_columns
from lnltk.sources.tables.table import LABEL_NAMES, TEXT, Table, column_names
from lnltk.wording import flag, hinted

Record = tuple[int, list[str]]  # the line or row on which it starts, and its cells

_LOOK_AHEAD, _ENOUGH_ROWS = 100, 10
_BLOCK_CELLS, _BLOCK_ROWS = 2**20, 2**15
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|totale|sum|summe|gesamt|average|mean):?", re.I)


def from_records(records: Iterator[Record], name: str, unit: str, options: SourceOptions) -> Table:
    findings, header_row = Findings(name), options.header_row
    empty: list[int] = []
    records = _without_empty(records, empty)
    head = list(islice(records, _LOOK_AHEAD + (header_row or 0)))
    if not head:
        raise InputError(f"{name} is empty. Export it again.")
    start = (
        _header_index(head, header_row, f"{name}, {unit} {header_row}") if header_row != 0 else 0
    )
    if header_row is None and _is_data(head[start:], options):
        header_row = 0
        fact, first = "Found no header, so the columns are called 1, 2, ...", head[start][0]
        hint = f"If {unit} {first} holds their names, give {{}}."
        findings.notes.append(hinted(fact, hint, "header_row", first))
    if header_row == 0:
        width = max(len(row) for _, row in head[start:])
        head.insert(start, (0, [str(each + 1) for each in range(width)]))
    (header_place, header), body = head[start], head[start + 1 :]
    if start:
        note = f"Skipped {counted(start, unit)} above the table ({_filled(head[0][1])[0][:40]!r})."
        if options.header_row is None:
            note = hinted(note, "{} names the header's.", "header_row")
        findings.notes.append(note)
    if header_place and _is_units(body, _label_positions(header, options)):
        findings.notes.append(f"Skipped {unit} {body.pop(0)[0]}, which holds units, not data.")
    header = header + [""] * (_common_width(body) - len(header))
    names = column_names(header, findings)
    rows = _without_footer(chain(body, records), len(_filled(header)), findings, unit)
    places, cells = _gather(rows, header, findings, unit)
    columns = {
        name: column
        for name, title, column in zip(names, header, cells, strict=True)
        if title.strip() or pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py()
    }
    if empty:
        findings.notes.append(f"Skipped {counted(len(empty), 'empty ' + unit)}: {some(empty)}.")
    positions = {name: position for position, name in enumerate(names)}
    return Table(columns, places, unit, findings, positions, header_place)


def _without_empty(records: Iterator[Record], empty: list[int]) -> Iterator[Record]:
    for record in records:
        if any(map(str.strip, record[1])):
            yield record
        else:
            empty.append(record[0])


def _filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def _is_number(cell: str) -> bool:
    return read_number(cell.strip(), ".") is not None


def _common_width(body: list[Record]) -> int:
    """Rows may all end in empty cells that the header lacks."""
    return min((len(cells) for _, cells in body if not cells[-1].strip()), default=0)


def _header_index(head: list[Record], header_row: int | None, where: str) -> int:
    if header_row is not None:
        if header_row not in (places := [place for place, _ in head]):
            raise InputError(
                f"{where} is empty or missing. Give {flag('header_row')} the column names'."
            )
        return places.index(header_row)
    counts = [len(_filled(cells)) for _, cells in head]
    usual = sorted(counts)[len(counts) * 3 // 4]
    for index, (_, cells) in enumerate(head[:-1]):
        # An exported index leaves the first name empty.
        named = counts[index] + (not cells[0].strip())
        if named <= usual / 2:
            continue
        below = next((row for _, row in head[index + 1 :] if len(_filled(row)) > named), [])
        if named >= usual or not below or not _heads(below, head[-1][1]):
            return index
    return len(head) - 1 if counts[-1] > counts[0] else 0


def _heads(cells: list[str], last_row: list[str]) -> bool:
    """Whether a row reads like column names, above data that holds numbers."""
    return not any(map(_is_number, cells)) and any(map(_is_number, last_row))


def _label_positions(header: list[str], options: SourceOptions) -> list[int]:
    stated = [name for each in options.label for name in (each, *each.split(","))]
    patterns = list(map(fold, stated or chain(*LABEL_NAMES)))
    names = enumerate(map(fold, header))
    return [
        at
        for at, name in names
        if any(name == each or fnmatchcase(name, each) for each in patterns)
    ]


def _is_data(head: list[Record], options: SourceOptions) -> bool:
    """Whether the first row is like those below it, down to a class at one end."""
    first = [cell.strip() for cell in head[0][1]]
    rest = [cells for _, cells in head[1:] if len(cells) == len(first) and cells != head[0][1]]
    counting = ([str(at + start) for at in range(len(first))] for start in (0, 1))
    is_named = any(not _is_number(first[at]) for at in _label_positions(first, options))
    if len(rest) < _ENOUGH_ROWS or len(first) < 2 or first in counting or is_named or not first[0]:
        return False
    recurs = []
    for cell, below in zip(first, zip(*rest, strict=True), strict=True):
        values = set(map(str.strip, below))
        recurs.append(cell in values and len(values) <= len(rest) / 2)
        if all(_is_number(each) or is_missing(each) for each in values):
            if not _is_number(cell) and not is_missing(cell):
                return False
        elif len(values) <= len(rest) / 10 and not recurs[-1]:
            return False
    return recurs[0] or recurs[-1]


def _is_units(body: list[Record], labels: list[int]) -> bool:
    """Whether the first row has no label and no number, but words above the columns of numbers."""
    if len(body) < 3 or any(_is_number(each.lstrip(" <>=≤≥~")) for each in body[0][1]):
        return False
    first, *rest = (cells for _, cells in body)
    for cell in (first[at].strip() for at in labels if at < len(first)):
        if not is_missing(cell) and not re.fullmatch(r"\(.*\)|\[.*\]", cell):
            return False
    above_numbers, above_others = [], []
    for position, cell in enumerate(first):
        below = _filled([row[position] for row in rest if position < len(row)])
        if below and all(_is_number(each) or is_missing(each) for each in below):
            above_numbers.append(cell.strip())
        elif cell.strip() in below:
            above_others.append(cell)
    return not above_others and not all(map(is_missing, above_numbers))


def _without_footer(
    records: Iterator[Record], width: int, findings: Findings, unit: str
) -> Iterator[Record]:
    tail = list(islice(records, 5))
    for record in records:
        tail.append(record)
        yield tail.pop(0)
    while tail and _is_footer(tail[-1][1], width):
        place, cells = tail.pop()
        findings.notes.append(f"Skipped {unit} {place} ({_filled(cells)[0][:40]!r}): a footer.")
    yield from tail


def _is_footer(cells: list[str], width: int) -> bool:
    first, *rest = _filled(cells)
    if _TOTAL.fullmatch(first):
        return len(rest) + 1 < width and all(map(_is_number, rest))
    is_remark = len(cells) == 1 or (width > 3 and not rest and " " in first)
    return width > 2 and is_remark and not _is_number(first)


def _gather(
    records: Iterator[Record], header: list[str], findings: Findings, unit: str
) -> tuple[np.ndarray, list[pa.Array]]:
    """Turn rows into columns, a block at a time: Python's strings are many times larger."""
    width, named = len(header), max(i for i, title in enumerate(header, 1) if title.strip())
    places = array("q")
    short, long, repeats = [], [], []

    def as_columns(pending: list[str]) -> list[pa.Array]:
        limits.ROWS.check(len(places), findings.name)
        flat = pa.array(pending, TEXT)
        return [flat.take(np.arange(i, len(flat), width)) for i in range(width)]

    def blocks() -> Iterator[list[pa.Array]]:
        pending: list[str] = []
        for place, cells in records:
            if cells == header:
                repeats.append(place)
                continue
            if len(cells) != width:
                if _filled(cells[width:]):
                    long.append(place)
                elif len(cells) < named:
                    short.append(place)
                cells = cells[:width] + [""] * (width - len(cells))
            places.append(place)
            pending += cells
            if len(pending) >= _BLOCK_CELLS or not len(places) % _BLOCK_ROWS:
                yield as_columns(pending)
                pending = []
        yield as_columns(pending)

    columns = joined_columns(blocks())
    if long:
        raise InputError(
            f"{findings.name}, {unit} {some(long)}: more cells than the header's {width}. Put "
            f"quotes around cells that hold the separator, or give {flag('separator')} or "
            f"{flag('header_row')}."
        )
    if short:
        findings.notes.append(
            f"Fewer cells than the header on {unit} {some(short)}: the last ones count as blank."
        )
    if repeats:
        findings.notes.append(f"Skipped the header's repeat on {unit} {some(repeats)}.")
    return np.array(places, np.int64), columns
