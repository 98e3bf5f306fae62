"""The content of the page's sections, each cut to a size that a person will read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lnltk.artifacts import UNKNOWN, Kind
from lnltk.reports.audit.assessment import Assessment
from lnltk.reports.audit.cards import Card, card

_SUSPECTS, _BLANKS, _GROUPS, _GROUP_ROWS = 96, 12, 24, 6
_MATRIX_CLASSES, _PAIRS, _TABLE_ROWS = 12, 15, 1000


@dataclass(frozen=True)
class Listing:
    shown: list[Any]
    total: int


@dataclass(frozen=True)
class Rate:
    """A class or an annotator, with its estimated share of wrong labels or right votes."""

    name: str
    count: int
    share: float | None  # None if it cannot be judged
    flagged: int = 0
    mistaken_for: str = ""


@dataclass(frozen=True)
class Confusion:
    """Flagged rows by given label (row) and suggestion (column), for the most affected classes."""

    names: list[str]
    counts: list[list[int]]
    largest: int
    pairs: list[tuple[str, str, int]]  # the commonest changes, if the matrix is only a part


@dataclass(frozen=True)
class Conflict:
    example: Card
    rows: Listing  # of (id, label)


def suspects(assessment: Assessment) -> Listing:
    rows = np.flatnonzero(assessment.flagged)
    worst = rows[np.argsort(-assessment.p_wrong[rows], kind="stable")[:_SUSPECTS]]
    return Listing([card(assessment, row) for row in worst], len(rows))


def blanks(assessment: Assessment) -> Listing:
    rows = np.flatnonzero((assessment.annotation.kinds == Kind.BLANK) & assessment.trustworthy)
    return Listing([card(assessment, row) for row in rows[:_BLANKS]], len(rows))


def classes(assessment: Assessment) -> Listing:
    """Noisiest first. A candidate set counts for each of its classes."""
    marks, names = assessment.annotation, assessment.dataset.classes
    in_set = marks.kinds[marks.rows] == Kind.CANDIDATES
    single = np.flatnonzero(assessment.labels != UNKNOWN)
    rows = np.r_[single, marks.rows[in_set]]
    labels = np.r_[assessment.labels[single], marks.classes[in_set]]
    counts, wrong, flagged = (
        np.bincount(labels, weights, len(names))
        for weights in (None, assessment.p_wrong[rows], assessment.flagged[rows])
    )
    judged = (counts > 0) & ~assessment.details["too_few"] & assessment.trustworthy
    shares = np.where(judged, wrong / counts.clip(min=1), -1)
    given, suggested, _ = _changes(assessment)
    commonest = dict(zip(given[::-1].tolist(), suggested[::-1].tolist(), strict=True))
    rates = [
        Rate(
            names[k],
            int(counts[k]),
            float(shares[k]) if judged[k] else None,
            int(flagged[k]),
            names[commonest[k]] if k in commonest else "",
        )
        for k in np.argsort(-shares, kind="stable")[:_TABLE_ROWS].tolist()
    ]
    return Listing(rates, len(names))


def confusion(assessment: Assessment) -> Confusion | None:
    names = assessment.dataset.classes
    given, suggested, counts = _changes(assessment)
    if not len(counts):
        return None
    changes = list(zip(given.tolist(), suggested.tolist(), counts.tolist(), strict=True))
    involved = list(dict.fromkeys(k for first, second, _ in changes for k in (first, second)))
    is_whole = len(involved) <= _MATRIX_CLASSES
    shown = sorted(involved) if is_whole else involved[:_MATRIX_CLASSES]
    by_pair = {(first, second): count for first, second, count in changes}
    pairs = [(names[first], names[second], count) for first, second, count in changes[:_PAIRS]]
    return Confusion(
        [names[k] for k in shown],
        [[by_pair.get((first, second), 0) for second in shown] for first in shown],
        changes[0][2],
        [] if is_whole else pairs,
    )


def conflicts(assessment: Assessment) -> Listing:
    dataset, rows = assessment.dataset, np.flatnonzero(assessment.conflicting)
    groups, firsts = np.unique(assessment.copies[rows], return_index=True)
    shown = []
    for group in groups[np.argsort(firsts)[:_GROUPS]]:
        members = rows[assessment.copies[rows] == group]
        # One row of each label comes first, so that a cut list still shows the conflict.
        leading = members[np.sort(np.unique(assessment.labels[members], return_index=True)[1])]
        listed = [
            (str(dataset.ids[dataset.train_rows[row]]), dataset.classes[assessment.labels[row]])
            for row in np.r_[leading, np.setdiff1d(members, leading)][:_GROUP_ROWS]
        ]
        shown.append(Conflict(card(assessment, members[0]), Listing(listed, len(members))))
    return Listing(shown, len(groups))


def annotators(assessment: Assessment) -> Listing:
    """Least reliable first."""
    marks, quality = assessment.annotation, assessment.details["annotator_quality"]
    names = marks.annotator_names
    votes = np.bincount(marks.annotators[marks.annotators != UNKNOWN], minlength=len(names))
    active = [each for each in np.argsort(quality, kind="stable").tolist() if votes[each]]
    rates = [
        Rate(
            names[each], int(votes[each]), float(quality[each]) if assessment.trustworthy else None
        )
        for each in active[:_TABLE_ROWS]
    ]
    return Listing(rates, len(active))


def roles(assessment: Assessment) -> dict[str, list[str]]:
    by_role: dict[str, list[str]] = {}
    for name, role in assessment.dataset.preprocessing.get("roles", ()):
        by_role.setdefault(role, []).append(name)
    return by_role


def _changes(assessment: Assessment) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flagged rows' pairs of given and suggested class, with their counts, commonest first."""
    rows, width = (
        assessment.flagged & (assessment.labels != UNKNOWN),
        len(assessment.dataset.classes),
    )
    codes = assessment.labels[rows] * width + assessment.suggested[rows]
    pairs, counts = np.unique(codes, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return pairs[order] // width, pairs[order] % width, counts[order]
