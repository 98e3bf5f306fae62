"""Any timm model as a body, or any image model of the hub."""

from typing import Any

import timm
import torch
from torch import nn

from lnltk.errors import InputError
from lnltk.hub_names import HF_HUB, TIMM
from lnltk.models.hub_images import hub_backbone, hub_config
from lnltk.wording import setting


def timm_config(name: str) -> Any:
    """The input size, mean and standard deviation that the named weights were trained with."""
    if name.startswith(HF_HUB):
        return hub_config(name)
    try:
        return timm.get_pretrained_cfg(name.removeprefix(TIMM)) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise InputError(f"timm has no weights named {name!r}. Check the tag.") from error


def timm_backbone(name: str, shape: tuple[int, ...], pretrained: bool) -> tuple[nn.Module, int]:
    name, (height, width, channels) = name.removeprefix(TIMM), shape
    sized: dict[str, Any] = {}
    if timm_config(name).fixed_input_size:
        sized["img_size"] = (height, width)
    create: Any = hub_backbone if name.startswith(HF_HUB) else timm.create_model
    try:
        body = create(name, pretrained, num_classes=0, in_chans=channels, **sized)
    except InputError:
        raise
    except Exception as error:  # the hub's client and the models raise kinds that share no base
        reason = (str(error).strip() or repr(error)).splitlines()[0]
        raise InputError(f"{name} could not be loaded: {reason}") from error
    try:
        with torch.no_grad():
            embedding = body.eval()(torch.zeros(1, channels, height, width))
    except (RuntimeError, AssertionError, ValueError) as error:
        raise InputError(
            f"{name} cannot take {height} x {width} images. Try "
            f"{setting('image_size', timm_config(name).input_size[-1])}."
        ) from error
    return body.train(), embedding.shape[1]
