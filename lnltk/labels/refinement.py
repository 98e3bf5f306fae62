"""ULAREF's label refinement, on (N, K) tensors."""

import torch
from torch import Tensor

_TINY = 1e-12


def normalise(weights: Tensor) -> Tensor:
    """Scale each row to sum to 1. A row of zeros stays as it is."""
    return weights / weights.sum(dim=-1, keepdim=True).clamp(min=_TINY)


def blend(predicted: Tensor, enhanced: Tensor, unreliable: Tensor, share: float) -> Tensor:
    """Eq. 3 and the inner term of Eq. 2. `enhanced` holds g's prediction on the unreliable rows."""
    return predicted.index_copy(0, unreliable, predicted[unreliable].lerp(enhanced, share))


def refine(labels: Tensor, predicted: Tensor, rate: float) -> Tensor:
    """Eq. 2. `rate` is λ, the weight of the new prediction."""
    return normalise(labels.lerp(predicted, rate))


def restrict(probs: Tensor, marked: Tensor, outside_weight: float = 0.0) -> Tensor:
    """Section 4.2.2: weigh down the classes that a row's annotation leaves out, and renormalise.

    A row with no probability on its marks falls back on them evenly; a blank row is unchanged.
    """
    allowed = marked | ~marked.any(dim=1, keepdim=True)
    weights = torch.where(allowed, probs + _TINY, probs * outside_weight)
    return normalise(weights)


def estimate_outside_weight(probs: Tensor, marked: Tensor) -> float:
    """How likely an annotation is under a true class outside it, against one inside it.

    The rate at which annotations miss comes from the surer half of each predicted class, where
    a disagreement is more often the annotation's fault than the network's.
    """
    annotated = marked.any(dim=1)
    probs, marked = probs[annotated], marked[annotated]
    sure = surer_half(probs)
    miss_rate = 1 - marked[sure].gather(1, probs[sure].argmax(dim=1, keepdim=True)).float().mean()
    inside = marked.sum() / len(marked)
    outside = marked.shape[1] - inside
    weight = miss_rate * inside / ((1 - miss_rate) * outside).clamp(min=_TINY)
    return min(weight.item(), 1.0)


def surer_half(probs: Tensor) -> Tensor:
    """The rows whose confidence is in the upper half of those given the same class."""
    confidence, predicted = probs.max(dim=1)
    order = confidence.argsort(descending=True, stable=True)
    order = order[predicted[order].argsort(stable=True)]
    sizes = predicted.bincount()
    rank = (
        torch.arange(len(order), device=probs.device) - (sizes.cumsum(0) - sizes)[predicted[order]]
    )
    return order[2 * rank < sizes[predicted[order]]]
