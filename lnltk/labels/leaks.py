"""Whether a column settles the label all by itself."""

import numpy as np

from lnltk.artifacts.annotation import UNKNOWN

# Labels that are given row by row differ more often than this, as a share of how often those of
# unrelated rows do, even if only 3% of them are wrong.
_MOST_DISAGREEMENT = 0.05


def shares_labels(groups: np.ndarray, labels: np.ndarray) -> bool:
    """Whether rows with an equal value in `groups` all but always have one label."""
    groups, labels = _sorted(groups, labels)
    return _hardly_differ(labels, groups[1:] == groups[:-1])


def gives_away(values: np.ndarray, labels: np.ndarray, is_ordered: bool) -> bool:
    """Whether most values recur and each has one label, or their order puts the labels in runs."""
    is_known = ~np.isnan(values)
    if 2 * is_known.sum() < len(values):
        return False
    values, labels = _sorted(values[is_known], labels[is_known])
    recurs = values[1:] == values[:-1]
    if 2 * recurs.sum() >= len(recurs) and _hardly_differ(labels, recurs):
        return True
    return is_ordered and _hardly_differ(labels, np.ones_like(recurs))


def _sorted(values: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Equal values come in no order, since a file may be sorted by its labels.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels != UNKNOWN))
    rows = rows[np.argsort(values[rows], kind="stable")]
    return values[rows], labels[rows]


def _hardly_differ(labels: np.ndarray, is_compared: np.ndarray) -> bool:
    """Over the chosen pairs of adjacent labels."""
    chance = 1 - np.square(np.bincount(labels) / max(len(labels), 1)).sum()
    differing = ((labels[1:] != labels[:-1]) & is_compared).sum()
    # The one more asks for enough pairs to tell.
    return bool(differing + 1 <= _MOST_DISAGREEMENT * chance * is_compared.sum())
