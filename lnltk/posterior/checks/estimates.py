"""The number of wrong labels, estimated from drawn rows, with a 95% interval.

The estimator is Des Raj's, for draws with unequal probabilities and without replacement. A model's
probabilities serve as a control variate: they stand in for the unchecked rows, and the draws
measure how far off they are. A poor model widens the interval, but does not bias the estimate.

The interval inverts a score test, as Wilson's interval does. Each hypothesis moves all of the
model's probabilities some share of the way to 0 or to 1, and so implies a number of wrong labels.
It is rejected if the weighted sum of the residuals is too large for that hypothesis's own variance.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

_Z_95 = 1.96
_PRIOR_SLOPE, _PRIOR_SLOPE_SD = 0.7, 0.4  # of the answers on the model's probabilities
# The hypotheses, from -1 (no label is wrong) through 0 (the model) to 1, and densest near 0.
_SHIFTS = np.sinh(np.linspace(-5, 5, 401)) / np.sinh(5)
# Under each of them, a probability p becomes slope * p + intercept.
_SLOPES, _INTERCEPTS = 1 - np.abs(_SHIFTS), _SHIFTS.clip(min=0)


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class DroppedDraws:
    """Drawn rows that were dropped. They do not count, but stand for others like them that do."""

    turns: np.ndarray = field(default_factory=partial(np.empty, 0))
    weights: np.ndarray = field(default_factory=partial(np.empty, 0))
    classes: np.ndarray = field(default_factory=partial(np.empty, 0))  # given; -1 if not one
    strata: np.ndarray | int = 0


@dataclass(frozen=True, eq=False)
class Sample:
    """The n rows that can no longer be drawn: chosen, drawn and answered, or drawn and skipped."""

    rows: np.ndarray
    turns: np.ndarray  # the draw that took the row, or the first that it was no longer open to
    weights: np.ndarray  # one over its probability at that draw; 0 if it was not drawn
    wrong: np.ndarray  # 1 or 0; NaN for a drawn row that was skipped
    dropped: DroppedDraws = field(default_factory=DroppedDraws)
    strata: np.ndarray | int = 0  # each row was drawn among those of its stratum (see `strata`)

    def expansion_weights(self) -> np.ndarray:
        """How many rows each one stands for, itself included; and then each dropped draw.

        Each draw gives an unbiased estimate, in which the drawn row has its weight and the rows
        that left before it count once. Des Raj's estimator is the mean of those estimates.
        """
        turns = np.r_[self.turns, self.dropped.turns]
        weights = np.r_[self.weights, self.dropped.weights]
        strata = np.concatenate([each.strata + 0 * each.turns for each in (self, self.dropped)])
        expanded = np.ones(len(turns))
        for stratum in np.unique(strata[weights > 0]):
            own = strata == stratum
            drawn = np.sort(turns[own & (weights > 0)])
            later_draws = len(drawn) - np.searchsorted(drawn, turns + (weights > 0))
            expanded[own] = (weights + later_draws)[own] / len(drawn)
        return expanded


def wrong_rows(
    sample: Sample,
    p_wrong: np.ndarray,
    is_included: np.ndarray,
    with_dropped: np.ndarray | bool = True,
) -> Interval:
    """How many of the included (N,) rows that have no answer have a wrong label.

    `p_wrong` (N,) are the model's probabilities, none of which used its own row's answer.
    `with_dropped` says which of the dropped draws stand for included rows.
    """
    is_unsampled = is_included.copy()
    is_unsampled[sample.rows] = False
    p_unsampled = p_wrong[is_unsampled].astype(float)
    dropped = np.zeros(len(sample.dropped.turns))
    included = np.r_[is_included[sample.rows], np.broadcast_to(with_dropped, len(dropped))]
    p_sampled = np.r_[p_wrong[sample.rows], dropped][included]
    wrong = np.r_[sample.wrong, dropped + np.nan][included]
    is_dropped = np.flatnonzero(included) >= len(sample.rows)
    weights = sample.expansion_weights()[included] - 1  # the rows besides itself
    is_open = np.isnan(wrong)

    def if_open_are(assumed: np.ndarray | float) -> np.ndarray:
        filled = np.where(is_open, assumed, wrong)
        skipped = filled[is_open & ~is_dropped].sum()
        return _score_interval(p_sampled, filled, weights, p_unsampled) + skipped

    likeliest = if_open_are(np.where(is_dropped, 1.0, p_sampled))
    if not is_open.any():
        return Interval(*likeliest.tolist())
    # A row may be skipped or dropped because of its answer, so the bounds allow for either answer.
    _, lows, highs = np.stack([likeliest, if_open_are(0.0), if_open_are(1.0)]).T
    return Interval(float(likeliest[0]), float(lows.min()), float(highs.max()))


def _score_interval(
    p_sampled: np.ndarray, wrong: np.ndarray, weights: np.ndarray, p_unsampled: np.ndarray
) -> np.ndarray:
    """The estimate and the two bounds of the number of wrong labels among the unsampled rows."""
    p_sampled, p_unsampled = _tuned(p_sampled, wrong, weights, p_unsampled)
    totals, unsampled_variances = _moments(p_unsampled, np.ones(len(p_unsampled)))
    scores = np.abs(weights @ wrong - _moments(p_sampled, weights)[0])
    variances = _moments(p_sampled, np.square(weights))[1]
    best = np.lexsort((np.abs(_SHIFTS), scores.round(9)))[0]

    # If the model ranks the rows badly, the residuals vary more than its probabilities imply.
    # Their empirical variance then counts instead.
    residuals = wrong - (_SLOPES[best] * p_sampled + _INTERCEPTS[best])
    empirical, implied = np.square(weights * residuals).sum(), max(variances[best], 1e-9)
    variances += max(empirical - implied, 0)
    variances = np.maximum(variances, (variances + empirical) / 2)
    variances += unsampled_variances * max(empirical / implied, 1)

    is_accepted = scores <= _Z_95 * np.sqrt(variances.clip(min=0))
    is_accepted[best] = True
    return np.array([totals[best], totals[is_accepted].min(), totals[is_accepted].max()])


def _tuned(
    p_sampled: np.ndarray, wrong: np.ndarray, weights: np.ndarray, p_unsampled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, shrunk towards their mean as far as the draws show them to be noise.

    This is the tuned weight of prediction-powered inference, with a prior for when draws are few.
    """
    if not len(p_unsampled) or weights.sum() <= 0:
        return p_sampled, p_unsampled
    rate, spread = (
        np.average(wrong, weights=weights),
        p_sampled - np.average(p_sampled, weights=weights),
    )
    precisions = weights / weights.mean() / max(rate * (1 - rate), 0.05)
    evidence = precisions @ (spread * (wrong - rate)) + _PRIOR_SLOPE / _PRIOR_SLOPE_SD**2
    slope = np.clip(evidence / (precisions @ np.square(spread) + _PRIOR_SLOPE_SD**-2), 0, 1)
    level = (1 - slope) * p_unsampled.mean()
    return level + slope * p_sampled, level + slope * p_unsampled


def _moments(probs: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Under each hypothesis, the weighted sums of the probabilities p and of p(1 - p)."""
    total, first, second = weights.sum(), weights @ probs, weights @ np.square(probs)
    sums = _SLOPES * first + _INTERCEPTS * total
    squares = _SLOPES**2 * second + 2 * _SLOPES * _INTERCEPTS * first + _INTERCEPTS**2 * total
    return sums, sums - squares
