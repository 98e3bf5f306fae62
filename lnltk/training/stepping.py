"""What the loop keeps from one phase to the next: the loss's scale, and the shared gradients."""

import warnings
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from lnltk.training.world import World

_FIRST_LOSS_SCALE = 2.0**12  # torch starts higher, and a short run would skip its first steps


class Objective(nn.Module):
    """A whole loss as one forward pass, however many networks and views it involves."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


class Stepping:
    def __init__(self, world: World, is_float16: bool) -> None:
        self._world = world
        # Small gradients vanish in float16 unless the loss is scaled up first.
        self.scaler = torch.GradScaler(world.device.type, _FIRST_LOSS_SCALE, enabled=is_float16)
        self._wrapped: dict[tuple[tuple[int, bool], ...], nn.Module] = {}

    def objective(self, networks: Sequence[nn.Module]) -> nn.Module:
        """With several processes, it averages their gradients."""
        plain = Objective(networks)
        if self._world.size == 1:
            return plain
        # A wrapper knows the parameters that it was built with, and which of them then trained.
        key = tuple((id(each), each.requires_grad) for each in plain.parameters())
        if key in self._wrapped:
            # As a new wrapper would, in case a method has drawn new weights since.
            for parameter in plain.parameters():
                parameter.data.copy_(self._world.agree(parameter.data))
            return self._wrapped[key]
        # Two wrappers must not both listen for one parameter's gradient.
        for other in [each for each in self._wrapped if dict(each).keys() & dict(key).keys()]:
            del self._wrapped[other]
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            # torch 2.11 lacks the argument that replaces `broadcast_buffers`.
            self._wrapped[key] = DistributedDataParallel(
                plain, broadcast_buffers=False, find_unused_parameters=True
            )
        return self._wrapped[key]
