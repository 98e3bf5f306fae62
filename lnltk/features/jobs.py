"""Embedding the distinct texts or images of a column, a chunk at a time.

The chunks are the same however many processes share them, and so the embeddings are too.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lnltk.artifacts import Blobs, Tree
from lnltk.artifacts.container import release
from lnltk.features.chunks import Chunks
from lnltk.features.encoders import planned_text_encoder
from lnltk.features.image_runner import ImageRunner, planned_image_encoder
from lnltk.features.text_encoder import TextEncoder
from lnltk.features.torchrun import sharing
from lnltk.progress import log

Inputs = list[bytes] | np.ndarray  # texts or image files, or (N, H, W, C) pixels

_ROWS_AT_ONCE = 2**14


@dataclass(frozen=True)
class Job:
    """What another process must know to embed as this one does."""

    plan: Tree
    is_text: bool

    def load(self, device: str) -> Callable[[Inputs], np.ndarray]:
        planned = planned_text_encoder if self.is_text else planned_image_encoder
        return _function_of(planned(self.plan, device))


def embed_column(
    encoder: TextEncoder | ImageRunner,
    plan: Tree,
    column: np.ndarray | Blobs,
    chunks: Chunks,
    purpose: Tree,
    step: int,
) -> np.ndarray:
    """(N, D), mapped from disk. `encoder` is the plan's, and `purpose` identifies the column."""
    distinct, places = _distinct_rows(column)
    job, count = Job(plan, not isinstance(encoder, ImageRunner)), len(distinct)
    name = "Embedding text" if job.is_text else "Embedding images"
    if isinstance(encoder, ImageRunner):
        log.info(f"Embedding {count:,} images at {encoder.size} px on {chunks.device}.")

    def read(rows: range) -> Inputs:
        chosen = distinct[rows.start : rows.stop]
        found = [column[row] for row in chosen] if isinstance(column, Blobs) else column[chosen]
        _release(column)
        return found

    def copied(rows: range) -> np.ndarray:
        found = embedded[places[rows.start : rows.stop]]
        release(embedded)
        return found

    with sharing(job, _function_of(encoder), read, count, step) as encode:
        embedded = chunks.compute(name, plan | purpose | {"rows": count}, count, step, encode)
    if count == len(column):
        return embedded
    return Chunks(chunks.device, None).compute(name, {}, len(column), _ROWS_AT_ONCE, copied)


def _function_of(encoder: TextEncoder | ImageRunner) -> Callable[[Inputs], np.ndarray]:
    def encode(inputs: Inputs) -> np.ndarray:
        if not isinstance(encoder, ImageRunner):
            return encoder.encode([each.decode() for each in inputs])
        images = Blobs.of(inputs) if isinstance(inputs, list) else inputs
        return encoder.encode(images, range(len(inputs)))

    return encode


def _distinct_rows(column: np.ndarray | Blobs) -> tuple[np.ndarray, np.ndarray]:
    """The first row with each input, in order, and (N,) each row's place among those."""
    hashes = np.empty(len(column), "S16")
    for row in range(len(column)):
        hashes[row] = hashlib.sha256(bytes(column[row])).digest()[:16]
        if row % 2**10 == 0:
            _release(column)
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    distinct = np.sort(firsts)
    return distinct, np.searchsorted(distinct, firsts)[kinds]


def _release(column: np.ndarray | Blobs) -> None:
    release(column.data if isinstance(column, Blobs) else column)
