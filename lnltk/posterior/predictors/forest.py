"""Extremely randomised trees, on all the columns and again on the most important ones."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from lnltk.posterior.config import SMALL_ROWS
from lnltk.posterior.predictors.base import Predictor, TrainingData
from lnltk.posterior.predictors.kernel_ridge import LANDMARKS_OF_SMALL_DATA, kernel_ridge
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


@dataclass(frozen=True, eq=False)
class _Fold:
    """The leaves of some trees that held out the same rows, numbered through all those trees."""

    training: Tensor  # the rows of one tree after the other
    training_leaves: Tensor
    held_out: Tensor  # (n,)
    held_out_leaves: Tensor  # (n, trees)
    node_count: int


class Forest:
    """The trees are grown once, on the given labels. New targets only change the leaves' means.

    With few rows, the folds are dealt anew for every three trees, so that no single division of
    the rows matters. With many, each tree has a sample of its own anyway. It all runs on the CPU.
    """

    def __init__(self, data: TrainingData, points: Tensor, trees: int) -> None:
        table, labels = points.float().cpu().numpy(), data.labels.cpu().numpy()
        self.repeats = trees // _FOLDS
        self.importance = np.zeros(table.shape[1])
        self.folds: list[_Fold] = []
        if len(table) <= _MANY_ROWS:
            for _ in range(self.repeats):
                for training, held_out in data.splits(_FOLDS, SMALL_ROWS):
                    self._grow(data, table, labels, [training], held_out)
            return
        for training, held_out in data.splits(_FOLDS, self.repeats * SMALL_ROWS):
            rng, size = np.random.default_rng(data.seed()), min(SMALL_ROWS, len(training))
            samples = [
                training[rng.choice(len(training), size, False)] for _ in range(self.repeats)
            ]
            self._grow(data, table, labels, samples, held_out)

    def _grow(
        self,
        data: TrainingData,
        table: np.ndarray,
        labels: np.ndarray,
        samples: list[Tensor],
        held_out: Tensor,
    ) -> None:
        """A tree on each of the `samples`."""
        from sklearn import config_context
        from sklearn.tree import ExtraTreeClassifier  # slow to import, and often not needed

        tried_columns = min(24, max(1, round(0.4 * table.shape[1])))
        unseen, filled, nodes = table[held_out.numpy()], [], 0
        reached = np.empty((len(samples), len(unseen)), np.int32)
        for place, rows in enumerate(each.numpy() for each in samples):
            model = ExtraTreeClassifier(
                min_samples_leaf=3, max_features=tried_columns, random_state=data.seed()
            )
            with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
                warnings.filterwarnings("ignore", "The number of unique classes")
                tree = model.fit(seen := table[rows], labels[rows], check_input=False).tree_
            self.importance += _importance(tree) / self.repeats
            filled.append(torch.from_numpy(nodes + tree.apply(seen)).int())
            reached[place] = nodes + tree.apply(unseen)
            nodes += tree.node_count
        leaves = torch.from_numpy(reached.T.copy())
        self.folds.append(
            _Fold(torch.cat(samples).int(), torch.cat(filled), held_out.int(), leaves, nodes)
        )

    def predict(self, targets: Tensor) -> Iterator[Tensor]:
        total = torch.zeros_like(own := targets.cpu())
        for fold in self.folds:
            means = mean_by(own[fold.training], fold.training_leaves, fold.node_count)
            total.index_add_(
                0, fold.held_out, embedding_bag(fold.held_out_leaves, means, mode="sum")
            )
        yield total.div_(self.repeats).to(targets.device)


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


def _importance(tree: Any) -> np.ndarray:
    """Each column's squared gains. Without the square, the many chance splits would swamp them."""
    impurity, is_split = tree.impurity * tree.n_node_samples, tree.feature >= 0
    gains = (impurity - impurity[tree.children_left] - impurity[tree.children_right])[is_split]
    return np.bincount(tree.feature[is_split], gains**2, tree.n_features)
