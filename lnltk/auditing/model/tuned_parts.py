"""The inputs on which an encoder can be tuned, the images or a text column, and their settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from lnltk.artifacts import Dataset, Tree
from lnltk.artifacts.inputs import Column
from lnltk.features.named_encoders import permitted
from lnltk.hub_names import TIMM
from lnltk.models.own import is_permitted, permit
from lnltk.models.text_backbones import text_model
from lnltk.settings import fine_tuning_defaults

# The lower layers change little in fine-tuning, and leaving them saves their backward pass.
_FROZEN_OF_TEXT, _FROZEN_OF_IMAGES = 0.5, 0.75
_SHALLOW_WEIGHTS = 15_000_000  # a text encoder with fewer, as MiniLM-L6 has, is tuned whole
_TOKENS_ON_A_CPU, _TOKENS_ON_A_GPU = 128, 512


@dataclass(frozen=True, eq=False)
class Part:
    arch: str
    dataset: Dataset  # with only this part's inputs
    columns: slice  # of the embedded dataset's features
    size: int | None = None  # of the images
    is_framed: bool = False  # whether they are cropped and resized as the encoder's card says

    @property
    def key(self) -> str:
        """Under which an embedding's plan holds the tuned weights."""
        return "image_weights" if self.size else "text_weights"

    def settings(self, rate: float, on_cpu: bool) -> dict[str, Any]:
        """`rate` multiplies the usual learning rate."""
        defaults = fine_tuning_defaults(self.arch)
        settings = {"arch": self.arch, "lr": rate * defaults["lr"]}
        if self.size:
            sizes = {"image_size": self.size, "resize_to": None if self.is_framed else self.size}
            return settings | sizes | {"frozen_share": _FROZEN_OF_IMAGES}
        trainable = (each for each in text_model(self.arch).body.parameters() if each.requires_grad)
        is_shallow = sum(each.numel() for each in trainable) < _SHALLOW_WEIGHTS
        return settings | {
            "frozen_share": 0 if is_shallow else _FROZEN_OF_TEXT,
            # Half of the layers must move further to do as much.
            "backbone_lr_factor": defaults["backbone_lr_factor"] * (1 if is_shallow else 2),
            "max_tokens": _TOKENS_ON_A_CPU if on_cpu else _TOKENS_ON_A_GPU,
            "token_dropout": 0,
        }


def parts_of(raw: Dataset, embedded: Dataset) -> list[Part]:
    plan, parts = embedded.preprocessing["embedding"], []
    start = sum(each.stop - each.start for each in Column.of_table(embedded.preprocessing))
    if name := plan["text_encoder"]:
        owner = "./" if os.path.exists(name) else "sentence-transformers/"  # noqa: PTH110
        permit(arch := name if "/" in name else owner + name)
        for texts in raw.texts:
            columns = slice(start, start := start + text_model(arch).width)
            parts.append(Part(arch, replace(raw, texts=[texts], images=None), columns))
    if name := plan["encoder"]:
        images = replace(raw, features=None, texts=[])
        arch = TIMM + name.removeprefix(TIMM)
        parts.append(Part(arch, images, slice(start, None), plan["size"], "resize_to" in plan))
    return parts


@contextmanager
def permitted_encoders(plan: Tree) -> Iterator[None]:
    """The review page takes the plan from a file, which must not decide what is fetched."""
    keys = ("encoder", "text_encoder")
    typed = {key: plan[key] if is_permitted(plan[key]) else None for key in keys}
    with permitted(plan, typed, "This audit"):
        yield
