"""A round of checks: the recalibrated posterior, and what the drawn rows measure of the labels."""

from dataclasses import astuple, dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from lnltk.posterior.checks.correction import correct
from lnltk.posterior.checks.estimates import DroppedDraws, Interval, Sample, wrong_rows
from lnltk.posterior.checks.recalibration import Answers, UncheckedPosterior
from lnltk.posterior.checks.strata import is_unmeasured, summed, widened
from lnltk.posterior.ruling import Ruling

# Someone who skips more of the drawn rows than this has in effect chosen the others.
MAX_SKIPPED_SHARE = 0.2
MIN_DRAWS = 5  # for a figure about one class, or about the flags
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


@dataclass(frozen=True, eq=False)
class Measured:
    """Shares of rows, with 95% intervals."""

    draws: int  # that were answered
    passed: int  # that were skipped
    dropped: int  # that were dropped
    noise_rate: Interval
    by_class: dict[int, Interval]  # of the rows that were given the class, where enough were drawn
    precision: Interval | None  # of the flags on unchecked rows: how many mark a wrong label
    last_draws: int
    last_gain: float  # how many more labels are expected to be right because of those last draws
    # Unchecked rows that too few draws speak for. The rates above allow that any of them is wrong.
    unmeasured: int = 0
    measured_rate: Interval | None = None  # if there are such rows, the noise rate of the others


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
    drawn_rows = checks.rows[drawn]
    strata = np.zeros(len(claimed), int) if checks.strata is None else checks.strata
    estimator = _Estimator(
        Sample(
            checks.rows, checks.turns, checks.weights, wrong, checks.dropped, strata[checks.rows]
        ),
        outcome.ruling(np.where(is_judged, corrected.cross_fitted, unchecked.probs), claimed),
        strata,
        is_unmeasured(strata, drawn_rows),
    )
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
    )
    return Learnt(probs, ruling, measured)


def _answers(unchecked: UncheckedPosterior, checks: Checks) -> Answers:
    allowed = unchecked.outcome.within_classes(unchecked.claimed[checks.rows], checks.allowed)
    is_drawn = checks.weights > 0
    is_random = checks.is_passed[is_drawn].sum() <= MAX_SKIPPED_SHARE * is_drawn.sum()
    return Answers(checks.rows, allowed, is_drawn & is_random).take(~checks.is_passed)


@dataclass(frozen=True, eq=False)
class _Estimator:
    sample: Sample
    cross_fitted: Ruling  # no row's own answer went into what this says of it
    strata: np.ndarray  # (N,)
    is_unmeasured: np.ndarray  # (N,) whether the row's stratum has too few draws

    @property
    def is_unknown(self) -> np.ndarray:
        """(N,) whether neither an answer nor a draw says anything about the row."""
        is_unknown = self.is_unmeasured.copy()
        is_unknown[self.sample.rows[~np.isnan(self.sample.wrong)]] = False
        return is_unknown

    def noise_rate(self, is_included: np.ndarray, with_dropped: np.ndarray | bool) -> Interval:
        known = np.nansum(self.sample.wrong[is_included[self.sample.rows]])
        return self._share(is_included, with_dropped, float(known), int(is_included.sum()))

    def precision(self, is_counted: np.ndarray, drawn_rows: np.ndarray) -> Interval | None:
        is_flagged = self.cross_fitted.flagged & is_counted
        answered = self.sample.rows[~np.isnan(self.sample.wrong)]
        unanswered = int(is_flagged.sum() - is_flagged[answered].sum())
        if not unanswered or is_flagged[drawn_rows].sum() < MIN_DRAWS:
            return None
        return self._share(is_flagged, False, 0, unanswered)

    def _share(
        self, is_included: np.ndarray, with_dropped: np.ndarray | bool, known: float, total: int
    ) -> Interval:
        parts = [
            wrong_rows(
                self.sample,
                self.cross_fitted.p_wrong,
                is_included & (self.strata == each),
                with_dropped & (self.sample.dropped.strata == each),
            )
            for each in np.unique(self.strata[~self.is_unmeasured])
        ]
        left_out = int((is_included & self.is_unknown).sum())
        wrong = known + np.array(astuple(summed(parts)))
        rate = Interval(*(wrong / max(total - left_out, 1)).clip(0, 1).tolist())
        return widened(rate, left_out / max(total, 1))
