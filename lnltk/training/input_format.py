"""The shape and scaling that a run's networks expect, fitted on training rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lnltk.artifacts import Blobs, Dataset, Tree
from lnltk.artifacts.container import blocks
from lnltk.artifacts.images import load_image, uncropped_side
from lnltk.errors import InputError
from lnltk.hub_names import is_hub_name, is_text_model
from lnltk.models import is_timm
from lnltk.models.text_backbones import text_model
from lnltk.settings import Settings

_SAMPLED_IMAGES = 2000
_CACHED_BYTES = 2**20  # several passes over a block are quick while it stays in the cache
_SMALL_IMAGE = 32


@dataclass(frozen=True, eq=False)
class InputFormat:
    shape: tuple[int, ...]  # what a network takes: (D,) or (H, W, C)
    loaded_shape: tuple[int, ...]  # an image may load larger than that, and be cropped
    mean: np.ndarray  # (D,), or (C,) on the scale of 0 to 255
    deviation: np.ndarray  # the standard deviation, under the name that checkpoints store
    text_model: str | None = None  # whose tokens the network takes, (T,) of them at most
    interpolation: str | None = None  # for resizing images; bicubic if not set

    @property
    def is_images(self) -> bool:
        return len(self.shape) > 1

    @classmethod
    def fit(cls, dataset: Dataset, settings: Settings) -> Self:
        if is_text_model(settings.arch):
            shape: tuple[int, ...] = (
                min(settings.max_tokens, text_model(settings.arch).most_tokens),
            )
            return cls(shape, shape, np.zeros(1, "f4"), np.ones(1, "f4"), settings.arch)
        if dataset.features is not None:
            shape = dataset.features.shape[1:]
            return cls(shape, shape, *_column_moments(dataset.features, dataset.train_rows))
        assert dataset.images is not None
        shape, loaded_shape = _image_shapes(dataset.images, settings)
        if settings.pretrained:
            from lnltk.models.timm_backbones import timm_config

            config = timm_config(settings.arch)
            mean, deviation = (
                255 * np.array(each, np.float32) for each in (config.mean, config.std)
            )
            is_own = is_hub_name(settings.arch) and not settings.resize_to
            shapes = (*shape[:2], 3), (*loaded_shape[:2], 3)
            return cls(*shapes, mean, deviation, None, config.interpolation if is_own else None)
        sample = dataset.train_rows[:: -(-len(dataset.train_rows) // _SAMPLED_IMAGES)]
        small = (*(min(side, 2 * _SMALL_IMAGE) for side in shape[:2]), shape[2])
        pixels = np.stack([load_image(dataset.images, row, small) for row in sample])
        pixels = pixels.reshape(-1, shape[2])
        return cls(shape, loaded_shape, *_column_moments(pixels, np.arange(len(pixels))))

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        shapes = tuple(tree["shape"]), tuple(tree["loaded_shape"])
        optional = tree.get("text_model"), tree.get("interpolation")
        return cls(*shapes, tree["mean"], tree["deviation"], *optional)

    def to_tree(self) -> Tree:
        return {key: value for key, value in vars(self).items() if value is not None}

    def check(self, dataset: Dataset) -> None:
        if self.text_model:
            if not dataset.texts:
                raise InputError(
                    f"{dataset.name} has no text, which {self.text_model} needs. Give it a table "
                    "with a text column, and do not embed it."
                )
            return
        found = dataset.features.shape[1:] if dataset.features is not None else None
        if dataset.images is None if self.is_images else found != self.shape:
            wanted = "images" if self.is_images else f"{self.shape[0]} features"
            held = f"{found[0]} features" if found else "no features"
            raise InputError(f"{dataset.name} has {held}, but the model takes {wanted}.")


def _image_shapes(
    images: np.ndarray | Blobs, settings: Settings
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    channels = 3 if isinstance(images, Blobs) else images.shape[3]
    size = settings.image_size
    if size is None and is_timm(settings.arch):
        from lnltk.models.timm_backbones import timm_config

        if settings.pretrained or isinstance(images, Blobs):
            size = timm_config(settings.arch).input_size[-1]
    sides: tuple[int, ...] = (size or _SMALL_IMAGE,) * 2
    if size is None and isinstance(images, np.ndarray):
        sides = images.shape[1:3]
    if settings.resize_to and settings.resize_to < max(sides):
        raise InputError(f"resize_to={settings.resize_to} is under the image size, {max(sides)}.")
    loaded = (settings.resize_to,) * 2 if settings.resize_to else sides
    if is_hub_name(settings.arch) and size and not settings.resize_to:
        from lnltk.models.timm_backbones import timm_config

        loaded = (uncropped_side(size, timm_config(settings.arch).crop_pct),) * 2
    return (*sides, channels), (*loaded, channels)


def _column_moments(values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    chosen = np.zeros(len(values), bool)
    chosen[rows] = True
    # Measuring from one of the rows keeps a large offset from swamping a small spread.
    origin = values[rows[0]].astype(np.float64)
    total, squares = np.zeros_like(origin), np.zeros_like(origin)
    for span, block in blocks(values, _CACHED_BYTES):
        shifted = block[chosen[span]] - origin
        total += shifted.sum(axis=0)
        squares += np.einsum("ij,ij->j", shifted, shifted)
    shift = total / len(rows)
    deviation = np.sqrt((squares / len(rows) - shift**2).clip(min=0)).astype(np.float32)
    return (origin + shift).astype(np.float32), np.where(deviation > 0, deviation, np.float32(1))
