"""A small network built for speed, after Jordan, "94% on CIFAR-10 in 3.29 Seconds", 2024."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lnltk.models.convolutional import Halve, conv3x3

_PATCH = 2
_VARIANCE_FLOOR = 5e-4
# These two set how fast the shifts and the head learn, so that one learning rate suits all layers.
_SHIFT_GAIN = 9.0
_EMBEDDING_GAIN = 3.0


class FastNet(nn.Module):
    """A fixed whitening of small patches, then groups of two convolutions that halve the map."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        # Each direction comes with both signs, so the activation loses nothing.
        previous = 2 * channels * _PATCH**2
        self.whitening = nn.Conv2d(channels, previous, _PATCH, bias=False).requires_grad_(False)
        layers: list[nn.Module] = [nn.GELU()]
        for width in widths:
            layers += [_near_identity(previous, width), Halve(keeps_odd_edge=False)]
            layers += [_Normalise(width), nn.GELU()]
            layers += [_near_identity(width, width), _Normalise(width), nn.GELU()]
            previous = width
        self.layers = nn.Sequential(*layers)

    @torch.no_grad()
    def whiten(self, images: Tensor) -> None:
        """Fit the first layer to a sample of the inputs, (B, C, H, W)."""
        patches = functional.unfold(images.cpu().double(), _PATCH).transpose(1, 2).flatten(0, 1)
        variances, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
        filters = (directions * (variances + _VARIANCE_FLOOR).rsqrt()).T.float()
        weight = self.whitening.weight
        weight.copy_(torch.cat([filters, -filters]).view(weight.shape))

    def forward(self, images: Tensor) -> Tensor:
        maps = self.layers(self.whitening(images))
        # Not `amax`: compiled for CUDA in bfloat16, its gradient is not finite.
        return maps.flatten(2).max(dim=2).values * (_EMBEDDING_GAIN / maps.shape[1] ** 0.5)


class _Normalise(nn.BatchNorm2d):
    """BatchNorm that learns a shift and no scale. Its statistics keep up with large steps."""

    def __init__(self, width: int) -> None:
        super().__init__(width, momentum=0.4, affine=False)
        self.shift = nn.Parameter(torch.zeros(width))

    def forward(self, maps: Tensor) -> Tensor:
        statistics = self.running_mean, self.running_var
        shift = _SHIFT_GAIN * self.shift
        assert self.momentum is not None
        return functional.batch_norm(
            maps, *statistics, torch.ones_like(shift), shift, self.training, self.momentum
        )


def _near_identity(inputs: int, outputs: int) -> nn.Conv2d:
    """Its first filters start by passing their inputs on."""
    layer = conv3x3(inputs, outputs)
    nn.init.dirac_(layer.weight[:inputs])
    return layer
