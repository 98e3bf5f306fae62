"""What the labels were judged by, and how far that can be trusted."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lnltk.artifacts import Dataset
from lnltk.auditing.findings.assessment import Assessment
from lnltk.auditing.findings.sentences.shares import percent
from lnltk.sources.column_roles import Role
from lnltk.sources.findings import counted, some
from lnltk.wording import flag

if TYPE_CHECKING:
    pass

# Under this share of the gap between chance and full agreement, hard rows look like wrong ones.
_WEAK_SIGNAL = 0.2
_NOTABLE_ENTROPY_PENALTY, _NOTABLE_SHARE = 0.1, 0.01


def about_target_leakage(assessment: Assessment) -> Iterator[str]:
    columns, hidden = assessment.details.giveaways, assessment.details.flagged_without
    if not columns:
        return
    it, gives = ("it", "gives") if len(columns) == 1 else ("them", "each give")
    finding = f"The column{'s' * (len(columns) > 1)} {some(columns)} {gives} the label away."
    if not hidden:
        yield f"{finding} Without {it}, nothing is flagged."
        return
    yield (
        f"{finding} Without {it}, {counted(hidden, 'label')} would be flagged, and those rank high "
        f"in the review. With {it}, {int(assessment.flagged.sum()):,} are. The data cannot tell "
        f"which is right: give {flag('group')} if rows that share a value were labelled together, "
        f"{flag('ignore')} if the column was made from the label, or {flag('role')} if it causes "
        "the label."
    )


def about_evidence(assessment: Assessment, summary: Mapping[str, Any]) -> Iterator[str]:
    dataset, details = assessment.dataset, assessment.details
    agreement, chance = summary["agreement"], summary["chance_agreement"]
    if details.too_few.all():
        yield "No class has enough rows yet. Add more, and do not rely on the model."
        return
    if reference := assessment.mask.provenance.settings.get("reference"):
        yield from _against_reference(assessment, reference)
        return
    if not assessment.trustworthy:
        yield from _no_evidence(dataset)
        return
    if assessment.has_visible_noise and not assessment.noise_rate:
        yield (
            f"From the data alone, {percent(details.noise_rate)} of the {assessment.noun}s look "
            "wrong. The true share may be much higher."
        )
    if not dataset.has_inputs and dataset.probs is None:
        yield "The votes were judged by each other alone, and no model was trained."
        return
    yield (
        f"The other rows predict {percent(agreement)} of the {assessment.noun}s, and guessing the "
        f"commonest would match {percent(chance)}. That shows how consistent they are, not how "
        "many are right."
    )
    if dataset.probs is not None and agreement == 1:
        yield "Probabilities hide wrong labels if their model was trained on these same rows."
    if assessment.measured is not None:
        return
    if not summary["flagged"]:
        yield "The review still ranks every row, most suspect first."
    elif agreement - chance < _WEAK_SIGNAL * (1 - chance):
        yield (
            "That is a small margin. Either the labels are very noisy or the classes are hard to "
            "tell apart, so check a sample of the flags before accepting them."
        )
    elif details.lean > _NOTABLE_ENTROPY_PENALTY:
        yield (
            "The classes look distinct, so a label that contradicts a confident prediction was "
            "taken for an error. It may be a hard row: check a sample before accepting the flags."
        )


def _against_reference(assessment: Assessment, reference: Mapping[str, Any]) -> Iterator[str]:
    rows, checks = counted(reference["rows"], "row"), counted(reference["checked"], "check")
    yield f"These rows were judged with the reference's {rows} and {checks}."
    if not assessment.trustworthy:
        yield "Even with those, nothing predicts the labels better than chance."
    elif assessment.visible_noise_rate is None:
        yield "It says little about them, as most are off topic or have a class that it lacks."
    elif assessment.has_visible_noise and not assessment.noise_rate:
        yield (
            f"Of this batch's {assessment.noun}s, {percent(assessment.details.noise_rate)} look "
            f"wrong, and of the reference's {percent(reference['visible_noise_rate'])}. The true "
            "shares may be much higher."
        )
    if novel := reference.get("novel_rows"):
        yield (
            f"Far from all of the reference's rows, as if on a new topic: {counted(novel, 'row')}. "
            "Nothing confirms their labels, so they count as looking wrong."
        )
    if new := reference["new_classes"]:
        yield (
            f"Classes that the reference lacks: {some(new)}. Only this batch shows what they look "
            "like. If one is another name for an earlier class, rename it and audit again."
        )


def _no_evidence(dataset: Dataset) -> Iterator[str]:
    if not dataset.has_inputs and dataset.probs is None:
        yield (
            f"There is nothing to judge them by. Add features, {flag('probs')} or more votes an "
            "item."
        )
        return
    inputs = "features" if dataset.images is None else "images"
    unreliable = ", and the model should not be relied on" * dataset.has_inputs
    yield (
        f"The {inputs if dataset.has_inputs else 'probabilities'} predict the labels no better "
        f"than chance, so nothing is flagged. The labels may be right or wrong{unreliable}."
    )
    yield "Check that the label is the intended one, or add rows or more informative features."


def about_related_rows(assessment: Assessment) -> Iterator[str]:
    dataset = assessment.dataset
    roles = dataset.preprocessing.get("roles", ())
    if dataset.groups is not None:
        groups = counted(len(np.unique(dataset.groups[dataset.train_rows])), "group")
        column = "".join(f" of {name}" for name, role in roles if role == Role.GROUP)
        yield f"The rows form {groups}{column}. Each was judged by the other groups alone."
        if column:
            yield f"If that column is a feature that causes the label, state its {flag('role')}."
    if (near := assessment.details.near_copies) >= _NOTABLE_SHARE * len(assessment.labels):
        yield (
            "Judged without the rows that are most like them, which may share a wrong label: "
            f"{counted(near, 'row')}."
        )
    if ordered := [name for name, role in roles if role == Role.IN_LABEL_ORDER]:
        yield (
            f"Left out, since sorting by it sorts the labels, wrong ones too: {some(ordered)}. To "
            f"keep it, state its {flag('role')}."
        )
