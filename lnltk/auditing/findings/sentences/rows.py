"""Kinds of rows that are worth knowing about."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lnltk.artifacts import Kind
from lnltk.auditing.findings.assessment import Assessment, TagAssessment
from lnltk.sources.findings import counted, some
from lnltk.wording import flag

if TYPE_CHECKING:
    pass


def about_several_labels(assessment: Assessment) -> Iterator[str]:
    is_table = assessment.dataset.preprocessing.get("source") == "table"
    if is_table and (rows := int((assessment.annotation.kinds == Kind.CANDIDATES).sum())):
        yield (
            f"Several labels in a cell ({counted(rows, 'row')}) were read as candidates, of which "
            f"one is right. If all of them apply, audit again with {flag('multi_label', True)}."
        )


def about_other_findings(summary: Mapping[str, Any]) -> Iterator[str]:
    if outliers := summary["off_topic"]:
        yield (
            f"Off topic, as they resemble no class: {counted(outliers, 'row')}. They are not "
            "flagged. Drop those that do not belong."
        )
    if repeats := summary["near_duplicates"]:
        yield f"Duplicates or near-duplicates of an earlier row: {counted(repeats, 'row')}."
    if leaked := summary["leaked"]:
        yield (
            f"Leaked, with a duplicate among the training rows: {counted(leaked, 'held-out row')}."
        )


def about_held_out(summary: Mapping[str, Any]) -> Iterator[str]:
    if "held_out_rows" not in summary:
        return
    rows = counted(summary["held_out_rows"], "validation and test row")
    if not summary["held_out_trustworthy"]:
        yield f"The {rows} cannot be judged."
        return
    yield (
        f"Flagged among the {rows}: {summary['held_out_flagged']:,}. They change only by your own "
        "decisions, since labels that were chosen by a model would flatter it."
    )


def about_special_rows(assessment: Assessment, summary: Mapping[str, Any]) -> Iterator[str]:
    if isinstance(assessment, TagAssessment) and summary["flagged"]:
        missing, wrong = (int(each.sum()) for each in assessment.tag_changes)
        yield f"The suggestions add {counted(missing, 'missing tag')} and remove {wrong:,}."
    if blanks := summary["unlabelled"]:
        suggestion = ", each with a suggestion" * assessment.trustworthy
        yield f"Without a label: {counted(blanks, 'row')}, last in the review{suggestion}."
    if conflicting := summary["conflicting_rows"]:
        yield f"Duplicates with conflicting labels: {counted(conflicting, 'row')}."
    if rare := [assessment.dataset.classes[k] for k in np.flatnonzero(assessment.details.too_few)]:
        yield f"Classes with too few rows to judge: {some(rare)}."
    if kept := summary["decisions_kept"]:
        swept = f" Sweeps made {summary['swept']:,} of them, which teach and measure nothing."
        yield f"On record: {counted(kept, 'decision')}.{swept * bool(summary['swept'])}"
    if lost := summary["decisions_set_aside"]:
        yield f"Set aside, as their rows have changed or gone: {counted(lost, 'decision')}."
