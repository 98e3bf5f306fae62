"""What the drawn checks measure of the labels."""

from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np

from lnltk.posterior.checks.estimates import Interval, Sample, wrong_rows
from lnltk.posterior.checks.inputs import UncheckedPosterior
from lnltk.posterior.checks.learning import Checks, Learnt
from lnltk.posterior.checks.strata import is_unmeasured, summed, widened
from lnltk.posterior.ruling import Ruling

MIN_DRAWS = 5  # for a figure about one class, or about the flags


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
    slip_rate: float = 0.0  # the share of answers that are slips, once a second answer shows one
    rate_as_answered: float = 0.0  # the noise rate's estimate if no answer is a slip
    suspect_answers: tuple[int, ...] = ()  # rows that are worth asking about again


def measure(
    unchecked: UncheckedPosterior, checks: Checks, learnt: Learnt, is_counted: np.ndarray
) -> Measured | None:
    """Shares of the rows in `is_counted` (N,). None until a drawn row has been answered."""
    if not len(drawn := checks.rows[checks.answered_draws]):
        return None
    claimed, estimator = unchecked.claimed, Estimator.of(unchecked, checks, learnt)
    noise_rate = as_answered = estimator.noise_rate(is_counted, True)
    if learnt.slips:
        as_answered = replace(estimator, wrong_without_slips=None).noise_rate(is_counted, True)
    is_unknown, measured_rate = estimator.is_unknown & is_counted, None
    if is_unknown.any():
        measured_rate = estimator.noise_rate(is_counted & ~is_unknown, True)

    def expected_right(suggested_by: np.ndarray) -> float:
        suggested = unchecked.outcome.likeliest(suggested_by)
        log_probs = unchecked.outcome.log_likelihood(learnt.probs, suggested)
        return float(np.exp(log_probs).sum(dtype=float))

    return Measured(
        draws=len(drawn),
        passed=int((checks.weights > 0).sum()) - len(drawn),
        dropped=len(checks.dropped.turns),
        noise_rate=noise_rate,
        by_class={
            each: estimator.noise_rate(
                is_counted & claimed[:, each], np.isin(checks.dropped.classes, (each, -1))
            )
            for each in np.flatnonzero(claimed[drawn].sum(0) >= MIN_DRAWS).tolist()
        },
        precision=estimator.precision(is_counted, drawn),
        last_draws=len(learnt.recent),
        last_gain=expected_right(learnt.probs) - expected_right(learnt.before_recent),
        unmeasured=int(is_unknown.sum()),
        measured_rate=measured_rate,
        slip_rate=learnt.slips.rate if learnt.slips else 0.0,
        rate_as_answered=as_answered.estimate,
        suspect_answers=tuple(learnt.single.to_ask_again(learnt.cross_fitted, claimed).tolist()),
    )


@dataclass(frozen=True, eq=False)
class Estimator:
    sample: Sample
    cross_fitted: Ruling  # no row's own answer went into what this says of it
    strata: np.ndarray  # (N,)
    is_unmeasured: np.ndarray  # (N,) whether the row's stratum has too few draws
    wrong_without_slips: np.ndarray | None  # (n,) what the sample's `wrong` is expected to be

    @classmethod
    def of(cls, unchecked: UncheckedPosterior, checks: Checks, learnt: Learnt) -> Self:
        outcome, claimed, rows = unchecked.outcome, unchecked.claimed, checks.rows
        wrong = np.where(checks.is_passed, np.nan, outcome.is_wrong(claimed[rows], checks.allowed))
        without_slips = None
        if learnt.slips:
            without_slips, single = wrong.copy(), learnt.single.rows
            without_slips[np.isin(rows, single)] = (learnt.slips.truth * ~claimed[single]).sum(1)
        strata = np.zeros(len(claimed), int) if checks.strata is None else checks.strata
        return cls(
            Sample(rows, checks.turns, checks.weights, wrong, checks.dropped, strata[rows]),
            outcome.ruling(learnt.cross_fitted, claimed),
            strata,
            is_unmeasured(strata, rows[checks.answered_draws]),
            without_slips,
        )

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
        left_out = int((is_included & self.is_unknown).sum())

        def rate_in(sample: Sample) -> Interval:
            parts = [
                wrong_rows(
                    sample,
                    self.cross_fitted.p_wrong,
                    is_included & (self.strata == each),
                    with_dropped & (sample.dropped.strata == each),
                )
                for each in np.unique(self.strata[~self.is_unmeasured])
            ]
            wrong = known + np.array(astuple(summed(parts)))
            return Interval(*(wrong / max(total - left_out, 1)).clip(0, 1).tolist())

        rate = rate_in(self.sample)
        if self.wrong_without_slips is not None:
            # The upper bound stays, so that no gate is passed by doubting the person.
            lower = rate_in(replace(self.sample, wrong=self.wrong_without_slips))
            rate = Interval(min(lower.estimate, rate.estimate), min(lower.low, rate.low), rate.high)
        return widened(rate, left_out / max(total, 1))
