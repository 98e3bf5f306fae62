"""What the decisions come to. The report and the review page both count with this."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from lnltk.auditing.decisions.changes import decided_changes
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.assessment import Assessment

Pairs = Counter[tuple[str, str]]  # rows, by their old label and their new one


@dataclass(frozen=True)
class Tally:
    decided: int
    relabelled: Pairs
    dropped: int
    problems: list[str]  # for which `apply` would refuse
    open_flags: int  # flagged training rows that have no decision

    @classmethod
    def of(cls, training: Assessment, store: DecisionStore) -> Self:
        names, relabelled, dropped, problems = store.review.names, Pairs(), 0, []
        for row, label in decided_changes(store).items():
            try:
                names.refuse_new(label or ())
            except ValueError as problem:
                problems.append(f"id {store.rows.present.ids[row]}: {problem}")
                continue
            dropped += label is None
            if label is not None and label != store.label(row):
                relabelled[names.spell(store.label(row)), names.spell(label)] += 1
        flags = int(open_flags(training, store.state).sum())
        return cls(len(store.state.decisions), relabelled, dropped, problems, flags)


def open_flags(assessment: Assessment, state: ReviewState) -> np.ndarray:
    """For each of the assessment's rows, whether it is flagged and has no decision."""
    is_decided = np.zeros(len(assessment.dataset.ids), bool)
    is_decided[list(state.decisions)] = True
    return assessment.flagged & ~is_decided[assessment.dataset.train_rows]
