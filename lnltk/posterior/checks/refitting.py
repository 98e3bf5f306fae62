"""Ridge regression on each view of the rows, which can be fitted to new targets in a moment.

It is in NumPy, apart from the `predictors`, so that the review page need not load torch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

PENALTY = 1 / 400  # as a share of the sum of the features' squares
PROBABILITY_FLOOR = 0.02  # spread over the classes, so that no view can rule one out

_NEWTON_STEPS, _CALIBRATION_CELLS = 5, 20_000


@dataclass(frozen=True, eq=False)
class Refit:
    """For each of V views, a linear model of the K classes' logits."""

    weights: list[np.ndarray]  # (P, K) each
    biases: np.ndarray  # (V, K)
    held_out: np.ndarray  # (V, n, K) the logits of the rows that it was fitted on, each without it

    @classmethod
    def mean(cls, fits: Sequence[Self]) -> Self:
        return cls(
            [np.mean(each, 0) for each in zip(*(fit.weights for fit in fits), strict=True)],
            np.mean([fit.biases for fit in fits], 0),
            sum((fit.held_out for fit in fits[1:]), fits[0].held_out) / len(fits),
        )


class ViewRidges:
    """Fitted on `rows`, which are n of the N rows, in rising order."""

    def __init__(self, views: Sequence[np.ndarray], rows: np.ndarray) -> None:
        self.views, self.rows = views, rows
        self._ridges = [_Ridge(view[rows].astype(np.float32)) for view in views]

    def fit(self, targets: np.ndarray) -> Refit:
        """`targets` (n, K) are class probabilities."""
        priors = targets.mean(0)
        log_priors, centred = np.log(priors + 1e-4), targets - priors
        weights, biases, held_out = [], [], []
        for ridge in self._ridges:
            slopes, estimates = ridge.fit(centred)
            sharpness = _inverse_temperature(estimates, log_priors, targets)
            weights.append(sharpness * slopes)
            biases.append(log_priors - ridge.mean @ weights[-1])
            held_out.append(log_priors + sharpness * estimates)
        return Refit(weights, np.array(biases), np.array(held_out))

    def log_probs(self, fit: Refit, rows: np.ndarray) -> np.ndarray:
        """(V, len(rows), K) for any of the N rows. None is predicted from its own target."""
        places = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        logits, is_other = fit.held_out[:, places], self.rows[places] != rows
        for own, view, weights, bias in zip(
            logits, self.views, fit.weights, fit.biases, strict=True
        ):
            own[is_other] = view[rows[is_other]].astype(np.float32) @ weights + bias
        return np.log(softmax(logits, axis=2) + np.float32(PROBABILITY_FLOOR / logits.shape[2]))


class _Ridge:
    def __init__(self, points: np.ndarray) -> None:
        self.mean = points.mean(0)
        points = points - self.mean
        gram = (points.T @ points).astype(np.float64)
        gram[np.diag_indices_from(gram)] += PENALTY * gram.trace() + 1e-6
        self._points, self._solver = points, np.linalg.inv(gram).astype(np.float32) @ points.T
        leverage = np.einsum("np,pn->n", points, self._solver) + 1 / len(points)
        self._leverage = leverage.clip(max=0.99)[:, None]

    def fit(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (P, K) slopes, and each row's leave-one-out estimate, which has a closed form."""
        slopes = self._solver @ centred
        return slopes, (self._points @ slopes - self._leverage * centred) / (1 - self._leverage)


def _inverse_temperature(
    estimates: np.ndarray, log_priors: np.ndarray, targets: np.ndarray
) -> float:
    """The factor that turns the estimates into the likeliest logits, by Newton's method."""
    step = estimates.size // _CALIBRATION_CELLS + 1
    estimates, factor = estimates[::step], 2.0
    observed = float((targets[::step] * estimates).sum())
    for _ in range(_NEWTON_STEPS):
        weighted = softmax(log_priors + factor * estimates, axis=1) * estimates
        means = weighted.sum(1)
        curvature = float((weighted * estimates).sum() - means @ means)
        factor = min(max(factor + (observed - float(means.sum())) / (curvature + 1e-3), 0.0), 100.0)
    return factor
