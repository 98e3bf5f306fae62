"""A model's encoders, loaded once and kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from lnltk.artifacts import Blobs, Dataset, Tree
from lnltk.errors import RunError
from lnltk.features.encoders import planned_text_encoder
from lnltk.features.image_runner import ImageRunner, planned_image_encoder
from lnltk.features.plan import features_beside, require_inputs
from lnltk.features.text_encoder import TextEncoder
from lnltk.progress import progress_bar

_TEXTS_AT_ONCE, _IMAGES_AT_ONCE = 2**13, 2**10


@dataclass(frozen=True)
class Embedder:
    """The encoders work in float32, so that every machine predicts the same classes."""

    preprocessing: Tree
    text: TextEncoder | None
    image: ImageRunner | None

    @classmethod
    def load(cls, preprocessing: Tree, device: str) -> Self:
        plan = preprocessing["embedding"]
        text = planned_text_encoder(plan, device, exact=True) if plan["text_encoder"] else None
        image = planned_image_encoder(plan, device, exact=True) if plan["encoder"] else None
        return cls(preprocessing, text, image)

    def embedded(self, dataset: Dataset) -> Dataset:
        plan, count = self.preprocessing["embedding"], len(dataset.ids)
        require_inputs(dataset, plan)
        parts = features_beside(dataset.features, plan, self.preprocessing)
        if self.text:
            for texts in dataset.texts:
                encode = partial(self._texts, texts)
                parts.append(_in_steps("Embedding text", encode, count, _TEXTS_AT_ONCE))
        if self.image and dataset.images is not None:
            encode = partial(self.image.encode, dataset.images)
            parts.append(_in_steps("Embedding images", encode, count, _IMAGES_AT_ONCE))
        if not np.isfinite(features := np.hstack(parts)).all():
            raise RunError("The model's encoder gave values that are not finite.")
        return replace(dataset, features=features, images=None, texts=[])

    def _texts(self, texts: Blobs, rows: Sequence[int]) -> np.ndarray:
        assert self.text is not None
        return self.text.encode([texts[row].decode() for row in rows])


def _in_steps(
    name: str, encode: Callable[[Sequence[int]], np.ndarray], count: int, step: int
) -> np.ndarray:
    if count <= step:
        return encode(range(count))
    parts = []
    with progress_bar(name, count) as advance:
        for start in range(0, count, step):
            parts.append(encode(range(count)[start : start + step]))
            advance(len(parts[-1]))
    return np.concatenate(parts)
