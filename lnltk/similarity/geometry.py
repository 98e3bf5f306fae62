"""Samples, distances, directions and means of points."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

SAMPLE_ROWS = 5000  # enough to fix directions and scales, and few enough to compare all pairs
BLOCK_ROWS = 1024  # so that a block's temporary arrays stay in the cache
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()


def draw(count: int, limit: int, generator: torch.Generator, device: torch.device) -> Tensor:
    """At most `limit` distinct numbers below `count`, the same on every device."""
    return torch.randperm(count, generator=generator)[:limit].to(device)


def sample_of(points: Tensor, limit: int, generator: torch.Generator) -> Tensor:
    return points[draw(len(points), limit, generator, points.device)].float()


def asinh(values: Tensor) -> Tensor:
    """Linear near zero and logarithmic far from it; several times faster than torch's on a CPU."""
    return values.square().add_(1).sqrt_().add_(values.abs()).log_().copysign_(values)


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. For large matrices on AMD's processors, oneDNN is twice as fast as MKL."""
    if not _suits_onednn(left, right.shape[1]):
        return left @ right
    return linear(left.to_mkldnn(), right.T.contiguous().to_mkldnn()).to_dense()


def gram_matrix(points: Tensor) -> Tensor:
    """`points.T @ points`."""
    if not _suits_onednn(points, points.shape[1]):
        return points.T @ points
    columns = points.T.contiguous().to_mkldnn()
    return linear(columns, columns).to_dense()


def _suits_onednn(matrix: Tensor, other_side: int) -> bool:
    is_large = min(*matrix.shape, other_side) >= 64 and matrix.numel() * other_side >= 2**24
    return _HAS_ONEDNN and is_large and matrix.is_cpu and matrix.dtype == torch.float32


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    distances = product(points, -2 * others.T).add_(others.square().sum(1))
    return distances.add_(points.square().sum(1, keepdim=True)).clamp_min_(0)


def principal_directions(sample: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """(D, count) orthonormal columns that roughly span the `sample`'s widest directions."""
    directions = torch.randn(sample.shape[1], count, generator=generator).to(sample)
    for _ in range(3):
        directions = torch.linalg.qr(sample.T @ (sample @ directions)).Q
    return directions


def principal_components(points: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """`points` along roughly their `count` widest directions."""
    if points.shape[1] <= count:
        return points
    directions = principal_directions(sample_of(points, SAMPLE_ROWS, generator), count, generator)
    reduced = directions.new_empty(len(points), directions.shape[1])
    for block, place in zip(points.split(BLOCK_ROWS), reduced.split(BLOCK_ROWS), strict=True):
        place.copy_(product(block.float(), directions))
    return reduced


def mean_by(values: Tensor, index: Tensor, count: int) -> Tensor:
    """(count, C) the mean of the rows of `values` that share an index; zeros where none do."""
    sums = values.new_zeros(count, values.shape[1]).index_add_(0, index, values)
    # `bincount` would wait for a GPU.
    sizes = values.new_zeros(count).index_add_(0, index, values.new_ones(len(index)))
    return sums.div_(sizes.clamp_min_(1)[:, None])


def roughly_smallest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's `count` smallest distances and their places, as `topk` gives them, but faster.

    Distances that agree in their first four digits may change places.
    """
    width = values.shape[1]
    if not values.is_cpu or width > 1024:
        return values.topk(count, largest=False)
    # NumPy sorts with vector instructions, but only values. So each one's last bits hold its place.
    mask = 2 ** (width - 1).bit_length() - 1
    bits = values.abs().numpy().view(np.int32)
    bits &= ~mask
    bits |= np.arange(width, dtype=np.int32)
    bits.partition(count - 1, axis=1)
    places = torch.from_numpy(np.sort(bits[:, :count], axis=1) & mask).long()
    return values.gather(1, places), places
