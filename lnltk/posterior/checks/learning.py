"""A round of checks: what a person did, and the posterior that is recalibrated on it."""

from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from lnltk.artifacts.annotation import UNKNOWN
from lnltk.posterior.checks.correction import correct
from lnltk.posterior.checks.estimates import DroppedDraws
from lnltk.posterior.checks.inputs import UncheckedPosterior
from lnltk.posterior.checks.outcomes import OneClass
from lnltk.posterior.checks.recalibration import Answers
from lnltk.posterior.checks.slips import SingleAnswers, Slips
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

    @property
    def answered_draws(self) -> np.ndarray:
        """Their places among the n rows."""
        return np.flatnonzero((self.weights > 0) & ~self.is_passed)


@dataclass(frozen=True, eq=False)
class Learnt:
    """The posterior after the checks, and what `measuring` needs to know of how it came about."""

    probs: np.ndarray  # (N, K)
    ruling: Ruling
    cross_fitted: np.ndarray  # (N, K) without each row's own answer
    recent: np.ndarray  # the last drawn rows that were answered
    before_recent: np.ndarray  # (N, K) without those answers
    single: SingleAnswers
    slips: Slips | None = None  # None until a second answer shows one


def learn(
    unchecked: UncheckedPosterior, checks: Checks, is_judged: np.ndarray, seed: int
) -> Learnt:
    """Recalibrate the posterior on the checks.

    Other rows' checks change only the probabilities in `is_judged`, which broadcasts to (N, K).
    """
    outcome, claimed = unchecked.outcome, unchecked.claimed
    answers, drawn = _answers(unchecked, checks), checks.answered_draws
    recent = checks.rows[drawn[np.argsort(checks.turns[drawn])][-RECENT_DRAWS:]]
    single, slips = _single_answers(unchecked, checks, is_judged, answers), None
    if not len(answers.rows):
        probs = unchecked.probs.copy()
        return Learnt(probs, outcome.ruling(probs, claimed), probs, recent, probs, single)
    # On such small matrices threads only wait, and their number would change the last digits.
    with threadpool_limits(1, "blas"):
        corrected = correct(unchecked, answers, recent, seed)
        if single.show_a_slip:
            slips = Slips.of(single, corrected.cross_fitted)
            allowed = answers.allowed.astype(np.float32)
            allowed[np.isin(answers.rows, single.rows)] = single.likelihood(slips.rate)
            corrected = correct(unchecked, replace(answers, allowed=allowed), recent, seed)
            slips = Slips.of(single, corrected.cross_fitted)

    def where_judged(predicted: np.ndarray) -> np.ndarray:
        return np.where(is_judged, predicted, unchecked.probs)

    def with_answers(predicted: np.ndarray, known: Answers) -> np.ndarray:
        probs = where_judged(predicted)
        probs[known.rows] = outcome.conditioned(predicted[known.rows], known.allowed)
        return probs

    probs = with_answers(corrected.probs, answers)
    earlier = with_answers(corrected.before_recent, answers.take(~np.isin(answers.rows, recent)))
    cross_fitted = where_judged(corrected.cross_fitted)
    return Learnt(
        probs, outcome.ruling(probs, claimed), cross_fitted, recent, earlier, single, slips
    )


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
