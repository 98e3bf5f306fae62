"""Proportional noise: all classes have one error rate, and wrong labels follow the labels' shares.

People seldom give a rare class by mistake. Symmetric noise expects it to get as many wrong labels
as any other class, so a class with few rows would rule out all but the slightest noise.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from lnltk.posterior.noise.base import NoiseModel, disagreement, full_range

# Symmetric noise is about the same, unless a class has under this share of the average size.
RARE_SHARE = 0.5


class Proportional(NoiseModel):
    """Overlap follows the classes' shares too, so `averaging` wants the classes well separated."""


def build(confusion: Tensor) -> Iterator[NoiseModel]:
    """The fit starts as if every label that differs from its prediction were wrong."""
    class_count, sizes = len(confusion), confusion.sum(0) + 1
    if class_count > 2 and sizes.min() < RARE_SHARE * sizes.mean():
        others = sizes.repeat(class_count, 1).fill_diagonal_(0)
        start = torch.tensor(disagreement(confusion))
        yield Proportional(others / others.sum(1, keepdim=True), start, full_range(class_count))
