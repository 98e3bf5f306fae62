"""What a row's truth is: one class, or a set of tags. All that differs between the two is here.

Every array is (n, K). `claimed` marks what a row's annotation says, and `answers` what a person
said. For one class an answer allows any of several classes, and for tags it lists all that apply.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit, softmax

from lnltk.artifacts.annotation import Annotation
from lnltk.posterior.ruling import Ruling

# The unchecked posterior may be surer than it has reason to be, so this much is spread over the
# classes before logarithms are taken.
PROBABILITY_FLOOR = 1e-4

_TINY = 1e-30


class Outcome(ABC):
    @abstractmethod
    def ruling(self, probs: np.ndarray, claimed: np.ndarray) -> Ruling:
        """What these probabilities say about each row's annotation."""

    @abstractmethod
    def is_wrong(self, claimed: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """(n,) whether each answer contradicts its row's annotation."""

    @abstractmethod
    def within_classes(self, claimed: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """The answers, with those that name a new class put in terms of the K known ones."""

    @abstractmethod
    def to_logits(self, probs: np.ndarray) -> np.ndarray:
        """The link function."""

    @abstractmethod
    def to_probs(self, logits: np.ndarray) -> np.ndarray:
        """The inverse of the link function."""

    @abstractmethod
    def log_likelihood(self, probs: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """(n,) the log probability of each answer."""

    @abstractmethod
    def conditioned(self, probs: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """The probabilities, given that the answers are right."""

    @abstractmethod
    def likeliest(self, probs: np.ndarray) -> np.ndarray:
        """Each row's likeliest answer."""

    def doubt(self, probs: np.ndarray) -> np.ndarray:
        """(n,) the probability that the likeliest answer is wrong."""
        return -np.expm1(self.log_likelihood(probs, self.likeliest(probs))).clip(max=0)


class OneClass(Outcome):
    def ruling(self, probs: np.ndarray, claimed: np.ndarray) -> Ruling:
        return Ruling.of(probs, claimed)

    def is_wrong(self, claimed: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return ~(claimed & answers).any(1)

    def within_classes(self, claimed: np.ndarray, answers: np.ndarray) -> np.ndarray:
        # All that a new class says about the known ones is that the annotation is wrong.
        others = ~claimed | claimed.all(1, keepdims=True)
        return np.where(answers.any(1, keepdims=True), answers, others)

    def to_logits(self, probs: np.ndarray) -> np.ndarray:
        return np.log(probs + PROBABILITY_FLOOR / probs.shape[1])

    def to_probs(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits, axis=1)

    def log_likelihood(self, probs: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return np.log((probs * answers).sum(1) + _TINY)

    def conditioned(self, probs: np.ndarray, answers: np.ndarray) -> np.ndarray:
        allowed = (probs + _TINY) * answers
        return allowed / allowed.sum(1, keepdims=True)

    def likeliest(self, probs: np.ndarray) -> np.ndarray:
        return probs.argmax(1)[:, None] == np.arange(probs.shape[1])


class TagSet(Outcome):
    def ruling(self, probs: np.ndarray, claimed: np.ndarray) -> Ruling:
        return Ruling.of_tags(probs, claimed)

    def is_wrong(self, claimed: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return (claimed != answers).any(1)

    def within_classes(self, claimed: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return answers

    def to_logits(self, probs: np.ndarray) -> np.ndarray:
        floor = PROBABILITY_FLOOR / probs.shape[1]
        return np.log((probs + floor) / (1 - probs + floor))

    def to_probs(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits)

    def log_likelihood(self, probs: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return np.log(np.where(answers, probs, 1 - probs).clip(min=_TINY)).sum(1)

    def conditioned(self, probs: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return answers.astype(probs.dtype)

    def likeliest(self, probs: np.ndarray) -> np.ndarray:
        return probs > 0.5


def outcome_of(annotation: Annotation) -> Outcome:
    return TagSet() if annotation.is_tags else OneClass()
