"""Every row's nearest neighbours, in about linear time.

Few rows are searched exactly. Many are first divided into k-means cells, as in an inverted-file
index, and each row is then compared only with the rows of the cells that are nearest to it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from lnltk.progress import tracked
from lnltk.similarity.geometry import SAMPLE_ROWS, draw, mean_by, roughly_smallest, sample_of
from lnltk.similarity.index import NeighbourIndex

CELL_ROWS = 300
PROBED_CELLS = 3
MOST_COMPARED_CENTRES = 2000
_REFINED_BLOCK_ROWS = 1024


def centres(points: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """At most `count` rough k-means centres."""
    sample = sample_of(points, 12 * count, generator)
    means = sample[:count]
    for _ in range(3):
        cells = _nearest_centres(means, sample, 1, generator)[:, 0]
        means = mean_by(sample, cells, len(means))[cells.unique()]
    return means


def neighbour_graph(
    points: Tensor, count: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """(N, count) the squared distances to each row's nearest other rows, and those rows.

    The nearest comes first. Where too few rows were found, the remaining distances are infinite.
    """
    is_small = len(points) <= SAMPLE_ROWS
    means = centres(points, 1 if is_small else len(points) // CELL_ROWS, generator)
    probes = _nearest_centres(means, points, PROBED_CELLS, generator)
    distances, neighbours = _search_cells(points, probes[:, 0], points, probes, count, generator)
    if not is_small:
        _refine(points, distances, neighbours)
    return distances, neighbours


def _nearest_centres(
    means: Tensor, queries: Tensor, count: int, generator: torch.Generator
) -> Tensor:
    """(Q, count). Very many centres are divided into cells themselves, to keep the time linear."""
    if len(means) <= MOST_COMPARED_CENTRES:
        return NeighbourIndex(means).nearest(queries, count)
    coarse = NeighbourIndex(centres(means, len(means) // CELL_ROWS + 1, generator))
    cells, probes = coarse.nearest(means)[:, 0], coarse.nearest(queries, PROBED_CELLS)
    return _search_cells(means, cells, queries, probes, count, generator)[1]


def _search_cells(
    points: Tensor,
    cells: Tensor,
    queries: Tensor,
    probes: Tensor,
    count: int,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor]:
    """Each query's nearest points in the cells that it `probes`. A point does not find itself."""
    distances = points.new_full((len(queries), count), torch.inf)
    neighbours = torch.zeros_like(distances, dtype=torch.long)
    # The lists are made on the CPU, so that a GPU is not waited for in each cell.
    cells, probed = cells.cpu(), probes.flatten().cpu()
    cell_count = int(torch.maximum(cells.max(), probed.max())) + 1

    def by_cell(numbers: Tensor) -> Sequence[Tensor]:
        return numbers.argsort(stable=True).split(numbers.bincount(minlength=cell_count).tolist())

    def placed(lists: Sequence[Tensor]) -> Sequence[Tensor]:
        return torch.cat(list(lists)).to(points.device).split([len(each) for each in lists])

    # A cell that is far too large is sampled, to keep the time linear.
    kept = [each[draw(len(each), SAMPLE_ROWS, generator, each.device)] for each in by_cell(cells)]
    pairs = list(zip(placed(kept), placed(by_cell(probed)), strict=True))
    is_exact = len(queries) <= SAMPLE_ROWS
    for members, visits in tracked("Finding neighbours", pairs):
        if not len(members):
            continue
        index = NeighbourIndex(points[members])
        for rows in (visits // probes.shape[1]).split(SAMPLE_ROWS):
            search = index.search if is_exact else index.search_roughly
            found, places = search(queries.index_select(0, rows), count + 1)
            offered = members.take(places)
            is_new = offered != (rows[:, None] if queries is points else -1)
            _keep_nearest(distances, neighbours, rows, found, offered, is_new)
    return distances, neighbours


def _refine(points: Tensor, distances: Tensor, neighbours: Tensor) -> None:
    """Also try the neighbours of each row's nearest one, since a cell's edge may cut a group."""
    for rows in torch.arange(len(points), device=points.device).split(_REFINED_BLOCK_ROWS):
        known = neighbours.index_select(0, rows)
        offered = neighbours.index_select(0, known[:, 0])
        others = points.index_select(0, offered.flatten()).view(*offered.shape, -1)
        found = torch.linalg.vector_norm(others.sub_(points[rows, None]), dim=2).square_()
        gaps = (offered[:, :, None].int() - known[:, None].int()).abs_().amin(2)
        is_new = (offered != rows[:, None]) & (gaps > 0) & distances[known[:, 0]].isfinite()
        _keep_nearest(distances, neighbours, rows, found, offered, is_new)


def _keep_nearest(
    distances: Tensor,
    neighbours: Tensor,
    rows: Tensor,
    found: Tensor,
    offered: Tensor,
    is_new: Tensor,
) -> None:
    """Merge the new ones of the `offered` rows, `found` away, into the neighbours of `rows`."""
    both = torch.cat([distances.index_select(0, rows), found.masked_fill_(~is_new, torch.inf)], 1)
    count, candidates = (
        distances.shape[1],
        torch.cat([neighbours.index_select(0, rows), offered], 1),
    )
    is_exact = len(distances) <= SAMPLE_ROWS
    nearest, places = both.topk(count, largest=False) if is_exact else roughly_smallest(both, count)
    distances.index_copy_(0, rows, nearest)
    neighbours.index_copy_(0, rows, candidates.gather(1, places))
