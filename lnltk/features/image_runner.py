"""Image encoders, each run in the fastest form that the machine supports."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from lnltk.artifacts import Blobs, Tree
from lnltk.artifacts.container import release
from lnltk.artifacts.images import central, load_image
from lnltk.cpus import usable_cpus
from lnltk.features.devices import kind_of
from lnltk.features.encoders import DEFAULT_IMAGE_ENCODER, ImageEncoder, usual_size
from lnltk.features.runtime import cache as conversions
from lnltk.features.runtime.cache import Converted, Original
from lnltk.features.runtime.sessions import joined
from lnltk.hub_names import TIMM

_BATCH_PIXELS = {"onnx": 2**16, "cpu": 2**19, "cuda": 2**23, "mps": 2**22}
_DECODERS = min(16, usable_cpus())


@dataclass(frozen=True)
class ImageRunner:
    """`encode` embeds images, from any number of threads at once."""

    size: int
    run: Callable[[np.ndarray], np.ndarray]  # (B, size, size, 3) uint8 to (B, D) float32
    batch: int
    workers: int  # how many batches run at once, each on the core that decoded it
    framing: Tree  # as in a plan

    def encode(self, images: np.ndarray | Blobs, rows: Sequence[int]) -> np.ndarray:
        """(len(rows), D) float32."""
        load = partial(self._pixels, images)
        groups = [rows[start : start + self.batch] for start in range(0, len(rows), self.batch)]
        if self.workers > 1 or len(rows) == 1:
            found = joined(
                lambda each: self.run(np.stack([*map(load, each)])), groups, self.workers
            )
        else:
            found = self._read_ahead(load, groups)
        release(images.data if isinstance(images, Blobs) else images)
        return found

    def _pixels(self, images: np.ndarray | Blobs, row: int) -> np.ndarray:
        side = self.framing.get("resize_to", self.size)
        pixels = load_image(images, row, (side, side, 3), self.framing.get("interpolation"))
        return central(pixels[None], self.size, self.size)[0]

    def _read_ahead(
        self, load: Callable[[int], np.ndarray], groups: list[Sequence[int]]
    ) -> np.ndarray:
        """The next batch is decoded while this one runs. Pillow decodes without the GIL."""

        def decoding(rows: Sequence[int]) -> tuple[np.ndarray, Iterator[None]]:
            pixels = np.empty((len(rows), self.size, self.size, 3), np.uint8)

            def fill(first: int) -> None:
                for place in range(first, len(rows), _DECODERS):
                    pixels[place] = load(rows[place])

            return pixels, decoders.map(fill, range(min(_DECODERS, len(rows))))

        parts = []
        with ThreadPoolExecutor(_DECODERS) as decoders:
            pixels, pending = decoding(groups[0])
            for following in [*groups[1:], []]:
                list(pending)
                ready, (pixels, pending) = pixels, decoding(following)
                parts.append(self.run(ready))
        return np.concatenate(parts)


def batch_rows(size: int, where: str) -> int:
    return max(1, _BATCH_PIXELS[where] // size**2)


def planned_image_encoder(
    plan: Tree, device: str, image_side: float = 0, exact: bool = False, is_new: bool = False
) -> ImageRunner:
    """The encoder of an embedding's plan. If that has no `size`, one is chosen for `image_side`.

    An `exact` encoder works in float32, so that every machine gets the same embeddings. A plan
    that `is_new` gets the encoder's own crop and interpolation; a stored one keeps what it has.
    """
    name, size = plan["encoder"].removeprefix(TIMM), plan["size"]
    weights = plan.get("image_weights")

    @cache
    def in_torch() -> ImageEncoder:
        return ImageEncoder.load(name, size, image_side, weights)

    def original() -> Original | None:
        from lnltk.features.image_network import convertible

        return convertible(in_torch())

    def folder(size: int) -> Path | None:
        return conversions.folder_for(TIMM + name, "model.safetensors", {"size": size})

    framing: Tree = {key: plan[key] for key in ("resize_to", "interpolation") if key in plan}
    if is_new and name != DEFAULT_IMAGE_ENCODER:  # which has none, and so need not be loaded
        framing = in_torch().framing
    if device == "cpu" and not weights:
        known = size or (usual_size(image_side) if name == DEFAULT_IMAGE_ENCODER else None)
        if not (known and (found := folder(known)) and found.exists()):
            known = in_torch().size  # downloads it, and refuses a size that does not suit it
        if converted := Converted.open(folder(known), original, exact):
            runner = converted.runner
            return ImageRunner(known, runner, batch_rows(known, "onnx"), runner.workers, framing)
    from lnltk.features.image_network import PixelNetwork

    size = in_torch().size
    run = PixelNetwork(in_torch()).runner(device, exact)
    return ImageRunner(size, run, batch_rows(size, kind_of(device)), 1, framing)
