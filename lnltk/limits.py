"""The sizes past which input is refused, before the work that it would cause."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lnltk.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str

    def excess(self, count: int) -> str:
        return f"{count:,} {self.unit} is over the limit of {self.most:,}"

    def check(self, count: int, where: object, remedy: str = "") -> None:
        if count > self.most:
            raise InputError(f"{where}: {self.excess(count)}. {remedy}".rstrip())


ROWS = Limit(50_000_000, "rows")
# The decision store keeps them all in one value, and SQLite's hold a billion bytes.
ID_BYTES = Limit(990_000_000, "bytes in all the rows' ids")
CLASSES = Limit(30_000, "classes")
COLUMNS = Limit(100_000, "columns")
LABEL_CELLS = Limit(4_000_000_000, "rows x classes")
PIXELS = Limit(150_000_000, "pixels in one image")
UNPACKED_BYTES = Limit(64 * 2**30, "bytes once decompressed")
NAME_LENGTH = Limit(1_000, "characters in an id or a class name")
CELL_LENGTH = Limit(10_000_000, "characters in one cell")
WORKBOOK_BYTES = Limit(4 * 2**30, "bytes in a workbook once decompressed")
SHEET_CELLS = Limit(200_000_000, "cells up to a sheet's last value")
SPARSE_CELLS = Limit(500_000_000, "lines x keys, in a file whose lines have different keys")
LABEL_SPELLINGS = Limit(2_000_000, "different cells in a label column")
IMAGE_BYTES = Limit(2**30, "bytes in one image file")

# The least memory that an audit needs for each row, and for each of its classes.
_ROW_BYTES, _CLASS_BYTES = 300, 16


def check_memory(rows: int, classes: int, where: object) -> None:
    """Refuse an audit that the system would only kill, much later."""
    needed, present = rows * (_ROW_BYTES + _CLASS_BYTES * classes), machine_bytes()
    if present and needed > present:
        raise InputError(
            f"{where}: {rows:,} rows of {classes:,} classes need over {needed / 1e9:,.1f} GB of "
            f"memory, and there are {present / 1e9:,.1f} GB. Audit a part of the rows at a time."
        )


def machine_bytes() -> int | None:
    """The machine's memory, or a container's share of it. None where that cannot be told."""
    found = []
    with suppress(AttributeError, ValueError, OSError):
        found.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(ValueError, OSError):
        found.append(int(Path("/sys/fs/cgroup/memory.max").read_text(encoding="ascii")))
    return min(found, default=None)
