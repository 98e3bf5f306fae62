"""Which encoders an audit uses, and embedding only the rows that the last audit did not."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from lnltk.artifacts import Dataset, Provenance, Tree, spool
from lnltk.artifacts.inputs import Column
from lnltk.artifacts.precision import in_half_precision
from lnltk.errors import InputError
from lnltk.features.plan import can_embed_text, features_beside
from lnltk.progress import log
from lnltk.sources.findings import counted
from lnltk.sources.fingerprints import input_fingerprints, row_fingerprints
from lnltk.wording import flag

_LEAST_SHARED = 0.05  # of the smaller one's rows, for two datasets to be versions of each other


@dataclass(frozen=True)
class Encoders:
    """The flags of `embed`, and whether text is embedded or keeps its word features."""

    encoder: str | None
    text_encoder: str | None
    size: int | None
    embeds_text: bool
    fine_tune: bool = False  # for the model alone; the audit's own features stay frozen

    @classmethod
    def choose(
        cls, dataset: Dataset, encoder: str | None, text_encoder: str | None, size: int | None
    ) -> Self | None:
        """None if there is nothing to embed."""
        has_images, declined = dataset.images is not None, text_encoder == "none"
        text_encoder = None if declined else text_encoder
        is_named = bool(text_encoder or (encoder and not has_images))
        is_wanted = bool(dataset.texts) and not declined
        embeds_text = is_wanted and (is_named or can_embed_text())
        if is_wanted and not embeds_text:
            log.warning(
                "note: text is judged by its words alone. To judge it by its meaning, which "
                "usually finds more, install 'lnltk[text]'."
            )
        if has_images or embeds_text:
            return cls(encoder, text_encoder, size, embeds_text)
        if encoder or text_encoder or size:
            raise InputError(
                f"{dataset.name} has no images or text to embed. Leave out {flag('encoder')}, "
                f"{flag('text_encoder')} and {flag('size')}."
            )
        return None

    @classmethod
    def of_plan(cls, plan: Tree) -> Self:
        """The flags that state a dataset's embedding in full."""
        return cls(plan["encoder"], plan["text_encoder"], plan["size"], bool(plan["text_encoder"]))


def embed_reusing(
    dataset: Dataset,
    encoders: Encoders,
    earlier: tuple[Dataset, Dataset] | None,
    out: Path | None,
    device: str,
) -> Dataset:
    """`earlier` is another dataset, before and after these encoders embedded it.

    Unfinished work is kept beside `out`.
    """
    from lnltk.features.chunks import Chunks
    from lnltk.features.embedding import embed_dataset

    shown = dataset if encoders.embeds_text else replace(dataset, texts=[])
    shown.content_hash = dataset.content_hash
    if earlier is not None:
        plan = earlier[1].preprocessing["embedding"]
        known = earlier_rows(dataset, earlier[0], plan)
        # Other data may call for another size or text encoder.
        if (known >= 0).sum() >= _LEAST_SHARED * min(len(known), len(earlier[0].ids)):
            return _embedded(shown, plan, known, earlier[1], out, device)
    flags = {key: getattr(encoders, key) for key in ("encoder", "text_encoder", "size")}
    return embed_dataset(shown, Chunks.beside(out, device), **flags)


def embed_by_plan(
    dataset: Dataset,
    plan: Tree,
    earlier: tuple[Dataset, Dataset] | None,
    out: Path | None,
    device: str,
) -> Dataset:
    """As `embed_reusing`, with the encoders and the size that another dataset's `plan` has."""
    if earlier is None or earlier[1].preprocessing["embedding"] != plan:
        return _embedded(dataset, plan, np.full(len(dataset.ids), -1), None, out, device)
    known = earlier_rows(dataset, earlier[0], plan)
    return _embedded(dataset, plan, known, earlier[1], out, device)


def _embedded(
    dataset: Dataset,
    plan: Tree,
    known: np.ndarray,
    earlier: Dataset | None,
    out: Path | None,
    device: str,
) -> Dataset:
    """`known` (N,) has each row's place in the `earlier` embedded dataset, or -1."""
    from lnltk.features.embedding import replay_embedding
    from lnltk.similarity.duplicates.finding import compare_rows

    preprocessing, new = dataset.preprocessing | {"embedding": plan}, np.flatnonzero(known < 0)
    if earlier is None or len(new) == len(known):
        embedded = replay_embedding(dataset, preprocessing, device, out)
    else:
        assert earlier.features is not None
        log.info(f"Reusing the last audit's embedding of {counted(len(known) - len(new), 'row')}.")
        # A table's other columns are scaled anew for each audit, so only the encoders' part stays.
        start = sum(each.stop - each.start for each in Column.of_table(earlier.preprocessing))
        reused = spool.taken(earlier.features[:, start:], known.clip(0))
        others = features_beside(dataset.features, plan, dataset.preprocessing)
        features = spool.side_by_side([*others, reused])
        if len(new):
            added = replay_embedding(dataset.take(new), preprocessing, device, out).features
            assert added is not None
            spool.scatter(features, new, added)
        embedded = replace(dataset, features=features, images=None, texts=[])
    settings = {key: plan[key] for key in ("encoder", "size", "text_encoder") if plan[key]}
    assert embedded.features is not None
    return replace(
        embedded,
        features=in_half_precision(embedded.features, preprocessing),
        duplicates=compare_rows(dataset, embedded.features),
        link=None,
        fingerprints=row_fingerprints(dataset),
        preprocessing=preprocessing,
        provenance=Provenance("embed", settings, None, {"dataset": dataset.content_hash}),
    )


def earlier_rows(dataset: Dataset, earlier: Dataset, plan: Tree) -> np.ndarray:
    """(N,) the earlier row with the same image and texts, or -1. An unmoved row is its own."""
    kinds = {(each.images is None, bool(each.texts)) for each in (dataset, earlier)}
    if len(kinds) > 1:
        return np.full(len(dataset.ids), -1)
    if not (plan["encoder"] or plan["text_encoder"]):
        # The text kept its word features. With other rows, an encoder may beat those.
        is_same = dataset.content_hash == earlier.content_hash
        return np.arange(len(dataset.ids)) if is_same else np.full(len(dataset.ids), -1)
    before, now = (
        input_fingerprints(
            replace(each, features=None, texts=each.texts * bool(plan["text_encoder"]))
        )
        for each in (earlier, dataset)
    )
    if np.array_equal(before, now):
        return np.arange(len(now))
    place = {key: row for row, key in enumerate(before.tolist())}
    return np.array([place.get(key, -1) for key in now.tolist()])
