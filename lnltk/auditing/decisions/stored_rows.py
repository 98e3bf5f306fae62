"""Row identity: each row gets a key, which it keeps while the source changes around it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lnltk.auditing.decisions.column_matching import match_columns
from lnltk.auditing.decisions.decision import Action
from lnltk.auditing.decisions.fingerprint import Fingerprint
from lnltk.auditing.decisions.matching import (
    Fate,
    Snapshot,
    match_returned_rows,
    match_rows,
)
from lnltk.auditing.decisions.row_hashes import occurrences
from lnltk.auditing.decisions.source_rows import SourceRows, as_numbers
from lnltk.sources.fingerprints import fingerprint

# A label column under a new name must still have this share of its undecided cells.
_LEAST_RENAMED_AGREEMENT = 0.99
# More equal rows than this are hardly duplicates, but rows with nothing besides their label.
_MOST_INTERCHANGEABLE = 20


@dataclass(frozen=True, eq=False)
class StoredRows:
    """The source's rows as the store last saw them, and the decided ones that have gone."""

    present: Snapshot
    missing: tuple[Snapshot, ...]
    content_hash: str
    version: int  # 32 bits, which start the key of each row that was first seen in this version

    @classmethod
    def of(cls, source: SourceRows, with_cells: bool) -> Self:
        version = int(source.content_hash[:8], 16)
        return cls(_snapshot(source, version, with_cells), (), source.content_hash, version)

    def positions(self, keys: Iterable[int]) -> list[int]:
        """-1 for a row that is not in the source now."""
        wanted, known, order = np.fromiter(keys, np.uint64), self.present.keys, self._key_order
        found = order[np.searchsorted(known, wanted, sorter=order) % len(known)]
        return np.where(known[found] == wanted, found, -1).tolist()

    def locate(self, lines: Sequence[Fingerprint]) -> list[int]:
        """The position of each line's row, or -1. A line from another store is found by content."""
        found = self.positions(line.key for line in lines)
        for at, line in enumerate(lines):
            if found[at] < 0 and line.key not in self.missing_keys:
                equal = self.rows_with(line.content)
                # Once one of several equal rows has gone, a drop must not hit another.
                may_be_done = len(equal) < line.count and line.action in (None, Action.DROP)
                if line.index < len(equal) and not may_be_done:
                    is_clear = (
                        len(equal) <= _MOST_INTERCHANGEABLE or equal[line.index] == line.position
                    )
                    found[at] = equal[line.index] if is_clear else -1
        return found

    def rows_with(self, content: str) -> list[int]:
        """The positions of the rows that have this fingerprint, in order."""
        order, contents = self._by_content
        start, stop = (np.searchsorted(contents, content, side) for side in ("left", "right"))
        return order[start:stop].tolist()

    @cached_property
    def missing_keys(self) -> frozenset[int]:
        return frozenset(key for each in self.missing for key in each.keys.tolist())

    @cached_property
    def equal_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place among the rows that equal it in every cell, and their number."""
        groups = np.unique(as_numbers(self.present.fingerprints), return_inverse=True)[1]
        return occurrences(groups).astype(np.int32), np.bincount(groups).astype(np.int32)[groups]

    def following(
        self, source: SourceRows, decided: Iterable[tuple[int, Fate]]
    ) -> tuple[Self, dict[str, str]]:
        """The source's rows with their keys, and the present name of each earlier column.

        `decided` has the key and the fate of each decision's row.
        """
        old = self.present
        version = int(fingerprint(f"{self.version} {source.content_hash}".encode())[:8], 16)
        new = _snapshot(source, version, with_cells=True)
        columns = match_columns(old.cells, new.cells, old.labelling_columns)
        fate_of = dict(sorted(decided))  # the gravest, if several label columns decide a row
        fates = np.zeros(len(old.keys) + 1, np.int8)
        fates[self.positions(fate_of)] = list(fate_of.values())
        is_decided = fates[:-1] != Fate.UNDECIDED
        if np.array_equal(old.fingerprints, new.fingerprints):
            found, version = np.arange(len(old.keys)), self.version
        else:
            found = match_rows(old, new, columns, fates[:-1])
        columns = _without_replaced_labels(old, new, columns, np.where(is_decided, -1, found))

        is_free, missing = np.ones(len(new.keys), bool), []
        new.keys[found[found >= 0]], is_free[found[found >= 0]] = old.keys[found >= 0], False
        for gone in self.missing:
            back = match_returned_rows(gone, new, is_free)
            new.keys[back[back >= 0]], is_free[back[back >= 0]] = gone.keys[back >= 0], False
            missing.append(gone.take(back < 0))
        missing.append(old.take(is_decided & (found < 0)))
        labelling = {columns[name] for name in old.labelling_columns & columns.keys()}
        new = replace(new, labelling_columns=new.labelling_columns | labelling)
        kept = tuple(each for each in missing if len(each.keys))
        return type(self)(new, kept, source.content_hash, version), columns

    @cached_property
    def _key_order(self) -> np.ndarray:
        return np.argsort(self.present.keys)

    @cached_property
    def _by_content(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.present.fingerprints, kind="stable")
        return order, self.present.fingerprints[order]


def versions_of(keys: np.ndarray) -> np.ndarray:
    """The version of the source in which each row was first seen."""
    return keys >> np.uint64(32)


def _snapshot(source: SourceRows, version: int, with_cells: bool) -> Snapshot:
    keys = np.uint64(version << 32) + np.arange(len(source.ids), dtype=np.uint64)
    cells = source.hash_cells() if with_cells else {}
    return Snapshot(keys, source.ids, source.fingerprints, cells, source.labelling_columns)


def _without_replaced_labels(
    old: Snapshot, new: Snapshot, columns: dict[str, str], found: np.ndarray
) -> dict[str, str]:
    """A new column may hold the same classes about as often, and still be another labelling."""
    rows, kept = np.flatnonzero(found >= 0), dict(columns)
    for name in old.labelling_columns & columns.keys() if len(rows) else ():
        before, now = old.cells[name][rows], new.cells[columns[name]][found[rows]]
        agreement = np.mean(before.astype(np.uint32) == now.astype(np.uint32))
        if columns[name] != name and agreement < _LEAST_RENAMED_AGREEMENT:
            del kept[name]
    return kept
