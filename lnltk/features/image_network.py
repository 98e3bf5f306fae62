"""An image encoder as a torch module from pixels to embeddings."""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from timm.models import VisionTransformer
from torch import Tensor, nn

from lnltk.artifacts.images import fitted_pixels
from lnltk.features.encoders import ImageEncoder
from lnltk.features.runtime.cache import Original
from lnltk.training.devices import has_fast_bfloat16, send


class PixelNetwork(nn.Module):
    """(B, H, W, 3) uint8 to (B, D) float32."""

    mean: Tensor
    std: Tensor

    def __init__(self, encoder: ImageEncoder) -> None:
        super().__init__()
        self.network, self._encoder = encoder.network, encoder
        self.register_buffer("mean", torch.tensor(encoder.mean))
        self.register_buffer("std", torch.tensor(encoder.std))

    def forward(self, images: Tensor) -> Tensor:
        return self.network(self._standardised(images))

    def runner(self, device: str, exact: bool) -> Callable[[np.ndarray], np.ndarray]:
        """The network, moved to the device, as a function of arrays."""
        place = torch.device(device)
        bfloat16 = not exact and has_fast_bfloat16(place)
        self.to(place)

        @torch.inference_mode()
        def run(pixels: np.ndarray) -> np.ndarray:
            images, count = send(torch.from_numpy(pixels), place), len(pixels)
            if place.type == "cuda":
                # cuDNN tunes itself for each new batch size, so a batch takes one of a few.
                step = 2 ** max(0, count.bit_length() - 3)
                images = torch.cat([images, images[: -count % step]])
            return self._encoder.encode(self._standardised(images), bfloat16)[:count].cpu().numpy()

        return run

    def _standardised(self, images: Tensor) -> Tensor:
        return ((images.float() - self.mean) / self.std).permute(0, 3, 1, 2)


def convertible(encoder: ImageEncoder) -> Original | None:
    """Only a transformer gains by it, since convolutions are not quantised."""
    if not isinstance(encoder.network, VisionTransformer):
        return None
    rng, shape = np.random.default_rng(0), (encoder.size, encoder.size, 3)
    noise = [rng.integers(256, size=(side, side, 3), dtype=np.uint8) for side in range(3, 24, 3)]
    blurs = np.stack([fitted_pixels(Image.fromarray(each), shape) for each in noise])
    sample, check = {"images": blurs[::2].copy()}, {"images": blurs[1::2].copy()}
    return Original(PixelNetwork(encoder), {"images": ["rows"]}, sample, check, {})
