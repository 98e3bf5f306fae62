"""Image files, checked and stored so that a plain `Image.open(...).convert("RGB")` shows them."""

import io
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageStat

from lnltk import limits
from lnltk.artifacts import Blobs
from lnltk.cpus import usable_cpus
from lnltk.files import add_source_files
from lnltk.progress import progress_bar
from lnltk.sources.findings import counted
from lnltk.sources.fingerprints import fingerprint

# Pillow would also hand PostScript to an outside program, whatever the file is called.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "AVIF")
_PLAIN_MODES = ("1", "L", "P", "RGB", "CMYK", "YCbCr")
_HUGE_BYTES, _HUGE_PIXELS = 2**20, 2**21
_SHRUNK_SIDE = 640  # the shorter one; common encoders take 518 at most
_WORKERS = min(8, usable_cpus())


@dataclass(frozen=True)
class PackedImages:
    images: Blobs  # the files that could be read
    hashes: list[str]  # of those files as they are on disk
    faults: dict[int, str]  # why each other file could not, by its place among the paths
    notes: list[str]


class _UnusableError(Exception):
    pass


def pack_images(paths: Sequence[Any]) -> PackedImages:
    """Each item is a path, or Arrow's scalar with a file's bytes."""
    add_source_files(path for path in paths if isinstance(path, Path))
    hashes: list[str] = []
    faults: dict[int, str] = {}
    changed = 0

    def stored() -> Iterator[bytes]:
        nonlocal changed
        # A few files at a time, since `map` would otherwise hold every result.
        for start in range(0, len(paths), 16 * _WORKERS):
            loaded = workers.map(_load, paths[start : start + 16 * _WORKERS])
            for place, result in enumerate(loaded, start):
                advance()
                if isinstance(result, str):
                    faults[place] = result
                else:
                    hashes.append(result[0])
                    changed += result[2]
                    yield result[1]

    with (
        ThreadPoolExecutor(_WORKERS) as workers,
        progress_bar("Reading images", len(paths)) as advance,
        warnings.catch_warnings(action="ignore"),
    ):
        images = Blobs.pack(stored())
    note = f"Stored {counted(changed, 'image')} turned upright, flattened to 8 bits or shrunk."
    return PackedImages(images, hashes, faults, [note] * bool(changed))


def _load(path: Any) -> tuple[str, bytes, bool] | str:
    """The file's hash, the bytes to store and whether they are new; or what is wrong with it."""
    try:
        if isinstance(path, Path) and not path.is_file():
            return "no such file"
        if isinstance(path, Path) and (size := path.stat().st_size) > limits.IMAGE_BYTES.most:
            return limits.IMAGE_BYTES.excess(size)
        data = path.read_bytes() if isinstance(path, Path) else path.as_py() or b""
    except (OSError, ValueError) as error:
        return f"it cannot be read ({getattr(error, 'strerror', error)})"
    try:
        shown = viewable(data)
    except _UnusableError as error:
        return str(error)
    except Image.DecompressionBombError:
        return f"it has over {limits.PIXELS.most:,} pixels, which is the limit"
    except Image.UnidentifiedImageError:
        return "it is not an image in a format that lnltk reads" if data else "it is empty"
    except Exception:  # each of Pillow's decoders has its own ways to fail
        return "it is cut short or damaged"
    return fingerprint(data), shown, shown is not data


def open_image(data: bytes) -> Image.Image:
    Image.init()
    return Image.open(io.BytesIO(data), formats=[*Image.OPEN.keys() & _FORMATS])


def viewable(data: bytes) -> bytes:
    image = open_image(data)
    if (pixels := image.width * image.height) > limits.PIXELS.most:
        raise _UnusableError(limits.PIXELS.excess(pixels))
    is_photo = image.format in ("JPEG", "MPO", "WEBP", "AVIF")
    is_huge = len(data) > _HUGE_BYTES or pixels > _HUGE_PIXELS
    if is_huge:
        image.draft(None, (_SHRUNK_SIDE, _SHRUNK_SIDE))
    # Only decoding finds a file that is cut short; `verify` passes it.
    image.load()
    is_turned = image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
    is_plain = image.mode in _PLAIN_MODES and not image.has_transparency_data
    is_opaque = image.mode in ("RGBA", "LA") and image.getchannel("A").getextrema() == (255, 255)
    if (is_plain or is_opaque) and not is_turned and not is_huge:
        return data
    image = _flattened(ImageOps.exif_transpose(image) if is_turned else image)
    if is_huge and min(image.size) > _SHRUNK_SIDE:
        image = ImageOps.cover(image, (_SHRUNK_SIDE, _SHRUNK_SIDE), Image.Resampling.LANCZOS)
    image.info = {}
    encoded = io.BytesIO()
    if is_photo and min(image.size) >= _SHRUNK_SIDE // 2:
        image.save(encoded, "JPEG", quality=92)
    else:
        image.save(encoded, "PNG", compress_level=3)
    return encoded.getvalue()


def _flattened(image: Image.Image) -> Image.Image:
    """Eight bits per channel, and nothing transparent."""
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        # Sixteen bits have a fixed white. Wider types have none, so viewers stretch them.
        low, high = min(0, values.min()), max(values.max(), 1)
        if image.mode != "F" and low == 0 and high <= 65535:
            high = 65535
        return Image.fromarray(np.rint((values - low) * (255 / (high - low))).astype(np.uint8))
    if not image.has_transparency_data:
        return image if image.mode == "L" else image.convert("RGB")
    image = image.convert("RGBA")
    visible = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    # On white, a white drawing would vanish.
    is_white = visible.count[0] > 0 and visible.extrema[0][0] > 230
    backdrop = Image.new("RGBA", image.size, "black" if is_white else "white")
    return Image.alpha_composite(backdrop, image).convert("RGB")
