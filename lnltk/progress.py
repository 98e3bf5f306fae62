"""Progress bars on a terminal, and the logger that carries every other message."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("lnltk")

Advance = Callable[..., None]


@cache
def _display() -> "Progress":
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )


@contextmanager
def progress_bar(description: str, total: float) -> Iterator[Advance]:
    """Yield `advance(amount=1, note="")`. Bars nest, and only a terminal shows them."""
    display = _display()
    if not display.console.is_terminal or not log.isEnabledFor(logging.INFO):
        yield lambda amount=1, note="": None
        return
    display.start()
    task = display.add_task(description, total=total, note="")
    try:
        yield lambda amount=1, note="": display.update(task, advance=amount, note=note)
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()
