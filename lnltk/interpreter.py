"""Two costs of CPython's own, which make up a quarter of importing torch and scikit-learn."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_SELDOM = (100_000, 50)  # the garbage collector's thresholds
_STACK_SLOTS = 2**16


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Importing torch makes so many lasting objects that sweeping them often takes a second."""
    before = gc.get_threshold()
    if not 0 < before[0] < _SELDOM[0]:  # by the caller's choice, or in another call
        yield
        return
    gc.set_threshold(*_SELDOM)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def with_stack_room(function: Function) -> Function:
    """Give the function so large a frame that the block which holds it has room for all it calls.

    Frames live in blocks of 16 KB, each mapped when a call needs it and unmapped on its return. A
    loop whose calls happen to cross into a new block pays for that every time.
    """
    function.__code__ = function.__code__.replace(co_stacksize=_STACK_SLOTS)
    return function
