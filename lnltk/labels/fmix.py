"""The masks of Harris et al., "FMix: Enhancing Mixed Sample Data Augmentation", 2020."""

import torch
from torch import Tensor

_DECAY = 3


def fmix_mask(shape: torch.Size, area: float) -> Tensor:
    """A mask over the fraction `area` of a row: blobs of (C, H, W), or any of (D,) or (T, D)."""
    if len(shape) == 2:  # whole tokens of a text
        return fmix_mask(torch.Size(shape[:1]), area)[:, None]
    field = torch.rand(shape) if len(shape) == 1 else _low_frequency_noise(*shape[1:])
    ranks = field.flatten().argsort().argsort().view_as(field)
    return ranks < round(area * field.numel())


def _low_frequency_noise(height: int, width: int) -> Tensor:
    frequencies = torch.hypot(torch.fft.fftfreq(height)[:, None], torch.fft.rfftfreq(width))
    spectrum = torch.randn(frequencies.shape, dtype=torch.complex64)
    spectrum /= frequencies.clamp(min=1 / max(height, width)) ** _DECAY
    return torch.fft.irfft2(spectrum, (height, width))
