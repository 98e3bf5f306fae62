"""A table's columns, put together from blocks of rows, and kept on disk if they are large."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from lnltk.artifacts import spool
from lnltk.artifacts.container import release

_ALIGNMENT = 8


def is_large(byte_count: float) -> bool:
    """Reading a table makes a copy of its cells."""
    return spool.is_large(2 * byte_count)


def moved_to_disk(tables: Iterable[pa.Table]) -> list[pa.Table]:
    """The same tables, read from one temporary file. Only one at a time is held in memory."""
    stops = [0]

    def encoded() -> Iterator[pa.Buffer]:
        for table in tables:
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
                stream.write(table)
            stops.append(stops[-1] + sink.tell())
            yield sink.getvalue()
            release()

    whole = pa.py_buffer(spool.spooled(encoded()))
    return [pa.ipc.open_stream(whole[start:stop]).read_all() for start, stop in pairwise(stops)]


def joined_columns(blocks: Iterable[Sequence[pa.Array]]) -> list[pa.Array]:
    """Each block has a `large_string` array without nulls for every column."""
    rest, held, size = iter(blocks), [], 0
    for block in rest:
        held.append(block)
        if is_large(size := size + sum(each.nbytes for each in block)):
            # Popped, so that they are freed once they are written.
            return _on_disk(chain((held.pop(0) for _ in range(len(held))), rest))
    return [pa.concat_arrays(parts) for parts in zip(*held, strict=True)]


def _on_disk(blocks: Iterable[Sequence[pa.Array]]) -> list[pa.Array]:
    """The blocks are written as they come, and then copied column by column."""
    sizes: list[np.ndarray] = []  # for each block, the bytes of each column's lengths and text

    def by_block() -> Iterator[np.ndarray]:
        for block in blocks:
            parts = [part for cells in block for part in _lengths_and_text(cells)]
            sizes.append(np.array([part.nbytes for part in parts]))
            yield from parts

    stored = spool.spooled(by_block())
    counts = np.array(sizes)
    stops = counts.cumsum().reshape(counts.shape)
    row_count, text_sizes = int(counts[:, 0].sum()) // 4, counts[:, 1::2].sum(0)

    def pieces(place: int) -> Iterator[np.ndarray]:
        for stop, count in zip(stops[:, place], counts[:, place], strict=True):
            yield stored[stop - count : stop]
            release()

    def by_column() -> Iterator[np.ndarray]:
        for column, size in enumerate(text_sizes):
            yield (last := np.zeros(1, np.int64))
            for lengths in filter(len, pieces(2 * column)):
                yield (last := last[-1] + lengths.view(np.int32).cumsum(dtype=np.int64))
            yield from pieces(2 * column + 1)
            yield np.zeros(-size % _ALIGNMENT, np.uint8)

    whole, offset_bytes = pa.py_buffer(spool.spooled(by_column())), 8 * (row_count + 1)
    starts = np.r_[0, (offset_bytes + text_sizes + -text_sizes % _ALIGNMENT).cumsum()].tolist()
    return [
        pa.LargeStringArray.from_buffers(
            row_count, whole[start : start + offset_bytes], whole[start + offset_bytes : stop]
        )
        for start, stop in pairwise(starts)
    ]


def _lengths_and_text(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    _, offsets, text = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64)[cells.offset : cells.offset + len(cells) + 1]
    data = np.frombuffer(text or b"", np.uint8)[bounds[0] : bounds[-1]]
    return np.diff(bounds).astype(np.int32), data
