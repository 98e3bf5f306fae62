"""The neighbour index: an exact search for the points that are nearest to a query."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Points = TypeVar("Points", np.ndarray, "Tensor")

_CHUNK_DISTANCES = 2**22
_LEAST_CHUNK_ROWS = 64


class NeighbourIndex(Generic[Points]):
    """Holds (N, D) points and compares each query with all of them, a chunk of queries at a time.

    Tensors are searched on their own device. NumPy arrays are searched without importing torch,
    which lets the review page start quickly.
    """

    def __init__(self, points: Points) -> None:
        # Centring keeps small distances from being lost to rounding when the square is expanded.
        self._centre: Any = points.mean(0)
        self._points: Any = points - self._centre
        self._lengths: Any = (self._points**2).sum(1)

    def search(self, queries: Points, count: int = 1) -> tuple[Points, Points]:
        """(Q, count) the squared distances to the nearest points, and those points' rows.

        The nearest comes first. If there are fewer than `count` points, all are returned.
        """
        count = min(count, len(self._points))
        step = max(_LEAST_CHUNK_ROWS, _CHUNK_DISTANCES // len(self._points))
        starts = range(0, max(len(queries), 1), step)
        chunks = (queries[start : start + step] - self._centre for start in starts)
        distances, rows = zip(*(self._search(chunk, count) for chunk in chunks), strict=True)
        return _concatenated(distances), _concatenated(rows)

    def search_roughly(self, queries: "Tensor", count: int) -> tuple["Tensor", "Tensor"]:
        """As `search`, for one chunk of queries. Points that are nearly as near may be swapped."""
        from lnltk.similarity.geometry import roughly_smallest, squared_distances  # imports torch

        distances = squared_distances(queries - self._centre, self._points)
        return roughly_smallest(distances, min(count, len(self._points)))

    def nearest(self, queries: Points, count: int = 1) -> Points:
        """(Q, count) the rows of the points that are nearest to each query, the nearest first."""
        return self.search(queries, count)[1]

    def _search(self, queries: Any, count: int) -> tuple[Any, Any]:
        # A query's own length is the same for every point, so it is added after the selection.
        if isinstance(queries, np.ndarray):
            partial = self._lengths - 2 * queries @ self._points.T
            rows = np.argpartition(partial, count - 1, axis=1)[:, :count]
            order = np.take_along_axis(partial, rows, axis=1).argsort(axis=1)
            rows = np.take_along_axis(rows, order, axis=1)
            partial = np.take_along_axis(partial, rows, axis=1)
        else:
            partial = self._lengths.addmm(queries, self._points.T, alpha=-2)
            partial, rows = partial.topk(count, largest=False)
        return (partial + (queries**2).sum(1)[:, None]).clip(min=0), rows


def _concatenated(chunks: tuple[Any, ...]) -> Any:
    if isinstance(chunks[0], np.ndarray):
        return np.concatenate(chunks)
    import torch

    return torch.cat(chunks)
