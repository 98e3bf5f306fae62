"""CSV, TSV and their kin."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

from lnltk import limits
from lnltk.errors import InputError
from lnltk.sources.options import SourceOptions
from lnltk.sources.tables.grid import Record, from_records
from lnltk.sources.tables.table import Edits, Table
from lnltk.sources.tables.text_file import TextFile

_SEPARATORS = ("\t", ";", ",", "|")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_DECLARATION = re.compile(r"sep=(.)[\r\n]", re.I)  # a first line that Excel understands


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool = True

    @classmethod
    def of(cls, file: TextFile, stated: str | None) -> Self:
        declared = _DECLARATION.match(next(file.lines(), ""))
        separator = _SEPARATOR_NAMES.get(stated or "", stated) or (declared and declared[1])
        if not separator:
            fits = {each: cls(each).fit(file) for each in _SEPARATORS}
            separator = max(fits, key=fits.__getitem__) if any(fits.values()) else ","
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(f"--separator takes one character, `tab` or `space`, not {stated!r}.")
        # Many programs write tab-separated text with no quoting, and its quotes need not pair up.
        return cls(separator, separator != "\t" or cls(separator).quotes_pair_up(file))

    def reader(self, lines: Iterator[str], strict: bool = True) -> Any:
        csv.field_size_limit(limits.CELL_LENGTH.most)
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=self.separator, quoting=quoting, skipinitialspace=True, strict=strict
        )

    def fit(self, file: TextFile) -> int:
        """How many of the first rows this separator cuts into equally many cells."""
        widths: list[int] = []
        with suppress(csv.Error):
            widths += (len(row) for row in self.reader(islice(file.lines(), 500), False) if row)
        agreeing = max(Counter(width for width in widths if width > 1).values(), default=0)
        return agreeing if agreeing * 3 >= len(widths) else 0

    def quotes_pair_up(self, file: TextFile) -> bool:
        try:
            return b'"' not in file.data or all(True for _ in self.reader(file.lines()))
        except csv.Error:
            return False

    def records(self, file: TextFile) -> Iterator[Record]:
        reader, line = self.reader(file.lines()), 1
        try:
            for cells in reader:
                if line > 1 or not _DECLARATION.fullmatch(self.separator.join(cells) + "\n"):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                limits.CELL_LENGTH.check(limits.CELL_LENGTH.most + 1, f"{file.name}, line {line}")
            raise InputError(
                f"{file.name}, line {line}: a quoted cell is not closed, or text follows its "
                'closing quote. Write a quote inside a quoted cell as "".'
            ) from error

    def with_cell(self, record: str, position: int, value: str) -> str:
        """The record's text with one cell replaced, and every other character kept."""
        body = record.rstrip("\r\n")
        separator = re.escape(self.separator)
        quoted = r' *"(?:[^"]|"")*+"|' if self.quoted else ""
        cells = re.findall(f"({quoted}[^{separator}]*){separator}", body + self.separator)
        cells += [""] * (position + 1 - len(cells))
        old = cells[position].lstrip(" ")
        if self.quoted and (old.startswith('"') or re.search(f'["\r\n{separator}]', value)):
            value = '"' + value.replace('"', '""') + '"'
        cells[position] = cells[position].removesuffix(old) + value
        return self.separator.join(cells) + record[len(body) :]


def read(path: Path, options: SourceOptions) -> Table:
    file = TextFile.read(path, options.encoding)
    records = _Dialect.of(file, options.separator).records(file)
    table = from_records(records, str(path), "line", options.header_row)
    table.findings.notes += file.notes
    return table


def rewrite(path: Path, out: Path, table: Table, edits: Edits, options: SourceOptions) -> None:
    file = TextFile.read(path, options.encoding)
    dialect = _Dialect.of(file, options.separator)
    position = table.positions.get(edits.column, len(table.positions))
    labels = edits.labels
    if edits.column not in table.columns:
        labels = labels | {table.header_place: edits.column}

    def edited() -> Iterator[str]:
        lines, reader, place = file.lines(), dialect.reader(file.lines()), 1
        for _ in reader:
            record = "".join(islice(lines, reader.line_num + 1 - place))
            if place in labels:
                record = dialect.with_cell(record, position, labels[place])
            if place not in edits.dropped:
                yield record
            place = reader.line_num + 1

    file.write_like(out, edited())
