"""Python's housekeeping, which takes a sixth of a small audit's time once torch is loaded."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# These run nobody else's code, which might leave garbage or a file that it has not closed.
_OWN_CODE = ("audit", "apply")


@contextmanager
def without_housekeeping(command: list[str]) -> Iterator[None]:
    """Importing makes very many lasting objects, so they are neither swept nor torn down."""
    is_own = any(each in _OWN_CODE for each in command)
    gc.set_threshold(1_000_000 if is_own or command == ["predict"] else 100_000, 50)
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # before the libraries' handlers, and so run after them
    try:
        yield
    except SystemExit as stop:
        if is_own and isinstance(stop.code, int):
            statuses.append(stop.code)
        raise


def _leave(statuses: list[int]) -> None:
    gc.freeze()
    with suppress(OSError, ValueError, AttributeError):  # Python then reports the broken stream
        sys.stdout.flush()
        sys.stderr.flush()
        for status in statuses:
            os._exit(status)
