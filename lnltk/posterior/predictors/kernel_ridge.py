"""Kernel ridge regression with a Gaussian kernel, in Nyström's approximation."""

from collections.abc import Iterator

import torch
from torch import Tensor

from lnltk.posterior.config import MOST_CHEAP_CLASSES, SMALL_ROWS
from lnltk.posterior.predictors.base import Predictor, TrainingData
from lnltk.posterior.predictors.ridge import Ridge
from lnltk.similarity.geometry import sample_of, squared_distances
from lnltk.similarity.graph import centres

PENALTIES = (0.3, 5.0)
WIDTHS = (2.0, 0.4)  # as shares of the total variance; large, wide data gets the single width 1
LANDMARKS_OF_SMALL_DATA, LANDMARKS_OF_LARGE_DATA = 384, 640
LANDMARKS_PER_CLASS = 12  # many classes get up to twice the usual number


def build(data: TrainingData) -> Iterator[Predictor]:
    """Nothing for so many classes that each would get only a landmark or two."""
    if data.class_count > MOST_CHEAP_CLASSES:
        return
    points, is_small = data.components, data.space.is_small
    usual = LANDMARKS_OF_SMALL_DATA if is_small else LANDMARKS_OF_LARGE_DATA
    count = min(max(LANDMARKS_PER_CLASS * data.class_count, usual), 2 * usual)
    landmarks = (sample_of if is_small else centres)(points, count, data.generator)
    for width in WIDTHS if data.is_cheap else (1.0,):
        yield kernel_ridge(data, points, landmarks, width)


def kernel_ridge(data: TrainingData, points: Tensor, landmarks: Tensor, width: float) -> Ridge:
    """Ridge regression on each of the `points`' similarities to the `landmarks`."""
    sample = sample_of(points, SMALL_ROWS, data.generator)
    scale = width * float(sample.square().sum(1).mean()) + 1e-12

    def similarity(rows: Tensor) -> Tensor:
        return squared_distances(rows.float(), landmarks).div_(-scale).clamp_min_(-20).exp_()

    mean, norm = similarity(sample).mean(0), similarity(landmarks)
    norm.diagonal().add_(1e-3)
    penalties = torch.stack([norm * each for each in PENALTIES])
    return Ridge(data.folds, lambda rows: similarity(points[rows]).sub_(mean), penalties)
