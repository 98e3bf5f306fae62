"""Images as an export's `images`."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from lnltk.artifacts.images import fitted_pixels
from lnltk.deploy.served.cells import cell_of
from lnltk.sources.images import open_image, viewable


class ImageReader:
    def __init__(self, about: Any) -> None:
        self._shape, self._columns = tuple(about["image_shape"]), about["columns"]
        self._own = about["image_column"]
        self._interpolation = about.get("interpolation")

    def __call__(self, rows: list[Any]) -> dict[str, np.ndarray]:
        if self._own is not None:
            rows = [cell_of(row, self._own, self._columns) for row in rows]
        pixels = [fitted_pixels(_opened(each), self._shape, self._interpolation) for each in rows]
        return {"images": np.stack(pixels)}


def _opened(image: Any) -> Image.Image:
    if not isinstance(image, np.ndarray):
        return open_image(viewable(image_file(image.read() if hasattr(image, "read") else image)))
    if image.dtype != np.uint8:
        raise ValueError(f"Pixels must be uint8, not {image.dtype}.")
    return Image.fromarray(image[:, :, 0] if image.shape[2:] == (1,) else image)


def image_file(image: Image.Image | bytes | str | os.PathLike[str]) -> bytes:
    """The bytes of a file that shows the image."""
    if not isinstance(image, Image.Image):
        return image if isinstance(image, bytes) else Path(image).read_bytes()
    upright, file = ImageOps.exif_transpose(image), io.BytesIO()
    if upright.mode in ("I", "F", "CMYK", "YCbCr"):  # which PNG cannot hold
        upright.save(file, "TIFF")
    else:
        upright = upright.convert("RGB") if upright.mode in ("HSV", "RGBX") else upright
        upright.save(file, "PNG", compress_level=1)
    return file.getvalue()
