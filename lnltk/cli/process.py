"""Settings of the whole process, which only the command line may choose. Each saves time."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lnltk.cpus import allowed_threads
from lnltk.posterior.worker import worker

# Start-up is much of their time, and they run no plug-in that might leave garbage or an open file.
_SHORT_COMMANDS = ("audit", "apply")


@contextmanager
def tuned_for(words: list[str]) -> Iterator[None]:
    """Importing makes very many lasting objects, so they are neither swept nor torn down."""
    command = "".join(words[:1])
    is_short = command in _SHORT_COMMANDS
    gc.set_threshold(1_000_000 if is_short or command == "predict" else 100_000, 50)
    worker.is_allowed = allowed_threads() > 1
    # After each product NumPy's threads would spin for a tenth of a second, on torch's cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    if "OMP_WAIT_POLICY" not in os.environ:
        # torch's own spin seven times as long, which on a busy machine starves the one at work.
        os.environ.setdefault("GOMP_SPINCOUNT", "40000")
    if (not is_short or "--fine-tune" in words) and Path(
        "/sys/kernel/mm/transparent_hugepage"
    ).exists():
        # Each training step maps its tensors afresh, and small pages make that a fifth of its time.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # before the libraries' handlers, and so run after them
    try:
        yield
    except SystemExit as stop:
        if is_short and isinstance(stop.code, int):
            statuses.append(stop.code)
        raise


def _leave(statuses: list[int]) -> None:
    gc.freeze()
    with suppress(OSError, ValueError, AttributeError):  # Python then reports the broken stream
        sys.stdout.flush()
        sys.stderr.flush()
        for status in statuses:
            os._exit(status)
