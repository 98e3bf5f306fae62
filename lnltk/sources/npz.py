"""NumPy's `.npz` archives."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from lnltk import limits
from lnltk.artifacts import Dataset, spool
from lnltk.errors import InputError
from lnltk.progress import log, tracked
from lnltk.sources.arrays import KEYS, from_arrays
from lnltk.sources.options import SourceOptions

_BLOCK_BYTES = 2**24


def read_npz(path: Path, options: SourceOptions) -> Dataset:
    options.allow_only(path, "minus_one", "arrays", "multi_label", "classes")
    arrays = load_arrays(path)
    dataset = from_arrays(arrays, str(path), options)
    if unused := sorted(arrays.keys() - set(KEYS)):
        log.warning(f"{path}: not used: {', '.join(unused)}. The keys read are {', '.join(KEYS)}.")
    return dataset


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """The archive's arrays under lower-case keys, since `X_train` is as common as `x_train`."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.UNPACKED_BYTES.check(sum(item.file_size for item in archive.infolist()), path)
        with np.load(path, allow_pickle=False) as archive:
            arrays = {key.lower(): _load(archive, key, path) for key in archive.files}
            if len(arrays) < len(archive.files):
                raise InputError(f"{path} has keys that differ only in case. Keep one of each.")
            return arrays
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, MemoryError) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path} holds Python objects, which are unsafe to load. Save numbers or text, "
                "for example with `array.astype(str)`."
            ) from error
        raise InputError(f"{path} is cut short or is not an .npz file. Save it again.") from error


def _load(archive: Any, key: str, path: Path) -> np.ndarray:
    """A large array of numbers is copied to a temporary file, a block at a time."""
    member = f"{key}.npy"
    if member in archive.zip.namelist() and spool.is_large(archive.zip.getinfo(member).file_size):
        with archive.zip.open(member) as file:
            is_first_version = np.lib.format.read_magic(file) == (1, 0)
            shape, is_by_column, dtype = (
                np.lib.format.read_array_header_1_0
                if is_first_version
                else np.lib.format.read_array_header_2_0
            )(file)
            if shape and dtype.kind in "biuf":
                limits.ROWS.check(shape[0], f"{path}, {key}")
                size = math.prod(shape) * dtype.itemsize
                starts = tracked(f"Reading {key}", range(0, size, _BLOCK_BYTES))
                data = spool.spooled(file.read(min(_BLOCK_BYTES, size - at)) for at in starts)
                return data.view(dtype).reshape(shape, order="F" if is_by_column else "C")
    return np.asarray(archive[key])
