"""The rows as points: on one scale, with their categories and their neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts.inputs import Column, RowInputs
from lnltk.posterior.config import NEIGHBOUR_COUNTS, SMALL_ROWS
from lnltk.similarity.geometry import asinh, draw, principal_components
from lnltk.similarity.graph import neighbour_graph
from lnltk.similarity.hashing import row_hashes

NARROW_COLUMNS = 128  # trees need few columns, or few rows
SEARCH_COLUMNS = 64
MOST_LEVELS = 10  # a column with more values is a measurement


@dataclass(frozen=True, eq=False)
class Space:
    """N rows, of which M are distinct. Only those are searched for neighbours."""

    points: Tensor  # (N, D) centred; in half precision if there are very many
    positions: Tensor  # (N, P) along the few widest directions, in half precision
    categories: dict[Column, Tensor]  # (N,) a number for each value of the column
    is_measured: Tensor  # (D,) whether a feature takes many values
    identical: Tensor  # (N,) each row's place among the distinct ones, which equal rows share
    distances: Tensor  # (M, C) squared, to each distinct row's nearest others, nearest first
    neighbours: Tensor  # (M, C) those others

    @classmethod
    def of(cls, inputs: RowInputs, generator: torch.Generator, device: torch.device) -> Self:
        count = len(inputs.rows)
        sampled = draw(count, SMALL_ROWS, generator, torch.device("cpu")).sort().values
        sample = torch.from_numpy(inputs.read(sampled.numpy())).to(device)
        columns = [each for each in inputs.columns if each.role == "category"]
        scale = Scale(sample, columns)
        shape = count, sample.shape[1]
        points = sample.new_empty(shape, dtype=storage_type(*shape))
        spans = [slice(None), *(slice(each.start, each.stop) for each in columns)]
        hashes, done = np.empty((count, len(spans)), np.int64), 0
        for block in inputs.blocks():
            hashes[done : done + len(block)] = row_hashes(block, spans)
            points[done : done + len(block)] = scale(torch.from_numpy(block).to(device))
            done += len(block)
        identical, *codes = map(numbered, torch.from_numpy(hashes).to(device).T)
        # Rows that merely share one of a category's many values would pass for one cluster.
        is_searched = torch.ones(shape[1], dtype=torch.bool, device=device)
        for column, values in zip(columns, codes, strict=True):
            is_searched[column.start : column.stop] = values.max() < MOST_LEVELS
        searched = points if is_searched.all() or not is_searched.any() else points[:, is_searched]
        reduced = principal_components(searched, SEARCH_COLUMNS, generator)
        distinct = reduced[first_rows(identical)].float()
        found = neighbour_graph(distinct, NEIGHBOUR_COUNTS[-1], generator)
        steps = (sample[:: len(sample) // 500 + 1].sort(0).values.diff(dim=0) != 0).sum(0)
        is_measured = steps > min(MOST_LEVELS, count // 5)
        categories = dict(zip(columns, codes, strict=True))
        return cls(points, reduced.half(), categories, is_measured, identical, *found)

    @property
    def is_small(self) -> bool:
        return len(self.points) <= SMALL_ROWS

    @property
    def is_narrow(self) -> bool:
        """A category counts once, however many features stand for it."""
        extra = sum(each.stop - each.start - 1 for each in self.categories)
        return self.points.shape[1] - extra <= NARROW_COLUMNS


def storage_type(rows: int, columns: int) -> torch.dtype:
    return torch.float16 if rows * columns > 2**26 else torch.float32


def numbered(keys: Tensor) -> Tensor:
    """Equal keys get equal numbers, from 0 up."""
    return keys.unique(return_inverse=True)[1]


def first_rows(groups: Tensor) -> Tensor:
    """(G,) the first row of each of the groups 0 to G - 1."""
    rows = torch.arange(len(groups), device=groups.device)
    firsts = rows.new_zeros(int(groups.max()) + 1)
    return firsts.scatter_reduce(0, groups, rows, "amin", include_self=False)


class Scale:
    """Centres and scales each feature, with heavy tails drawn in."""

    def __init__(self, sample: Tensor, categories: list[Column]) -> None:
        self.median = sample.median(0).values
        self.spread = 3 * (sample - self.median).abs().mean(0)
        self.spread[self.spread == 0] = torch.inf
        sample = self._squashed(sample)
        self.mean, deviation = sample.mean(0), sample.std(0, correction=0)
        # Unit variance would let a rare category outweigh every other column.
        low, high = sample.amin(0), sample.amax(0)
        is_binary = ((sample == low) | (sample == high)).all(0)
        self.unit = torch.where(is_binary, (high - low) / 2, deviation)
        self.unit[self.unit == 0] = 1
        for column in categories:
            # No category weighs more than one-hot features can, whatever its encoding.
            span = slice(column.start, column.stop)
            variance = (deviation[span] / self.unit[span]).square().sum()
            self.unit[span] *= (variance / 4).clamp_min(1).sqrt()

    def __call__(self, rows: Tensor) -> Tensor:
        return self._squashed(rows).sub_(self.mean).div_(self.unit)

    def _squashed(self, rows: Tensor) -> Tensor:
        return asinh((rows - self.median).div_(self.spread).clamp_(-1e6, 1e6))
