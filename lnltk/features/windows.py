"""Texts as windows of tokens that fit an encoder, and the windows' embeddings as one a text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    from tokenizers import Tokenizer

MOST_WINDOWS = 8
_CHARACTERS_AT_ONCE = 2**20  # a token takes about 100 bytes while the tokenizer holds it


def spans(length: int, width: int, most: int) -> list[slice]:
    """Equally long windows that cover a text or, if `most` cannot, are spread from end to end."""
    count = min(max(1, -(-length // width)), most)
    size = min(width, -(-length // count))
    starts = (place * (length - size) // max(1, count - 1) for place in range(count))
    return [slice(start, start + size) for start in starts]


@dataclass(frozen=True)
class Windows:
    """How an encoder's texts become token ids."""

    tokenizer: "Tokenizer"  # it neither pads nor truncates
    before: list[int]  # the tokens that open each window, with those of the encoder's prefix
    after: list[int]
    padding: int
    width: int  # the most tokens of the text in one window
    most: int

    def to_tree(self) -> dict[str, Any]:
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return own | {"tokenizer": self.tokenizer.to_str()}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        from tokenizers import Tokenizer

        return replace(cls(**tree), tokenizer=Tokenizer.from_str(tree["tokenizer"]))

    def cut(self, texts: Sequence[str]) -> tuple[list[np.ndarray], np.ndarray]:
        """Every window's token ids, in order, and (N,) how many windows each text has."""
        windows: list[np.ndarray] = []
        counts = []
        for group in groups_of(texts, _CHARACTERS_AT_ONCE):
            for encoding in self._encode(group, add_special_tokens=False):
                ids = encoding.ids
                parts = spans(len(ids), self.width, self.most)
                windows += [np.array(self.before + ids[each] + self.after, "i4") for each in parts]
                counts.append(len(parts))
        return windows, np.array(counts)

    @cached_property
    def _encode(self) -> Any:
        """From its version 1, the library encodes only with a compiled tokenizer."""
        tokenizer: Any = self.tokenizer
        if hasattr(tokenizer, "compile"):
            return tokenizer.compile().encode_batch
        return tokenizer.encode_batch_fast

    def pad(self, windows: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """(B, T) token ids, and the (B, T) mask that is 0 on padding."""
        lengths = np.array([len(each) for each in windows])
        mask = np.arange(max(1, lengths.max())) < lengths[:, None]
        ids = np.full(mask.shape, self.padding, np.int64)
        ids[mask] = np.concatenate(windows)
        return ids, mask.astype(np.int64)


def batches(windows: Sequence[np.ndarray], tokens: int) -> Iterator[np.ndarray]:
    """Indices of windows of similar length, with about that many tokens in each batch."""
    order, start = np.argsort([-len(each) for each in windows], kind="stable"), 0
    while start < len(order):
        count = max(1, tokens // max(1, len(windows[order[start]])))
        yield order[start : start + count]
        start += count


def averaged(embeddings: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(N, D) the mean of each text's windows, which all have the same number of tokens.

    It is scaled to their mean norm, since a shorter vector would only tell that the text is long.
    """
    if len(embeddings) == len(counts):
        return embeddings
    starts = np.cumsum(counts) - counts
    sums = np.add.reduceat(embeddings, starts)
    norms = np.add.reduceat(np.linalg.norm(embeddings, axis=1), starts) / counts
    scales = norms / np.linalg.norm(sums, axis=1).clip(1e-12)
    return (sums * np.where(counts > 1, scales, 1)[:, None]).astype(np.float32)


def groups_of(texts: Sequence[str], characters: int) -> Iterator[list[str]]:
    group, size = [], 0
    for text in texts:
        group.append(text)
        if (size := size + len(text)) > characters:
            yield group
            group, size = [], 0
    if group:
        yield group
