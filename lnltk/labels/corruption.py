"""Synthetic label noise and candidate sets. Labels are (N,), and every draw starts from them."""

import numpy as np
from numpy.random import Generator


def symmetric_noise(labels: np.ndarray, classes: int, rate: float, rng: Generator) -> np.ndarray:
    """Move `rate` of the rows to one of the other classes."""
    rows, noisy = _pick(np.arange(len(labels)), rate, rng), labels.copy()
    noisy[rows] = (labels[rows] + rng.integers(1, classes, len(rows))) % classes
    return noisy


def uniform_noise(labels: np.ndarray, classes: int, rate: float, rng: Generator) -> np.ndarray:
    """Redraw `rate` of the rows from all classes, their own included."""
    rows, noisy = _pick(np.arange(len(labels)), rate, rng), labels.copy()
    noisy[rows] = rng.integers(classes, size=len(rows))
    return noisy


def asymmetric_noise(
    labels: np.ndarray, flips_to: np.ndarray, rate: float, rng: Generator
) -> np.ndarray:
    """Move `rate` of each class c to `flips_to[c]`."""
    noisy = labels.copy()
    for source in np.flatnonzero(flips_to != np.arange(len(flips_to))):
        noisy[_pick(np.flatnonzero(labels == source), rate, rng)] = flips_to[source]
    return noisy


def instance_noise(
    labels: np.ndarray, probs: np.ndarray, rate: float, rng: Generator
) -> np.ndarray:
    """Pick rows in proportion to the oracle's doubt, and draw a wrong class from its prediction."""
    wrong = _wrong_class_probs(labels, probs)
    # The largest log-weights plus Gumbel noise are a weighted draw without replacement.
    keys = np.log(wrong.sum(axis=1)) + rng.gumbel(size=len(labels))
    rows, noisy = np.argsort(-keys)[: round(rate * len(labels))], labels.copy()
    with np.errstate(divide="ignore"):
        noisy[rows] = (np.log(wrong[rows]) + rng.gumbel(size=wrong[rows].shape)).argmax(axis=1)
    return noisy


def uniform_candidates(labels: np.ndarray, classes: int, flip: float, rng: Generator) -> np.ndarray:
    """(N, K): the label, and each other class with chance `flip`. Sets of any size stand."""
    return _with_labels(rng.random((len(labels), classes), np.float32) < flip, labels)


def instance_candidates(
    labels: np.ndarray, probs: np.ndarray, flip: float, rng: Generator
) -> np.ndarray:
    """Xu et al., 2021: class j joins with chance `flip` x K x its share of the wrong classes."""
    wrong = _wrong_class_probs(labels, probs)
    chance = flip * probs.shape[1] * wrong / wrong.sum(axis=1, keepdims=True)
    return _with_labels(rng.random(probs.shape) < chance, labels)


def _pick(rows: np.ndarray, rate: float, rng: Generator) -> np.ndarray:
    return rng.permutation(rows)[: round(rate * len(rows))]


def _wrong_class_probs(labels: np.ndarray, probs: np.ndarray) -> np.ndarray:
    wrong = probs.astype(np.float64) + np.finfo(np.float32).tiny
    wrong[np.arange(len(labels)), labels] = 0
    return wrong


def _with_labels(candidates: np.ndarray, labels: np.ndarray) -> np.ndarray:
    candidates[np.arange(len(labels)), labels] = True
    return candidates
