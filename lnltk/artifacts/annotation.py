"""One type for a label, a candidate set, votes, tags and no label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

UNKNOWN = -1
NO_CLASS = -2  # the true label of a row from outside the classes
UNNAMED = "(unnamed)"  # the annotator of votes that may each be someone else's


class Kind(IntEnum):
    """What a row's entries in an annotation mean."""

    BLANK = 0
    LABEL = 1
    CANDIDATES = 2
    VOTES = 3
    TAGS = 4  # all of them apply, and no others. Either every row has this kind, or none does

    @property
    def plural(self) -> str:
        return ("unlabelled rows", "single labels", "candidate sets", "votes", "multi-label rows")[
            self
        ]


@dataclass(frozen=True, eq=False)
class Annotation:
    """What was said about N rows, as a sparse matrix of rows x classes.

    Each of its M entries says that a row was given a class. They are sorted by row.
    """

    class_count: int
    kinds: np.ndarray  # (N,) a Kind per row
    rows: np.ndarray  # (M,)
    classes: np.ndarray  # (M,)
    annotators: np.ndarray  # (M,) an index into annotator_names; UNKNOWN unless a vote
    annotator_names: tuple[str, ...] = ()

    @classmethod
    def from_entries(
        cls,
        row_count: int,
        class_count: int,
        rows: np.ndarray,
        classes: np.ndarray,
        annotators: np.ndarray | None = None,
        annotator_names: Sequence[str] = (),
    ) -> Self:
        """Entries with an annotator are votes. A row's others are its label or its candidates."""
        rows, classes = np.asarray(rows, np.int64), np.asarray(classes, np.int32)
        if annotators is None:
            annotators = np.full(len(rows), UNKNOWN)
        annotators = np.asarray(annotators, np.int32)
        kinds = np.bincount(rows, minlength=row_count).clip(max=Kind.CANDIDATES).astype(np.uint8)
        kinds[rows[annotators != UNKNOWN]] = Kind.VOTES
        order = np.lexsort((classes, annotators, rows))
        entries = rows[order], classes[order], annotators[order]
        return cls(class_count, kinds, *entries, tuple(annotator_names))

    @classmethod
    def from_labels(cls, labels: np.ndarray, class_count: int) -> Self:
        """`labels` is (N,), with UNKNOWN for an unlabelled row."""
        rows = np.flatnonzero(labels != UNKNOWN)
        return cls.from_entries(len(labels), class_count, rows, labels[rows])

    @classmethod
    def from_candidates(cls, candidates: np.ndarray) -> Self:
        """`candidates` is (N, K), true or 1 for a candidate."""
        rows, classes = np.nonzero(candidates)
        return cls.from_entries(len(candidates), candidates.shape[1], rows, classes)

    @classmethod
    def from_votes(cls, votes: np.ndarray, class_count: int, names: Sequence[str] = ()) -> Self:
        """`votes` is (N, annotators), with UNKNOWN where an annotator cast none."""
        rows, annotators = np.nonzero(votes != UNKNOWN)
        names = names or [str(column) for column in range(votes.shape[1])]
        classes = votes[rows, annotators]
        return cls.from_entries(len(votes), class_count, rows, classes, annotators, names)

    def as_tags(self) -> Self:
        return replace(self, kinds=np.full_like(self.kinds, Kind.TAGS))

    @property
    def is_tags(self) -> bool:
        return bool((self.kinds[:1] == Kind.TAGS).any())

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Stack annotations; those that hold votes must name the same annotators."""
        starts = np.cumsum([0, *map(len, parts)])
        return cls.from_entries(
            int(starts[-1]),
            parts[0].class_count,
            np.concatenate([part.rows + starts[place] for place, part in enumerate(parts)]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.annotators for part in parts]),
            max((part.annotator_names for part in parts), key=len),
        )

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, rows: np.ndarray) -> Self:
        """The annotation of the given distinct rows, in that order."""
        if len(rows) == len(self) and (np.diff(rows) > 0).all():
            return self
        place = np.full(len(self), UNKNOWN)
        place[rows] = np.arange(len(rows))
        kept = place[self.rows] != UNKNOWN
        entries = place[self.rows[kept]], self.classes[kept], self.annotators[kept]
        taken = self.from_entries(len(rows), self.class_count, *entries, self.annotator_names)
        return taken.as_tags() if self.is_tags else taken

    def present_kinds(self) -> frozenset[Kind]:
        return frozenset(Kind(kind) for kind in np.unique(self.kinds))

    def matrix(self) -> np.ndarray:
        """(N, K) float32: 1 at a label or a candidate, a count for votes, zeros for a blank."""
        counts = np.zeros((len(self), self.class_count), np.float32)
        np.add.at(counts, (self.rows, self.classes), 1)
        return counts

    def labels(self) -> np.ndarray:
        """(N,) each row's label or majority vote; UNKNOWN for candidate sets, tags and blanks.

        Tied votes go to the tied class that was voted for first, in annotator order.
        """
        labels = np.full(len(self), UNKNOWN, np.int64)
        if self.kinds.max(initial=0) <= Kind.LABEL:
            labels[self.rows] = self.classes
            return labels
        _, first, votes = np.unique(
            self.rows * self.class_count + self.classes, return_index=True, return_counts=True
        )
        ranked = first[np.lexsort((first, -votes, self.rows[first]))]
        rows, best = np.unique(self.rows[ranked], return_index=True)
        labels[rows] = self.classes[ranked[best]]
        labels[np.isin(self.kinds, (Kind.CANDIDATES, Kind.TAGS))] = UNKNOWN
        return labels

    def agrees(self, labels: np.ndarray) -> np.ndarray:
        """(N,) whether `labels` is each row's label, majority vote or one of its candidates."""
        is_given = np.zeros(len(self), bool)
        is_given[self.rows[self.classes == labels[self.rows]]] = True
        return np.where(self.kinds == Kind.VOTES, self.labels() == labels, is_given)
