"""Ridge regression of the targets on the features."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from lnltk.posterior.predictors.base import Predictor, TrainingData
from lnltk.posterior.space import storage_type
from lnltk.similarity.geometry import BLOCK_ROWS, gram_matrix

PENALTIES = (0.01, 1.0)  # for each row


def build(data: TrainingData) -> Iterator[Predictor]:
    """One on the features, and then one on each further view."""
    for points in (data.components, *data.views):
        yield LinearRidge(data.folds, points)


class Ridge:
    """Least squares on fixed columns, with each fold's normal equations factored in advance."""

    def __init__(
        self, folds: Sequence[Tensor], columns_of: Callable[[Tensor], Tensor], penalties: Tensor
    ) -> None:
        """`columns_of` gives some rows' M columns, about centred; `penalties` is (P, M, M)."""
        sizes = [len(members) for members in folds]
        dtype = storage_type(sum(sizes), penalties.shape[1])
        # Each fold fits its own intercept. If all rows were centred together, the training rows
        # would sum to minus the held-out rows, and a close fit would leak the held-out targets.
        self.penalties = pad(penalties, (0, 1, 0, 1))
        self.blocks: list[tuple[int, Tensor, Tensor]] = []  # a fold, some of its rows, and columns
        self.grams = penalties.new_zeros(len(folds), *self.penalties.shape[1:])
        # One allocation, since many would leave holes in the heap that are never given back.
        store = penalties.new_empty(sum(sizes), self.penalties.shape[1], dtype=dtype)
        self.rows, self.columns = torch.cat(list(folds)), store  # all the blocks' together
        for fold, (members, share) in enumerate(zip(folds, store.split(sizes), strict=True)):
            for rows, stored in zip(
                members.split(BLOCK_ROWS), share.split(BLOCK_ROWS), strict=True
            ):
                stored[:, :-1], stored[:, -1] = columns_of(rows), 1
                self.blocks.append((fold, rows, stored))
                block = stored.float()
                self.grams[fold] += gram_matrix(block)
        total = self.grams.sum(0)
        self.factors = [self._factor(total - gram, self.penalties) for gram in self.grams]

    def predict(self, targets: Tensor) -> Iterator[Tensor]:
        moments = self._moments(targets)
        total = moments.sum(0)
        weights = [
            torch.cholesky_solve(total - own, factor).transpose(0, 1).flatten(1)
            for own, factor in zip(moments, self.factors, strict=True)
        ]
        scores = targets.new_empty(len(targets), len(self.penalties), targets.shape[1])
        for fold, rows, block in self.blocks:
            scores[rows] = (block.float() @ weights[fold]).view(len(rows), *scores.shape[1:])
        yield from scores.unbind(1)

    def _moments(self, targets: Tensor) -> Tensor:
        moments = targets.new_zeros(len(self.grams), targets.shape[1], self.grams.shape[1])
        for fold, rows, block in self.blocks:
            moments[fold].addmm_(targets[rows].T, block.float())
        return moments.mT

    def _factor(self, gram: Tensor, penalties: Tensor) -> Tensor:
        matrix = gram + penalties
        # Rounding in the Gram matrices must not leave it indefinite.
        matrix.diagonal(dim1=-2, dim2=-1).add_(2e-6 * self.grams.diagonal(0, 1, 2).sum() + 1e-6)
        return torch.linalg.cholesky(matrix)


class LinearRidge(Ridge):
    """Ridge regression on the features themselves."""

    def __init__(self, folds: Sequence[Tensor], points: Tensor) -> None:
        identity = torch.eye(points.shape[1], device=points.device)
        penalties = torch.stack([identity * len(points) * each for each in PENALTIES])
        super().__init__(folds, lambda rows: points[rows], penalties)

    def split_half(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's estimates by two fits that share no row with each other or with its fold."""
        moments, folds = self._moments(targets), torch.arange(len(self.grams))
        side = (len(folds) - 1) // 2
        estimates = targets.new_zeros(2, *targets.shape)
        # A run of folds is the first half for the fold before it, and the second for the one after.
        for start in folds.tolist():
            training = (start + folds[:side]) % len(folds)
            factor = self._factor(
                self.grams[training].sum(0), self.penalties[-1] * side / len(folds)
            )
            weights = torch.cholesky_solve(moments[training].sum(0), factor)
            for fold, rows, block in self.blocks:
                for half, held_out in enumerate((start - 1, start + side)):
                    if fold == held_out % len(folds):
                        estimates[half, rows] = block.float() @ weights
        return estimates[0], estimates[1]
