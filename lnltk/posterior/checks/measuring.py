"""What the drawn checks measure of the labels."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from lnltk.posterior.checks.estimates import Interval, Sample, wrong_rows
from lnltk.posterior.checks.strata import summed, widened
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


@dataclass(frozen=True, eq=False)
class Estimator:
    sample: Sample
    cross_fitted: Ruling  # no row's own answer went into what this says of it
    strata: np.ndarray  # (N,)
    is_unmeasured: np.ndarray  # (N,) whether the row's stratum has too few draws
    wrong_without_slips: np.ndarray | None  # (n,) what the sample's `wrong` is expected to be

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
