"""Errors in a new batch, beyond those that its labeller usually makes.

A few rows cannot set the rate of a noise model that they share with many others. So each of the
batch's labels is taken to be made as usual or else, with some probability, to be a random class.
That probability is inferred from the batch alone, under a prior that most batches are as usual.
"""

import numpy as np
from scipy.special import softmax

USUAL_BATCH = 0.9  # the prior probability that a batch has no excess
# The other hypotheses, which share the rest of the prior evenly.
EXCESS_RATES = np.geomspace(0.01, 1, 25)

# How the predictions may be calibrated to the usual rows: an inverse temperature, and a floor.
_SHARPNESS = np.geomspace(0.25, 2, 10)
_FLOORS = np.r_[0, np.geomspace(0.001, 0.3, 12)]
_CALIBRATION_CELLS = 2**20


def random_label_shares(
    logits: np.ndarray, labels: np.ndarray, transition: np.ndarray, is_batch: np.ndarray
) -> np.ndarray:
    """For each of the batch's rows, the probability that its label is a random one.

    `logits` (N, K) use no row's own label. The rows that are not `is_batch` show how well those
    predict `labels` (N,) as a rule. `transition` (K, K) is the usual P(label | true class).
    """
    by_chance = 1 / logits.shape[1]

    def likelihood(rows: np.ndarray, sharpness: float) -> np.ndarray:
        probs = softmax(sharpness * logits[rows].astype(np.float64), axis=1)
        return (probs * transition.T[labels[rows]]).sum(1) + 1e-30

    usual = np.flatnonzero(~is_batch)
    usual = usual[:: len(usual) * logits.shape[1] // _CALIBRATION_CELLS + 1]
    fits = [_log_likelihoods(likelihood(usual, each), by_chance, _FLOORS) for each in _SHARPNESS]
    sharpness, floor = np.unravel_index(np.argmax(fits), np.shape(fits))
    as_usual = likelihood(np.flatnonzero(is_batch), _SHARPNESS[sharpness])
    as_usual += _FLOORS[floor] * (by_chance - as_usual)

    rates = np.r_[0, EXCESS_RATES]
    priors = np.r_[USUAL_BATCH, np.full(len(EXCESS_RATES), (1 - USUAL_BATCH) / len(EXCESS_RATES))]
    weights = softmax(np.log(priors) + _log_likelihoods(as_usual, by_chance, rates))
    at_random = rates[:, None] * by_chance
    return weights @ (at_random / (at_random + (1 - rates[:, None]) * as_usual))


def _log_likelihoods(as_usual: np.ndarray, by_chance: float, rates: np.ndarray) -> np.ndarray:
    """Of all the labels, for each rate of random ones."""
    return np.log(rates[:, None] * by_chance + (1 - rates[:, None]) * as_usual).sum(1)
