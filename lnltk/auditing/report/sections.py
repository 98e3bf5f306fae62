"""The content of the page's sections, each cut to a size that a person will read."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lnltk.artifacts import UNKNOWN, Kind, Split
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.findings.assessment import Assessment, TagAssessment
from lnltk.auditing.report.cards import card, plain_card
from lnltk.auditing.rows import AuditedRows

if TYPE_CHECKING:
    from lnltk.posterior.checks.estimates import Interval

_SUSPECTS, _BLANKS, _STRAYS, _GROUPS, _GROUP_ROWS = 96, 12, 48, 24, 4
_GRID_CLASSES, _PAIRS, _TABLE_ROWS = 16, 100, 1000


@dataclass(frozen=True)
class Shortlist:
    shown: list[Any]
    total: int


@dataclass(frozen=True)
class ClassNoise:
    name: str
    rows: int
    flagged: int
    wrong: float | None  # the estimated share; None if the class cannot be judged
    mistaken_for: str
    measured: "Interval | None"  # if enough of its rows were drawn


@dataclass(frozen=True)
class Annotator:
    name: str
    votes: int
    agreement: float  # the share of votes that are the row's suggestion
    quality: float | None


@dataclass(frozen=True)
class Confusion:
    """Flagged rows by given label and suggestion. Too many classes for a grid leave it empty."""

    pairs: Shortlist  # of (given, suggested, rows), commonest first
    names: list[str]
    grid: list[list[int]]


@dataclass(frozen=True)
class TagNoise:
    name: str
    rows: int
    wrong: int
    missing: int


def suspects(assessment: Assessment, state: ReviewState) -> Shortlist:
    """The flagged rows that are still to be decided."""
    rows = assessment.order[assessment.open_flags(state)[assessment.order]]
    return Shortlist([card(assessment, row) for row in rows[:_SUSPECTS]], len(rows))


def blanks(assessment: Assessment) -> Shortlist:
    rows = np.flatnonzero((assessment.annotation.kinds == Kind.BLANK) & (assessment.suggested >= 0))
    return Shortlist([card(assessment, row) for row in rows[:_BLANKS]], len(rows))


def classes(assessment: Assessment) -> Shortlist:
    """Noisiest first. A candidate set counts for each of its classes."""
    annotation, names = assessment.annotation, assessment.dataset.classes
    in_set = annotation.kinds[annotation.rows] == Kind.CANDIDATES
    single = np.flatnonzero(assessment.labels != UNKNOWN)
    rows = np.r_[single, annotation.rows[in_set]]
    labels = np.r_[assessment.labels[single], annotation.classes[in_set]]
    counts, wrong, flagged = (
        np.bincount(labels, weights, len(names))
        for weights in (None, assessment.p_wrong[rows], assessment.flagged[rows])
    )
    judged = (counts > 0) & ~assessment.details.too_few & assessment.trustworthy
    wrong_rates = np.where(judged, wrong / counts.clip(min=1), -1)
    given, suggested, _ = _changes(assessment)
    commonest = dict(zip(given[::-1].tolist(), suggested[::-1].tolist(), strict=True))
    rates = [
        ClassNoise(
            names[k],
            int(counts[k]),
            int(flagged[k]),
            float(wrong_rates[k]) if judged[k] else None,
            names[commonest[k]] if k in commonest else "",
            assessment.measured.by_class.get(k) if assessment.measured else None,
        )
        for k in np.argsort(-wrong_rates, kind="stable")[:_TABLE_ROWS].tolist()
    ]
    return Shortlist(rates, len(names))


def tags(assessment: TagAssessment) -> Shortlist:
    """The most often changed first."""
    names = assessment.dataset.classes
    rows = np.bincount(assessment.annotation.classes, minlength=len(names))
    missing, wrong = (each.sum(0) for each in assessment.tag_changes)
    order = np.argsort(-missing - wrong, kind="stable")[:_TABLE_ROWS]
    return Shortlist([TagNoise(names[k], rows[k], wrong[k], missing[k]) for k in order], len(names))


def confusion(assessment: Assessment) -> Confusion | None:
    names = assessment.dataset.classes
    given, suggested, counts = _changes(assessment)
    if not len(counts):
        return None
    commonest = zip(given[:_PAIRS], suggested[:_PAIRS], counts[:_PAIRS].tolist(), strict=True)
    pairs = Shortlist([(names[a], names[b], rows) for a, b, rows in commonest], len(counts))
    involved, places = np.unique([given, suggested], return_inverse=True)
    if len(involved) > _GRID_CLASSES:
        return Confusion(pairs, [], [])
    grid = np.zeros((len(involved), len(involved)), int)
    grid[tuple(places.reshape(2, -1))] = counts
    return Confusion(pairs, [names[k] for k in involved], grid.tolist())


def off_topic(assessment: Assessment) -> Shortlist:
    rows = np.flatnonzero(assessment.off_topic)
    rows = rows[np.argsort(-assessment.off_topic_score[rows], kind="stable")[:_STRAYS]]
    cards = [card(assessment, row) for row in rows.tolist()]
    return Shortlist([replace(each, remarks=[]) for each in cards], int(assessment.off_topic.sum()))


def duplicates(audited: AuditedRows, across_splits: bool) -> Shortlist:
    """Of groups, each a shortlist of cards. Those whose labels differ come first."""
    found, dataset = audited.duplicates, audited.dataset
    firsts = found.firsts[found.is_leaked if across_splits else found.is_repeat]
    is_member = np.isin(found.firsts, firsts) & (across_splits | ~found.is_held_out)
    differs = is_member & (audited.labels != audited.labels[found.firsts])
    groups = np.unique(firsts)
    shown = []
    for group in groups[
        np.argsort(~np.isin(groups, found.firsts[differs]), kind="stable")[:_GROUPS]
    ]:
        members = np.flatnonzero(is_member & (found.firsts == group))
        # One row of each label and split comes first, so that a cut list still shows them.
        kinds = audited.labels[members] + dataset.splits[members].astype(str).astype(object)
        leading = members[np.sort(np.unique(kinds, return_index=True)[1])]
        rows = np.r_[leading, np.setdiff1d(members, leading)][:_GROUP_ROWS].tolist()
        cards = [plain_card(dataset, row, audited.labels[row]) for row in rows]
        for row, each in zip(rows, cards, strict=True):
            each.remarks.extend([Split(dataset.splits[row]).name.lower()] * across_splits)
        shown.append(Shortlist(cards, len(members)))
    return Shortlist(shown, len(groups))


def annotators(assessment: Assessment) -> Shortlist:
    """Least reliable first."""
    annotation, quality = assessment.annotation, assessment.details.annotator_quality
    names = annotation.annotator_names
    is_vote = annotation.annotators != UNKNOWN
    agrees = (annotation.classes == assessment.suggested[annotation.rows])[is_vote]
    votes, agreed = (
        np.bincount(annotation.annotators[is_vote], w, len(names)) for w in (None, agrees)
    )
    active = [each for each in np.argsort(quality, kind="stable").tolist() if votes[each]]
    shown = [
        Annotator(
            names[each],
            int(votes[each]),
            float(agreed[each] / votes[each]),
            float(quality[each]) if assessment.trustworthy else None,
        )
        for each in active[:_TABLE_ROWS]
    ]
    return Shortlist(shown, len(active))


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
