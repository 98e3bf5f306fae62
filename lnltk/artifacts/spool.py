"""Arrays that may not fit in memory. They lie in temporary files, which vanish with them.

A mapped page counts as memory once it has been read, so code that walks such an array releases it
as it goes. `container.blocks` and `gather` do that themselves.
"""

import ctypes
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lnltk.artifacts.container import blocks, mapped, release
from lnltk.files import spooling

LARGE_BYTES = 2**28  # anything smaller stays in memory
_SPAN_BYTES = 2**25


def is_large(byte_count: float) -> bool:
    return byte_count > LARGE_BYTES


def joined(parts: Iterable[np.ndarray], shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """One array of this shape, from consecutive runs of its rows."""
    if not is_large(math.prod(shape) * np.dtype(dtype).itemsize):
        whole, done = np.empty(shape, dtype), 0
        for part in parts:
            whole[done : done + len(part)] = part
            done += len(part)
        return whole
    return spooled(np.ascontiguousarray(part, dtype) for part in parts).view(dtype).reshape(shape)


def spooled(buffers: Iterable[Any]) -> np.ndarray:
    """All these bytes on disk, as one array of uint8."""
    with spooling() as spool:
        spool.writelines(buffers)
        spool.flush()
        size = spool.tell()
        return mapped(spool, np.uint8, (size,), mode="r+") if size else np.empty(0, np.uint8)


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """To be filled in any order."""
    if not is_large(size := math.prod(shape) * np.dtype(dtype).itemsize):
        return np.zeros(shape, dtype)
    # Written out, since a full disk would end the process if it met a hole in the file later.
    runs = (bytes(min(_SPAN_BYTES, size - start)) for start in range(0, size, _SPAN_BYTES))
    return spooled(runs).view(dtype).reshape(shape)


def converted(array: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`convert`'s result for all the rows, computed for a few at a time."""
    first = convert(array[:0])
    parts = (convert(block) for _, block in blocks(array))
    return joined(parts, (len(array), *first.shape[1:]), first.dtype)


def side_by_side(arrays: Sequence[np.ndarray], dtype: DTypeLike = np.float32) -> np.ndarray:
    """`np.hstack`, a few rows at a time."""
    shape = len(arrays[0]), sum(each.shape[1] for each in arrays)
    if len(arrays) == 1 and arrays[0].dtype == dtype:
        return arrays[0]
    widest = max(arrays, key=lambda each: each.nbytes)
    runs = (np.hstack([each[rows] for each in arrays]) for rows, _ in blocks(widest))
    return joined(runs, shape, dtype)


def taken(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array[rows]`, which may be as large as the array."""
    step = _span_rows(array)
    runs = (gather(array, rows[start : start + step]) for start in range(0, len(rows), step))
    return joined(runs, (len(rows), *array.shape[1:]), array.dtype)


def gather(array: np.ndarray, rows: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """`array[rows]` in memory, read one stretch of the array at a time."""
    if not is_large(array.nbytes):
        return array[rows].astype(dtype or array.dtype, copy=False)
    found = np.empty((len(rows), *array.shape[1:]), dtype or array.dtype)
    for places in _by_span(array, rows):
        found[places] = array[rows[places]]
    return found


def scatter(array: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """`array[rows] = values`, one stretch of the array at a time."""
    for places in _by_span(array, rows):
        array[rows[places]] = values[places]


def each_row(array: np.ndarray) -> Iterator[np.ndarray]:
    return chain.from_iterable(block for _, block in blocks(array))


def give_back_memory() -> None:
    """Between large steps. Allocators keep freed memory, though the next step may not fit in it."""
    release()
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)


def _span_rows(array: np.ndarray) -> int:
    return max(_SPAN_BYTES * len(array) // max(array.nbytes, 1), 1)


def _by_span(array: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """The places in `rows` that fall into each stretch of the array."""
    spans = rows // _span_rows(array)
    order = np.argsort(spans, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(spans[order])) + 1):
        yield places
        release(array)
