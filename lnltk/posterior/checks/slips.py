"""A person's slips: answers that name a random class. Each makes a right label look wrong.

An answer that contradicts both the label and the model is a slip, or else a row that surprises the
model. Single answers cannot tell which, so they are believed. Asking again about a few such rows
does tell, and so shows how many of the other answers are slips.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.special import softmax

from lnltk.artifacts.annotation import UNKNOWN

# The hypotheses, each with its prior probability: the share of answers that are slips; the share of
# rows whose class the model cannot foresee; and the inverse temperature that calibrates it.
SLIP_RATES = {0.02: 0.35, 0.05: 0.3, 0.1: 0.25, 0.2: 0.1}
SURPRISE_RATES = {0.001: 0.4, 0.01: 0.2, 0.03: 0.15, 0.1: 0.1, 0.2: 0.05, 0.35: 0.05, 0.6: 0.05}
SHARPNESS = {0.7: 0.2, 1.0: 0.4, 1.4: 0.25, 2.0: 0.1, 3.0: 0.05}
_PRIORS = SLIP_RATES, SURPRISE_RATES, SHARPNESS

# An answer is asked for again if it would be a slip with this probability, from someone who makes
# one in ten. One in twenty answers is asked for again, and one more for each that was changed.
LEAST_SUSPICION, _CARELESS, ASKED_SHARE = 0.25, 0.1, 0.05


@dataclass(frozen=True, eq=False)
class SingleAnswers:
    """The answers on n rows that each name one of K classes."""

    class_count: int
    rows: np.ndarray
    classes: np.ndarray
    first_classes: np.ndarray  # on rows that were asked again, the first answer; else UNKNOWN

    @property
    def show_a_slip(self) -> bool:
        return bool(((self.first_classes != UNKNOWN) & (self.first_classes != self.classes)).any())

    def likelihood(self, slip_rate: float) -> np.ndarray:
        """(n, K) the probability of each row's one or two answers, given each true class."""

        def of(said: np.ndarray) -> np.ndarray:
            is_right = said[:, None] == np.arange(self.class_count)
            return np.where(is_right, 1 - slip_rate, slip_rate / max(self.class_count - 1, 1))

        is_once = self.first_classes[:, None] == UNKNOWN
        return of(self.classes) * np.where(is_once, 1, of(self.first_classes))

    def to_ask_again(self, probs: np.ndarray, claimed: np.ndarray) -> np.ndarray:
        """A few rows whose answer contradicts the label and `probs` (N, K), most suspect first."""
        expected = probs[self.rows, self.classes]
        by_slip = _CARELESS * (1 - expected) / max(self.class_count - 1, 1)
        suspicion = by_slip / (by_slip + (1 - _CARELESS) * expected)
        is_suspect = (suspicion >= LEAST_SUSPICION) & (self.first_classes == UNKNOWN)
        is_suspect &= ~claimed[self.rows, self.classes]
        count = int(ASKED_SHARE * len(self.rows)) - int((self.first_classes == self.classes).sum())
        order = np.argsort(-suspicion[is_suspect], kind="stable")
        return self.rows[is_suspect][order[: max(count, 0)]]


@dataclass(frozen=True, eq=False)
class Slips:
    """Of someone who is known to make some."""

    rate: float  # the expected share of answers that are slips
    truth: np.ndarray  # (n, K) each answered row's true class

    @classmethod
    def of(cls, answers: SingleAnswers, probs: np.ndarray) -> Self:
        """`probs` (N, K) are cross-fitted."""
        log_probs = np.log(probs[answers.rows] + 1e-12, dtype=np.float64)
        tempered = {each: softmax(each * log_probs, axis=1) for each in SHARPNESS}
        given = {rate: answers.likelihood(rate) for rate in SLIP_RATES}
        by_model = {
            (rate, each): (tempered[each] * given[rate]).sum(1)
            for rate, each in product(SLIP_RATES, SHARPNESS)
        }
        by_chance = {rate: each.mean(1) for rate, each in given.items()}
        hypotheses = list(product(*_PRIORS))
        evidence = np.array(
            [
                (1 - surprise) * by_model[rate, sharpness] + surprise * by_chance[rate]
                for rate, surprise, sharpness in hypotheses
            ]
        )
        priors = np.prod(list(product(*(each.values() for each in _PRIORS))), axis=1)
        weights = softmax(np.log(priors) + np.log(evidence).sum(1))

        rates, surprises, sharpnesses = np.array(hypotheses).T
        shares, truth = weights[:, None] / evidence, np.zeros(log_probs.shape)
        for rate, sharpness in by_model:
            own = (rates == rate) & (sharpnesses == sharpness)
            foreseen, unforeseen = (1 - surprises[own]) @ shares[own], surprises[own] @ shares[own]
            prior = foreseen[:, None] * tempered[sharpness] + unforeseen[:, None] / probs.shape[1]
            truth += prior * given[rate]
        return cls(float(weights @ rates), truth)
