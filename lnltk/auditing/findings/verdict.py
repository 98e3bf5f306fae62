"""An audit's findings in plain words, for the terminal, the report and the review page alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lnltk.artifacts import Dataset, Kind
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.findings.assessment import Assessment, TagAssessment
from lnltk.sources.column_roles import Role
from lnltk.sources.findings import counted, some
from lnltk.wording import flag

if TYPE_CHECKING:
    from lnltk.posterior.checks.estimates import Interval
    from lnltk.posterior.checks.measuring import Measured

# Under this share of the gap between chance and full agreement, hard rows look like wrong ones.
_WEAK_SIGNAL = 0.2
_NOTABLE_ENTROPY_PENALTY, _NOTABLE_SHARE = 0.1, 0.01
_WORTHWHILE_GAIN = 0.15  # labels put right, for each check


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
            *_several_labels(assessment),
            *_target_leakage(assessment),
            *_checks(assessment, undecided),
            *_model(assessment, summary),
            *_evidence(assessment, summary),
            *_related_rows(assessment),
            *_special_rows(assessment, summary),
            *_other_findings(summary),
            *_held_out(summary),
            *_scores(summary),
        ]
        outcome = Outcome.NOISY if summary["flagged"] else Outcome.UNFLAGGED
        is_hidden = not summary["flagged"] and assessment.details.flagged_without
        if is_hidden or not assessment.trustworthy:
            outcome = Outcome.UNKNOWN
        return cls(outcome, headline(assessment, undecided), details)


def headline(assessment: Assessment, undecided: int) -> str:
    """One sentence: what is known about the noise rate, and what to do next."""
    labelled = counted(int((assessment.annotation.kinds != Kind.BLANK).sum()), assessment.noun)
    measured, rate, flagged = assessment.measured, assessment.noise_rate, assessment.flagged.sum()
    if measured and (earlier := assessment.earlier_noise_rate):
        return (
            f"By {counted(measured.draws, 'check')}, about {percent(earlier.estimate)} of the "
            f"earlier {assessment.noun}s are wrong (95% interval: {percent(earlier.low)} to "
            f"{percent(earlier.high)}), but that is unknown for "
            f"{counted(measured.unmeasured, 'added row')} until you check the drawn rows."
        )
    if measured and rate:
        step = "apply the decisions, or check more drawn rows to narrow that range"
        if rate.high - rate.low < 1e-9:
            step = "apply the decisions"
        elif is_worth_more(measured):
            step = "go on checking the drawn rows, which is still fixing many labels"
        return (
            f"By {counted(measured.draws, 'check')}, about {percent(rate.estimate)} of the "
            f"{labelled} are wrong (95% interval: {percent(rate.low)} to {percent(rate.high)}), "
            f"so {step}."
        )
    if measured:
        return (
            f"After {counted(measured.draws, 'check')} it is too early to say how many of the "
            f"{labelled} are wrong, so answer more of the drawn rows."
        )
    unknown = "how many are wrong is unknown until you check the drawn rows."
    if not assessment.trustworthy:
        return f"These labels cannot be judged from the data, so {unknown}"
    if flagged:
        left = f" ({undecided:,} of them undecided)" * int(undecided < flagged)
        return f"{flagged:,} of {labelled} look{'s' * int(flagged == 1)} wrong{left}, but {unknown}"
    if assessment.details.flagged_without:
        return f"A column may hide errors among the {labelled}, and {unknown}"
    if len(assessment.labels) == 1:
        return f"The {assessment.noun} is not flagged, but only a check can show that it is right."
    return f"None of the {labelled} is flagged, but {unknown}"


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}".replace(".0%", "%")


def with_interval(share: "Interval") -> str:
    return f"{percent(share.estimate)} ({percent(share.low)} to {percent(share.high)})"


def advice(measured: "Measured", unchecked: int) -> str:
    """What more checking would bring."""
    last = f"The last {counted(measured.last_draws, 'check')}"
    if is_worth_more(measured):
        return (
            f"{last} put about {measured.last_gain:,.0f} more labels right, counting the flags "
            "that they changed."
        )
    return (
        f"{last} put few more labels right, so further checks would mostly narrow the interval. "
        f"Halving it takes about {min(3 * measured.draws, unchecked):,} more."
    )


def is_worth_more(measured: "Measured") -> bool:
    return measured.last_gain >= _WORTHWHILE_GAIN * measured.last_draws


def _several_labels(assessment: Assessment) -> Iterator[str]:
    is_table = assessment.dataset.preprocessing.get("source") == "table"
    if is_table and (rows := int((assessment.annotation.kinds == Kind.CANDIDATES).sum())):
        yield (
            f"Several labels in a cell ({counted(rows, 'row')}) were read as candidates, of which "
            f"one is right. If all of them apply, audit again with {flag('multi_label', True)}."
        )


def _target_leakage(assessment: Assessment) -> Iterator[str]:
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


def _checks(assessment: Assessment, undecided: int) -> Iterator[str]:
    if (measured := assessment.measured) is None:
        yield (
            "A mistake that is made consistently, as by a language model or a rule, looks right in "
            "the data. Only a person's checks of randomly drawn rows can measure it."
        )
    if assessment.checked.any():
        found = int((assessment.checked & assessment.flagged).sum())
        yield (
            f"Wrong labels that your checks have found: {found:,}. Undecided rows that are "
            f"flagged: {undecided:,}."
        )
    if measured is None:
        return
    if measured.precision and assessment.noise_rate:
        yield f"Share of those flags that mark a wrong label: {with_interval(measured.precision)}."
    if measured.slip_rate:
        yield (
            f"About {measured.slip_rate:.0%} of the answers look like slips. The noise rate allows "
            "for that, but its upper bound does not. If every answer is right, the rate is about "
            f"{percent(measured.rate_as_answered)}."
        )
    if suspects := len(measured.suspect_answers):
        yield (
            f"Worth a second look, as they contradict both the label and the model: "
            f"{counted(suspects, 'answer')}, marked `look again` in the review."
        )
    if measured.passed:
        yield (
            f"Passed over: {counted(measured.passed, 'drawn row')}. Each widens the interval until "
            "it has a decision, if only `keep`."
        )
    if measured.dropped:
        yield (
            f"Dropped: {counted(measured.dropped, 'drawn row')}. Each stands for unchecked rows "
            "like it, which count as wrong, though the interval allows that they are right."
        )
    rate = assessment.noise_rate
    is_answered = measured.passed + measured.dropped <= measured.draws / 10
    unchecked = int((~np.isnan(assessment.p_wrong) & ~assessment.checked).sum()) - measured.dropped
    if (
        rate
        and is_answered
        and unchecked > 0
        and not measured.unmeasured
        and rate.high > rate.low + 1e-9
    ):
        yield advice(measured, unchecked)


def _evidence(assessment: Assessment, summary: Mapping[str, Any]) -> Iterator[str]:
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
    elif assessment.has_visible_noise and not assessment.noise_rate:
        yield (
            f"Of this batch's {assessment.noun}s, {percent(assessment.details.noise_rate)} look "
            f"wrong, and of the reference's {percent(reference['visible_noise_rate'])}. The true "
            "shares may be much higher."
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


def _related_rows(assessment: Assessment) -> Iterator[str]:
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


def _other_findings(summary: Mapping[str, Any]) -> Iterator[str]:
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


def _held_out(summary: Mapping[str, Any]) -> Iterator[str]:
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


def _special_rows(assessment: Assessment, summary: Mapping[str, Any]) -> Iterator[str]:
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


def _model(assessment: Assessment, summary: Mapping[str, Any]) -> Iterator[str]:
    if summary.get("fine_tuned"):
        yield f"The model is {summary['model_encoder']}, fine-tuned."
    elif summary.get("model_encoder"):
        yield f"Fine-tuning found no gain, so the model uses {summary['model_encoder']} as it is."
    if summary.get("model_accuracy") is None:
        return
    model = [percent(summary[f"model_accuracy{part}"]) for part in ("", "_low", "_high")]
    sentence = "The model gets about {} of new rows right (95% interval: {} to {})".format(*model)
    if summary["unmeasured_rows"]:
        sentence += ", if they are like the earlier rows"
    elif rate := assessment.noise_rate:
        labels = [percent(1 - each) for each in (rate.estimate, rate.high, rate.low)]
        sentence += ", and {} ({} to {}) of the given {}s are right".format(
            *labels, assessment.noun
        )
    yield f"{sentence}."


def _scores(summary: Mapping[str, Any]) -> Iterator[str]:
    if "precision" in summary and "recall" in summary:
        yield (
            f"By the true labels, {percent(summary['precision'])} of the flags are right, and they "
            f"find {percent(summary['recall'])} of the wrong labels."
        )
    if (accuracy := summary.get("test_accuracy")) is None:
        return
    rows, unchecked = counted(summary["test_rows"], "test row"), summary["test_rows_unchecked"]
    if not unchecked:
        yield f"The model's accuracy on {rows} is {percent(accuracy)}, against their true labels."
    else:
        checked = summary["test_rows"] - unchecked
        see = f" (see {flag('held_out', True)})" * ("held_out_rows" not in summary)
        yield (
            f"The model gets {percent(accuracy)} on {rows}, against their given labels"
            f"{f' or, for {checked:,} of them, their true ones' * bool(checked)}. That is "
            f"agreement and not accuracy, since unchecked labels may be wrong too{see}."
        )
    if (honest := summary.get("test_accuracy_without_leaks")) is not None:
        yield f"Without the leaked rows it is {percent(honest)}."
