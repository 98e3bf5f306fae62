"""What the out-of-fold scores say about the labels as a whole."""

import math

import torch
from torch import Tensor

from lnltk.labels.posterior.geometry import mean_by
from lnltk.labels.posterior.noise import Marks

LEAST_ROWS = 10
FULL_LURE = 0.06


def signal(scores: Tensor, given: Tensor) -> float:
    """How many standard errors above chance the best of `scores` (H, N, K) follows `given`."""
    if len(given) < LEAST_ROWS:
        return 0.0
    given = given - given.mean(0)
    spread = given.T @ given / len(given)
    best = 0.0
    for score in scores:
        score = score - score.mean(0)
        # Twice the variance under shuffling: each pair of rows meets once in each direction.
        variance = 2 * float((spread * (score.T @ score)).sum())
        best = max(best, float((score * given).sum()) / math.sqrt(max(variance, 1e-6)))
    return best


def human_share(logits: Tensor, marks: Marks, noise_rate: float) -> float:
    """From 0 to 1: how far to believe that hard rows are mislabelled more often than easy ones.

    People who slip on an easy row pick a class that it resembles; random flips do not. Where
    class overlap explains more disagreements than noise does, the answer stays near 0.
    """
    class_count = logits.shape[1]
    confidence, predicted = logits.softmax(1).max(1)
    easy = confidence >= confidence.median()
    slips = easy[marks.rows] & (predicted[marks.rows] != marks.classes)
    rows, classes = marks.rows[slips], marks.classes[slips]
    if class_count < 3 or len(rows) < LEAST_ROWS:
        return 0.0
    centred = logits - logits.mean(1, keepdim=True)
    centred -= mean_by(centred[easy], predicted[easy], class_count)[predicted]
    scales = mean_by(centred[easy].square(), predicted[easy], class_count).sqrt()
    resemblance = centred[rows, classes] / (scales[predicted[rows], classes] + 1e-6)
    lure = float(resemblance.mean()) - 2 / math.sqrt(len(rows))
    overlap = (1 - float(confidence.mean())) * (1 - noise_rate)
    return min(1.0, max(0.0, lure / FULL_LURE)) * (noise_rate / (noise_rate + overlap)) ** 2


def flag_threshold(p_wrong: Tensor) -> float:
    """The cut with the best expected F1, which for calibrated chances is half of that F1."""
    ranked = p_wrong.sort(descending=True).values
    counts = torch.arange(1, len(ranked) + 1, device=ranked.device)
    halves = ranked.cumsum(0) / (counts + ranked.sum())
    return max(0.25, float(halves.max())) if len(ranked) else 0.5
