"""Images and text as the features of a frozen pretrained encoder.

An embedding's plan says how new rows get the same features. It has `encoder` and `size` for images;
`text_encoder`, `text_windows` and `text_prefix` for text; and, for an encoder that was fine-tuned,
its `image_weights` or `text_weights`.
"""

import io
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from lnltk.artifacts import Blobs, Dataset, Provenance, Tree
from lnltk.artifacts.container import blocks
from lnltk.errors import InputError, RunError
from lnltk.features import encoders
from lnltk.features.chunks import Chunks
from lnltk.features.text_choice import choose_text_encoder
from lnltk.features.text_encoder import TextEncoder
from lnltk.features.windows import MOST_WINDOWS
from lnltk.progress import log
from lnltk.similarity.duplicates.finding import compare_rows
from lnltk.sources.fingerprints import row_fingerprints
from lnltk.training.devices import has_fast_bfloat16
from lnltk.training.input_format import InputFormat
from lnltk.training.inputs import Inputs
from lnltk.wording import flag

_BATCH_PIXELS = {"cpu": 2**19, "cuda": 2**24, "mps": 2**22}
_BATCHES_PER_CHUNK = 16
_TEXTS_PER_CHUNK = 1024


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
        prefix = encoders.expected_prefix(text_encoder)
        plan |= {"text_windows": MOST_WINDOWS, "text_prefix": prefix}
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
    if (plan["encoder"] and dataset.images is None) or (plan["text_encoder"] and not dataset.texts):
        wanted = "images" if plan["encoder"] else "text"
        raise InputError(f"{dataset.name} has no {wanted}, which the model needs.")
    features, _ = _features(dataset, plan, preprocessing, Chunks.beside(out, device))
    return replace(dataset, features=features, images=None, texts=[])


def can_embed_text() -> bool:
    return find_spec("sentence_transformers") is not None


def _features(
    dataset: Dataset, plan: Tree, preprocessing: Tree, chunks: Chunks
) -> tuple[np.ndarray, Tree]:
    """The table's own features, then the texts', then the images'; and the plan with its size."""
    parts, purpose = [], plan | {"dataset": dataset.content_hash}
    if (features := dataset.features) is not None:
        if plan["text_encoder"]:
            # The embedding takes the place of the features that were made from the same words.
            columns = preprocessing["columns"]
            is_kept = [each["role"] != "text" for each in columns]
            features = features[:, np.repeat(is_kept, [each["width"] for each in columns])]
        parts.append(features)
    if plan["text_encoder"]:
        model = encoders.planned_text_encoder(plan, chunks.world.device)
        for column, texts in enumerate(dataset.texts):
            parts.append(_embed_texts(model, texts, chunks, purpose | {"column": column}))
    if plan["encoder"]:
        assert dataset.images is not None
        side = _usual_side(dataset.images)
        encoder = encoders.ImageEncoder.load(
            plan["encoder"], plan["size"], side, plan.get("image_weights")
        )
        parts.append(_embed_images(encoder, dataset, chunks, purpose))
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
    encoder: encoders.ImageEncoder, dataset: Dataset, chunks: Chunks, purpose: Tree
) -> np.ndarray:
    shape, count = (encoder.size, encoder.size, 3), len(dataset.ids)
    format = InputFormat(shape, shape, encoder.mean, encoder.std)
    inputs, device = Inputs(dataset, np.arange(count), format, chunks.world), chunks.world.device
    inputs.is_resident = False  # each image is seen once
    encoder.network.to(device)
    batch = max(1, _BATCH_PIXELS[device.type] // encoder.size**2)
    encode = partial(encoder.encode, bfloat16=has_fast_bfloat16(device))

    def encoded(rows: range) -> np.ndarray:
        return inputs.map(encode, torch.arange(rows.start, rows.stop), batch).cpu().numpy()

    log.info(f"Embedding {count:,} images at {encoder.size} px on {device.type}.")
    step = batch * _BATCHES_PER_CHUNK * chunks.world.size
    return chunks.compute("Embedding images", purpose, count, step, encoded)


def _embed_texts(model: TextEncoder, texts: Blobs, chunks: Chunks, purpose: Tree) -> np.ndarray:
    # Each distinct text once, in order of length so that batches need little padding.
    distinct, world = sorted(set(texts), key=lambda text: (len(text), text)), chunks.world

    def encoded(rows: range) -> np.ndarray:
        mine = [distinct[row].decode() for row in world.shard(torch.tensor(rows)).tolist()]
        values = model.encode(mine)
        return world.gather(torch.tensor(values, device=world.device))[: len(rows)].cpu().numpy()

    step = _TEXTS_PER_CHUNK * world.size
    embedded = chunks.compute("Embedding text", purpose, len(distinct), step, encoded)
    place = {text: index for index, text in enumerate(distinct)}
    return embedded[[place[text] for text in texts]]
