"""An image model from any repository of the hub, in timm's format or that of transformers."""

import json
from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from lnltk.errors import InputError
from lnltk.hub_names import HF_HUB
from lnltk.models.own import is_permitted, not_permitted
from lnltk.quiet import quiet_libraries

_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # by Pillow's numbers


class TransformersBody(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        if not hasattr(model, "classifier"):
            raise ValueError(f"{type(model).__name__} has no single classifier to replace")
        model.classifier = nn.Flatten()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return self.model(pixel_values=images).logits


def hub_config(name: str) -> Any:
    """The model's preprocessing, in timm's terms."""
    if _is_for_timm(name):
        stored = _read(name, "config.json")
        stored = stored.get("pretrained_cfg", stored)
        keys = ("input_size", "fixed_input_size", "interpolation", "crop_pct", "mean", "std")
        return timm.models.PretrainedCfg(**{key: stored[key] for key in keys if key in stored})
    stored = _read(name, "preprocessor_config.json")
    side = _side(stored.get("size", 224))
    if stored.get("do_center_crop") and "crop_size" in stored:
        side, crop = _side(stored["crop_size"]), _side(stored["crop_size"]) / side
    else:
        crop = stored.get("crop_pct") or 1.0
    return timm.models.PretrainedCfg(
        input_size=(3, side, side),
        interpolation=_FILTERS[stored.get("resample", 3)],
        crop_pct=crop,
        mean=stored.get("image_mean", (0, 0, 0)),
        std=stored.get("image_std", (1, 1, 1)),
    )


def hub_backbone(name: str, pretrained: bool, **timm_options: Any) -> nn.Module:
    # Reading the cached folder keeps both libraries from asking the hub about a file's choice.
    may_fetch, folder = pretrained and _is_typed(name), _file(name, "config.json").parent
    if _is_for_timm(name):
        source = name if may_fetch else f"local-dir:{folder}"
        return timm.create_model(source, pretrained, **timm_options)
    try:
        from transformers import AutoConfig, AutoModelForImageClassification
    except ImportError as error:
        raise InputError(f"{name} needs transformers: install 'lnltk[text]'.") from error

    auto: Any = AutoModelForImageClassification
    with quiet_libraries():
        if pretrained:
            source = name.removeprefix(HF_HUB) if may_fetch else str(folder)
            model = auto.from_pretrained(source, trust_remote_code=False)
        else:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            model = auto.from_config(config, trust_remote_code=False)
    return TransformersBody(model.float())


def _is_for_timm(name: str) -> bool:
    return "architecture" in _read(name, "config.json")


def _is_typed(name: str) -> bool:
    return is_permitted(name) or is_permitted(name.removeprefix(HF_HUB))


def _side(size: int | dict[str, int]) -> int:
    return size if isinstance(size, int) else size.get("shortest_edge") or size["height"]


def _read(name: str, file: str) -> dict[str, Any]:
    return json.loads(_file(name, file).read_bytes())


def _file(name: str, file: str) -> Path:
    """A name that only a file gives must be in the cache, and is never fetched."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = name.removeprefix(HF_HUB)
    try:
        if isinstance(cached := try_to_load_from_cache(repository, file), str):
            return Path(cached)
        if _is_typed(name):
            with quiet_libraries():
                return Path(hf_hub_download(repository, file))
    except Exception as error:  # the hub's client raises kinds that share no base
        if repository.startswith((".", "/")):
            raise InputError(
                f"{repository} is a path. An image model is given by its hub name, as owner/name."
            ) from error
        raise InputError(
            f"{repository} could not be loaded as an image model, for want of its {file}. Check "
            "the name and the connection."
        ) from error
    raise not_permitted(name)
