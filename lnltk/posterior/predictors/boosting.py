"""Gradient-boosted trees, for tables."""

from collections.abc import Iterator

import numpy as np
import torch

from lnltk.posterior import sklearn_fits
from lnltk.posterior.config import SMALL_ROWS
from lnltk.posterior.predictors.base import Fixed, Predictor, TrainingData
from lnltk.posterior.predictors.estimator import FOLDS
from lnltk.posterior.worker import worker

TREES = 120
MOST_CATEGORIES = 63  # in a column that the trees take as it is; numbers get as many bins
_ENOUGH_ROWS, _FEWER_FOLDS = 2000, 3  # two thirds of so many teach nearly as much as four fifths


def build(data: TrainingData) -> Iterator[Predictor]:
    """Nothing for wide data, or for so many classes that each would get only a few trees."""
    # Each step grows a tree for every class, or a single one for two classes.
    steps = min(TREES // data.class_count, 50)
    space = data.space
    if steps < 10 or not space.is_narrow:
        return
    is_number = torch.ones(space.points.shape[1], dtype=torch.bool)
    for column in space.categories:
        is_number[column.start : column.stop] = False
    native = [each for each in space.categories.values() if each.max() < MOST_CATEGORIES]
    numbers = space.points[:, is_number].float().cpu().numpy()
    table = np.column_stack([*(each.cpu().numpy().astype(np.float32) for each in native), numbers])
    if not table.shape[1]:
        return
    settings = {
        "max_iter": steps,
        "learning_rate": min(6 / steps, 0.3),
        "max_leaf_nodes": 10,
        "min_samples_leaf": 10,
        "l2_regularization": 1,
        "max_bins": MOST_CATEGORIES,
        "categorical_features": list(range(len(native))) or None,
        "early_stopping": False,
        "random_state": data.seed(),
    }
    count = FOLDS if len(table) < _ENOUGH_ROWS else _FEWER_FOLDS
    folds = data.for_cross_validation(count, 4 * SMALL_ROWS)
    probs = worker.call(sklearn_fits.boosted, settings, table, *folds)
    yield Fixed(torch.from_numpy(probs).to(data.labels.device))
