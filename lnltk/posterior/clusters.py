"""Tight clusters in the neighbour graph, such as a video's frames or an image's augmentations.

Their rows may differ too much to be reported as near-duplicates, and still leak their label across
folds. A small class looks just the same, so `Groups` decides from the labels which clusters count.
"""

import math

import numpy as np
import torch
from torch import Tensor

from lnltk.labels.grouping import components
from lnltk.posterior.space import Space, numbered

# A gap between one neighbour's distance and the next has to be both improbable and wide.
CHANCE_OF_GAP = 0.002
LEAST_GAP = 4 / 3


def before_gaps(space: Space) -> Tensor:
    """(N,) a number that a row shares with those of its neighbours that lie before a gap."""
    distances = space.distances
    gaps = (distances[:, 1:] / distances[:, :-1].clamp_min(1e-12)).log().nan_to_num(0, 0, 0) / 2
    # Among unrelated points in d dimensions, k times the k-th gap is exponential with mean 1 / d.
    scaled = gaps * torch.arange(1, distances.shape[1], device=gaps.device)
    is_gap = scaled > scaled.median() * -math.log2(CHANCE_OF_GAP / gaps.shape[1])
    is_gap &= gaps > math.log(LEAST_GAP)
    is_near = distances < torch.where(is_gap, distances[:, 1:], 0).amax(1, keepdim=True)
    starts, ends = is_near.nonzero()[:, 0], space.neighbours[is_near]
    found = components(len(distances), starts.cpu().numpy(), ends.cpu().numpy(), "weak")
    return torch.from_numpy(found).to(starts)[space.identical]


def closed_sets(space: Space) -> Tensor:
    """(N,) the same for clusters too large to show a gap: all their neighbours are each other."""
    count = len(space.distances)
    rows = torch.arange(count, device=space.distances.device)
    # A neighbour that was not found becomes the row itself, which joins nothing.
    ends = torch.where(space.distances.isfinite(), space.neighbours, rows[:, None]).int()
    sets = torch.from_numpy(_strong_components(ends.cpu().numpy())).to(ends)
    has_exit = (sets.index_select(0, ends.flatten()).view_as(ends) != sets[:, None]).any(1)
    is_open = torch.zeros_like(sets).index_add_(0, sets, has_exit.int())[sets] > 0
    return numbered(torch.where(is_open, count + rows, sets))[space.identical]


def _strong_components(ends: np.ndarray) -> np.ndarray:
    """(N,) of the graph that has an edge from each row to each of its `ends` (N, C)."""
    from scipy.sparse import csr_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    starts = np.arange(0, ends.size + 1, ends.shape[1])
    graph = csr_array((np.ones(ends.size), ends.flatten(), starts), shape=(len(ends),) * 2)
    graph.sum_duplicates()
    return connected_components(graph, connection="strong")[1]
