"""Views: descriptions of the same rows, such as a text's words and two encoders' embeddings."""

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts.inputs import RowInputs
from lnltk.posterior.space import SEARCH_COLUMNS, Space
from lnltk.similarity.geometry import BLOCK_ROWS, SAMPLE_ROWS, principal_components

# A view keeps this many principal components, or as few as `Space.positions` if the rows are many.
MOST_COMPONENTS, _MOST_CELLS = 256, 2**22


def further_views(inputs: RowInputs, seed: int, device: torch.device) -> list[Tensor]:
    """(N, P) for each view beside the features: centred, and with a mean variance of about 1."""
    views = []
    for values in inputs.views:
        sample = values[inputs.rows[:: len(inputs.rows) // SAMPLE_ROWS + 1]].astype(np.float32)
        mean, scale = sample.mean(0), np.sqrt(sample.var(0).mean()) + 1e-9
        points = torch.empty(len(inputs.rows), values.shape[1], dtype=torch.float16, device=device)
        for start in range(0, len(points), BLOCK_ROWS):
            block = values[inputs.rows[start : start + BLOCK_ROWS]]
            points[start : start + BLOCK_ROWS] = torch.from_numpy((block - mean) / scale)
        views.append(_reduced(points, seed))
    return views


def main_view(space: Space, seed: int) -> Tensor:
    """(N, P) the features themselves."""
    is_wider = _width(len(space.points)) > space.positions.shape[1]
    return _reduced(space.points, seed) if is_wider else space.positions


def _reduced(points: Tensor, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    return principal_components(points, _width(len(points)), generator).half()


def _width(rows: int) -> int:
    return min(max(_MOST_CELLS // rows, SEARCH_COLUMNS), MOST_COMPONENTS)
