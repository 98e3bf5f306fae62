"""Any timm model as a body."""

from typing import Any

import timm
import torch
from torch import nn

from lnltk.errors import InputError
from lnltk.hub_names import TIMM
from lnltk.wording import setting


def timm_config(name: str) -> Any:
    """The input size, mean and standard deviation that the named weights were trained with."""
    try:
        return timm.get_pretrained_cfg(name.removeprefix(TIMM)) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise InputError(f"timm has no weights named {name!r}. Check the tag.") from error


def timm_backbone(name: str, shape: tuple[int, ...], pretrained: bool) -> tuple[nn.Module, int]:
    name, (height, width, channels) = name.removeprefix(TIMM), shape
    sized: dict[str, Any] = {}
    if timm_config(name).fixed_input_size:
        sized["img_size"] = (height, width)
    try:
        body = timm.create_model(name, pretrained, num_classes=0, in_chans=channels, **sized)
    except (OSError, RuntimeError) as error:
        raise InputError(f"timm could not load {name}: {str(error).splitlines()[0]}") from error
    try:
        with torch.no_grad():
            embedding = body.eval()(torch.zeros(1, channels, height, width))
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"{name} cannot take {height} x {width} images. Try "
            f"{setting('image_size', timm_config(name).input_size[-1])}."
        ) from error
    return body.train(), embedding.shape[1]
