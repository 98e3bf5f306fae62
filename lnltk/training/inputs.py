"""Some of a dataset's rows, kept on the device if they fit and streamed from disk if not."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts import Blobs, Dataset
from lnltk.artifacts.container import release
from lnltk.artifacts.images import central, load_image
from lnltk.artifacts.spool import gather
from lnltk.cpus import usable_cpus
from lnltk.training.devices import send
from lnltk.training.input_format import InputFormat
from lnltk.training.world import World

RESIDENT_HOST_BYTES = 2**29
_IMAGE_ROWS = 128  # the fewest that keep a GPU busy, and the most that suit a CPU's cache
_WORKERS = min(16, usable_cpus())


class Inputs:
    """Rows are numbered from 0 in the order of `rows`, and carry no label of any kind."""

    def __init__(self, dataset: Dataset, rows: np.ndarray, format: InputFormat, world: World):
        format.check(dataset)
        stored = dataset.images if format.is_images else dataset.features
        assert stored is not None
        self._stored, self._rows = stored, rows
        self.format, self.world, self.device = format, world, world.device
        self.mean = torch.tensor(format.mean, device=self.device)
        self._deviation = torch.tensor(format.deviation, device=self.device)
        values = math.prod(format.loaded_shape)
        # A GPU wants few, large launches; a CPU wants blocks that stay in its cache.
        self.block_rows = max(1, (2**24 if self.device.type == "cuda" else 2**21) // values)
        size = len(rows) * values * (1 if format.is_images else 4)
        self.is_resident = size <= self._room()

    def __len__(self) -> int:
        return len(self._rows)

    def load(self, blocks: Sequence[Tensor]) -> Iterator[Tensor]:
        """Each block of rows on the device: standardised features, or (B, H, W, C) uint8."""
        if not self.is_resident:
            return self._stream(blocks)
        return (self._resident.index_select(0, send(rows, self.device)) for rows in blocks)

    def whole(self) -> Tensor:
        """Every row at once, as `load` gives them. It is shared, so it must not be changed."""
        return self._resident if self.is_resident else self._load_all()

    def sample(self, values: int) -> Tensor:
        """Evenly spaced rows that hold about that many values, as a network takes them."""
        count = min(-(-values // math.prod(self.format.shape)), len(self))
        return self.finish(next(self.load([torch.arange(count) * len(self) // count])))

    def finish(self, rows: Tensor) -> Tensor:
        """Loaded rows as a network takes them; images become (B, C, H, W), channels last."""
        if not self.format.is_images:
            return rows
        pixels = central(rows, *self.format.shape[:2]).float()
        return pixels.sub_(self.mean).div_(self._deviation).permute(0, 3, 1, 2)

    def arranged(self, order: Tensor, steps: int) -> Tensor:
        """A random order of rows, changed so that its `steps` batches are cheaper to compute."""
        return order

    @torch.no_grad()
    def map(
        self, function: Callable[[Tensor], Tensor], rows: Tensor | None = None, step: int = 0
    ) -> Tensor:
        """Apply a network to rows, without augmentation. The processes share the work."""
        rows = torch.arange(len(self)) if rows is None else rows.cpu()
        mine = self.world.shard(rows)
        step = step or self._inference_rows()
        results: Tensor | None = None
        for number, block in enumerate(self.load(mine.split(step))):
            count = len(block)
            if self.device.type == "cuda" and self.format.is_images and count < step:
                # cuDNN tunes itself for each new batch size, so the last block takes one of a few.
                padded = min(step, 2 ** (count - 1).bit_length())
                block = torch.cat([block, block[: padded - count]])
            result = function(self.finish(block))[:count]
            if results is None:
                results = result.new_empty(len(mine), *result.shape[1:])
            results[number * step : (number + 1) * step] = result
        assert results is not None
        return self.world.gather(results)[: len(rows)]

    def _inference_rows(self) -> int:
        if not self.format.is_images:
            return self.block_rows
        # A convolution's activations are far larger than its input, so images go in fewer.
        rows = max(1, self.block_rows // 5)
        return max(rows, _IMAGE_ROWS) if self.device.type == "cuda" else min(rows, _IMAGE_ROWS)

    def _room(self) -> int:
        if self.device.type == "cuda":
            # Another job may share the GPU. What torch has cached and is not using is free too.
            cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(
                self.device
            )
            return (torch.cuda.mem_get_info(self.device)[0] + cached) // 4
        return RESIDENT_HOST_BYTES

    @cached_property
    def _resident(self) -> Tensor:
        return self._load_all()

    def _load_all(self) -> Tensor:
        dtype = torch.uint8 if self.format.is_images else torch.float32
        resident = torch.empty(
            len(self), *self.format.loaded_shape, dtype=dtype, device=self.device
        )
        blocks = torch.arange(len(self)).split(self.block_rows)
        for part, loaded in zip(resident.split(self.block_rows), self._stream(blocks), strict=True):
            part.copy_(loaded)
        return resident

    def _stream(self, blocks: Sequence[Tensor]) -> Iterator[Tensor]:
        """Workers read the next block while this one is used. Pillow decodes without the GIL."""
        with ThreadPoolExecutor(_WORKERS) as workers:

            def start(rows: Tensor) -> Iterator[np.ndarray]:
                parts = np.array_split(self._rows[rows.numpy()], min(_WORKERS, len(rows)))
                return workers.map(self._read, parts)

            pending = start(blocks[0])
            for following in [*blocks[1:], None]:
                block = send(torch.from_numpy(np.concatenate(list(pending))), self.device)
                block = block if self.format.is_images else block.float()  # may be stored in half
                release(self._stored.data if isinstance(self._stored, Blobs) else self._stored)
                if following is not None:
                    pending = start(following)
                yield (
                    block if self.format.is_images else block.sub_(self.mean).div_(self._deviation)
                )

    def _read(self, rows: np.ndarray) -> np.ndarray:
        stored, shape = self._stored, self.format.loaded_shape
        if isinstance(stored, np.ndarray) and stored.shape[1:] == shape:
            return gather(stored, rows)
        interpolation = self.format.interpolation
        return np.stack([load_image(stored, row, shape, interpolation) for row in rows])
