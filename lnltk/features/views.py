"""Further views of a dataset's texts: their words, and a second encoder's embedding.

Each view sees what the others miss, so the posterior has predictors on each. A model uses none of
them, and so needs only the one encoder.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lnltk.artifacts import Dataset
from lnltk.artifacts.container import blocks
from lnltk.artifacts.spool import side_by_side
from lnltk.errors import InputError
from lnltk.features.encoders import DEFAULT_TEXT_ENCODER, SECOND_TEXT_ENCODER
from lnltk.features.plan import word_features
from lnltk.progress import log

if TYPE_CHECKING:
    from lnltk.features.chunks import Chunks

WORDS = "words"


def wants_second_encoder(embedded: Dataset, encoder: str | None, text_encoder: str | None) -> bool:
    """It reads only English. Someone who names an encoder gets that one alone."""
    plan = embedded.preprocessing["embedding"]
    is_named = bool(text_encoder or (encoder and not plan["encoder"]))
    return plan["text_encoder"] == DEFAULT_TEXT_ENCODER and not is_named


def with_views(raw: Dataset, embedded: Dataset, second: Callable[[], np.ndarray] | None) -> Dataset:
    """`second` gives the second encoder's view, if that is wanted."""
    if not embedded.preprocessing["embedding"]["text_encoder"] or raw.annotation.is_tags:
        return embedded
    views = {}
    # Texts from one template may all have the same words, and predictions from those are noise.
    if (words := word_features(raw)).size and _varies(words):
        views[WORDS] = side_by_side([words], np.float16)
    if second:
        try:
            views[SECOND_TEXT_ENCODER] = second()
        except InputError as error:
            log.warning(f"note: going on without the second text encoder. {error}")
    return replace(embedded, views=views)


def second_embedding(rows: Dataset, chunks: "Chunks") -> np.ndarray:
    from lnltk.features.embedding import embed_texts, second_text_plan

    return side_by_side(embed_texts(rows, second_text_plan(), chunks), np.float16)


def _varies(values: np.ndarray) -> bool:
    return any(abs(block - values[0]).max() > 1e-4 for _, block in blocks(values))
