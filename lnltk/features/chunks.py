"""Long computations done a chunk at a time, so that a stopped one can go on."""

import itertools
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from lnltk.artifacts import Tree, container
from lnltk.errors import InputError
from lnltk.features.devices import resolved_device
from lnltk.files import PathLike, hidden_beside, spooling
from lnltk.progress import log, progress_bar
from lnltk.signals import holding_signals


@dataclass(frozen=True)
class Chunks:
    """The finished parts of long computations, and the device that does them."""

    device: str
    folder: Path | None

    @classmethod
    def beside(cls, out: PathLike | None, device: str) -> Self:
        """With no `out`, nothing is kept."""
        return cls(resolved_device(device), hidden_beside(out, "chunks") if out else None)

    def compute(
        self,
        name: str,
        purpose: Tree,
        rows: int,
        step: int,
        function: Callable[[range], np.ndarray],
    ) -> np.ndarray:
        """`function`'s (rows, D) float32 results, `step` rows at a time, mapped from disk.

        `purpose` holds all that they depend on.
        """
        key = container.tree_hash(purpose | {"step": step})
        saved = self.folder.glob(f"{key[:32]}-*") if self.folder else ()
        if done := min(rows, step * len(list(saved))):
            log.info(f"{name}: resuming after {done:,} of {rows:,} rows.")
        # Rows that are only read back would make the time left look far too short.
        with spooling() as spool, progress_bar(name, rows - done) as advance:
            for start, stop in itertools.pairwise([*range(0, rows, step), rows]):
                path = self.folder and self.folder / f"{key[:32]}-{start}"
                values = _saved_chunk(path)
                if values is None:
                    values = function(range(start, stop))
                    if path:
                        with holding_signals():
                            container.write(path, {"kind": "chunk", "values": values})
                    advance(stop - start)
                spool.write(np.ascontiguousarray(values, np.float32).data)
                spool.flush()
            return container.mapped(spool, np.float32, (spool.tell() // 4,), mode="r+").reshape(
                rows, -1
            )

    def discard(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)


def _saved_chunk(path: Path | None) -> np.ndarray | None:
    try:
        return container.read(path)[0]["values"] if path else None
    except InputError:
        return None
