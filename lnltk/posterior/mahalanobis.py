"""Mahalanobis distances from each row to the nearest of some class means."""

import torch
from torch import Tensor

from lnltk.posterior.predictors.ridge import Ridge
from lnltk.similarity.geometry import BLOCK_ROWS, gram_matrix, product


def class_distances(linear: Ridge, classes: Tensor, is_used: Tensor, repeats: Tensor) -> Tensor:
    """(N,) the squared distance to the nearest class, under a covariance that all classes share.

    `linear` holds the features, and only its last N rows are measured. The means and the covariance
    come from those for which `is_used` is true. A used row is measured as if it had been left out,
    together with its duplicates: `repeats` (N,) counts the row and those.
    """
    places = linear.rows - (len(linear.rows) - len(classes))  # negative for the earlier rows
    is_in = (places >= 0) & is_used[places.clamp_min(0)]
    places = places.clamp_min(0)
    # Most rows are used, so it is quicker to take the others out of the whole Gram matrix.
    gram = linear.grams.sum(0)
    for others in (~is_in).nonzero()[:, 0].split(BLOCK_ROWS):
        gram -= gram_matrix(linear.columns.index_select(0, others).float())
    sums = gram.new_zeros(int(classes.max()) + 2, len(gram))  # the last is of the unused rows
    owners = torch.where(is_in, classes[places], len(sums) - 1)
    blocks = linear.columns.split(BLOCK_ROWS)
    for block, own in zip(blocks, owners.split(BLOCK_ROWS), strict=True):
        sums.index_add_(0, own, block.float())
    gaussians, counted = _Gaussians(gram, sums[:-1]), (repeats[places] * is_in).split(BLOCK_ROWS)
    pairs = zip(blocks, counted, strict=True)
    found = torch.cat([gaussians.distances(block[:, :-1].float(), each) for block, each in pairs])
    return torch.empty_like(found).index_copy_(0, linear.rows, found)[-len(classes) :]


class _Gaussians:
    """Some means with one covariance, which is shrunk by as many rows as it has columns."""

    def __init__(self, gram: Tensor, sums: Tensor) -> None:
        """The features' last column is all ones, so the last column of `sums` counts the rows."""
        sums = sums[sums[:, -1] > 0.5].double()
        means = sums[:, :-1] / sums[:, -1:]
        scatter = gram[:-1, :-1].double() - means.T @ sums[:, :-1]
        rows, width = float(sums[:, -1].sum()), len(scatter)
        scatter.diagonal().add_(scatter.trace().abs() / rows * (1 + 1e-3 * rows / width) + 1e-3)
        self._rows, self._counts = rows + width, sums[:, -1].float()
        values, vectors = torch.linalg.eigh(scatter / self._rows)
        self._whitening = (vectors / values.clamp_min(1e-6).sqrt()).float()
        self._means = means.float() @ self._whitening

    def distances(self, points: Tensor, times_counted: Tensor) -> Tensor:
        """Squared, to the nearest mean, after undoing each point's own part in the fit."""
        points = product(points, self._whitening)
        nearest, which = torch.addmm(
            self._means.square().sum(1), points, self._means.T, alpha=-2
        ).min(1)
        # A row has drawn the mean towards itself, and has widened the covariance its own way.
        pull = 1 / (1 - times_counted / self._counts[which]).clamp_min(0.5)
        nearest = pull * (nearest + points.square_().sum(1))
        return pull * nearest / (1 - times_counted * nearest / self._rows).clamp_min(0.1)
