"""The rows of the review, most suspect first, each with its suggestion and the reason."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lnltk.artifacts import Annotation, Kind, Split
from lnltk.auditing.decisions.export import Ranking
from lnltk.auditing.findings.assessment import Assessment, most_suspect_first
from lnltk.auditing.rows import AuditedRows

OFF_TOPIC, CONFLICT, LEAK = "off topic", "duplicate with another label", "leak across splits"
ASK_AGAIN = "look again"
COMMON_REASONS = ("might be", "checked", ASK_AGAIN, "duplicate", CONFLICT, LEAK)


def ranking(audited: AuditedRows, assessments: Sequence[Assessment]) -> Ranking:
    """The first assessment is of the training rows, and a second of the held-out ones."""
    order = most_suspect_first(np.concatenate([each.p_wrong for each in assessments]))

    def joined(part: Callable[[Assessment], np.ndarray]) -> np.ndarray:
        return np.concatenate([part(each) for each in assessments])[order]

    dataset, rows = audited.dataset, joined(lambda each: each.dataset.train_rows)
    originals = audited.duplicates.originals[rows]
    duplicate_of = np.full(len(rows), "", object)
    duplicate_of[originals >= 0] = dataset.ids[originals[originals >= 0]]
    columns = {
        "suggested": joined(lambda each: each.suggestions.names[each.suggested]),
        "p_wrong": joined(lambda each: each.p_wrong),
        "flagged": joined(lambda each: each.flagged),
        "reason": joined(reasons),
        "off_topic_score": joined(lambda each: each.off_topic_score),
        "duplicate_of": duplicate_of,
    }
    if audited.lists_held_out:
        splits = np.array([each.name.lower() for each in Split], object)
        columns["split"] = splits[dataset.splits[rows]]
    return Ranking(
        rows,
        len(dataset.ids),
        audited.is_held_out[rows],
        joined(lambda each: each.suggestions.labels[each.suggestions.offered]),
        joined(lambda each: each.suggestions.offered != each.suggested),
        columns,
        [row for each in assessments for row in each.to_ask_again.tolist()],
        audited.previews,
    )


def reasons(assessment: Assessment) -> np.ndarray:
    """A short phrase or two for each row. Empty where there is nothing to say."""
    annotation, checked, too_few = assessment.annotation, assessment.checked, assessment.has_too_few
    found = np.full(len(annotation), "", object)

    def add(applies: np.ndarray, phrase: Any) -> None:
        said = found[applies]
        found[applies] = np.where(said == "", said, said + "; ") + phrase

    is_blank, is_set = annotation.kinds == Kind.BLANK, annotation.kinds == Kind.CANDIDATES
    is_disputed, is_tied = _disputes(annotation)
    rows, duplicates = assessment.dataset.train_rows, assessment.duplicates
    add(checked, "checked")
    add(np.isin(rows, assessment.to_ask_again), ASK_AGAIN)
    add(is_blank, "blank label")
    add(assessment.off_topic, OFF_TOPIC)
    add(assessment.conflicting, CONFLICT)
    add(duplicates.is_repeat[rows] & ~assessment.conflicting, "duplicate")
    add(duplicates.has_leak[rows], LEAK)
    add(is_tied, "votes tied")
    add(is_disputed & ~is_tied, "votes differ")
    add(is_set & ~assessment.flagged, "several candidates")
    add(too_few, "too few to judge")
    if not assessment.trustworthy:
        add(~is_blank & ~too_few & ~checked, "cannot be judged")
        return found
    has_suggestion = assessment.flagged | is_blank | (is_set & ~too_few)
    for some, phrases in assessment.suggestion_phrases(
        has_suggestion & ~checked & ~assessment.off_topic
    ):
        add(some, phrases)
    suggestions = assessment.suggestions
    has_runner_up = suggestions.offered != suggestions.suggested
    add(has_runner_up, ("might be " + suggestions.spelled)[suggestions.offered[has_runner_up]])
    return found


def _disputes(annotation: Annotation) -> tuple[np.ndarray, np.ndarray]:
    """Whether a row's votes differ, and whether they have no single winner."""
    has_votes = annotation.kinds == Kind.VOTES
    if not has_votes.any():
        return has_votes, has_votes
    counts = annotation.matrix()
    winners = (counts == counts.max(axis=1, keepdims=True)).sum(axis=1)
    return has_votes & ((counts > 0).sum(axis=1) > 1), has_votes & (winners > 1)
