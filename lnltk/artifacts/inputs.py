"""All that is known about some rows, apart from their labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lnltk.artifacts.container import Tree, release
from lnltk.artifacts.spool import gather

_BLOCK_VALUES = 2**21


@dataclass(frozen=True)
class Column:
    """A table's column, and the features that stand for it."""

    name: str
    role: str  # number, date, category or text
    start: int
    stop: int

    @classmethod
    def of_table(cls, preprocessing: Tree) -> tuple[Self, ...]:
        """In the features' order. Embedded texts and images follow, and are not listed."""
        is_text_embedded = preprocessing.get("embedding", {}).get("text_encoder")
        columns: list[Self] = []
        for each in preprocessing.get("columns", ()):
            if each["width"] and not (is_text_embedded and each["role"] == "text"):
                start = columns[-1].stop if columns else 0
                columns.append(cls(each["name"], each["role"], start, start + each["width"]))
        return tuple(columns)


@dataclass(frozen=True, eq=False)
class RowInputs:
    """The arrays are a dataset's own, and may lie on disk. `rows` picks N of their rows."""

    rows: np.ndarray
    features: np.ndarray | None = None  # (all rows, D)
    columns: tuple[Column, ...] = ()
    groups: np.ndarray | None = None  # (all rows,) rows that share a number stay in one fold
    probs: np.ndarray | None = None  # (all rows, K) from the user's own model; NaN where not given
    opinions: np.ndarray | None = None  # (all rows, M) other labellers' classes
    confidence: np.ndarray | None = None  # (all rows,) the labeller's own
    duplicates: np.ndarray | None = None  # (all rows,) a number that near-duplicates share
    views: tuple[np.ndarray, ...] = ()  # (all rows, any D) other features of the same rows
    hidden: tuple[Column, ...] = ()  # read as zeros

    def without(self, columns: tuple[Column, ...]) -> Self:
        kept = tuple(each for each in self.columns if each not in columns)
        return replace(self, columns=kept, hidden=columns)

    def read(self, places: np.ndarray) -> np.ndarray:
        """A copy of the features of some of the N rows."""
        assert self.features is not None
        block = gather(self.features, self.rows[places], np.float32)
        release(self.features)
        for column in self.hidden:
            block[:, column.start : column.stop] = 0
        return block

    def blocks(self) -> Iterator[np.ndarray]:
        """The features of all N rows, a few at a time."""
        assert self.features is not None
        count = -(-len(self.rows) * self.features.shape[1] // _BLOCK_VALUES)
        return map(self.read, np.array_split(np.arange(len(self.rows)), min(count, len(self.rows))))
