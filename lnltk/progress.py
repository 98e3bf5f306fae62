"""The progress of long steps, and the logger that carries every other message.

A terminal shows bars. Anywhere else, as in a job's log, a long step writes a line now and then.
"""

import logging
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

log = logging.getLogger("lnltk")

Advance = Callable[..., None]
Item = TypeVar("Item")

SHORT_SECONDS = 0.5  # a step that is usually over sooner gets its bar only after this long
LOG_SECONDS = 30.0

_steps: list["_Step"] = []  # those under way, the outermost first


@contextmanager
def progress_bar(description: str, total: float, delay: float = 0.0) -> Iterator[Advance]:
    """Yield `advance(amount=1, note="")`. Bars nest. One appears once `delay` seconds are over."""
    _steps.append(step := _Step(description, total, delay))
    try:
        step.advance(0)
        yield step.advance
    finally:
        _steps.remove(step)
        step.close()


def tracked(description: str, items: Collection[Item]) -> Iterator[Item]:
    """The items, with a bar if going through them takes a while."""
    with progress_bar(description, len(items), SHORT_SECONDS) as advance:
        for item in items:
            yield item
            advance()


class _Step:
    def __init__(self, description: str, total: float, delay: float) -> None:
        self._description, self._total, self._delay, self._done = description, total, delay, 0.0
        self._started = self._logged = time.monotonic()
        self._task: TaskID | None = None

    def advance(self, amount: float = 1, note: str = "") -> None:
        self._done, now = min(self._done + amount, self._total), time.monotonic()
        if now - self._started < self._delay or not log.isEnabledFor(logging.INFO):
            return
        if self._task is None and _is_terminal():
            _display().start()
            self._task = _display().add_task(
                self._description, total=self._total, note="", count=""
            )
        if self._task is not None:
            # Bytes and shares of the work are no use to count.
            is_counted = 1 < self._total < 10**6
            count = f"{self._done:.0f}/{self._total:.0f}" if is_counted else f"{self._share:.0%}"
            _display().update(self._task, completed=self._done, note=note, count=count)
        elif now - self._logged >= LOG_SECONDS and 0 < self._share < 1 and _steps[:1] == [self]:
            self._logged, left = now, (now - self._started) * (1 / self._share - 1)
            log.info(f"{self._description}: {self._share:.0%}, about {_duration(left)} left.")

    def close(self) -> None:
        if self._task is not None:
            _display().remove_task(self._task)
            if not _display().tasks:
                _display().stop()

    @property
    def _share(self) -> float:
        return self._done / self._total if self._total else 1.0


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _is_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty()) and _display().console.is_terminal


@cache
def _display() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}", style="progress.download"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        speed_estimate_period=600,  # some steps advance only every minute or so
    )
