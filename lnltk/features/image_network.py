"""An image encoder as a torch module from pixels to embeddings."""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

from lnltk.artifacts.images import central, fitted_pixels
from lnltk.features.devices import on_a_gpu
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
        self.register_buffer("mean", torch.tensor(encoder.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(encoder.std).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.network(self._standardised(images))

    def runner(self, device: str, exact: bool) -> Callable[[np.ndarray], np.ndarray]:
        """The network, moved to the device, as a function of arrays."""
        place = torch.device(device)
        bfloat16 = not exact and place.type == "cpu" and has_fast_bfloat16(place)
        self.to(place)

        @torch.inference_mode()
        def run(pixels: np.ndarray) -> np.ndarray:
            images = self._standardised(send(torch.from_numpy(pixels), place))

            def embedded(is_half: bool) -> np.ndarray:
                with torch.autocast(place.type, torch.float16, enabled=is_half):
                    return self._encoder.encode(images, False).cpu().numpy()

            if place.type == "cpu":
                return self._encoder.encode(images, bfloat16).numpy()
            return on_a_gpu(embedded, exact)

        return run

    def _standardised(self, images: Tensor) -> Tensor:
        # With the channels first, each has one long run of pixels, which is several times as fast.
        return (images.permute(0, 3, 1, 2).float() - self.mean) / self.std


class CroppingNetwork(PixelNetwork):
    """For images that are larger than the encoder takes."""

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(central(images, self._encoder.size, self._encoder.size))


class _ClassTokenBlock(nn.Module):
    """The last block of a transformer whose embedding is its first token, for that token alone."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block

    def forward(self, tokens: Tensor) -> Tensor:
        block = self.block
        first = tokens[:, :1] + block.ls1(block.attn(block.norm1(tokens))[:, :1])
        return first + block.ls2(block.mlp(block.norm2(first)))


def convertible(encoder: ImageEncoder) -> Original | None:
    """Only a transformer gains by it, since convolutions are not quantised."""
    if not isinstance(network := encoder.network, VisionTransformer):
        return None
    if network.global_pool == "token" and type(last := network.blocks[-1]) is Block:
        network.blocks[-1] = _ClassTokenBlock(last)
    rng, shape = np.random.default_rng(0), (encoder.size, encoder.size, 3)
    noise = [rng.integers(256, size=(side, side, 3), dtype=np.uint8) for side in range(3, 24, 3)]
    blurs = np.stack([fitted_pixels(Image.fromarray(each), shape) for each in noise])
    sample, check = {"images": blurs[::2].copy()}, {"images": blurs[1::2].copy()}
    return Original(PixelNetwork(encoder), {"images": ["rows"]}, sample, check, {})
