"""Losses and mixing that several methods share. Logits and targets are (B, K)."""

import torch
from torch import Tensor
from torch.nn import functional


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """The batch mean against soft targets, as in ULAREF's Eq. 1. A row of zeros adds nothing."""
    return functional.cross_entropy(logits, targets)


def kl_divergence(targets: Tensor, logits: Tensor) -> Tensor:
    """The batch mean of KL(targets || softmax(logits))."""
    return functional.kl_div(logits.log_softmax(dim=1), targets, reduction="batchmean")


def sharpen(probs: Tensor, temperature: float) -> Tensor:
    return (probs.log() / temperature).softmax(dim=1)


def at_maximum(scores: Tensor) -> Tensor:
    """One-hot at each row's highest score."""
    return torch.zeros_like(scores).scatter_(1, scores.argmax(dim=1, keepdim=True), 1)


def draw_beta(concentration: float, *shape: int) -> Tensor:
    """Draws from Beta(a, a), made on the host so that reading them does not wait for a device."""
    return torch.distributions.Beta(concentration, concentration).sample(shape)


def mix(weight: float, *tensors: Tensor) -> list[Tensor]:
    """Mixup: each row has this `weight`, and a random partner row has the rest."""
    partners = torch.randperm(len(tensors[0]), device=tensors[0].device)
    return [tensor[partners].lerp_(tensor, weight) for tensor in tensors]


def mix_mostly_own(concentration: float, *tensors: Tensor) -> list[Tensor]:
    """Mixup in which a row's own weight is at least a half, as in MixMatch."""
    weight = draw_beta(concentration).item()
    return mix(max(weight, 1 - weight), *tensors)
