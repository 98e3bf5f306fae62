"""A short hash per row, which changes when the row does."""

import hashlib
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from lnltk.artifacts import Dataset


def fingerprint(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def fingerprints(rows: Iterable[bytes]) -> np.ndarray:
    return np.array([fingerprint(row) for row in rows], "U12")


def digest(rows: np.ndarray) -> str:
    """One hash of many rows' fingerprints, which tells nothing about any one of them."""
    return fingerprint("".join(rows.tolist()).encode())


def input_fingerprints(dataset: Dataset) -> np.ndarray:
    """Of each row's features, image and texts, whatever its label, name or place."""
    parts: list[Any] = [dataset.features, dataset.images, *dataset.texts]
    rows = zip(*(part for part in parts if part is not None), strict=True)
    return np.array([hashlib.sha256(b"\0".join(map(bytes, row))).hexdigest()[:32] for row in rows])


def row_fingerprints(dataset: Dataset) -> np.ndarray:
    """The reader's fingerprints or, for sources that are arrays, those of inputs and labels."""
    if dataset.fingerprints is not None:
        return dataset.fingerprints
    inputs: Any = dataset.images if dataset.features is None else dataset.features
    inputs = np.empty((len(dataset.ids), 0)) if inputs is None else inputs
    annotation = dataset.annotation
    pairs = np.stack([annotation.classes, annotation.annotators], axis=1).astype("<i4")
    starts = np.searchsorted(annotation.rows, np.arange(len(annotation) + 1)) * 2 * pairs.itemsize
    said, bounds = pairs.tobytes(), pairwise(starts.tolist())
    return fingerprints(
        bytes(row) + said[start:stop] for row, (start, stop) in zip(inputs, bounds, strict=True)
    )
