"""What a predictor is, and what it is built from.

Each predictor's file has a function `build(data)`, which yields the predictors that suit the data,
if any. A predictor need not be calibrated, since the stacker weighs it. The stacked predictions
also decide which rows are off topic, so a new predictor can change those too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts.annotation import UNKNOWN
from lnltk.posterior.config import MOST_CHEAP_CLASSES
from lnltk.posterior.groups import Groups
from lnltk.posterior.sklearn_fits import Splits
from lnltk.posterior.space import Space, first_rows
from lnltk.similarity.geometry import draw, principal_components

# With few rows, each fold must leave nearly all of them to learn from.
FOLDS_OF_SMALL_DATA, FOLDS_OF_LARGE_DATA = 20, 5
MOST_COMPONENTS = 1024


class Predictor(Protocol):
    """A regression that is set up once, and can then be fitted to new targets at little cost."""

    def predict(self, targets: Tensor) -> Iterator[Tensor]:
        """Yield one or more (N, K) estimates of `targets`, the least smoothed first.

        `targets` are class probabilities minus their mean over the rows. No row's estimate may
        use its own target, or that of another row in its group.
        """


@dataclass(frozen=True, eq=False)
class Fixed:
    """Out-of-fold probabilities from a model that is too costly to fit again to new targets."""

    probs: Tensor  # (N, K)

    def predict(self, targets: Tensor) -> Iterator[Tensor]:
        yield self.probs - self.probs.mean(0)


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The features and labels of N rows, and ways to hold some rows out with their groups."""

    space: Space
    labels: Tensor  # (N,) each row's label, or one of its votes or candidates; UNKNOWN for a blank
    class_count: int
    groups: Groups
    generator: torch.Generator
    views: Sequence[Tensor] = ()  # (N, any P) further descriptions of the rows

    @cached_property
    def folds(self) -> list[Tensor]:
        """The rows of each fold, for predictors that can afford many folds."""
        count = FOLDS_OF_SMALL_DATA if self.space.is_small else FOLDS_OF_LARGE_DATA
        dealt = self._on_cpu[0].deal(count, self._on_cpu[1], self.generator)
        return [rows.to(self.labels.device) for rows in dealt]

    @cached_property
    def components(self) -> Tensor:
        """(N, D) the scaled features, or their principal components if there are very many."""
        return principal_components(self.space.points, MOST_COMPONENTS, self.generator)

    @property
    def is_cheap(self) -> bool:
        """Whether slower predictors are affordable. Their cost grows with all three sizes."""
        is_small = self.space.is_small or self.space.is_narrow
        return is_small and self.class_count <= MOST_CHEAP_CLASSES

    def splits(self, count: int, most_rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each of `count` new folds: labelled rows to train on, and its own."""
        groups, labels = self._on_cpu
        for held_out in groups.deal(count, labels, self.generator):
            rows = (labels.index_fill(0, held_out, UNKNOWN) != UNKNOWN).nonzero()[:, 0]
            if len(rows):
                drawn = rows[draw(len(rows), most_rows, self.generator, rows.device)]
                yield drawn.numpy(), held_out.numpy()

    def for_cross_validation(self, count: int, most_rows: int) -> tuple[np.ndarray, int, Splits]:
        """What `sklearn_fits.out_of_fold` takes after the table."""
        return self._on_cpu[1].numpy(), self.class_count, list(self.splits(count, most_rows))

    @cached_property
    def _on_cpu(self) -> tuple[Groups, Tensor]:
        """Dealing takes many small steps, and each would wait for a GPU."""
        return replace(self.groups, numbers=self.groups.numbers.cpu()), self.labels.cpu()

    def shuffled(self) -> Self:
        """The same data, but each group has the label of a random group."""
        firsts = first_rows(self.groups.numbers)
        donors = firsts[draw(len(firsts), len(firsts), self.generator, firsts.device)]
        return replace(self, labels=self.labels[donors][self.groups.numbers])

    def seed(self) -> int:
        """A new seed, for a library that has its own random numbers."""
        return int(torch.randint(2**31, (), generator=self.generator))
