"""A text encoder, run in the fastest form that the machine supports."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from lnltk.features.text_network import TextNetwork, split_model
from lnltk.features.windows import Windows, averaged, batches, spans
from lnltk.training.devices import has_fast_bfloat16

# A CPU wants a batch that stays in its cache; a GPU wants few, large launches.
_BATCH_TOKENS = {"cpu": 2**10, "cuda": 2**16, "mps": 2**13}
_CHARACTERS_PER_TOKEN = 4


class TextEncoder:
    """`encode` embeds texts. To train it, give `network` what `windows` cuts and pads.

    Both are None for a model that only its own `encode` can run.
    """

    def __init__(self, model: Any, device: torch.device, prefix: str, most_windows: int) -> None:
        self._model, self._device = model, device
        self._prefix, self._most_windows = prefix, most_windows
        parts = split_model(model, prefix)
        self.windows: Windows | None = replace(parts[0], most=most_windows) if parts else None
        self.network: TextNetwork | None = parts[1] if parts else None  # float32

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """(N, D) float32. A text that is longer than the window is the mean of its windows."""
        places: dict[str, int] = {}
        order = [places.setdefault(text, len(places)) for text in texts]
        embed = self._by_tokens if self.windows else self._by_characters
        return averaged(*embed(list(places)))[order]

    @cached_property
    def _run(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        assert self.network is not None
        return self.network.runner(has_fast_bfloat16(self._device))

    def _by_tokens(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        assert self.windows is not None
        windows, counts = self.windows.cut(texts)
        groups = list(batches(windows, _BATCH_TOKENS[self._device.type]))
        parts = [self._run(*self.windows.pad([windows[each] for each in rows])) for rows in groups]
        return np.concatenate(parts)[np.argsort(np.concatenate(groups))], counts

    def _by_characters(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        tokens = getattr(self._model, "max_seq_length", None) if self._most_windows > 1 else None
        width = int(min(tokens or np.inf, 2**40)) * _CHARACTERS_PER_TOKEN
        cut = [
            [text[each] for each in spans(len(text), width, self._most_windows)] for text in texts
        ]
        pieces = [self._prefix + piece for pieces in cut for piece in pieces]
        embedded = self._model.encode(pieces, show_progress_bar=False)
        return np.asarray(embedded, np.float32), np.array([len(pieces) for pieces in cut])
