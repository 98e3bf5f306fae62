"""A pretrained network as a body to fine-tune, and the linear probe that its head starts from."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from lnltk.models.network import Network
from lnltk.settings import Settings

_PENALTIES = torch.logspace(-3, 1, 9).tolist()  # for each row
_LOGIT_SCALES = torch.logspace(0, 2, 25).tolist()


class PretrainedBody(nn.Module):
    """Its embeddings are centred and scaled, so that one learning rate suits every head."""

    centre: Tensor
    scale: Tensor

    def __init__(self, network: nn.Module, width: int, settings: Settings) -> None:
        super().__init__()
        self.network = network.eval()
        self.batch_norms = [
            each
            for each in network.modules()
            if settings.batch_statistics and isinstance(each, nn.BatchNorm2d)
        ]
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(()))
        trainable = [each for each in network.parameters() if each.requires_grad]
        frozen = settings.frozen_share * sum(each.numel() for each in trainable)
        for parameter in trainable:  # they are in order from the input
            parameter.requires_grad_(frozen <= 0)
            frozen -= parameter.numel()
            vars(parameter)["lr_factor"] = settings.backbone_lr_factor

    def train(self, mode: bool = True) -> Self:
        # A few small batches would only spoil BatchNorm's statistics, and dropout is slow on a CPU.
        for layer in self.batch_norms:
            layer.train(mode)
        return self

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.network(inputs).float() - self.centre) / self.scale


@dataclass(frozen=True, eq=False)
class Probe:
    """Ridge regression of the targets on the features, with its outputs scaled into logits.

    Leave-one-out predictions choose the penalty and the scale.
    """

    centre: Tensor
    scale: Tensor
    weight: Tensor  # (K, D) on the centred and scaled features
    bias: Tensor
    held_out: Tensor  # (N, K) the logits of each row, from the others

    @classmethod
    def fit(cls, features: Tensor, targets: Tensor, is_tags: bool = False) -> Self:
        features, targets = features.cpu().double(), targets.cpu().double()
        centre, priors, count = features.mean(0), targets.mean(0), len(features)
        scale = (features - centre).square().mean().sqrt().clamp(min=1e-6)
        scaled, centred = (features - centre) / scale, targets - priors
        strengths, axes = torch.linalg.eigh(scaled.T @ scaled)
        rotated = scaled @ axes
        moments = rotated.T @ centred

        def fitted(penalty: float) -> tuple[Tensor, Tensor]:
            inverse = 1 / (strengths.clamp(min=0) + penalty * count)[:, None]
            slack = (1 - rotated.square() @ inverse - 1 / count).clamp(min=1e-9)
            return inverse * moments, (centred - rotated @ (inverse * moments)) / slack

        weight, residuals = min(map(fitted, _PENALTIES), key=lambda fit: fit[1].square().sum())
        held_out = targets - residuals - 0.5
        loss = functional.binary_cross_entropy_with_logits if is_tags else functional.cross_entropy
        gain = min(_LOGIT_SCALES, key=lambda each: float(loss(each * held_out, targets)))
        parts = centre, scale, gain * (axes @ weight).T, gain * (priors - 0.5), gain * held_out
        return cls(*(each.float() for each in parts))

    @torch.no_grad()
    def start(self, network: Network) -> None:
        """A random head would send large, senseless gradients into the pretrained layers."""
        body, head = network.body, network.head
        assert isinstance(body, PretrainedBody)
        assert isinstance(head, nn.Linear)
        body.centre.copy_(self.centre)
        body.scale.copy_(self.scale)
        head.weight.copy_(self.weight)
        head.bias.copy_(self.bias)
