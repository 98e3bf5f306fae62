"""Extremely randomised trees."""

import warnings
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from lnltk.posterior.config import CONFIG
from lnltk.posterior.evidence.base import Lessons
from lnltk.posterior.geometry import mean_by

_FOLDS = 3


class Forest:
    """Grown once on the given labels; new targets only refill the leaves.

    Each tree holds out a third of the groups, dealt anew, so no one division matters.
    """

    def __init__(self, points: Tensor, lessons: Lessons, trees: int) -> None:
        from sklearn.tree import ExtraTreeClassifier  # slow to import, and often not needed

        table, labels = points.float().cpu().numpy(), lessons.labels.cpu().numpy()
        tried_columns = min(24, max(1, round(0.4 * table.shape[1])))
        self.repeats = trees // _FOLDS
        self.importance = np.zeros(table.shape[1])
        self.trees: list[tuple[Tensor, Tensor, Tensor, Tensor, int]] = []
        for _ in range(self.repeats):
            for rows, held_out in lessons.splits(_FOLDS, CONFIG.small_rows):
                model = ExtraTreeClassifier(
                    min_samples_leaf=3, max_features=tried_columns, random_state=lessons.seed()
                )
                taught, asked = rows.cpu().numpy(), held_out.cpu().numpy()
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "The number of unique classes")
                    tree = model.fit(table[taught], labels[taught], check_input=False).tree_
                self.importance += tree.compute_feature_importances()
                filled, reached = (
                    torch.from_numpy(tree.apply(table[each])).to(rows.device, torch.int32)
                    for each in (taught, asked)
                )
                self.trees.append((rows.int(), filled, held_out.int(), reached, tree.node_count))

    def predict(self, targets: Tensor) -> Iterator[Tensor]:
        total = torch.zeros_like(targets)
        for rows, filled, held_out, reached, node_count in self.trees:
            total.index_add_(0, held_out, mean_by(targets[rows], filled, node_count)[reached])
        yield total / self.repeats

    def telling_columns(self) -> Tensor:
        """The columns that stand far out from the rest, if any do."""
        usual = np.median(self.importance[self.importance > 0]) if self.importance.any() else 0
        return torch.from_numpy(np.flatnonzero(self.importance > CONFIG.telling_importance * usual))
