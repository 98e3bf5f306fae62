"""Temperature scaling (Guo et al., 2017), without a held-out set of true labels.

A network is far surer of new rows than it is right about them. So its logits are divided by the
temperature at which its mean confidence equals the accuracy that it is expected to have.
"""

from dataclasses import replace

import numpy as np

from lnltk.artifacts import Checkpoint, Dataset
from lnltk.deploy.head import DenseHead
from lnltk.deploy.off_topic import Clusters, nearest, sampled_rows
from lnltk.seeds import generator

_ROWS, _MIXED_ROWS = 2000, 16
_POWER_BY_CHECKS = (0, 100), (1.0, 0.6)  # takes the temperature part of the way back to 1
_EXPECTATION_SD = 0.05  # how far an accuracy that the posterior expects is usually off
_TEMPERATURES = (0.8, 50.0)  # a network is seldom too modest, so it is barely sharpened


def calibrated(
    checkpoint: Checkpoint, dataset: Dataset, accuracy: float, checks: int = 0
) -> Checkpoint:
    """`dataset` has the features that it was trained on. Other networks stay as they are.

    `checks` soften its targets, and with them its own confidence says more about its accuracy.
    """
    if not DenseHead.suits(checkpoint) or dataset.features is None:
        return checkpoint
    head = DenseHead(checkpoint)
    rows = sampled_rows(dataset.features, dataset.train_rows, checkpoint.input_format)[:_ROWS]
    centres = Clusters(**checkpoint.clusters).centres if checkpoint.clusters else 0 * rows[:1]
    # New rows get less confidence than those it has learnt, and more than made-up ones.
    both = [_temperature(head(each), accuracy) for each in (rows, _made_up(rows, centres))]
    power = np.interp(checks, *_POWER_BY_CHECKS)
    temperature = float(np.clip(np.sqrt(np.prod(both)), *_TEMPERATURES) ** power)
    return replace(checkpoint, calibration={"accuracy": accuracy, "temperature": temperature})


def with_measured(expected: float, measured: float, low: float, high: float) -> float:
    """The expected and the measured accuracy, averaged by their precision.

    `low` and `high` are a 95% interval. The expectation is the steadier, but may be biased, so the
    result stays within a standard error of what was measured.
    """
    share = _EXPECTATION_SD**2 / (_EXPECTATION_SD**2 + ((high - low) / 4) ** 2)
    mean = expected + share * (measured - expected)
    return float(np.clip(mean, (measured + low) / 2, (measured + high) / 2))


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The expected calibration error, over ten bins with equally many rows."""
    bins = np.array_split((confidence - is_right)[np.argsort(confidence, kind="stable")], 10)
    return float(sum(abs(each.sum()) for each in bins) / len(confidence))


def _made_up(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each row's centre, plus an offset that mixes those of so many rows that it is like none."""
    rng, own = generator(0, "calibration"), centres[nearest(rows, centres)[0]]
    offsets = (rows - own) / np.float32(np.sqrt(_MIXED_ROWS))
    for _ in range(_MIXED_ROWS):
        signs = rng.choice(np.array([-1, 1], np.float32), (len(rows), 1))
        own += signs * offsets[rng.permutation(len(rows))]
    return own


def _temperature(logits: np.ndarray, accuracy: float) -> float:
    """By bisection, as the mean confidence falls with the temperature."""
    low, high = _TEMPERATURES[0] / 2, _TEMPERATURES[1]
    for _ in range(12):
        middle = float(np.sqrt(low * high))
        is_too_sure = softmax(logits / middle).max(axis=1).mean() > accuracy
        low, high = (middle, high) if is_too_sure else (low, middle)
    return middle
