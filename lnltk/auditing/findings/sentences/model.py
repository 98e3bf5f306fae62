"""How good the model is."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from lnltk.auditing.findings.assessment import Assessment
from lnltk.auditing.findings.sentences.shares import percent
from lnltk.sources.findings import counted
from lnltk.wording import flag

if TYPE_CHECKING:
    pass


def about_model(assessment: Assessment, summary: Mapping[str, Any]) -> Iterator[str]:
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
    elif (measured := assessment.measured) and measured.slip_rate:
        sentence += (
            f", and {percent(1 - measured.rate_as_answered)} of the given {assessment.noun}s are "
            "right. Both figures take every answer as right, so slips make them too low"
        )
    elif rate := assessment.noise_rate:
        labels = [percent(1 - each) for each in (rate.estimate, rate.high, rate.low)]
        sentence += ", and {} ({} to {}) of the given {}s are right".format(
            *labels, assessment.noun
        )
    yield f"{sentence}."


def about_scores(summary: Mapping[str, Any]) -> Iterator[str]:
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
