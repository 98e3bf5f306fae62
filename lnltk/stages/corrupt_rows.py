"""The parts of `corrupt` that read or change the rows themselves, and not just their labels."""

import io
from dataclasses import replace

import numpy as np

from lnltk.artifacts import Blobs, Dataset, Split
from lnltk.artifacts.annotation import NO_CLASS
from lnltk.artifacts.container import tree_hash
from lnltk.artifacts.images import load_image, open_image
from lnltk.errors import InputError
from lnltk.labels.corruption import long_tail
from lnltk.seeds import generator
from lnltk.wording import flag

_FILE_SHAPE = 32, 32, 3  # image files are decoded to this for part-dependent noise
_BLOCK_ROWS = 4096


def with_long_tail(dataset: Dataset, rows: np.ndarray, ratio: float, seed: int) -> Dataset:
    """Of `rows`, each split keeps its own tail. `dataset` has their true labels."""
    truth, is_kept = dataset.reference_labels(), ~np.isin(np.arange(len(dataset.ids)), rows)
    for split in (Split.TRAIN, Split.VAL):
        own, rng = rows[dataset.splits[rows] == split], generator(seed, "long tail", split.name)
        is_kept[own[long_tail(truth[own], len(dataset.classes), ratio, rng)]] = True
    return dataset.take(np.flatnonzero(is_kept))


def with_open_set(
    dataset: Dataset, rows: np.ndarray, other: Dataset, rate: float, seed: int
) -> Dataset:
    """That share of `rows` in each split keep their label, and get the inputs of one of `other`."""
    rng = generator(seed, "open set")
    parts = (rows[dataset.splits[rows] == split] for split in (Split.TRAIN, Split.VAL))
    chosen = np.concatenate([rng.permutation(each)[: round(rate * len(each))] for each in parts])
    if len(chosen) > len(other.train_rows):
        raise InputError(
            f"{flag('open_rate', rate)} needs {len(chosen):,} rows, but {other.name} has "
            f"{len(other.train_rows):,} training rows."
        )
    _require_alike(dataset, other)
    drawn, truth = (
        rng.permutation(other.train_rows)[: len(chosen)],
        dataset.reference_labels().copy(),
    )
    truth[chosen] = NO_CLASS
    mixed = replace(dataset, true_labels=truth, fingerprints=None)
    if dataset.features is not None and other.features is not None:
        mixed.features = np.array(dataset.features)
        mixed.features[chosen] = other.features[drawn]
    elif isinstance(dataset.images, Blobs) and other.images is not None:
        swaps, images = dict(zip(chosen.tolist(), drawn.tolist(), strict=True)), other.images
        files = enumerate(dataset.images)
        mixed.images = Blobs.pack(
            _file(images, swaps[row]) if row in swaps else own for row, own in files
        )
    elif other.images is not None:
        mixed.images = pixels = np.array(dataset.images)
        for row, source in zip(chosen, drawn, strict=True):
            pixels[row] = load_image(other.images, source, pixels.shape[1:])
    return mixed


def part_scores(dataset: Dataset, rows: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """(N, K) each row's inputs, with pixels from 0 to 1, times a Gaussian matrix of its class."""
    if not dataset.has_inputs:
        raise InputError(f"{dataset.name} has no features or images for the noise to depend on.")
    scores = np.empty((len(rows), len(dataset.classes)))
    width = _flat(dataset, rows[:1]).shape[1]
    for label in np.unique(labels).tolist():
        weights = generator(seed, "parts", label).normal(size=(width, scores.shape[1]))
        own = np.flatnonzero(labels == label)
        for block in np.array_split(own, len(own) // _BLOCK_ROWS + 1):
            scores[block] = _flat(dataset, rows[block]) @ weights
    return scores


def _flat(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    if dataset.images is None:
        return np.asarray(dataset.features)[rows].astype(np.float32)
    if not isinstance(dataset.images, Blobs):
        return dataset.images[rows].reshape(len(rows), -1) / 255
    return np.stack([load_image(dataset.images, row, _FILE_SHAPE).ravel() for row in rows]) / 255


def _file(images: np.ndarray | Blobs, row: int) -> bytes:
    if isinstance(images, Blobs):
        return images[row]
    open_image(images, row).save(encoded := io.BytesIO(), "png")
    return encoded.getvalue()


def _require_alike(dataset: Dataset, other: Dataset) -> None:
    def form(each: Dataset) -> tuple[object, ...]:
        made = {key: each.preprocessing.get(key) for key in ("columns", "embedding")}
        if each.features is None:
            return (each.images is None,)
        return each.images is None, each.features.shape[1], tree_hash(made)

    is_mixed = dataset.has_inputs == (dataset.features is not None) == (dataset.images is not None)
    if form(dataset) != form(other) or dataset.texts or is_mixed or not dataset.has_inputs:
        raise InputError(
            f"{flag('open_set')}: {dataset.name} and {other.name} must both be images, or both be "
            "features that were made alike, as by one encoder."
        )
