"""Pretrained networks by their names on the Hugging Face hub."""

import os
import re

TIMM = "timm/"


def is_hub_name(arch: str) -> bool:
    """`owner/name` or a model's folder, and not the `module:factory` of a user's own network."""
    return "/" in arch and ":" not in os.path.splitdrive(arch)[1]


def is_text_model(arch: str) -> bool:
    return is_hub_name(arch) and not arch.startswith(TIMM)


def expected_prefix(name: str) -> str:
    """The E5 models were trained with this before each text, and their files do not say so."""
    return "query: " if re.fullmatch(r"intfloat/(multilingual-)?e5-[a-z]+(-v2)?", name) else ""
