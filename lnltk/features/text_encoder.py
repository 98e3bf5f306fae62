"""Text encoders, each run in the fastest form that the machine supports."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lnltk.features.runtime.cache import Converted
from lnltk.features.runtime.sessions import Runner, joined
from lnltk.features.windows import Windows, averaged, batches, groups_of, spans

if TYPE_CHECKING:
    from lnltk.features.text_network import TextNetwork

# A CPU wants a batch that stays in its cache; a GPU wants few, large launches.
_BATCH_TOKENS = {"onnx": 384, "cpu": 2**10, "cuda": 2**15, "mps": 2**13}
_CHARACTERS_PER_TOKEN = 4
_CHARACTERS_AHEAD = 2**21

Run = Callable[[np.ndarray, np.ndarray], np.ndarray]


class TextEncoder:
    """`encode` embeds texts, from any number of threads at once.

    To train the encoder, give `network` what `windows` cuts and pads, and load the result as a new
    encoder. Both are None for a model that only its own `encode` can run.
    """

    windows: Windows | None = None

    @cached_property
    def network(self) -> "TextNetwork | None":
        """In float32."""
        return None

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """(N, D) float32. A text that is longer than the window is the mean of its windows."""
        places: dict[str, int] = {}
        order = [places.setdefault(text, len(places)) for text in texts]
        return averaged(*self._embed_windows(list(places)))[order]

    def for_serving(self) -> "TextEncoder":
        """The form that answers one text soonest, which may take some seconds to make."""
        return self

    def _embed_windows(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Every window's embedding, in order, and how many windows each text has."""
        raise NotImplementedError

    def _by_batches(
        self, cut: tuple[list[np.ndarray], np.ndarray], run: Run, tokens: int, workers: int
    ) -> tuple[np.ndarray, np.ndarray]:
        assert self.windows is not None
        (windows, counts), pad = cut, self.windows.pad
        groups = list(batches(windows, tokens))
        embedded = joined(lambda rows: run(*pad([windows[each] for each in rows])), groups, workers)
        return embedded[np.argsort(np.concatenate(groups))], counts


class OnnxTextEncoder(TextEncoder):
    """On a CPU. torch is loaded only if `network` is asked for."""

    def __init__(
        self, converted: Converted, most_windows: int, original: Callable[[], TextEncoder]
    ) -> None:
        self.windows = Windows.from_tree(converted.about | {"most": most_windows})
        self._runner, self._original = converted.runner, original

    @cached_property
    def network(self) -> "TextNetwork | None":
        return self._original().network

    def _embed_windows(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        assert self.windows is not None
        cut, runner = self.windows.cut(texts), self._runner
        return self._by_batches(cut, runner, _BATCH_TOKENS["onnx"], runner.workers)


class TorchTextEncoder(TextEncoder):
    """On a GPU, or for an encoder that is tuned, in a folder or cannot be converted."""

    def __init__(self, windows: Windows, network: "TextNetwork", exact: bool) -> None:
        self.windows, self.network, self._exact = windows, network, exact
        self._where = next(network.parameters()).device.type

    def for_serving(self) -> TextEncoder:
        """Converted in memory, since tuned weights are the user's and do not belong in a cache."""
        from lnltk.features.text_network import convertible

        assert self.windows is not None and self.network is not None
        original = convertible(self.windows, self.network)
        if self._where != "cpu" or (graph := original.converted()) is None:
            return self
        converted = Converted(
            Runner(graph.SerializeToString(), shares_a_batch=True), original.about
        )
        return OnnxTextEncoder(converted, self.windows.most, lambda: self)

    @cached_property
    def _run(self) -> Run:
        assert self.network is not None
        return self.network.runner(self._exact)

    def _embed_windows(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        assert self.windows is not None
        groups, how = (
            list(groups_of(texts, _CHARACTERS_AHEAD)),
            (self._run, _BATCH_TOKENS[self._where], 1),
        )
        if len(groups) == 1:
            return self._by_batches(self.windows.cut(texts), *how)
        # Later texts are tokenised while the network runs, which on a GPU takes no longer.
        with ThreadPoolExecutor(1) as pool:
            parts = [self._by_batches(each, *how) for each in pool.map(self.windows.cut, groups)]
        embeddings, counts = map(np.concatenate, zip(*parts, strict=True))
        return embeddings, counts


class OpaqueTextEncoder(TextEncoder):
    """Any other sentence-transformers model. Its windows are counted in characters."""

    def __init__(self, model: Any, prefix: str, most_windows: int) -> None:
        tokens = getattr(model, "max_seq_length", None) if most_windows > 1 else None
        self._width = int(min(tokens or np.inf, 2**40)) * _CHARACTERS_PER_TOKEN
        self._model, self._prefix, self._most = model, prefix, most_windows
        self._lock = threading.Lock()  # its `encode` changes the tokenizer's settings

    def _embed_windows(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        cut = [[text[each] for each in spans(len(text), self._width, self._most)] for text in texts]
        pieces = [self._prefix + piece for pieces in cut for piece in pieces]
        with self._lock:
            embedded = self._model.encode(pieces, show_progress_bar=False)
        return np.asarray(embedded, np.float32), np.array([len(pieces) for pieces in cut])
