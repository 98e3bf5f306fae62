"""Frozen pretrained encoders: timm's for images, and sentence-transformers' for text."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lnltk.artifacts import Tree
from lnltk.artifacts.images import uncropped_side
from lnltk.errors import InputError
from lnltk.features.runtime import cache as conversions
from lnltk.features.runtime.cache import Converted, Original
from lnltk.features.text_encoder import (
    OnnxTextEncoder,
    OpaqueTextEncoder,
    TextEncoder,
    TorchTextEncoder,
)
from lnltk.features.windows import MOST_WINDOWS
from lnltk.hub_names import TIMM, expected_prefix
from lnltk.quiet import quiet_libraries
from lnltk.wording import flag

if TYPE_CHECKING:  # a converted encoder runs without torch
    import torch
    from torch import Tensor, nn

DEFAULT_IMAGE_ENCODER = "vit_small_patch14_dinov2.lvd142m"
DEFAULT_TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SECOND_TEXT_ENCODER = "intfloat/e5-small-v2"  # for a further view, which sees tone far better
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# A transformer's cost grows with its patches, and enlarging a thumbnail further adds little.
_SMALL_SIZE, _USUAL_SIZE = 168, 224
_LARGEST_SIZE = 1536

# Tuned parameters by their names in the network, in any precision. Others keep their values.
Weights = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class ImageEncoder:
    network: "nn.Module"
    size: int
    mean: np.ndarray  # (3,) on the scale of 0 to 255
    std: np.ndarray
    framing: Tree  # `resize_to` and `interpolation`, unless its card asks for a plain resize

    @classmethod
    def load(
        cls, name: str, size: int | None, image_side: float, weights: Weights | None = None
    ) -> Self:
        """Without a `size`, one is chosen for images whose shorter side is about `image_side`.

        `weights` replace the network's own once it has been set to that size.
        """
        import timm
        import torch

        if size is not None and not 1 <= size <= _LARGEST_SIZE:
            raise InputError(
                f"{flag('size')} must be from 1 to {_LARGEST_SIZE} pixels, not {size}."
            )
        known = name.removeprefix(TIMM)
        if not timm.is_model(known) and not name.startswith(("hf-hub:", "local-dir:")):
            raise InputError(
                f"Unknown encoder {name!r}. Give {flag('encoder')} a timm model's name."
            )
        try:
            network: Any = timm.create_model(known, pretrained=True, num_classes=0).eval()
        except Exception as error:  # the hub's client raises kinds that share no base
            raise _not_loaded(name, error) from error
        config = timm.data.resolve_model_data_config(network)
        native = config["input_size"][-1]
        if isinstance(network, timm.models.VisionTransformer):
            patch = network.patch_embed.patch_size[0]
            suited = min(native, usual_size(image_side))
            size = size or -(-suited // patch) * patch
            if size % patch:
                raise InputError(
                    f"{flag('size', size)}: {name} cuts images into patches of {patch} pixels. "
                    f"Give a multiple, such as {max(1, round(size / patch)) * patch}."
                )
        size = size or native
        try:
            if size != native and hasattr(network, "set_input_size"):
                network.set_input_size(img_size=(size, size))
            with torch.no_grad():
                network(torch.zeros(1, 3, size, size))
        except (RuntimeError, AssertionError, ValueError) as error:
            raise InputError(f"{name} cannot take {flag('size', size)}. Try {native}.") from error
        if weights:
            _replace_weights(network, weights, name)
        mean, std = (255 * np.array(config[key], np.float32) for key in ("mean", "std"))
        own = uncropped_side(size, config["crop_pct"]), config["interpolation"]
        framing = {} if own == (size, "bicubic") else {"resize_to": own[0], "interpolation": own[1]}
        return cls(network, size, mean, std, framing)

    def encode(self, images: "Tensor", bfloat16: bool) -> "Tensor":
        """(B, 3, H, W) standardised images to (B, D) float32."""
        import torch

        with torch.autocast(images.device.type, torch.bfloat16) if bfloat16 else nullcontext():
            return self.network(images).float()


def usual_size(image_side: float) -> int:
    return _SMALL_SIZE if image_side <= _SMALL_SIZE else _USUAL_SIZE


def load_text_encoder(
    name: str,
    device: "torch.device | str",
    weights: Weights | None = None,
    *,
    prefix: str | None = None,
    most_windows: int = MOST_WINDOWS,
    exact: bool = False,
) -> TextEncoder:
    """`weights` replace the transformer's own. `prefix` is by default the one that it expects.

    An `exact` encoder works in float32, so that every machine gets the same embeddings.
    """
    stated = expected_prefix(name) if prefix is None else prefix

    @cache
    def in_torch() -> TextEncoder:
        return _text_encoder_in_torch(name, str(device), weights, stated, most_windows, exact)

    def original() -> Original | None:
        from lnltk.features.text_network import convertible

        windows, network = in_torch().windows, in_torch().network
        return convertible(windows, network) if windows and network else None

    def folder() -> Path | None:
        return conversions.folder_for(text_repository(name), "config.json", {"prefix": stated})

    if str(device) != "cpu" or weights:
        return in_torch()
    if folder() is None:
        in_torch()  # downloads it
    converted = Converted.open(folder(), original, exact)
    return OnnxTextEncoder(converted, most_windows, in_torch) if converted else in_torch()


def _text_encoder_in_torch(
    name: str, device: str, weights: Weights | None, prefix: str, most_windows: int, exact: bool
) -> TextEncoder:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise needs_text_extra() from error
    from lnltk.features.text_network import split_model

    with quiet_libraries():
        try:
            model: Any = SentenceTransformer(name, device=device)
        except Exception as error:
            raise _not_loaded(name, error) from error
        if weights:
            _replace_weights(model[0].auto_model.float(), weights, name)
        if (parts := split_model(model, prefix)) is None:
            return OpaqueTextEncoder(model, prefix, most_windows)
    return TorchTextEncoder(replace(parts[0], most=most_windows), parts[1], exact)


def planned_text_encoder(
    plan: Tree, device: "torch.device | str", exact: bool = False
) -> TextEncoder:
    """The encoder of an embedding's plan. Plans without these keys saw only the first window."""
    encoder = load_text_encoder(
        plan["text_encoder"],
        device,
        plan.get("text_weights"),
        prefix=plan.get("text_prefix", ""),
        most_windows=plan.get("text_windows", 1),
        exact=exact,
    )
    if encoder.windows and (width := plan.get("text_width")):
        encoder.windows = replace(encoder.windows, width=min(width, encoder.windows.width))
    return encoder


def text_repository(name: str) -> str | None:
    """Where on the hub sentence-transformers looks for this name. None for a folder."""
    if os.path.exists(name):  # noqa: PTH110 (Path raises on a name that is too long)
        return None
    return name if "/" in name else f"sentence-transformers/{name}"


def _replace_weights(network: "nn.Module", weights: Weights, name: str) -> None:
    import torch

    tensors = {key: torch.tensor(values) for key, values in weights.items()}
    misfit = InputError(f"The model's tuned weights do not fit the encoder {name}. Train it again.")
    try:
        if network.load_state_dict(tensors, strict=False).unexpected_keys:
            raise misfit
    except RuntimeError as error:
        raise misfit from error


def needs_text_extra() -> InputError:
    return InputError(
        "Embedding text needs sentence-transformers: pip install 'lnltk[text]'. Without `embed`, "
        "text is still used, through its words."
    )


def _not_loaded(name: str, error: Exception) -> InputError:
    reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
    return InputError(
        f"The weights of {name} could not be loaded ({reason}). They are downloaded from "
        "huggingface.co on first use: check the name and the connection."
    )
