"""What a program hands a loaded model: one input or many, as Python objects."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from lnltk import limits
from lnltk.artifacts import Blobs, Checkpoint, Dataset
from lnltk.deploy.served.cells import cell_text
from lnltk.deploy.served.images import image_file
from lnltk.errors import InputError
from lnltk.sources.arrays import row_numbers
from lnltk.sources.column_roles import FEATURE_ROLES
from lnltk.sources.findings import some
from lnltk.sources.kinds import is_table
from lnltk.sources.spelling import plain
from lnltk.sources.unlabelled import unlabelled

_LISTS = list | tuple | pd.Series | pd.Index | pd.api.extensions.ExtensionArray


class RawInputs:
    """Turns such objects into a source of rows. What is a source already passes through."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        trained = checkpoint.preprocessing
        plan, self._shape = trained.get("embedding", {}), checkpoint.input_format["shape"]
        self.columns = {
            name: role for name, role in trained.get("roles", ()) if role in FEATURE_ROLES
        }
        self._spelt = {plain(name) for name, role in self.columns.items() if role == "text"}
        self.takes_texts = list(self.columns.values()) == ["text"]
        has_images = len(self._shape) > 1 or bool(plan.get("encoder"))
        self.takes_images = has_images and len(self.columns) <= 1
        self._embeds_text = bool(plan.get("text_encoder"))

    def as_source(self, x: Any) -> Any:
        source = self._as_source(x)
        return (
            _with_numbers_spelt(source, self._spelt) if isinstance(source, pd.DataFrame) else source
        )

    def _as_source(self, x: Any) -> Any:
        if isinstance(x, os.PathLike | pd.DataFrame | Dataset):
            return x
        if self.takes_texts and getattr(x, "shape", ())[1:] == (1,):
            x = np.asarray(x)[:, 0]
        if self.takes_texts and (isinstance(x, str) or _is_list_of_texts(x)):
            return self._texts([x] if isinstance(x, str) else list(x))
        if self.takes_texts and isinstance(x, list | tuple) and all(map(_is_one_cell, x)):
            return self._texts([each[0] for each in x])
        if self.takes_texts and not _has_names(x) and not is_table(x):
            raise InputError(
                "The model takes a text, a list of texts, a data frame or a Path, and this "
                f"{type(x).__name__} is none of those."
            )
        if self.takes_images:
            return _images(x)
        if self.columns:
            return self._table(x)
        is_one_row = not isinstance(x, str | Mapping) and _is_flat(x) and self._shape[0] > 1
        return np.asarray(x)[None] if is_one_row else x

    def _texts(self, items: list[Any]) -> Any:
        texts = [_text(each) for each in items]
        if not self._embeds_text:
            return pd.DataFrame(dict.fromkeys(self.columns, texts))
        # A table's reader would take longer than the encoder does for one text.
        encoded = [each.strip().encode(errors="replace") for each in texts]
        offsets = np.cumsum([0, *map(len, encoded)])
        blobs = Blobs(np.frombuffer(b"".join(encoded), np.uint8), offsets)
        return replace(unlabelled(row_numbers(len(texts)), "the texts"), texts=[blobs])

    def _table(self, x: Any) -> Any:
        if isinstance(x, pd.Series) and not isinstance(x.index, pd.RangeIndex):
            x = x.to_dict()
        if isinstance(x, Mapping):
            cells = [value for key, value in x.items() if key in self.columns]
            if not cells or not all(isinstance(each, _LISTS | np.ndarray) for each in cells):
                return pd.DataFrame([dict(x)])
            try:
                return pd.DataFrame(dict(x))
            except ValueError as error:
                raise InputError(f"The columns make no table: {error}.") from error
        if isinstance(x, list | tuple) and all(isinstance(each, Mapping) for each in x):
            return pd.DataFrame(list(map(dict, x)))
        is_numbered = len(self.columns) > 1 and all(map(str.isdigit, self.columns))
        return [list(x)] if is_numbered and _is_flat(x) else x


def is_empty(x: Any) -> bool:
    is_sized = isinstance(x, _LISTS | pd.DataFrame) or (isinstance(x, np.ndarray) and x.ndim)
    return bool(is_sized) and not len(x)


def _with_numbers_spelt(frame: pd.DataFrame, text_columns: set[str]) -> pd.DataFrame:
    """A number among texts is then read as it is alone, or among numbers."""
    for place, (name, dtype) in enumerate(frame.dtypes.items()):
        if pd.api.types.is_object_dtype(dtype) and plain(str(name)) in text_columns:
            cells = frame.iloc[:, place]
            frame = frame.copy(deep=False)
            frame.isetitem(
                place,
                [
                    cell_text(each) if isinstance(each, float | np.floating) else each
                    for each in cells
                ],
            )
    return frame


def _has_names(x: Any) -> bool:
    """Whether it is a row or rows of named cells."""
    rows = x if isinstance(x, list | tuple) else [x]
    return all(isinstance(each, Mapping | pd.Series) for each in rows)


def _is_one_cell(row: Any) -> bool:
    return isinstance(row, list | tuple) and len(row) == 1


def _is_flat(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return all(map(pd.api.types.is_scalar, x))
    return getattr(x, "ndim", 0) == 1


def _is_list_of_texts(x: Any) -> bool:
    is_row = isinstance(x, pd.Series) and x.name is not None and not isinstance(x.name, str)
    return _is_flat(x) and not (is_row and x.index.inferred_type == "string")


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        raise InputError("The model takes texts, not bytes. Decode them first.")
    text = item if isinstance(item, str) else cell_text(item)
    limits.CELL_LENGTH.check(len(text), "A text")
    return text


def _images(x: Any) -> Any:
    if isinstance(x, np.ndarray) and x.dtype.kind in "biuf":
        is_one = x.ndim == 2 or (x.ndim == 3 and x.shape[2] in (1, 3, 4))
        return x[None] if is_one else x
    items = [x] if isinstance(x, Image.Image | bytes) or hasattr(x, "read") else x
    if not isinstance(items, _LISTS | np.ndarray):
        return x
    items = [_as_image(each) for each in items]
    if not all(isinstance(each, str | os.PathLike | Image.Image | bytes) for each in items):
        return x
    return _packed(items)


def _as_image(item: Any) -> Any:
    """An open file is read. Arrays become images, since those in a list may differ in size."""
    if hasattr(item, "read"):
        return item.read()
    is_pixels = isinstance(item, np.ndarray) and item.dtype == np.uint8
    is_plain = is_pixels and (item.ndim == 2 or (item.ndim == 3 and item.shape[2] == 3))
    return Image.fromarray(item) if is_plain else item


def _packed(items: Sequence[Any]) -> Dataset:
    import pyarrow as pa

    from lnltk.sources.images import pack_images

    are_paths = [isinstance(each, str | os.PathLike) for each in items]
    marked = list(enumerate(zip(items, are_paths, strict=True)))
    ids = [str(each) if is_path else str(place) for place, (each, is_path) in marked]
    packed = pack_images(
        [
            Path(each) if is_path else pa.scalar(image_file(each), pa.large_binary())
            for _, (each, is_path) in marked
        ]
    )
    if packed.faults:
        faults = [f"image {ids[place]}: {fault}" for place, fault in packed.faults.items()]
        raise InputError(f"Cannot read {some(faults)}.")
    return replace(unlabelled(np.array(ids), "the images"), images=packed.images)
