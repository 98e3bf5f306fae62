"""Removing class bias from pseudo-labels (Higashimoto et al., 2024)."""

import torch
from torch import Tensor

from lnltk.labels.refinement import normalise

_FLOOR = 1e-6


def update_bias(bias: Tensor, batch_mean: Tensor, momentum: float) -> Tensor:
    """Eq. 6: a moving average of the mean prediction on unlabelled rows."""
    return batch_mean.lerp(bias, momentum)


def debias(logits: Tensor, bias: Tensor, shares: Tensor, strength: float = 1.0) -> Tensor:
    """Eq. 7, aimed at the class `shares`. Equal shares only add a constant, as in the letter."""
    return logits - strength * (bias.clamp(min=_FLOOR).log() - shares.clamp(min=_FLOOR).log())


def estimate_class_shares(given: Tensor, probs: Tensor) -> Tensor:
    """The true class shares, from the given labels' shares less the noise that flattens them.

    The predictions only tell how much noise there is, so their own class bias stays out.
    """
    annotated = given.sum(dim=1) > 0
    given, probs = given[annotated], probs[annotated]
    rows, classes = given.shape
    shares, even = given.mean(dim=0), 1 / classes
    # Keep only as much imbalance as sampling noise cannot explain.
    spread = (shares - even).square().sum()
    beyond_chance = (1 - 2 * (1 - even) / rows / spread.clamp(min=1e-12)).clamp(min=0)
    sure = _surer_half(probs)
    agreement = given[sure].gather(1, probs[sure].argmax(dim=1, keepdim=True)).mean()
    redrawn = ((1 - agreement) / (1 - even)).clamp(max=0.95)
    estimate = even + beyond_chance * (shares - even) / (1 - redrawn)
    # No class may be estimated away: each keeps a part of its given share.
    return normalise(torch.maximum(estimate, shares / 10))


def _surer_half(probs: Tensor) -> Tensor:
    """The rows whose confidence is in the upper half of those given the same class."""
    confidence, predicted = probs.max(dim=1)
    order = confidence.argsort(descending=True, stable=True)
    order = order[predicted[order].argsort(stable=True)]
    sizes = predicted.bincount()
    rank = (
        torch.arange(len(order), device=probs.device) - (sizes.cumsum(0) - sizes)[predicted[order]]
    )
    return order[2 * rank < sizes[predicted[order]]]
