"""Stopping cleanly when a scheduler or a person asks."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

_NAMES = ("SIGINT", "SIGTERM", "SIGUSR1")
_STOP_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def exiting_on_signals() -> AbstractContextManager[None]:
    """Turn a signal into an exit with the shell's usual status, so that clean-up code runs."""
    return _handled_by(lambda number: sys.exit(128 + number))


@cache
def stop_with_launcher() -> None:
    """Under torchrun, treat its end as SIGTERM. SIGUSR1 or SIGKILL ends it and not its workers."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return
    launcher = os.getppid()

    def watch() -> None:
        while os.getppid() == launcher:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def holding_signals() -> Iterator[None]:
    """Let the block finish first, and then act on a signal that came meanwhile."""
    received: list[int] = []
    try:
        with _handled_by(received.append):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _handled_by(handler: Callable[[int], None]) -> Iterator[None]:
    # Python lets only the main thread set handlers, and never interrupts another.
    numbers = _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []
    earlier = [signal.signal(number, lambda number, _: handler(number)) for number in numbers]
    try:
        yield
    finally:
        for number, previous in zip(numbers, earlier, strict=True):
            signal.signal(number, previous or signal.SIG_DFL)
