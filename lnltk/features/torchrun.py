"""Under torchrun the first process runs the command, and the others embed the chunks it sends.

They never see the source or the output, so only the first machine needs either.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import partial, wraps
from queue import SimpleQueue
from typing import Any, ParamSpec, Protocol, TypeVar

import numpy as np

from lnltk.errors import InputError, RunError
from lnltk.features.devices import resolved_device

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Encode = Callable[[Any], np.ndarray]

_PATIENCE = timedelta(days=30)  # the others wait while the first reads and judges any amount


class Loadable(Protocol):
    def load(self, device: str) -> Encode: ...


@dataclass(frozen=True)
class _Group:
    """Objects go through gloo, whatever the devices are."""

    handle: Any
    size: int

    def send(self, value: Any, rank: int) -> None:
        from torch import distributed

        with _naming(rank):
            distributed.send_object_list([value], rank, self.handle)

    def receive(self, rank: int) -> Any:
        from torch import distributed

        carrier = [None]
        with _naming(rank):
            distributed.recv_object_list(carrier, rank, self.handle)
        return carrier[0]


_GROUP: ContextVar[_Group | None] = ContextVar("group", default=None)


def in_first_process(work: Callable[[], Result], device: str, for_all: bool) -> Result | None:
    """`work`'s result. The other processes get it if it is `for_all`, and otherwise None."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return work()
    import torch

    from lnltk.training.world import World

    world = World.join(torch.device(resolved_device(device)))
    handle = torch.distributed.new_group(backend="gloo", timeout=_PATIENCE)
    group = _Group(handle, world.size)
    if not world.writes:
        return _serve(group, str(world.device))
    token, last_word = _GROUP.set(group), ("failed", None)
    try:
        result = work()
        last_word = ("done", result if for_all else None)  # type: ignore[assignment]
        return result
    finally:
        _GROUP.reset(token)
        for rank in range(1, group.size):
            with suppress(RunError):
                group.send(last_word, rank)


def shared_if_written(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """`in_first_process`, for calls with the keyword `out`. Without it, each process is alone."""

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Any:
        work = partial(function, *arguments, **keywords)
        if keywords.get("out") is None:
            return work()
        return in_first_process(work, str(keywords.get("device", "auto")), for_all=False)

    return call


@contextmanager
def sharing(
    job: Loadable, encode: Encode, read: Callable[[range], Any], count: int, step: int
) -> Iterator[Callable[[range], np.ndarray]]:
    """Yield a function from a chunk's rows to their embeddings, to be called in the chunks' order.

    `encode` is the job as this process has loaded it. Later chunks go to whichever process is free.
    """
    if (group := _GROUP.get()) is None:
        yield lambda rows: encode(read(rows))
        return
    from huggingface_hub import constants

    free: SimpleQueue[int] = SimpleQueue()
    for rank in range(group.size):
        free.put(rank)

    def embed(start: int) -> np.ndarray:
        inputs, rank = read(range(start, min(start + step, count))), free.get()
        try:
            if rank == 0:
                return encode(inputs)
            group.send(("embed", (job, constants.HF_HUB_OFFLINE, inputs)), rank)
            if isinstance(answer := group.receive(rank), Exception):
                raise answer
            return answer
        finally:
            free.put(rank)

    pool, pending = ThreadPoolExecutor(group.size), dict[int, Future[np.ndarray]]()

    def embedded(rows: range) -> np.ndarray:
        for start in range(rows.start, count, step)[: 3 * group.size]:
            if start not in pending:
                pending[start] = pool.submit(embed, start)
        return pending.pop(rows.start).result()

    try:
        yield embedded
    finally:
        pool.shutdown(cancel_futures=True)


def _serve(group: _Group, device: str) -> Any:
    """Embed what the first process sends, until it has finished."""
    from huggingface_hub import constants

    loaded: tuple[Loadable, Encode] | None = None
    was_offline = constants.HF_HUB_OFFLINE
    while True:
        kind, content = group.receive(0)
        if kind == "done":
            return content
        if kind == "failed":
            raise RunError("The first process has stopped, so this one stops too.")
        job, is_offline, inputs = content
        try:
            # An encoder that only a file names is not downloaded here either.
            constants.HF_HUB_OFFLINE = was_offline or is_offline
            if loaded is None or loaded[0] != job:
                loaded = job, job.load(device)
            answer: Any = loaded[1](inputs)
        except Exception as error:  # the first process tells the user, and stops them all
            own = InputError if isinstance(error, InputError) else RunError
            answer = own(f"In process {os.environ.get('RANK')}: {error or type(error).__name__}")
        finally:
            constants.HF_HUB_OFFLINE = was_offline
        group.send(answer, 0)


@contextmanager
def _naming(rank: int) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RunError(
            f"Process {rank} no longer answers. The same command goes on from the embedding so far."
        ) from error
