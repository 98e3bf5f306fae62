"""What a person's checks have measured, and whether more are worth the time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from lnltk.artifacts import Kind
from lnltk.auditing.findings.assessment import Assessment
from lnltk.auditing.findings.sentences.shares import percent, with_interval
from lnltk.sources.findings import counted

if TYPE_CHECKING:
    from lnltk.posterior.checks.measuring import Measured

_WORTHWHILE_GAIN = 0.15  # labels put right, for each check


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


def about_checks(assessment: Assessment, undecided: int) -> Iterator[str]:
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
