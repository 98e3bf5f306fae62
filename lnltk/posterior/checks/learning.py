"""A round of checks: the recalibrated posterior, and what the drawn rows measure of the labels."""

from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from lnltk.artifacts.annotation import UNKNOWN
from lnltk.posterior.checks.correction import correct
from lnltk.posterior.checks.estimates import DroppedDraws, Sample
from lnltk.posterior.checks.inputs import UncheckedPosterior
from lnltk.posterior.checks.measuring import MIN_DRAWS, Estimator, Measured
from lnltk.posterior.checks.outcomes import OneClass
from lnltk.posterior.checks.recalibration import Answers
from lnltk.posterior.checks.slips import SingleAnswers, Slips
from lnltk.posterior.checks.strata import is_unmeasured
from lnltk.posterior.ruling import Ruling

# Someone who skips more of the drawn rows than this has in effect chosen the others.
MAX_SKIPPED_SHARE = 0.2
RECENT_DRAWS = 25  # the gain from these says whether more checks are worth the time


@dataclass(frozen=True, eq=False)
class Checks:
    """What a person did with n distinct rows. `turns` and `weights` are as in `Sample`."""

    rows: np.ndarray
    allowed: np.ndarray  # (n, K) bool: the true class is one of these; none, if it is a new one
    is_passed: np.ndarray  # drawn, but skipped without an answer
    turns: np.ndarray
    weights: np.ndarray
    dropped: DroppedDraws = field(default_factory=DroppedDraws)
    strata: np.ndarray | None = None  # (N,) of all the rows, if some were added after a draw
    first_answers: np.ndarray | None = None  # the class, if the row was asked again; else UNKNOWN


@dataclass(frozen=True, eq=False)
class Learnt:
    probs: np.ndarray  # (N, K)
    ruling: Ruling
    measured: Measured | None  # None until a drawn row has been answered


def learn(
    unchecked: UncheckedPosterior,
    checks: Checks,
    is_judged: np.ndarray,
    is_counted: np.ndarray,
    seed: int,
) -> Learnt:
    """Recalibrate the posterior on the checks, and measure the noise rate on the drawn ones.

    Other rows' checks change only the probabilities in `is_judged`, which broadcasts to (N, K).
    The rates are shares of the rows in `is_counted` (N,).
    """
    outcome, claimed = unchecked.outcome, unchecked.claimed
    if checks.is_passed.all():
        return Learnt(unchecked.probs.copy(), outcome.ruling(unchecked.probs, claimed), None)
    answers, is_drawn = _answers(unchecked, checks), checks.weights > 0
    drawn = np.flatnonzero(is_drawn & ~checks.is_passed)
    recent = checks.rows[drawn[np.argsort(checks.turns[drawn])][-RECENT_DRAWS:]]
    # On such small matrices threads only wait, and their number would change the last digits.
    with threadpool_limits(1, "blas"):
        corrected = correct(unchecked, answers, recent, seed)
        single = _single_answers(unchecked, checks, is_judged, answers)
        slips = None
        if single.show_a_slip:
            slips = Slips.of(single, corrected.cross_fitted)
            allowed = answers.allowed.astype(np.float32)
            allowed[np.isin(answers.rows, single.rows)] = single.likelihood(slips.rate)
            corrected = correct(unchecked, replace(answers, allowed=allowed), recent, seed)
            slips = Slips.of(single, corrected.cross_fitted)

    def with_answers(predicted: np.ndarray, known: Answers) -> np.ndarray:
        probs = np.where(is_judged, predicted, unchecked.probs)
        probs[known.rows] = outcome.conditioned(predicted[known.rows], known.allowed)
        return probs

    probs = with_answers(corrected.probs, answers)
    ruling = outcome.ruling(probs, claimed)
    if not len(drawn):
        return Learnt(probs, ruling, None)

    def expected_right(suggested_by: np.ndarray) -> float:
        log_probs = outcome.log_likelihood(probs, outcome.likeliest(suggested_by))
        return float(np.exp(log_probs).sum(dtype=float))

    earlier = with_answers(corrected.before_recent, answers.take(~np.isin(answers.rows, recent)))
    is_wrong = outcome.is_wrong(claimed[checks.rows], checks.allowed)
    wrong = np.where(checks.is_passed, np.nan, is_wrong)
    without_slips = None
    if slips:
        without_slips = wrong.copy()
        expected = (slips.truth * ~claimed[single.rows]).sum(1)
        without_slips[np.isin(checks.rows, single.rows)] = expected
    drawn_rows = checks.rows[drawn]
    strata = np.zeros(len(claimed), int) if checks.strata is None else checks.strata
    estimator = Estimator(
        Sample(
            checks.rows, checks.turns, checks.weights, wrong, checks.dropped, strata[checks.rows]
        ),
        outcome.ruling(np.where(is_judged, corrected.cross_fitted, unchecked.probs), claimed),
        strata,
        is_unmeasured(strata, drawn_rows),
        without_slips,
    )
    trusting = replace(estimator, wrong_without_slips=wrong)
    is_unknown = estimator.is_unknown & is_counted
    classes = np.flatnonzero(claimed[drawn_rows].sum(0) >= MIN_DRAWS).tolist()
    measured = Measured(
        draws=len(drawn),
        passed=int(is_drawn.sum()) - len(drawn),
        dropped=len(checks.dropped.turns),
        noise_rate=estimator.noise_rate(is_counted, True),
        by_class={
            each: estimator.noise_rate(
                is_counted & claimed[:, each], np.isin(checks.dropped.classes, (each, -1))
            )
            for each in classes
        },
        precision=estimator.precision(is_counted, drawn_rows),
        last_draws=len(recent),
        last_gain=expected_right(probs) - expected_right(earlier),
        unmeasured=int(is_unknown.sum()),
        measured_rate=estimator.noise_rate(is_counted & ~is_unknown, True)
        if is_unknown.any()
        else None,
        slip_rate=slips.rate if slips else 0.0,
        rate_as_answered=trusting.noise_rate(is_counted, True).estimate,
        suspect_answers=tuple(single.to_ask_again(corrected.cross_fitted, claimed).tolist()),
    )
    return Learnt(probs, ruling, measured)


def _answers(unchecked: UncheckedPosterior, checks: Checks) -> Answers:
    allowed = unchecked.outcome.within_classes(unchecked.claimed[checks.rows], checks.allowed)
    is_drawn = checks.weights > 0
    is_random = checks.is_passed[is_drawn].sum() <= MAX_SKIPPED_SHARE * is_drawn.sum()
    return Answers(checks.rows, allowed, is_drawn & is_random).take(~checks.is_passed)


def _single_answers(
    unchecked: UncheckedPosterior, checks: Checks, is_judged: np.ndarray, answers: Answers
) -> SingleAnswers:
    """Only on drawn rows does the model know how often to expect a surprise."""
    is_single = np.isin(checks.rows, answers.rows[answers.is_drawn]) & (checks.allowed.sum(1) == 1)
    is_single &= np.broadcast_to(is_judged, unchecked.probs.shape)[checks.rows].all(1)
    is_single &= isinstance(unchecked.outcome, OneClass)
    first = (
        np.full(len(is_single), UNKNOWN) if checks.first_answers is None else checks.first_answers
    )
    said = checks.rows, checks.allowed.argmax(1), first
    return SingleAnswers(checks.allowed.shape[1], *(each[is_single] for each in said))
