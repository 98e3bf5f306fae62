"""Errors in a new batch, beyond those that its labeller usually makes.

A few rows cannot set the rate of a noise model that they share with many others. So each of the
batch's labels is taken to be made as usual or else, with some probability, to be a default answer
or a random class. Those probabilities are inferred from the batch alone, under a prior that most
batches are as usual.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

USUAL_BATCH = 0.9  # the prior probability that a batch has no excess of one kind
# The other hypotheses, which share the rest of the prior evenly.
EXCESS_RATES = np.geomspace(0.01, 1, 25)
DEFAULT_RATES = np.r_[0.02, 0.04, np.linspace(0.07, 1, 20)]
# By how much one class's odds in the batch may differ from those in the reference.
ODDS_RATIOS = np.geomspace(1e-2, 1e5, 29)
MOST_DEFAULTS = 3  # classes that are tried as a default answer

# How the predictions may be calibrated to the usual rows: an inverse temperature, and a floor.
_SHARPNESS = np.geomspace(0.25, 2, 10)
_FLOORS = np.r_[0, np.geomspace(0.001, 0.3, 12)]
_CALIBRATION_CELLS, _MOST_ROWS = 2**20, 2000


@dataclass(frozen=True, eq=False)
class Batch:
    """A batch's n rows, with predictions that are calibrated on the reference's."""

    probs: np.ndarray  # (n, K) of the true class
    labels: np.ndarray  # (n,)
    transition: np.ndarray  # (K, K) the usual P(label | true class)
    floor: float  # the share of usual labels that the predictions say nothing about
    priors: np.ndarray  # (K,) the mean of `probs` over the reference's rows

    @classmethod
    def of(
        cls, logits: np.ndarray, labels: np.ndarray, transition: np.ndarray, is_batch: np.ndarray
    ) -> "Batch":
        """`logits` (N, K) use no row's own label.

        The rows that are not `is_batch` show how well those predict `labels` (N,) as a rule.
        """

        def tempered(rows: np.ndarray, sharpness: float) -> "Batch":
            probs = softmax(sharpness * logits[rows].astype(np.float64), axis=1)
            return cls(probs, labels[rows], transition, 0.0, probs.mean(0))

        usual = np.flatnonzero(~is_batch)
        usual = usual[:: len(usual) * logits.shape[1] // _CALIBRATION_CELLS + 1]
        fits = [
            _log_likelihoods(tempered(usual, each).as_usual(), 1 / logits.shape[1], _FLOORS)
            for each in _SHARPNESS
        ]
        sharpness, floor = np.unravel_index(np.argmax(fits), np.shape(fits))
        theirs, ours = (tempered(rows, _SHARPNESS[sharpness]) for rows in (usual, is_batch))
        return replace(ours, floor=_FLOORS[floor], priors=theirs.priors)

    def as_usual(self) -> np.ndarray:
        """(n,) the probability of each label, if it was made as the reference's were."""
        predicted = (self.probs * self.transition.T[self.labels]).sum(1) + 1e-30
        return predicted + self.floor * (1 / self.probs.shape[1] - predicted)

    def random_shares(self, counts: np.ndarray | float = 1.0) -> np.ndarray:
        """(n,) the probability that a label is a random one. Each row weighs by its `counts`."""
        as_usual, by_chance = self.as_usual(), 1 / self.probs.shape[1]
        rates, log_priors = _hypotheses(EXCESS_RATES, 1 - USUAL_BATCH)
        weights = softmax(log_priors + _log_likelihoods(as_usual, by_chance, rates, counts))
        at_random = rates[:, None] * by_chance
        return weights @ (at_random / (at_random + (1 - rates[:, None]) * as_usual))

    def default_shares(self) -> np.ndarray:
        """(n,) the probability that a label is a default answer, on a row of another class."""
        shares, own = (
            np.zeros(len(self.labels)),
            self.probs[np.arange(len(self.labels)), self.labels],
        )
        unconfirmed = np.bincount(self.labels, 1 - own)
        for each in np.argsort(-unconfirmed)[:MOST_DEFAULTS]:
            shares += self._default_shares(each)
        return shares

    def _default_shares(self, default: int) -> np.ndarray:
        """A batch that truly has more of a class has more of its label too.

        So the class's share is inferred beside the rate. Only that share changes which rows come.
        """
        class_count, is_given = self.probs.shape[1], self.labels == default
        probs = self.probs + self.floor * (1 / class_count - self.probs)
        own, by_class = probs[:, default], probs * self.transition.T[self.labels]
        of_own, of_others = by_class[:, default], np.delete(by_class, default, 1).sum(1) + 1e-30
        prior = self.priors[default] + self.floor * (1 / class_count - self.priors[default])
        rates, log_priors = _hypotheses(DEFAULT_RATES, (1 - USUAL_BATCH) / class_count)
        ratios, rates = ODDS_RATIOS[:, None, None], rates[:, None]

        def parts(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """(ratio, rate, row) the likelihood of a wrong default answer, and of anything."""
            wrong = rates * is_given[rows] * (1 - own[rows])
            usual = (1 - rates) * (ratios * of_own[rows] + of_others[rows])
            return wrong, wrong + usual + rates * is_given[rows] * ratios * own[rows] + 1e-30

        sample = np.arange(len(own))[:: len(own) // _MOST_ROWS + 1]
        joint = np.log(parts(sample)[1] / (ratios * prior + 1 - prior)).sum(2)
        weights = softmax(joint + log_priors)
        shares = np.zeros(len(own))
        for rows in np.array_split(np.flatnonzero(is_given), len(own) // _MOST_ROWS + 1):
            shares[rows] = np.tensordot(weights, np.divide(*parts(rows)), 2)
        return shares


def _hypotheses(rates: np.ndarray, prior: float) -> tuple[np.ndarray, np.ndarray]:
    """The rates with 0 before them, and the log prior of each. They share `prior` evenly."""
    return np.r_[0, rates], np.log(np.r_[1 - prior, np.full(len(rates), prior / len(rates))])


def _log_likelihoods(
    as_usual: np.ndarray, by_chance: float, rates: np.ndarray, counts: np.ndarray | float = 1.0
) -> np.ndarray:
    """Of all the labels, for each rate of random ones."""
    return (counts * np.log(rates[:, None] * by_chance + (1 - rates[:, None]) * as_usual)).sum(1)
