"""Unfinished work, kept in a hidden file beside the output, where DVC does not delete it.

Nothing is locked. Each file is written whole or not at all and says what it was made from, so
two processes with one output can at worst repeat each other's work.
"""

import glob
import time
from contextlib import suppress
from pathlib import Path

from lnltk.artifacts import Checkpoint, container
from lnltk.errors import InputError, RunError
from lnltk.files import PathLike, hidden_beside, remove_abandoned_drafts
from lnltk.progress import log
from lnltk.signals import holding_signals
from lnltk.stages.session import Session

# Epochs so short that saving each would take over a twentieth of the time are saved in groups.
# The same goes for copying the state from the device.
_WORK_PER_SAVE = 20
_NEGLIGIBLE_SECONDS = 0.01
_KEY_LENGTH = 16


def saved_states(out: PathLike) -> list[Path]:
    """What stopped runs have left for this output, whatever their settings."""
    pattern = glob.escape(hidden_beside(out, "").name) + "[0-9a-f]" * _KEY_LENGTH + ".resume"
    return sorted(Path(out).parent.glob(pattern))


def train_resumably(session: Session, stage: str, until: int, out: PathLike) -> None:
    """Train from wherever the same command last stopped, and write the checkpoint."""
    world = session.method.run.world
    # Named after all that the run depends on, so that a mistyped flag overwrites nothing.
    made_from = vars(session.header("train")["provenance"]) | {"method": session.method.name}
    path = hidden_beside(out, f"{container.tree_hash(made_from)[:_KEY_LENGTH]}.resume")
    saved = world.announce(_saved_run(path, until) if world.writes else None)
    if saved is None and world.writes and saved_states(out):
        log.info("Starting afresh: what is saved does not belong to these settings and inputs.")
    if saved is not None:
        log.info(f"Resuming after epoch {saved.epoch} of {until}.")
        session.load(saved)
    if not world.writes:
        session.train(until)
        return
    keeper = _Keeper(session, stage, until, path)
    try:
        session.train(until, keeper.after_epoch)
        keeper.copy().save(out)
    except BaseException:
        with suppress(InputError, RunError):
            keeper.save()
        if keeper.saved_epoch:
            log.warning(f"Epoch {keeper.saved_epoch} is saved. The same command goes on from it.")
        raise
    for state in {path, *saved_states(out)}:
        state.unlink(missing_ok=True)
        remove_abandoned_drafts(state)


class _Keeper:
    """Holds a copy of a recent epoch, so that a stop need not wait for the next."""

    def __init__(self, session: Session, stage: str, until: int, path: Path) -> None:
        self._session, self._stage, self._until, self._path = session, stage, until, path
        self._unsaved: Checkpoint | None = None
        self._next_copy = self._next_save = 0.0
        self.saved_epoch = 0

    def after_epoch(self) -> None:
        start = time.monotonic()
        if start < self._next_copy or self._session.epoch == self._until:
            return
        self.copy()
        if (seconds := time.monotonic() - start) > _NEGLIGIBLE_SECONDS:
            self._next_copy = start + _WORK_PER_SAVE * seconds
        if start >= self._next_save:
            self.save()

    def copy(self) -> Checkpoint:
        self._unsaved = self._session.checkpoint(self._stage)
        return self._unsaved

    def save(self) -> None:
        if self._unsaved is None:
            return
        with holding_signals():
            start = time.monotonic()
            self._unsaved.save(self._path)
            self.saved_epoch, self._unsaved = self._unsaved.epoch, None
            self._next_save = start + _WORK_PER_SAVE * (time.monotonic() - start)


def _saved_run(path: Path, until: int) -> Checkpoint | None:
    try:
        saved = Checkpoint.load(path)
    except InputError:
        return None
    return saved if saved.epoch <= until else None
