"""Exhaustive neighbour search, in chunks and on the points' device."""

import torch
from torch import Tensor

_CHUNK_DISTANCES = 2**22
_LEAST_CHUNK_ROWS = 64


class Searcher:
    def __init__(self, candidates: Tensor) -> None:
        # Centring keeps the expanded square from losing small distances to rounding.
        self._centre = candidates.mean(dim=0)
        self._candidates = candidates - self._centre
        self._lengths = self._candidates.square().sum(dim=1)

    def nearest(self, queries: Tensor, count: int = 1) -> Tensor:
        """(Q, count) the candidates closest to each query, the closest first."""
        found = []
        for chunk in queries.split(max(_LEAST_CHUNK_ROWS, _CHUNK_DISTANCES // len(self._lengths))):
            distances = self._lengths.addmm(chunk - self._centre, self._candidates.T, alpha=-2)
            found.append(distances.topk(count, largest=False).indices)
        return torch.cat(found)
