"""Images and text as the features of a frozen pretrained encoder."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from lnltk.artifacts import Blobs, Dataset, Provenance, Tree
from lnltk.artifacts.container import blocks
from lnltk.artifacts.precision import in_half_precision
from lnltk.artifacts.spool import side_by_side
from lnltk.errors import InputError, RunError
from lnltk.features import encoders
from lnltk.features.chunks import Chunks
from lnltk.features.devices import kind_of
from lnltk.features.image_runner import batch_rows, planned_image_encoder
from lnltk.features.jobs import embed_column
from lnltk.features.plan import can_embed_text, features_beside, require_inputs
from lnltk.features.text_choice import choose_text_encoder
from lnltk.features.windows import MOST_WINDOWS
from lnltk.hub_names import expected_prefix
from lnltk.progress import log
from lnltk.similarity.duplicates.finding import compare_rows
from lnltk.sources.fingerprints import row_fingerprints
from lnltk.wording import flag

_BATCHES_PER_CHUNK = 8
# The fewest and the most. In between there are enough chunks for several processes to share.
_TEXTS_PER_CHUNK = {"cpu": (2**8, 2**11), "cuda": (2**14, 2**16), "mps": (2**11, 2**13)}
_CHUNKS = 32


def embed_dataset(
    dataset: Dataset,
    chunks: Chunks,
    *,
    encoder: str | None = None,
    text_encoder: str | None = None,
    size: int | None = None,
) -> Dataset:
    """The dataset with features for its images and texts.

    `encoder` reads the images or, if there are none, the text.
    """
    if dataset.images is None and not dataset.texts:
        raise InputError(f"{dataset.name} has no images or text to embed. Train on it as it is.")
    if dataset.images is None:
        if size is not None:
            raise InputError(
                f"{flag('size')} is for images, and {dataset.name} has none. Leave it out."
            )
        encoder, text_encoder = None, text_encoder or encoder
    else:
        encoder = encoder or encoders.DEFAULT_IMAGE_ENCODER
    if not dataset.texts and text_encoder:
        raise InputError(
            f"{flag('text_encoder')} is for text, and {dataset.name} has none. Leave it out."
        )
    if dataset.texts and text_encoder is None:
        if can_embed_text():
            text_encoder = choose_text_encoder(dataset, chunks.device)
        elif dataset.images is None:
            raise encoders.needs_text_extra()
        else:
            log.warning("note: text keeps its word features. To embed it, install 'lnltk[text]'.")
    plan: Tree = {"encoder": encoder, "size": size, "text_encoder": text_encoder}
    named = list(plan)
    if text_encoder:
        plan |= text_plan(text_encoder)
    features, plan = _features(dataset, plan, dataset.preprocessing, chunks, is_new=True)
    settings = {key: plan[key] for key in named if plan[key] is not None}
    preprocessing = dataset.preprocessing | {"embedding": plan}
    return replace(
        dataset,
        features=in_half_precision(features, preprocessing),
        images=None,
        texts=[],
        duplicates=compare_rows(dataset, features),
        link=None,
        fingerprints=row_fingerprints(dataset),
        preprocessing=preprocessing,
        provenance=Provenance("embed", settings, None, {"dataset": dataset.content_hash}),
    )


def replay_embedding(
    dataset: Dataset, preprocessing: Tree, device: str, out: Path | None = None
) -> Dataset:
    """New rows, embedded as a model's training rows were. Unfinished work is kept beside `out`."""
    plan = preprocessing["embedding"]
    require_inputs(dataset, plan)
    features, _ = _features(dataset, plan, preprocessing, Chunks.beside(out, device))
    return replace(dataset, features=features, images=None, texts=[])


def text_plan(name: str) -> Tree:
    prefix = expected_prefix(name)
    return {"text_encoder": name, "text_windows": MOST_WINDOWS, "text_prefix": prefix}


def second_text_plan() -> Tree:
    """The second encoder costs twice the first, so of a long text it reads only the two ends."""
    return text_plan(encoders.SECOND_TEXT_ENCODER) | {"text_windows": 2, "text_width": 112}


def embed_texts(dataset: Dataset, plan: Tree, chunks: Chunks) -> list[np.ndarray]:
    """(N, D) for each column of text."""
    model = encoders.planned_text_encoder(plan, chunks.device)
    fewest, most = _TEXTS_PER_CHUNK[kind_of(chunks.device)]
    step, source = min(max(len(dataset.ids) // _CHUNKS, fewest), most), dataset.content_hash
    return [
        embed_column(model, plan, texts, chunks, {"dataset": source, "column": column}, step)
        for column, texts in enumerate(dataset.texts)
    ]


def _features(
    dataset: Dataset, plan: Tree, preprocessing: Tree, chunks: Chunks, is_new: bool = False
) -> tuple[np.ndarray, Tree]:
    """The table's own features, then the texts', then the images'; and the completed plan."""
    parts = features_beside(dataset.features, plan, preprocessing)
    if plan["text_encoder"]:
        parts += embed_texts(dataset, plan, chunks)
    if plan["encoder"]:
        assert dataset.images is not None
        side = _usual_side(dataset.images)
        encoder = planned_image_encoder(plan, chunks.device, side, is_new=is_new)
        plan = plan | {"size": encoder.size} | encoder.framing
        step = batch_rows(encoder.size, kind_of(chunks.device)) * _BATCHES_PER_CHUNK
        purpose = {"dataset": dataset.content_hash}
        parts.append(embed_column(encoder, plan, dataset.images, chunks, purpose, step))
    features = side_by_side(parts)
    if not all(np.isfinite(block).all() for _, block in blocks(features)):
        raise RunError(
            f"The encoder gave values that are not finite. Try another {flag('encoder')}."
        )
    return features, plan


def _usual_side(images: np.ndarray | Blobs) -> float:
    if isinstance(images, np.ndarray):
        return min(images.shape[1:3])
    rows = range(0, len(images), max(1, len(images) // 100))
    return float(np.median([min(Image.open(io.BytesIO(images[row])).size) for row in rows]))
