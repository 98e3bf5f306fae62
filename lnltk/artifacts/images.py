"""A dataset's images, which are pixels or encoded files."""

import io

import numpy as np
from PIL import Image, ImageOps

from lnltk.artifacts.blobs import Blobs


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
