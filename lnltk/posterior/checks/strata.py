"""Measuring data that has grown since its first checks.

Draws speak only for the rows that they could have taken. So rows that are added later form a
stratum of their own, with draws of their own, and the strata's counts of wrong labels are summed.
"""

from dataclasses import astuple

import numpy as np

from lnltk.posterior.checks.estimates import Interval

LEAST_DRAWS = 5  # with fewer answered draws, nothing is said about a stratum's other rows


def allocate(sizes: np.ndarray, drawn: np.ndarray, available: np.ndarray, count: int) -> np.ndarray:
    """The stratum of each of the next draws: first those with too few, then in proportion to size.

    The arrays have, for each stratum, its rows, its draws so far and the rows that can be drawn.
    """
    order: list[int] = []
    taken = np.zeros(len(sizes), int)
    for _ in range(min(count, int(available.sum()))):
        need = sizes / (drawn + taken + 1) + sizes.sum() * (drawn + taken < LEAST_DRAWS)
        order.append(int(np.where(taken < available, need, -1).argmax()))
        taken[order[-1]] += 1
    return np.array(order, int)


def is_unmeasured(strata: np.ndarray, answered_draws: np.ndarray) -> np.ndarray:
    """(N,) whether the row's stratum has too few of the rows in `answered_draws`."""
    counts = np.bincount(strata[answered_draws], minlength=strata.max() + 1)
    return (counts < LEAST_DRAWS)[strata] & strata.any()


def summed(parts: list[Interval]) -> Interval:
    """Independent estimates. Their distances to each bound add in squares."""
    if len(parts) == 1:
        return parts[0]
    estimates, lows, highs = np.array([astuple(each) for each in parts]).reshape(-1, 3).T
    total = float(estimates.sum())
    below, above = (float(np.linalg.norm(bounds - estimates)) for bounds in (lows, highs))
    return Interval(total, total - below, total + above)


def widened(rate: Interval, unknown_share: float) -> Interval:
    """A rate of all the rows, of which this share was not measured and may be right or wrong."""
    known = 1 - unknown_share
    return Interval(rate.estimate, known * rate.low, known * rate.high + unknown_share)
