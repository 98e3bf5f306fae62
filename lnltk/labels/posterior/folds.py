"""Decide which rows may not vouch for each other, and deal them into folds together."""

import math

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from lnltk.labels.posterior.geometry import BLOCK_ROWS, draw

FOLDS = 10
NEAR_DUPLICATE_RATIO = 0.2
CHANCE_OF_NEAR_DUPLICATE = 0.002
FEW_DISTINCT_ROWS = 100


def identical_rows(features: Tensor) -> Tensor:
    """(N,) a group number that equal rows share, found by a 64-bit hash of their bits."""
    generator = torch.Generator().manual_seed(0)
    factors = torch.randint(2**62, (features.shape[1],), generator=generator).to(features.device)
    hashes = []
    for block in features.split(BLOCK_ROWS):
        bits = (block + 0.0).view(torch.int32).long()  # adding zero turns -0.0 into 0.0
        hashes.append(((bits ^ (bits >> 16)) * factors).sum(1))
    return torch.cat(hashes).unique(return_inverse=True)[1]


def are_categories(identical: Tensor) -> bool:
    """Whether rows repeat because the columns allow few values, rather than by being copied."""
    return int(identical.max()) + 1 <= min(FEW_DISTINCT_ROWS, len(identical) // 4)


def first_rows(groups: Tensor) -> Tensor:
    """(G,) the first row of each of the groups 0 to G - 1."""
    rows = torch.arange(len(groups), device=groups.device)
    firsts = rows.new_zeros(int(groups.max()) + 1)
    return firsts.scatter_reduce(0, groups, rows, "amin", include_self=False)


def link(groups: Tensor, rows: Tensor, others: Tensor) -> Tensor:
    """Join the group of each of `rows` to that of its counterpart in `others`."""
    edges = groups[rows].cpu().numpy(), groups[others].cpu().numpy()
    graph = coo_array((np.ones(len(rows), bool), edges), shape=(int(groups.max()) + 1,) * 2)
    return torch.from_numpy(connected_components(graph, directed=False)[1]).to(groups)[groups]


def near_duplicates(distances: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """Pairs of rows far closer to each other than either is to its tenth neighbour."""
    reach = distances[:, 9].nan_to_num(posinf=0)
    # In few dimensions, unrelated rows come close by chance. The neighbours' spacing shows how few.
    growth = (distances[:, 19] / reach).log().nan_to_num(0, 0, 0).median() / (2 * math.log(2))
    ratio = min(NEAR_DUPLICATE_RATIO, CHANCE_OF_NEAR_DUPLICATE ** float(growth))
    # In a tight cluster of its own kind a row has a short reach, so the cluster is not joined up.
    close = distances < ratio**2 * torch.minimum(reach[:, None], reach[neighbours])
    return close.nonzero()[:, 0], neighbours[close]


def deal(groups: Tensor, strata: Tensor, generator: torch.Generator) -> Tensor:
    """(N,) a fold per row, with groups kept whole and each stratum spread evenly."""
    strata = strata[first_rows(groups)]
    shuffled = draw(len(strata), len(strata), generator, groups.device)
    places = shuffled[strata[shuffled].argsort(stable=True)].argsort()
    return (places % FOLDS)[groups]
