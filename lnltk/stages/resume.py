"""Unfinished work, kept in a hidden file beside the output, where DVC does not delete it.

Nothing is locked. Each file is written whole or not at all and says what it was made from, so
two processes with one output can at worst repeat each other's work.
"""

import itertools
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from lnltk.artifacts import Checkpoint, Tree, container
from lnltk.errors import InputError, RunError
from lnltk.files import PathLike, remove_abandoned_drafts
from lnltk.progress import log, progress_bar
from lnltk.signals import holding_signals
from lnltk.stages.session import Session
from lnltk.training.devices import choose_device
from lnltk.training.world import World

# Epochs so short that saving each would take over a twentieth of the time are saved in groups.
_WORK_PER_SAVE = 20


def state_path(out: PathLike, ending: str = "resume") -> Path:
    return Path(out).with_name(f".{Path(out).name[:200]}.{ending}")


def train_resumably(session: Session, stage: str, until: int, out: PathLike) -> None:
    """Train from wherever the same command last stopped, and write the checkpoint."""
    path, world = state_path(out), session.method.run.world
    saved = world.announce(_saved_run(path, session, stage, until) if world.writes else None)
    if saved is not None:
        log.info(f"Resuming after epoch {saved.epoch} of {until}.")
        session.load(saved)
    if not world.writes:
        session.train(until)
        return
    keeper = _Keeper(session, stage, until, path)
    try:
        session.train(until, keeper.after_epoch)
        session.checkpoint(stage).save(out)
    except BaseException:
        with suppress(InputError, RunError):
            keeper.save()
        if keeper.saved_epoch:
            log.warning(f"Epoch {keeper.saved_epoch} is saved. The same command goes on from it.")
        raise
    path.unlink(missing_ok=True)
    remove_abandoned_drafts(path)


class _Keeper:
    """Holds a copy of the last finished epoch, so that a stop need not wait for the next."""

    def __init__(self, session: Session, stage: str, until: int, path: Path) -> None:
        self._session, self._stage, self._until, self._path = session, stage, until, path
        self._unsaved: Checkpoint | None = None
        self._next_save = 0.0
        self.saved_epoch = 0

    def after_epoch(self) -> None:
        self._unsaved = self._session.checkpoint(self._stage)
        if time.monotonic() >= self._next_save and self._session.epoch < self._until:
            self.save()

    def save(self) -> None:
        if self._unsaved is None:
            return
        with holding_signals():
            start = time.monotonic()
            self._unsaved.save(self._path)
            self.saved_epoch, self._unsaved = self._unsaved.epoch, None
            self._next_save = start + _WORK_PER_SAVE * (time.monotonic() - start)


def _saved_run(path: Path, session: Session, stage: str, until: int) -> Checkpoint | None:
    if not path.exists():
        return None
    with suppress(InputError):
        saved, method = Checkpoint.load(path), session.method
        if (
            replace(saved.provenance, stage=stage) == session.header(stage)["provenance"]
            and (saved.method, saved.state_version) == (method.name, method.state_version)
            and session.epoch < saved.epoch <= until
        ):
            return saved
    log.info(f"Starting afresh: {path} does not belong to these settings and inputs.")
    return None


@dataclass(frozen=True)
class Chunks:
    """The finished parts of long computations, which the processes of `world` share."""

    world: World
    folder: Path | None

    @classmethod
    def beside(cls, out: PathLike | None, device: str) -> Self:
        """With no `out`, nothing is kept."""
        world = World.join(choose_device(device))
        return cls(world, state_path(out, "chunks") if out and world.writes else None)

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
        with tempfile.TemporaryFile() as spool, progress_bar(name, rows) as advance:
            for start, stop in itertools.pairwise([*range(0, rows, step), rows]):
                path = self.folder and self.folder / f"{key[:32]}-{start}"
                values = self.world.announce(_saved_chunk(path))
                if values is None:
                    values = function(range(start, stop))
                    if path:
                        with holding_signals():
                            container.write(path, {"kind": "chunk", "values": values})
                try:
                    spool.write(np.ascontiguousarray(values, np.float32).data)
                    spool.flush()
                except OSError as error:
                    raise RunError(
                        f"Writing to {tempfile.gettempdir()} failed ({error.strerror}). Make room "
                        "there, or set TMPDIR."
                    ) from error
                advance(stop - start)
            return np.asarray(np.memmap(spool, np.float32, "r")).reshape(rows, -1)

    def discard(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)


def _saved_chunk(path: Path | None) -> np.ndarray | None:
    try:
        return container.read(path)[0]["values"] if path else None
    except InputError:
        return None
