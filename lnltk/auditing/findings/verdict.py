"""An audit's findings in plain words, for the terminal, the report and the review page alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Self

from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.findings.assessment import Assessment
from lnltk.auditing.findings.sentences.checks import about_checks, headline
from lnltk.auditing.findings.sentences.evidence import (
    about_evidence,
    about_related_rows,
    about_target_leakage,
)
from lnltk.auditing.findings.sentences.model import about_model, about_scores
from lnltk.auditing.findings.sentences.rows import (
    about_held_out,
    about_other_findings,
    about_several_labels,
    about_special_rows,
)

if TYPE_CHECKING:
    pass


class Outcome(StrEnum):
    NOISY = "noisy"
    UNFLAGGED = "unflagged"
    UNKNOWN = "unknown"  # the labels cannot be judged, or a column may hide wrong ones


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    headline: str  # what is known, and what to do next
    details: list[str]

    @classmethod
    def of(cls, assessment: Assessment, summary: Mapping[str, Any], state: ReviewState) -> Self:
        undecided = int(assessment.open_flags(state).sum())
        details = [
            *about_several_labels(assessment),
            *about_target_leakage(assessment),
            *about_checks(assessment, undecided),
            *about_model(assessment, summary),
            *about_evidence(assessment, summary),
            *about_related_rows(assessment),
            *about_special_rows(assessment, summary),
            *about_other_findings(summary),
            *about_held_out(summary),
            *about_scores(summary),
        ]
        outcome = Outcome.NOISY if summary["flagged"] else Outcome.UNFLAGGED
        is_hidden = not summary["flagged"] and assessment.details.flagged_without
        if is_hidden or assessment.visible_noise_rate is None:
            outcome = Outcome.UNKNOWN
        return cls(outcome, headline(assessment, undecided), details)
