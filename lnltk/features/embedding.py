"""Images and text as the features of a frozen pretrained encoder."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from lnltk.artifacts import Blobs, Dataset, Provenance, Tree
from lnltk.artifacts.container import blocks
from lnltk.errors import InputError, RunError
from lnltk.features import encoders
from lnltk.features.chunks import Chunks
from lnltk.features.image_runner import ImageRunner, batch_rows, planned_image_encoder
from lnltk.features.plan import can_embed_text, features_beside, require_inputs
from lnltk.features.text_choice import choose_text_encoder
from lnltk.features.text_encoder import TextEncoder
from lnltk.features.windows import MOST_WINDOWS
from lnltk.hub_names import expected_prefix
from lnltk.progress import log
from lnltk.similarity.duplicates.finding import compare_rows
from lnltk.sources.fingerprints import row_fingerprints
from lnltk.wording import flag

_BATCHES_PER_CHUNK = 16
_TEXTS_PER_CHUNK = {"cpu": 2**10, "cuda": 2**14, "mps": 2**12}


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
            text_encoder = choose_text_encoder(dataset, chunks.world.device)
        elif dataset.images is None:
            raise encoders.needs_text_extra()
        else:
            log.warning("note: text keeps its word features. To embed it, install 'lnltk[text]'.")
    plan: Tree = {"encoder": encoder, "size": size, "text_encoder": text_encoder}
    named = list(plan)
    if text_encoder:
        plan |= text_plan(text_encoder)
    features, plan = _features(dataset, plan, dataset.preprocessing, chunks)
    settings = {key: plan[key] for key in named if plan[key] is not None}
    return replace(
        dataset,
        features=features,
        images=None,
        texts=[],
        duplicates=compare_rows(dataset, features),
        link=None,
        fingerprints=row_fingerprints(dataset),
        preprocessing=dataset.preprocessing | {"embedding": plan},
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


def embed_texts(dataset: Dataset, plan: Tree, chunks: Chunks) -> list[np.ndarray]:
    """(N, D) for each column of text."""
    model = encoders.planned_text_encoder(plan, chunks.world.device)
    purpose = plan | {"dataset": dataset.content_hash}
    return [
        _embed_column(model, texts, chunks, purpose | {"column": column})
        for column, texts in enumerate(dataset.texts)
    ]


def _features(
    dataset: Dataset, plan: Tree, preprocessing: Tree, chunks: Chunks
) -> tuple[np.ndarray, Tree]:
    """The table's own features, then the texts', then the images'; and the plan with its size."""
    parts = features_beside(dataset.features, plan, preprocessing)
    purpose = plan | {"dataset": dataset.content_hash}
    if plan["text_encoder"]:
        parts += embed_texts(dataset, plan, chunks)
    if plan["encoder"]:
        assert dataset.images is not None
        side = _usual_side(dataset.images)
        encoder = planned_image_encoder(plan, str(chunks.world.device), side)
        parts.append(_embed_images(encoder, dataset.images, chunks, purpose))
        plan = plan | {"size": encoder.size}
    features = parts[0] if len(parts) == 1 else np.hstack(parts)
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


def _embed_images(
    encoder: ImageRunner, images: np.ndarray | Blobs, chunks: Chunks, purpose: Tree
) -> np.ndarray:
    firsts: dict[bytes, int] = {}  # each distinct image is embedded once
    hashes = (hashlib.sha256(bytes(images[row])).digest() for row in range(len(images)))
    origins = [firsts.setdefault(each, row) for row, each in enumerate(hashes)]
    distinct, places = np.unique(origins, return_inverse=True)
    count, world = len(distinct), chunks.world
    log.info(f"Embedding {count:,} images at {encoder.size} px on {world.device.type}.")
    step = batch_rows(encoder.size, world.device.type) * _BATCHES_PER_CHUNK * world.size
    encoded = _shared(lambda rows: encoder.encode(images, distinct[rows].tolist()), chunks)
    embedded = chunks.compute("Embedding images", purpose | {"rows": count}, count, step, encoded)
    return embedded if count == len(images) else embedded[places]


def _embed_column(model: TextEncoder, texts: Blobs, chunks: Chunks, purpose: Tree) -> np.ndarray:
    # Each distinct text once, in order of length so that batches need little padding.
    distinct, world = sorted(set(texts), key=lambda text: (len(text), text)), chunks.world
    encoded = _shared(lambda rows: model.encode([distinct[row].decode() for row in rows]), chunks)
    step = _TEXTS_PER_CHUNK[world.device.type] * world.size
    embedded = chunks.compute("Embedding text", purpose, len(distinct), step, encoded)
    place = {text: index for index, text in enumerate(distinct)}
    return embedded[[place[text] for text in texts]]


def _shared(
    encode: Callable[[list[int]], np.ndarray], chunks: Chunks
) -> Callable[[range], np.ndarray]:
    """The same function, with each process doing its part of the rows."""

    def encoded(rows: range) -> np.ndarray:
        world = chunks.world
        values = torch.tensor(encode(world.shard(torch.tensor(rows)).tolist()), device=world.device)
        return world.gather(values)[: len(rows)].cpu().numpy()

    return encoded
