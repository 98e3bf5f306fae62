"""A tree of JSON values and arrays in one HDF5 file, checked against its own hashes."""

import hashlib
import json
import mmap
import os
from collections.abc import Callable, Iterator
from functools import reduce
from pathlib import Path
from typing import Any, Literal, TypeGuard
from urllib.parse import quote
from weakref import WeakValueDictionary

import h5py
import numpy as np

from lnltk.artifacts.migrations import FORMAT_VERSION, migrate
from lnltk.errors import InputError
from lnltk.files import PathLike, replacing, require_file

Tree = dict[str, Any]

_ARRAY = "$array"
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# From this layout on, HDF5 checksums its own metadata, so damage raises instead of crashing.
_LAYOUT = ("v110", "v110")
_BLOCK_BYTES = 2**25
_mappings = WeakValueDictionary[int, Any]()


def is_hdf5(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def is_artifact(data: object) -> TypeGuard[PathLike]:
    if not isinstance(data, str | os.PathLike):
        return False
    path = Path(data)
    return path.suffix in (".h5", ".hdf5") or (path.is_file() and is_hdf5(require_file(path)))


def stated_hash(path: Path) -> str | None:
    """The content hash that an artifact states, unchecked; None for any other file."""
    try:
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            return file.attrs["content_hash"].decode()
    except (OSError, KeyError, AttributeError):
        return None


def stated_version(path: PathLike) -> int:
    """The format that an artifact was written in."""
    with Path(path).open("rb") as stream, h5py.File(stream, "r") as file:
        return int(file.attrs["format_version"])


def mapped(
    file: Any, dtype: Any, shape: tuple[int, ...], offset: int = 0, mode: Literal["r", "r+"] = "r"
) -> np.ndarray:
    """A stretch of an open file as an array, which is read from disk as it is needed."""
    array = np.memmap(file, dtype, mode, offset, shape)
    _mappings[id(array.base)] = array.base
    return np.asarray(array)


def release(array: np.ndarray | None = None) -> None:
    """Hand the pages of file-backed arrays back to the system; they reload when next read.

    That is done for all of lnltk's own, and for `array`, which a user may have mapped.
    """
    if not hasattr(mmap, "MADV_DONTNEED"):
        return
    owners = [each() for each in _mappings.valuerefs()]
    while isinstance(array, np.ndarray):
        # The changes to a copy-on-write mapping are only in those pages.
        if isinstance(array, np.memmap) and array.mode != "c":
            owners.append(array.base)
        array = array.base
    for owner in owners:
        if isinstance(owner, mmap.mmap):
            owner.madvise(mmap.MADV_DONTNEED)


def blocks(array: np.ndarray, size: int | None = None) -> Iterator[tuple[slice, np.ndarray]]:
    """Walk an array by runs of rows, holding one run of `size` bytes in memory at a time."""
    step = max(1, (size or _BLOCK_BYTES) * len(array) // max(1, array.nbytes))
    for start in range(0, len(array), step):
        rows = slice(start, min(start + step, len(array)))
        yield rows, np.ascontiguousarray(array[rows])
        release(array)


def tree_hash(tree: Tree) -> str:
    return hashlib.sha256(_manifest(tree)[0]).hexdigest()


def write(path: PathLike, tree: Tree) -> str:
    """Write the tree, whose `kind` names the artifact, and return its content hash."""
    manifest, arrays = _manifest(tree)
    content_hash = hashlib.sha256(manifest).hexdigest()
    with replacing(path, keep_suffix=False) as draft, draft.open("r+b") as stream:
        # HDF5 lays the file out in place; the rows follow as plain writes, whose errors are clear.
        with h5py.File(stream, "w", libver=_LAYOUT) as file:
            file.attrs["kind"] = np.bytes_(tree["kind"])
            file.attrs["format_version"] = FORMAT_VERSION
            file.attrs["content_hash"] = np.bytes_(content_hash)
            arrays["manifest"] = np.frombuffer(manifest, np.uint8)
            offsets = {name: _reserve(file, name, array) for name, array in arrays.items()}
        for name, array in arrays.items():
            if array.size:
                stream.seek(offsets[name])
                for _, block in blocks(np.atleast_1d(array)):
                    stream.write(block.data)
    return content_hash


def read(path: PathLike) -> tuple[Tree, str]:
    """The tree, in the present format, and its content hash. Large arrays stay on disk."""
    if not is_hdf5(require_file(path)):
        raise InputError(f"{path} is not an lnltk artifact. Give a file that a stage wrote.")
    try:
        with Path(path).open("rb") as stream, h5py.File(stream, "r") as file:
            if "format_version" not in file.attrs:
                raise InputError(f"{path} is an HDF5 file, but not an lnltk artifact.")
            if not 1 <= (version := int(file.attrs["format_version"])) <= FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this lnltk reads versions 1 to "
                    f"{FORMAT_VERSION}. Upgrade lnltk."
                )
            content_hash = file.attrs["content_hash"].decode()
            manifest = _fetch(stream, file, "manifest", content_hash).tobytes()

            def restore(node: Tree) -> Any:
                if _ARRAY not in node:
                    return node
                array = _fetch(stream, file, node[_ARRAY], node["sha256"])
                if [array.dtype.str, list(array.shape)] != [node["dtype"], node["shape"]]:
                    raise ValueError(f"{node[_ARRAY]} has changed shape")
                return _decoded(array) if array.dtype.kind == "S" else array

            return migrate(json.loads(manifest, object_hook=restore), version), content_hash
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise damaged(path) from error


def damaged(path: PathLike) -> InputError:
    return InputError(f"{path} is cut short, damaged or edited. Run the stage that wrote it again.")


def _manifest(tree: Tree) -> tuple[bytes, dict[str, np.ndarray]]:
    """The tree as JSON, with each array replaced by its place and hash; and the arrays."""
    arrays: dict[str, np.ndarray] = {}

    def describe(name: str, array: np.ndarray) -> Tree:
        if array.dtype.kind == "U":
            array = _encoded(array)
        arrays[name] = array
        return {_ARRAY: name, "dtype": array.dtype.str, "shape": array.shape, "sha256": _sha(array)}

    plain = _map_arrays(tree, describe, "")
    return json.dumps(plain, sort_keys=True, allow_nan=False).encode(), dict(sorted(arrays.items()))


def _encoded(texts: np.ndarray) -> np.ndarray:
    """As UTF-8. For ASCII, a cast gives the same without a Python object for each text."""
    if not texts.size:
        return np.strings.encode(texts, "utf-8")
    try:
        return texts.astype(f"S{np.strings.str_len(texts).max(initial=1)}")
    except UnicodeEncodeError:
        return np.strings.encode(texts, "utf-8")


def _decoded(texts: np.ndarray) -> np.ndarray:
    try:
        return texts.astype(f"U{np.strings.str_len(texts).max(initial=1)}")
    except UnicodeDecodeError:
        return np.strings.decode(texts, "utf-8")


def _map_arrays(node: Any, convert: Callable[[str, np.ndarray], Any], name: str) -> Any:
    if isinstance(node, np.ndarray):
        return convert(name, node)
    if isinstance(node, dict):
        return {
            key: _map_arrays(child, convert, f"{name}/{quote(key, safe='')}")
            for key, child in node.items()
        }
    if isinstance(node, list | tuple):
        return [_map_arrays(child, convert, f"{name}/{place}") for place, child in enumerate(node)]
    return node


def _sha(array: np.ndarray) -> str:
    digest = hashlib.sha256()
    for _, block in blocks(np.atleast_1d(array)):
        digest.update(block.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _reserve(file: h5py.File, name: str, array: np.ndarray) -> int:
    """Create an unfilled, contiguous dataset and return where its bytes go."""
    plan = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plan.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    plan.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    plan.set_obj_track_times(False)
    is_text = array.dtype.kind == "S"
    dtype = h5py.string_dtype("utf-8", array.dtype.itemsize) if is_text else array.dtype
    # h5py's `create_dataset` ignores the plan for a scalar, and would leave it unallocated.
    space = h5py.h5s.create_simple(array.shape)
    dataset = h5py.h5d.create(file.id, None, h5py.h5t.py_create(dtype, logical=True), space, plan)
    # Groups that HDF5 creates on the way to a name would record the time.
    *groups, leaf = name.lstrip("/").split("/")
    reduce(h5py.Group.require_group, groups, file)[leaf] = h5py.Dataset(dataset)
    return dataset.get_offset()


def _fetch(stream: Any, file: h5py.File, name: str, sha256: str) -> np.ndarray:
    # Reading the bytes in place rules out filters, external storage and object types.
    dataset = file[name]
    dtype, shape = np.dtype(dataset.dtype.str), dataset.shape
    if dtype.kind not in "biufS":
        raise ValueError(f"{name} has an unknown type")
    array: np.ndarray
    if not dataset.size:
        array = np.empty(shape, dtype)
    elif (offset := dataset.id.get_offset()) is None:
        raise ValueError(f"{name} is not stored in one piece")
    elif dataset.nbytes > _BLOCK_BYTES:
        array = mapped(stream, dtype, shape, offset)
    else:
        stream.seek(offset)
        array = np.frombuffer(bytearray(stream.read(dataset.nbytes)), dtype).reshape(shape)
    if _sha(array) != sha256:
        raise ValueError(f"{name} does not match its hash")
    return array
