"""The maths of ULAREF's local enhancement."""

import torch
from torch import Tensor

from lnltk.labels.losses import kl_divergence

_CHUNK_DISTANCES = 2**22


def nearest(queries: Tensor, candidates: Tensor) -> Tensor:
    """For each query, the index of the closest candidate. Works in chunks, on their device."""
    # Centring keeps the expanded square from losing small distances to rounding.
    centre = candidates.mean(dim=0)
    candidates = candidates - centre
    lengths = candidates.square().sum(dim=1)
    chunks = queries.split(max(64, _CHUNK_DISTANCES // len(candidates)))
    return torch.cat(
        [lengths.addmm(chunk - centre, candidates.T, alpha=-2).argmin(dim=1) for chunk in chunks]
    )


def neighbourhood(rows: Tensor, neighbours: Tensor, draws: Tensor) -> Tensor:
    """Eq. 10: points between rows and their neighbours, nearer the rows. `draws` is (S, B)."""
    own_share = torch.maximum(draws, 1 - draws).view(*draws.shape, *[1] * (rows.ndim - 1))
    return torch.cat([neighbours.lerp(rows, share) for share in own_share])


def consistency_loss(logits: Tensor, around: Tensor, fixed_probs: Tensor, anchor: float) -> Tensor:
    """Eq. 9. g's `logits` (B, K) follow f, and its logits `around` them (S x B, K) follow g."""
    own_probs = logits.detach().softmax(dim=1).repeat(len(around) // len(logits), 1)
    return anchor * kl_divergence(fixed_probs, logits) + (1 - anchor) * kl_divergence(
        own_probs, around
    )
