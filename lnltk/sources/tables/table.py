"""A table in memory, whatever its file format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lnltk import limits
from lnltk.artifacts.container import release
from lnltk.progress import tracked
from lnltk.sources.findings import Findings, some
from lnltk.sources.fingerprints import fingerprints
from lnltk.sources.spelling import fold, plain, tidy
from lnltk.wording import flag

TEXT = pa.large_string()
# The first group that a table has decides, so that `x, y, label` is read as meant.
LABEL_NAMES = (("label", "labels"), ("class", "target"), ("y",))
BETWEEN_ITEMS = "\x1e"
_BLOCK_CELLS = 2**20


@dataclass
class Table:
    columns: dict[str, pa.Array]  # text with "" for a blank, or numbers with nulls
    places: np.ndarray  # (N,) where each row is in the file
    unit: str  # what `places` counts: "line" or "row"
    findings: Findings
    positions: dict[str, int] = field(default_factory=dict)  # each column's place in a record
    header_place: int = 0
    # What only some formats state.
    lists: dict[str, pa.Array] = field(default_factory=dict)  # with BETWEEN_ITEMS in the place of |
    pictures: dict[str, pa.Array] = field(default_factory=dict)  # the bytes of image files
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of a column of numbers
    splits: np.ndarray | None = None  # (N,)
    answers: list[str] = field(default_factory=list)  # the columns that annotators filled in
    unsaved: dict[str, np.ndarray] = field(default_factory=dict)  # places of formulas with no value
    id_column: str | None = None
    # For a folder of tables: what was added to each file's places, to keep them apart.
    offsets: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    def raw_text(self, column: str) -> pa.Array:
        release()  # of the columns that were read before, if the table is on disk
        return self.columns[column].cast(TEXT).fill_null("")

    def text(self, column: str) -> pa.Array:
        return pc.utf8_trim_whitespace(self.raw_text(column))

    def take(self, rows: np.ndarray) -> Self:
        def part(columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
            return {name: cells.take(rows) for name, cells in columns.items()}

        return replace(
            self,
            columns=part(self.columns),
            places=self.places[rows],
            lists=part(self.lists),
            pictures=part(self.pictures),
            splits=None if self.splits is None else self.splits[rows],
        )

    def where(self, rows: Sequence[int] | np.ndarray) -> str:
        places = self.places[rows]
        listed = places.tolist()
        if self.offsets:
            files, starts = list(self.offsets), list(self.offsets.values())
            holders = np.searchsorted(starts, places) - 1
            listed = [
                f"{place - starts[at]} of {files[at]}"
                for place, at in zip(listed, holders, strict=True)
            ]
        return f"{self.unit}{'s' * (len(rows) > 1)} {some(listed)}"

    def quote(self, column: str, rows: np.ndarray) -> str:
        """Point at some cells, and show the first."""
        first = str(self.columns[column][int(rows[0])].as_py())[:60]
        return f"column {column!r}, {self.where(rows)} ({first!r})"

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its case and spacing."""
        if name in self.columns:
            return name
        for simplify in (fold, plain):
            matches = [each for each in self.columns if simplify(each) == simplify(name)]
            if len(matches) == 1 and simplify(name):
                return matches[0]
        return None

    def named(self, *names: str) -> list[str]:
        return [column for column in self.columns if plain(column) in names]

    def select(self, wanted: Iterable[str], keyword: str) -> list[str]:
        """The columns that an option names: singly, between commas, or by a pattern with `*`."""
        found: list[str] = []
        for each in wanted:
            for name in [each] if each in self.columns or self.find(each) else each.split(","):
                if "*" in name and name not in self.columns:
                    matches = [one for one in self.columns if fnmatchcase(fold(one), fold(name))]
                else:
                    matches = [match] if (match := self.find(name)) else []
                if not matches:
                    self.findings.problems.append(
                        f"{flag(keyword, name)}: no such column. {self.listing}"
                    )
                found += matches
        return list(dict.fromkeys(found))

    def select_one(self, wanted: str | None, keyword: str) -> str | None:
        found = self.select([] if wanted is None else [wanted], keyword)
        if len(found) > 1:
            self.findings.problems.append(f"{flag(keyword)} takes one column, not {some(found)}.")
        return found[0] if found else None

    @property
    def listing(self) -> str:
        names = list(self.columns)
        if len(names) > 40:
            names[25:-10] = [f"... ({len(names) - 35:,} more) ..."]
        return f"The columns are: {some(names, 40)}."

    def fingerprints(self) -> np.ndarray:
        """(N,) a hash of every cell of the row, whatever the order of the columns."""
        step = max(256, _BLOCK_CELLS // len(self.columns))
        columns = [self.columns[name] for name in sorted(self.columns, key=fold)]
        between, found = pa.scalar("\x1f", TEXT), np.empty(len(self), "U12")
        for start in tracked("Hashing the rows", range(0, len(self), step)):
            cells = [each[start : start + step].cast(TEXT).fill_null("") for each in columns]
            rows = pc.binary_join_element_wise(*cells, between).cast(pa.large_binary())
            found[start : start + step] = fingerprints(rows.to_pylist())
            release()
        return found


def column_names(header: Sequence[object], findings: Findings) -> list[str]:
    """A distinct, tidy name for each column."""
    limits.COLUMNS.check(len(header), findings.name)
    names: dict[str, None] = {}
    repeated = []
    for position, cell in enumerate(header, 1):
        name = tidy(str(cell)) or f"unnamed {position}"
        while name in names:
            name = f"{name} ({position})"
            repeated.append(repr(name))
        names[name] = None
    if repeated:
        findings.notes.append(f"Columns that repeat a name are called {some(repeated)}.")
    return list(names)


def distinct(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """The distinct values in order of appearance, and each cell's index among them."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(cells, pattern, ignore_case=True)
    return found.to_numpy(zero_copy_only=False)
