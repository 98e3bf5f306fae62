"""CSV, TSV and their kin."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

from lnltk import limits
from lnltk.errors import InputError
from lnltk.sources.options import SourceOptions
from lnltk.sources.tables.grid import Record, from_records
from lnltk.sources.tables.numbers import read_number
from lnltk.sources.tables.table import Table
from lnltk.sources.tables.text_file import TextFile
from lnltk.wording import flag, hinted

_SEPARATORS = ("\t", ";", ",", "|")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_SAMPLE = 2000
_DECLARATION = re.compile(r"sep=(.)[\r\n]", re.I)  # a first line that Excel understands


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True

    @classmethod
    def of(cls, file: TextFile, options: SourceOptions) -> Self:
        stated, declared = options.separator, _DECLARATION.match(next(file.lines(), ""))
        separator = _SEPARATOR_NAMES.get(stated or "", stated) or (declared and declared[1])
        if not separator:
            fits = {each: cls(each).fit(file) for each in _SEPARATORS}
            separator = max(fits, key=fits.__getitem__) if any(fits.values()) else ","
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(
                f"{flag('separator')} takes one character, `tab` or `space`, not {stated!r}."
            )
        if options.quoting or not file.has_quotes:
            return cls(separator, options.quoting != "none")
        try:
            swallowing = cls(separator).swallowing_line(file)
        except csv.Error:
            # Many programs write tab-separated text with no quoting at all.
            return cls(separator, separator != "\t")
        if swallowing and separator != "\t":
            raise InputError(
                f"{file.name}, line {swallowing}: a quote opens a cell that runs over lines which "
                f"look like rows. If quotes are plain text here, give {flag('quoting', 'none')}. "
                f"If it is one cell, give {flag('quoting', 'csv')}."
            )
        return cls(separator, not swallowing)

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

    def swallowing_line(self, file: TextFile) -> int:
        """Where a quoted cell starts whose every line would be a row by itself; 0 if none does."""
        reader, line = self.reader(file.lines()), 1
        usual: list[list[str]] = []
        spanning = []
        for cells in reader:
            if reader.line_num > line:
                spanning.append((line, reader.line_num, len(cells)))
            elif len(usual) < _SAMPLE:
                usual.append(cells)
            line = reader.line_num + 1
        lines, line = file.lines(), 1
        fits = cache(partial(_row_test, usual))
        for first, last, width in spanning:
            own = list(islice(lines, first - line, last + 1 - line))
            rows, line = [each.split(self.separator) for each in own if each.strip()], last + 1
            if width > 1 and all(len(row) == width and fits(width)(row) for row in rows):
                return first
        return 0

    def records(self, file: TextFile) -> Iterator[Record]:
        reader, line = self.reader(file.tracked_lines()), 1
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
                'closing quote. Write a quote inside a quoted cell as "". If quotes are plain '
                f"text here, give {flag('quoting', 'none')}."
            ) from error


def _row_test(rows: list[list[str]], width: int) -> Callable[[list[str]], bool]:
    """A row has a number where the others do, and a known word where they have only a few."""
    columns = list(zip(*(row for row in rows[1:] if len(row) == width), strict=True))
    values = [{cell.strip() for cell in column} for column in columns]
    numbers = [at for at, seen in enumerate(values) if all(read_number(each, ".") for each in seen)]
    words = [at for at, seen in enumerate(values) if 2 * len(seen) <= len(columns[at])]

    def fits(row: list[str]) -> bool:
        known = [row[at].strip() in values[at] for at in words if at not in numbers]
        known += [read_number(row[at].strip(), ".") is not None for at in numbers]
        return bool(known) and 2 * sum(known) > len(known)

    return fits


def read(path: Path, options: SourceOptions) -> Table:
    file = TextFile.read(path, options.encoding)
    dialect = Dialect.of(file, options)
    table = from_records(dialect.records(file), str(path), "line", options)
    table.findings.notes += file.notes
    if not dialect.quoted and options.quoting is None:
        table.findings.notes.append(
            hinted(
                "Read quotes as plain text, since they do not enclose cells.",
                "If they do, give {}.",
                "quoting",
                "csv",
            )
        )
    return table
