"""Further views of a dataset's texts: their words, and a second encoder's embedding.

Each view sees what the others miss, so the audit has predictors on each. The model uses none of
them, and so needs only the one encoder.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lnltk.artifacts import Dataset, Tree
from lnltk.auditing.embedding import Encoders, earlier_rows
from lnltk.errors import InputError
from lnltk.features.encoders import DEFAULT_TEXT_ENCODER, SECOND_TEXT_ENCODER
from lnltk.features.plan import word_features
from lnltk.progress import log

WORDS = "words"


def wants_second_encoder(embedded: Dataset, encoders: Encoders) -> bool:
    """It reads only English. Someone who names an encoder gets that one alone."""
    is_named = bool(encoders.text_encoder or (encoders.encoder and not _plan(embedded)["encoder"]))
    return _plan(embedded)["text_encoder"] == DEFAULT_TEXT_ENCODER and not is_named


def with_views(
    raw: Dataset,
    embedded: Dataset,
    has_second_encoder: bool,
    earlier: tuple[Dataset, Dataset] | None,
    out: Path | None,
    device: str,
) -> Dataset:
    """`earlier` is another dataset, raw and embedded, whose rows need not be embedded again."""
    if not _plan(embedded)["text_encoder"] or raw.annotation.is_tags:
        return embedded
    views = {}
    # Texts from one template may all have the same words, and predictions from those are noise.
    if (words := word_features(raw)).size and np.ptp(words, axis=0).max() > 1e-4:
        views[WORDS] = words.astype(np.float16)
    if has_second_encoder:
        try:
            views[SECOND_TEXT_ENCODER] = _second_embedding(raw, earlier, out, device)
        except InputError as error:
            log.warning(f"note: the audit goes on without its second text encoder. {error}")
    return replace(embedded, views=views)


def _second_embedding(
    raw: Dataset, earlier: tuple[Dataset, Dataset] | None, out: Path | None, device: str
) -> np.ndarray:
    from lnltk.features.chunks import Chunks
    from lnltk.features.embedding import embed_texts, second_text_plan

    def embed(rows: Dataset) -> np.ndarray:
        plan = second_text_plan()
        return np.hstack(embed_texts(rows, plan, Chunks.beside(out, device)), dtype=np.float16)

    if earlier is None or SECOND_TEXT_ENCODER not in earlier[1].views:
        return embed(raw)
    known = earlier_rows(raw, earlier[0], _plan(earlier[1]))
    if (known < 0).all():
        return embed(raw)
    view = earlier[1].views[SECOND_TEXT_ENCODER][known]
    if len(new := np.flatnonzero(known < 0)):
        view[new] = embed(raw.take(new))
    return view


def _plan(embedded: Dataset) -> Tree:
    plan: Tree = embedded.preprocessing["embedding"]
    return plan
