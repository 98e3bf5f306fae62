"""Extremely randomised trees, on all the columns and again on the most important ones."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from lnltk.posterior.config import SMALL_ROWS
from lnltk.posterior.predictors.base import Predictor, TrainingData
from lnltk.posterior.predictors.kernel_ridge import LANDMARKS_OF_SMALL_DATA, kernel_ridge
from lnltk.posterior.sklearn_fits import TreePlan, extra_trees
from lnltk.posterior.worker import worker
from lnltk.similarity.geometry import mean_by, sample_of

TREES = 120  # and up to three times as many on few rows, where they are cheap
IMPORTANCE_RATIO = 2.5  # how far a selected column must stand out
_FOLDS, _MANY_ROWS = 3, 4 * SMALL_ROWS


def build(data: TrainingData) -> Iterator[Predictor]:
    if not data.is_cheap:
        return
    points = data.space.points
    trees = round(TREES * np.clip(SMALL_ROWS / 2 / len(points), 1, 3))
    forest = Forest(data, points, trees)
    yield forest
    # Columns that matter only together drown among many that do not matter at all.
    if len(selected := _important_columns(data, forest)):
        points = points[:, selected]
        landmarks = sample_of(points, LANDMARKS_OF_SMALL_DATA // 3, data.generator)
        yield Forest(data, points, trees // 3)
        yield kernel_ridge(data, points, landmarks, 1.0)


class Forest:
    """The trees are grown once, on the given labels. New targets only change the leaves' means.

    It all runs on the CPU.
    """

    def __init__(self, data: TrainingData, points: Tensor, trees: int) -> None:
        table, labels = points.float().cpu().numpy(), data.labels.cpu().numpy()
        self.repeats = trees // _FOLDS
        plans = list(_plans(data, self.repeats))
        grown = worker.call(extra_trees, table, labels, plans, torch.get_num_threads())
        self.importance = sum((each.importance for each in grown), np.zeros(table.shape[1]))
        self.importance /= self.repeats
        self.folds = [
            (np.concatenate(plan.samples, dtype=np.int32), plan.held_out.astype(np.int32), leaves)
            for plan, leaves in zip(plans, grown, strict=True)
        ]

    def predict(self, targets: Tensor) -> Iterator[Tensor]:
        total, tensor = torch.zeros_like(own := targets.cpu()), torch.from_numpy
        for training, held_out, leaves in self.folds:
            means = mean_by(own[tensor(training)], tensor(leaves.of_samples), leaves.node_count)
            sums = embedding_bag(tensor(leaves.of_held_out), means, mode="sum")
            total.index_add_(0, tensor(held_out), sums)
        yield total.div_(self.repeats).to(targets.device)


def _plans(data: TrainingData, repeats: int) -> Iterator[TreePlan]:
    """With few rows, the folds are dealt anew for every three trees, so that no single division of
    the rows matters. With many, each tree has a sample of its own anyway.
    """
    if len(data.labels) <= _MANY_ROWS:
        for _ in range(repeats):
            for training, held_out in data.splits(_FOLDS, SMALL_ROWS):
                yield TreePlan([training], [data.seed()], held_out)
        return
    for training, held_out in data.splits(_FOLDS, repeats * SMALL_ROWS):
        rng, size = np.random.default_rng(data.seed()), min(SMALL_ROWS, len(training))
        samples = [training[rng.choice(len(training), size, False)] for _ in range(repeats)]
        yield TreePlan(samples, [data.seed() for _ in samples], held_out)


def _important_columns(data: TrainingData, forest: Forest) -> Tensor:
    """The columns far more important than the median one, and than any under shuffled labels.

    They are chosen with every row's label in view, so a column that is merely lucky must not pass.
    """
    importance = forest.importance
    usual = np.median(importance[importance > 0]) if importance.any() else 0
    if importance.max() > IMPORTANCE_RATIO * usual:
        luckiest = Forest(data.shuffled(), data.space.points, TREES // 8).importance.max()
        usual = max(usual, luckiest)
    return torch.from_numpy(np.flatnonzero(importance > IMPORTANCE_RATIO * usual))
