"""What is known before any check, and the inputs that the regression on checks makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from lnltk.posterior.checks.outcomes import Outcome
from lnltk.posterior.opinions import Opinions

FREQUENCY_SD, LIKENESS_SD = 1.5, 0.75  # the priors' standard deviations, in log odds
KERNEL_WIDTH = 1.5  # of the Gaussian kernel, as a multiple of the positions' variance
KERNEL_COLUMNS = 64  # of each further view
# Of the Gaussian process's variance, this share is apart for each label.
OWN_LABEL_SHARE = 0.5

_TRAIT_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class UncheckedPosterior:
    """What is known about N rows before any check."""

    probs: np.ndarray  # (N, K) the posterior
    evidence: np.ndarray  # (N, K) log probabilities that do not use the row's own annotation
    claimed: np.ndarray  # (N, K) bool: each row's label, majority vote, candidates or tags
    positions: np.ndarray  # (N, P) the rows' principal components; P is 0 without features
    outcome: Outcome
    opinions: Opinions | None = None
    views: Sequence[np.ndarray] = ()  # (N, any P) of an embedding: itself, and any further views


class ClassTraits:
    """What all the rows say about each class, so that a few answers can speak for many classes.

    A labeller tends to overuse some classes, and to mistake a class for one that looks like it.
    """

    def __init__(self, unchecked: UncheckedPosterior) -> None:
        step = unchecked.claimed.size // _TRAIT_CELLS + 1
        claimed, counts = unchecked.claimed[::step], unchecked.claimed.sum(0)
        frequencies = np.log1p(counts, dtype=np.float32)
        self._frequencies = frequencies - frequencies.mean()
        predicted = csr_array(claimed.T) @ np.exp(unchecked.evidence[::step].astype(np.float32))
        shares = predicted / (claimed.sum(0, dtype=np.float32)[:, None] + 1)
        self._likeness = np.log(shares + np.float32(0.01 / len(counts)))  # (given, true)

    def inputs(self, claimed: np.ndarray) -> np.ndarray:
        """(3, n, K) for the regression, scaled by their priors' deviations."""
        frequencies = np.broadcast_to(FREQUENCY_SD * self._frequencies, claimed.shape)
        likeness = csr_array(claimed) @ self._likeness / claimed.sum(1, keepdims=True).clip(min=1)
        return np.stack([frequencies, frequencies * claimed, LIKENESS_SD * likeness])


class NystroemKernel:
    """Features whose inner products approximate a kernel, from some landmark rows.

    The kernel is the mean of a Gaussian one on each view, and is larger within a label.
    """

    def __init__(self, unchecked: UncheckedPosterior, landmarks: np.ndarray) -> None:
        further = (view[:, :KERNEL_COLUMNS] for view in unchecked.views[1:])
        self._views, self._claimed = [unchecked.positions, *further], unchecked.claimed
        samples = [view[:: len(view) // 5000 + 1].astype(np.float32) for view in self._views]
        self._widths = [
            KERNEL_WIDTH * float(np.square(each).sum(1).mean()) + 1e-9 for each in samples
        ]
        # Without features, all rows are in one place and there is nothing to learn from it.
        self._landmarks = landmarks if samples[0].any() else landmarks[:0]
        values, vectors = np.linalg.eigh(self._similarity(self._landmarks).astype(np.float64))
        self._whitening = (vectors / np.sqrt(values.clip(min=0) + 1e-3)).astype(np.float32)

    def features(self, rows: np.ndarray) -> np.ndarray:
        return self._similarity(rows) @ self._whitening

    def _similarity(self, rows: np.ndarray) -> np.ndarray:
        total = np.zeros((len(rows), len(self._landmarks)), np.float32)
        for view, width in zip(self._views, self._widths, strict=True):
            points, others = (view[each].astype(np.float32) for each in (rows, self._landmarks))
            squares = np.square(points).sum(1)[:, None] + np.square(others).sum(1)
            distances = (squares - 2 * points @ others.T).clip(min=0)
            total += np.exp((distances / -width).clip(min=-30))  # subnormal numbers are slow
        same_label = self._unit_labels(rows) @ self._unit_labels(self._landmarks).T
        return total * (1 + OWN_LABEL_SHARE * (same_label - 1)) / len(self._views)

    def _unit_labels(self, rows: np.ndarray) -> np.ndarray:
        claimed = self._claimed[rows].astype(np.float32)
        return claimed / np.sqrt(claimed.sum(1, keepdims=True).clip(min=1))
