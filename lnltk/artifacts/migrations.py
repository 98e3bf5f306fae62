"""Bring the tree of a file in an earlier format up to the present one."""

from collections.abc import Callable
from typing import Any

import numpy as np

Tree = dict[str, Any]


def _from_version_1(tree: Tree) -> None:
    if tree["kind"] == "dataset":
        tree |= {"groups": None, "probs": None}
    elif tree["kind"] == "mask" and tree["score"] == "posterior":
        details = tree["details"]
        rows, classes = details["probs"].shape
        details |= {"lean": 0.0, "near_copies": 0, "giveaways": [], "flagged_without": 0}
        details |= {"off_topic": np.zeros(rows, np.float32), "unchecked": None, "checked": None}
        # These say nothing, so checks on such a mask are learnt from less.
        details["evidence"] = np.zeros((rows, classes), np.float16)
        details["positions"] = np.zeros((rows, 0), np.float16)


def _from_version_2(tree: Tree) -> None:
    """An earlier checkpoint keeps its unredacted encodings, so that it predicts as it did."""
    if tree["kind"] == "dataset":
        tree |= {"duplicates": None, "opinions": None, "confidence": None}


# The first step takes version 1 to version 2. A change of format adds one.
_STEPS: tuple[Callable[[Tree], None], ...] = (_from_version_1, _from_version_2)
FORMAT_VERSION = len(_STEPS) + 1


def migrate(tree: Tree, version: int) -> Tree:
    for step in _STEPS[version - 1 :]:
        step(tree)
    return tree


def was_plug_in(method: str) -> bool:
    """For a checkpoint that does not say. These names were not built in when it was written."""
    return method in ("gce", "sce", "forward", "pop", "pico+", "alim")
