"""A second process, which imports scikit-learn while this one imports torch, and then runs it.

Imports take over half of a small audit's time, and threads cannot share them. The worker talks
through its standard streams and ends when they close. One of `concurrent.futures` would outlive a
killed audit. Results are the same with the worker and without.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

Result = TypeVar("Result")


class Worker:
    def __init__(self) -> None:
        self.is_allowed = False  # a program that embeds Python may have no interpreter to start
        self._process: subprocess.Popen[bytes] | None = None

    @contextmanager
    def importing(self, module: str) -> Iterator[None]:
        """Within the block, calls go to a process that has begun to import `module`."""
        if self.is_allowed:
            with suppress(OSError):  # a limit on processes only makes the work slower
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, module],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                )
        try:
            yield
        finally:
            self._stop()

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """If the worker fails, the call is repeated here, where any error is reported as usual."""
        if (process := self._process) and process.stdin and process.stdout:
            try:
                process.stdin.write(pickle.dumps((function, arguments)))
                process.stdin.flush()
                return pickle.load(process.stdout)
            except Exception:  # stray output, as from a sitecustomize, can raise any kind
                self._stop()  # or a later call might read this one's answer
        return function(*arguments)

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()


def _serve(module: str) -> None:
    gc.disable()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    import_module(module)
    with suppress(EOFError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            answers.write(pickle.dumps(function(*arguments)))
            answers.flush()


worker = Worker()

if __name__ == "__main__":
    _serve(sys.argv[1])
