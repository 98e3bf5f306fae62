"""`embed`: images and text become the features of a frozen pretrained encoder."""

import io
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from PIL import Image

from lnltk.artifacts import Blobs, Dataset, Provenance, Tree
from lnltk.errors import InputError, RunError
from lnltk.files import PathLike, check_output
from lnltk.models import encoders
from lnltk.progress import log, progress_bar
from lnltk.sources.fingerprints import row_fingerprints
from lnltk.stages.ingest import Data, open_dataset
from lnltk.stages.inspect import describe_dataset
from lnltk.training.devices import choose_device, has_fast_bfloat16
from lnltk.training.input_format import InputFormat
from lnltk.training.inputs import Inputs
from lnltk.training.world import World

_BATCH_PIXELS = {"cpu": 2**19, "cuda": 2**24, "mps": 2**22}
_TEXTS_PER_STEP = 1024


def embed(
    data: Data,
    out: PathLike,
    *,
    encoder: str | None = None,
    text_encoder: str | None = None,
    size: int | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Write a dataset whose images and texts are replaced by features, beside its other ones."""
    check_output(out, data)
    dataset = embed_dataset(
        open_dataset(data, out),
        encoder=encoder,
        text_encoder=text_encoder,
        size=size,
        device=device,
    )
    dataset.save(out)
    return describe_dataset(dataset) | dataset.provenance.settings


def embed_dataset(
    dataset: Dataset,
    *,
    encoder: str | None = None,
    text_encoder: str | None = None,
    size: int | None = None,
    device: str = "auto",
) -> Dataset:
    """`embed` without the writing. `encoder` reads the images or, if there are none, the text."""
    if dataset.images is None and not dataset.texts:
        raise InputError(f"{dataset.name} has no images or text to embed. Train on it as it is.")
    if dataset.images is None:
        if size is not None:
            raise InputError(f"--size is for images, and {dataset.name} has none. Leave it out.")
        encoder, text_encoder = None, text_encoder or encoder or encoders.DEFAULT_TEXT_ENCODER
    else:
        encoder = encoder or encoders.DEFAULT_IMAGE_ENCODER
    if not dataset.texts and text_encoder:
        raise InputError(f"--text-encoder is for text, and {dataset.name} has none. Leave it out.")
    if dataset.texts and text_encoder is None:
        if can_embed_text():
            text_encoder = encoders.DEFAULT_TEXT_ENCODER
        else:
            log.warning("note: text keeps its word features. To embed it, install 'lnltk[text]'.")
    plan = {"encoder": encoder, "size": size, "text_encoder": text_encoder}
    features, plan = _features(dataset, plan, dataset.preprocessing, choose_device(device))
    settings = {key: value for key, value in plan.items() if value is not None}
    return replace(
        dataset,
        features=features,
        images=None,
        texts=[],
        link=None,
        fingerprints=row_fingerprints(dataset),
        preprocessing=dataset.preprocessing | {"embedding": plan},
        provenance=Provenance("embed", settings, None, {"dataset": dataset.content_hash}),
    )


def replay_embedding(dataset: Dataset, preprocessing: Tree, device: str) -> Dataset:
    """New rows, embedded as a model's training rows were."""
    plan = preprocessing["embedding"]
    if (plan["encoder"] and dataset.images is None) or (plan["text_encoder"] and not dataset.texts):
        wanted = "images" if plan["encoder"] else "text"
        raise InputError(f"{dataset.name} has no {wanted}, which the model needs.")
    features, _ = _features(dataset, plan, preprocessing, choose_device(device))
    return replace(dataset, features=features, images=None, texts=[])


def can_embed_text() -> bool:
    return find_spec("sentence_transformers") is not None


def _features(
    dataset: Dataset, plan: Tree, preprocessing: Tree, device: torch.device
) -> tuple[np.ndarray, Tree]:
    """The table's own features, then the texts', then the images'; and the plan with its size."""
    parts = []
    if (features := dataset.features) is not None:
        if plan["text_encoder"]:
            # The embedding takes the place of the features that were made from the same words.
            columns = preprocessing["columns"]
            is_kept = [each["role"] != "text" for each in columns]
            features = features[:, np.repeat(is_kept, [each["width"] for each in columns])]
        parts.append(features)
    if plan["text_encoder"]:
        model = encoders.load_text_encoder(plan["text_encoder"], device)
        parts += [_embed_texts(model, texts) for texts in dataset.texts]
    if plan["encoder"]:
        assert dataset.images is not None
        side = _usual_side(dataset.images)
        encoder = encoders.ImageEncoder.load(plan["encoder"], plan["size"], side)
        parts.append(_embed_images(encoder, dataset, device))
        plan = plan | {"size": encoder.size}
    features = parts[0] if len(parts) == 1 else np.hstack(parts)
    if not np.isfinite(features).all():
        raise RunError("The encoder gave values that are not finite. Try another --encoder.")
    return features, plan


def _usual_side(images: np.ndarray | Blobs) -> float:
    if isinstance(images, np.ndarray):
        return min(images.shape[1:3])
    rows = range(0, len(images), max(1, len(images) // 100))
    return float(np.median([min(Image.open(io.BytesIO(images[row])).size) for row in rows]))


def _embed_images(
    encoder: encoders.ImageEncoder, dataset: Dataset, device: torch.device
) -> np.ndarray:
    shape, count = (encoder.size, encoder.size, 3), len(dataset.ids)
    format = InputFormat(shape, shape, encoder.mean, encoder.deviation)
    inputs = Inputs(dataset, np.arange(count), format, World(device))
    inputs.is_resident = False  # each image is seen once
    encoder.network.to(device)
    batches = torch.arange(count).split(max(1, _BATCH_PIXELS[device.type] // encoder.size**2))
    features = np.empty((count, 0), np.float32)
    log.info(f"Embedding {count:,} images at {encoder.size} px on {device.type}.")
    with progress_bar("Embedding images", count) as advance:
        for rows, images in zip(batches, inputs.load(batches), strict=True):
            encoded = encoder.encode(inputs.finish(images), has_fast_bfloat16(device)).cpu()
            if not features.size:
                features = np.empty((count, encoded.shape[1]), np.float32)
            features[rows.numpy()] = encoded.numpy()
            advance(len(rows))
    return features


def _embed_texts(model: Any, texts: Blobs) -> np.ndarray:
    # Each distinct text once, in order of length so that batches need little padding.
    distinct = sorted(set(texts), key=lambda text: (len(text), text))
    blocks = []
    with progress_bar("Embedding text", len(distinct)) as advance:
        for start in range(0, len(distinct), _TEXTS_PER_STEP):
            step = [text.decode() for text in distinct[start : start + _TEXTS_PER_STEP]]
            blocks.append(np.asarray(model.encode(step, show_progress_bar=False), np.float32))
            advance(len(step))
    place = {text: index for index, text in enumerate(distinct)}
    return np.vstack(blocks)[[place[text] for text in texts]]
