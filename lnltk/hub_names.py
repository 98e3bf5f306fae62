"""Pretrained networks by their names on the Hugging Face hub."""

import os
import re

from lnltk import plugins

NETWORK_PLUG_INS = "lnltk.networks"  # the group of entry points, whose names may hold a dot
TIMM = "timm/"
HF_HUB = "hf-hub:"  # as timm writes it; here it marks any image model outside timm/


def is_hub_name(arch: str) -> bool:
    """`owner/name` or a model's folder, and not the `module:factory` of a user's own network."""
    return "/" in arch and ":" not in os.path.splitdrive(arch.removeprefix(HF_HUB))[1]


def is_text_model(arch: str) -> bool:
    return is_hub_name(arch) and not arch.startswith((TIMM, HF_HUB))


def full_name(arch: str, *, pretrained: bool = True, only_images: bool = False) -> str:
    """The name under which a new run stores its network, which says how to build it again.

    In older checkpoints a timm name with a tag is a plain network, so it is not stored that way.
    """
    if arch.startswith(HF_HUB + TIMM):
        arch = arch.removeprefix(HF_HUB)
    if not pretrained:
        return arch.removeprefix(TIMM)
    if re.fullmatch(r"\w+\.[\w.-]+", arch):
        return arch if arch in plugins.installed(NETWORK_PLUG_INS) else TIMM + arch
    return HF_HUB + arch if only_images and is_text_model(arch) else arch


def expected_prefix(name: str) -> str:
    """The E5 models were trained with this before each text, and their files do not say so."""
    return "query: " if re.fullmatch(r"intfloat/(multilingual-)?e5-[a-z]+(-v2)?", name) else ""
