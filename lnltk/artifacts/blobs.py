"""Byte strings of any length, such as encoded images or texts, packed into two arrays."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from lnltk.artifacts.spool import spooled


@dataclass(frozen=True, eq=False)
class Blobs:
    data: np.ndarray  # (total bytes,) uint8
    offsets: np.ndarray  # (N + 1,) int64

    @classmethod
    def pack(cls, items: Iterable[bytes]) -> Self:
        """Spool the items to a temporary file, so that they need not fit in memory."""
        sizes = array("q", [0])

        def measured(item: bytes) -> bytes:
            sizes.append(len(item))
            return item

        data = spooled(map(measured, items))
        return cls(data, np.cumsum(sizes, dtype=np.int64))

    @classmethod
    def of(cls, items: list[bytes]) -> Self:
        """In memory."""
        offsets = np.cumsum([0, *map(len, items)], dtype=np.int64)
        return cls(np.frombuffer(b"".join(items), np.uint8), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> bytes:
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        return (self[row] for row in range(len(self)))
