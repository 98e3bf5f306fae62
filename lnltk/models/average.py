"""A moving average of a network's weights."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from lnltk.models.noise import Dropout


class WeightAverage(nn.Module):
    """Takes over `copy`, a network built like `source`, and starts it at the source's weights.

    List it among a phase's networks: it gathers BatchNorm statistics of its own while they train.
    """

    def __init__(self, source: nn.Module, copy: nn.Module) -> None:
        super().__init__()
        copy.load_state_dict(source.state_dict())
        self.network: Any = copy.requires_grad_(False)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(inputs)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # Its outputs are targets, which dropout would only blur.
        for module in self.modules():
            if isinstance(module, Dropout):
                module.eval()
        return self

    @torch.no_grad()
    def follow(self, source: nn.Module, momentum: float) -> None:
        torch._foreach_lerp_(list(self.parameters()), list(source.parameters()), 1 - momentum)
