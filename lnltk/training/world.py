"""The processes that share a run. Alone, every operation here returns its argument."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self, TypeVar

import torch
from torch import Tensor, distributed, nn

from lnltk.signals import stop_with_launcher

Value = TypeVar("Value")

_IS_ALONE = ContextVar("is alone", default=False)


@contextmanager
def alone() -> Iterator[None]:
    """Work that torchrun's other processes take no part in, such as training an audit's model."""
    token = _IS_ALONE.set(True)
    try:
        yield
    finally:
        _IS_ALONE.reset(token)


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        """Join the group that torchrun describes in the environment, if it does."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1 or _IS_ALONE.get():
            return cls(device)
        stop_with_launcher()
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    @property
    def writes(self) -> bool:
        return self.rank == 0

    def shard(self, rows: Tensor) -> Tensor:
        """This process's part of `rows`. The last row repeats until all parts are equally long."""
        if self.size == 1:
            return rows
        length = -(-len(rows) // self.size)
        places = torch.arange(self.rank * length, (self.rank + 1) * length)
        return rows[places.clamp(max=len(rows) - 1)]

    def gather(self, part: Tensor) -> Tensor:
        """Every process's equally long part, joined in rank order."""
        if self.size == 1:
            return part
        parts = [part.new_empty(part.shape) for _ in range(self.size)]
        distributed.all_gather(parts, part.detach().contiguous())
        return torch.cat(parts)

    def agree(self, tensor: Tensor) -> Tensor:
        """The first process's value."""
        if self.size == 1:
            return tensor
        shared = tensor.to(self.device, copy=True).contiguous()
        distributed.broadcast(shared, 0)
        return shared.to(tensor.device)

    def announce(self, value: Value) -> Value:
        """The first process's object, for what it alone has read from disk."""
        if self.size == 1:
            return value
        carrier = [value]
        distributed.broadcast_object_list(carrier, 0)
        return carrier[0]

    def mean(self, tensor: Tensor) -> Tensor:
        return tensor if self.size == 1 else self.gather(tensor[None]).mean(dim=0)

    def average_buffers(self, network: nn.Module) -> None:
        """Merge the BatchNorm statistics that each process gathered from its own rows."""
        if self.size > 1:
            for buffer in network.buffers():
                buffer.copy_(
                    self.mean(buffer) if buffer.is_floating_point() else self.agree(buffer)
                )
