"""ULAREF's label refinement, on (N, K) tensors."""

import torch
from torch import Tensor

_TINY = 1e-12
_FEWEST_CONFIDENT_ROWS = 30
_HEAVY_NOISE = 0.35
_MOST_OUTSIDE_WEIGHT = 0.6
_NOISE_SHARES = 0.45, 0.7


def normalise(weights: Tensor) -> Tensor:
    """Scale each row to sum to 1. A row of zeros stays as it is."""
    return weights / weights.sum(dim=-1, keepdim=True).clamp(min=_TINY)


def blend(predicted: Tensor, enhanced: Tensor, unreliable: Tensor, weight: float) -> Tensor:
    """Eq. 3 and the inner term of Eq. 2. `enhanced` holds g's prediction on the unreliable rows."""
    return predicted.index_copy(0, unreliable, predicted[unreliable].lerp(enhanced, weight))


def disambiguate(labels: Tensor, predicted: Tensor, candidates: Tensor, rate: float) -> Tensor:
    """Move the weight on each row's candidates towards the prediction. The rest stays put."""
    inside = (labels * candidates).sum(dim=1, keepdim=True)
    return torch.where(
        candidates, labels.lerp(inside * restrict(predicted, candidates), rate), labels
    )


def refine(labels: Tensor, predicted: Tensor, rate: float) -> Tensor:
    """Eq. 2. `rate` is λ, the weight of the new prediction."""
    return normalise(labels.lerp(predicted, rate))


def restrict(probs: Tensor, candidates: Tensor, outside_weight: float = 0.0) -> Tensor:
    """Section 4.2.2: weigh down the classes that a row's annotation leaves out, and renormalise.

    A row with no probability on its candidates becomes uniform over them. An unlabelled row is
    unchanged.
    """
    allowed = candidates | ~candidates.any(dim=1, keepdim=True)
    weights = torch.where(allowed, probs + _TINY, probs * outside_weight)
    return normalise(weights)


def estimate_outside_weight(probs: Tensor, candidates: Tensor) -> float:
    """A weight for `restrict`: near 0 for clean annotations, and higher the more they miss.

    Only the most confident quarter of the predictions count, since a disagreement there is more
    often the annotation's fault than the network's. Squaring discounts the few that remain.
    """
    annotated = candidates.any(dim=1)
    confidence, predicted = probs[annotated].max(dim=1)
    count = max(len(confidence) // 4, _FEWEST_CONFIDENT_ROWS)
    confident = confidence.argsort(descending=True, stable=True)[:count]
    miss_rate = 1 - candidates[annotated][confident, predicted[confident]].float().mean().item()
    return min((miss_rate / _HEAVY_NOISE) ** 2, _MOST_OUTSIDE_WEIGHT)


def confusion_weight(noise_rate: float, confusion_rate: float) -> float:
    """How far to trust a transition matrix that implies `confusion_rate`, from 0 to 1.

    The matrix also counts the overlap of the classes, so only `noise_rate` is known to be noise.
    """
    share, (least, most) = noise_rate / max(confusion_rate, _TINY), _NOISE_SHARES
    return min(max((share - least) / (most - least), 0), 1)
