"""Views: descriptions of the same rows, such as a text's words and two encoders' embeddings."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts.inputs import RowInputs
from lnltk.artifacts.spool import gather, joined
from lnltk.posterior.space import MOST_LEVELS, SEARCH_COLUMNS, Scale, Space
from lnltk.similarity.geometry import (
    BLOCK_ROWS,
    SAMPLE_ROWS,
    draw,
    principal_components,
    principal_directions,
    product,
)

# A view keeps this many principal components, or as few as `Space.positions` if the rows are many.
MOST_COMPONENTS, _MOST_CELLS = 256, 2**22


def further_views(inputs: RowInputs, seed: int, device: torch.device) -> list[Tensor]:
    """(N, P) for each view beside the features: centred, and with a mean variance of about 1."""
    views = []
    for values in inputs.views:
        sample = gather(values, inputs.rows[:: len(inputs.rows) // SAMPLE_ROWS + 1], np.float32)
        mean, scale = sample.mean(0), np.sqrt(sample.var(0).mean()) + 1e-9
        points = torch.empty(len(inputs.rows), values.shape[1], dtype=torch.float16, device=device)
        for start in range(0, len(points), BLOCK_ROWS):
            block = gather(values, inputs.rows[start : start + BLOCK_ROWS])
            points[start : start + BLOCK_ROWS] = torch.from_numpy((block - mean) / scale)
        views.append(_reduced(points, seed))
    return views


def main_view(space: Space, seed: int) -> Tensor:
    """(N, P) the features themselves."""
    is_wider = _width(len(space.points)) > space.positions.shape[1]
    return _reduced(space.points, seed) if is_wider else space.positions


def common_views(
    inputs: RowInputs, has_views: bool, seed: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A result's `positions` and `views`, for rows whose parts each had axes of their own."""
    if inputs.features is None:
        return np.empty((len(inputs.rows), 0), np.float16), []
    generator = torch.Generator().manual_seed(seed)
    sampled = draw(len(inputs.rows), SAMPLE_ROWS, generator, torch.device("cpu")).numpy()

    def reduced(source: RowInputs, scale: Callable[[Tensor], Tensor], sample: Tensor) -> np.ndarray:
        is_wide = sample.shape[1] > SEARCH_COLUMNS
        axes = torch.eye(sample.shape[1])
        axes = principal_directions(scale(sample), SEARCH_COLUMNS, generator) if is_wide else axes
        runs = (product(scale(torch.from_numpy(each)), axes).numpy() for each in source.blocks())
        return joined(runs, (len(inputs.rows), axes.shape[1]), np.float16)

    def further(values: np.ndarray) -> np.ndarray:
        source = RowInputs(inputs.rows, values)
        sample = torch.from_numpy(source.read(sampled))
        mean, scale = sample.mean(0), sample.var(0).mean().sqrt() + 1e-9
        return reduced(source, lambda rows: (rows - mean) / scale, sample)

    sample = torch.from_numpy(inputs.read(sampled))
    categories = [each for each in inputs.columns if each.role == "category"]
    scale, weights = Scale(sample, categories), torch.ones(sample.shape[1])
    for each in categories:  # as in `Space`, a category of many values does not place a row
        weights[each.start : each.stop] = each.stop - each.start < MOST_LEVELS
    weights = weights if weights.any() else 1 - weights
    positions = reduced(inputs, lambda rows: scale(rows).mul_(weights), sample)
    return positions, [*[positions] * has_views, *map(further, inputs.views)]


def _reduced(points: Tensor, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    return principal_components(points, _width(len(points)), generator).half()


def _width(rows: int) -> int:
    return min(max(_MOST_CELLS // rows, SEARCH_COLUMNS), MOST_COMPONENTS)
