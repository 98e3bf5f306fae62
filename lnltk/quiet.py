"""Keeping libraries' own bars and reports off stderr."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet_libraries(*names: str, level: int = logging.ERROR) -> Iterator[None]:
    """transformers must have been imported already, since it sets its level then."""
    if getattr(sys.modules.get("huggingface_hub.constants"), "HF_HUB_OFFLINE", False):
        names += ("huggingface_hub",)  # it would warn that it cannot reach the hub
    loggers = [
        logging.getLogger(each) for each in ("transformers", "sentence_transformers", *names)
    ]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(level)
    # The public switch would also hide the bars of downloads, which are worth seeing.
    bars = sys.modules.get("transformers.utils.logging")
    if had_bars := getattr(bars, "_tqdm_active", False):
        vars(bars)["_tqdm_active"] = False
    try:
        yield
    finally:
        if had_bars:
            vars(bars)["_tqdm_active"] = True
        for each, before in zip(loggers, levels, strict=True):
            each.setLevel(before)
