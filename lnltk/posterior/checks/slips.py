"""A person's slips: answers that name a random class. Each makes a right label look wrong.

An answer that contradicts both the label and the model is a slip, or else a row that surprises the
model. Single answers can hardly tell which, so the prior sides with the person. Asking again about
a few such rows does tell, and so shows how many of the other answers are slips.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.special import softmax

from lnltk.artifacts.annotation import UNKNOWN

# The hypotheses, each with its prior probability: the share of answers that are slips; the share of
# rows whose class the model cannot foresee; and the inverse temperature that calibrates it.
SLIP_RATES = {0.0: 0.94, 0.02: 0.015, 0.05: 0.015, 0.1: 0.02, 0.2: 0.01}
SURPRISE_RATES = {0.001: 0.55, 0.01: 0.25, 0.03: 0.15, 0.1: 0.04, 0.2: 0.01}
SHARPNESS = {0.7: 0.2, 1.0: 0.4, 1.4: 0.25, 2.0: 0.1, 3.0: 0.05}
_PRIORS = SLIP_RATES, SURPRISE_RATES, SHARPNESS

# An answer is asked for again if it would be a slip with this probability, from someone who makes
# one in ten. One in twenty answers is asked for again, and one more for each that was changed.
LEAST_SUSPICION, _CARELESS, ASKED_SHARE = 0.25, 0.1, 0.05


@dataclass(frozen=True, eq=False)
class Slips:
    """About n answers, each of one class."""

    rate: float  # the expected share of slips
    truth: np.ndarray  # (n, K) each row's true class, given its answers

    @classmethod
    def find(cls, probs: np.ndarray, answers: np.ndarray, first_answers: np.ndarray) -> Self | None:
        """None unless it is likelier than not that there are slips.

        `probs` (n, K) are cross-fitted. A row that was asked once has UNKNOWN as its first answer.
        """
        class_count, log_probs = probs.shape[1], np.log(probs + 1e-12, dtype=np.float64)
        given = [likelihood(answers, first_answers, class_count, rate) for rate in SLIP_RATES]

        def joint(at: int, sharpness: float, surprise: float) -> np.ndarray:
            prior = (1 - surprise) * tempered[sharpness] + surprise / class_count
            return prior * given[at] + 1e-300

        tempered = {each: softmax(each * log_probs, axis=1) for each in SHARPNESS}
        hypotheses = list(product(range(len(given)), SHARPNESS, SURPRISE_RATES))
        priors = np.prod(list(product(*(each.values() for each in _PRIORS))), axis=1)
        weights = softmax(np.log(priors) + [np.log(joint(*each).sum(1)).sum() for each in hypotheses])
        rates = np.array(list(SLIP_RATES))[[at for at, _, _ in hypotheses]]
        weights *= rates > 0
        if weights.sum() <= 0.5:
            return None
        weights /= weights.sum()
        truth = np.zeros(probs.shape)
        for weight, each in zip(weights, hypotheses, strict=True):
            if weight > 1e-4:
                cells = joint(*each)
                truth += weight * cells / cells.sum(1, keepdims=True)
        return cls(float(weights @ rates), truth / truth.sum(1, keepdims=True))


def likelihood(
    answers: np.ndarray, first_answers: np.ndarray, class_count: int, rate: float
) -> np.ndarray:
    """(n, K) the probability of each row's one or two answers, given each true class."""

    def of(said: np.ndarray) -> np.ndarray:
        is_right = said[:, None] == np.arange(class_count)
        return np.where(is_right, 1 - rate, rate / (class_count - 1))

    return of(answers) * np.where(first_answers[:, None] == UNKNOWN, 1, of(first_answers))


def to_ask_again(
    probs: np.ndarray, claimed: np.ndarray, answers: np.ndarray, first_answers: np.ndarray
) -> np.ndarray:
    """The places of a few answers that contradict the label and the model, most suspect first."""
    places, is_repeated = np.arange(len(answers)), first_answers != UNKNOWN
    expected = probs[places, answers]
    by_slip = _CARELESS * (1 - expected) / (probs.shape[1] - 1)
    suspicion = by_slip / (by_slip + (1 - _CARELESS) * expected)
    is_suspect = (suspicion >= LEAST_SUSPICION) & ~claimed[places, answers] & ~is_repeated
    confirmed = int((first_answers == answers).sum())
    count = max(int(ASKED_SHARE * len(answers)) - confirmed, 0)
    return places[is_suspect][np.argsort(-suspicion[is_suspect], kind="stable")][:count]
