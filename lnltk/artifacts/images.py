"""A dataset's images, which are pixels or encoded files."""

import io
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from PIL import Image, ImageOps

from lnltk.artifacts.blobs import Blobs

if TYPE_CHECKING:
    from torch import Tensor

Images = TypeVar("Images", np.ndarray, "Tensor")


def open_image(images: np.ndarray | Blobs, row: int) -> Image.Image:
    """A file is not yet decoded, so `draft` can still reduce a JPEG. It leaves pixels alone."""
    if isinstance(images, Blobs):
        return Image.open(io.BytesIO(images[row]))
    return Image.fromarray(images[row, :, :, 0] if images.shape[3] == 1 else images[row])


def load_image(
    images: np.ndarray | Blobs, row: int, shape: tuple[int, ...], interpolation: str | None = None
) -> np.ndarray:
    return fitted_pixels(open_image(images, row), shape, interpolation)


def fitted_pixels(
    image: Image.Image, shape: tuple[int, ...], interpolation: str | None = None
) -> np.ndarray:
    """The image as (H, W, C) uint8, scaled to cover that shape and cropped about its centre."""
    height, width, channels = shape
    # A JPEG decodes several times faster at a reduced scale.
    image.draft(None, (2 * width, 2 * height))
    image = image.convert("RGB" if channels == 3 else "L")
    if image.size != (width, height):
        method = Image.Resampling.__members__.get(
            str(interpolation).upper(), Image.Resampling.BICUBIC
        )
        image = ImageOps.fit(image, (width, height), method)
    return np.asarray(image).reshape(shape)


def uncropped_side(side: int, crop_pct: float) -> int:
    """To which an image is resized, so that its central `side` pixels are that share of it."""
    return round(side / min(crop_pct, 1))


def central(images: Images, height: int, width: int) -> Images:
    """The middle of (B, H, W, C) images."""
    top, left = (images.shape[1] - height) // 2, (images.shape[2] - width) // 2
    return images[:, top : top + height, left : left + width]
