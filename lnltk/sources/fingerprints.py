"""A short hash per row, which changes when the row does."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from lnltk.artifacts import Dataset
from lnltk.artifacts.spool import each_row


def fingerprint(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def fingerprints(rows: Iterable[bytes]) -> np.ndarray:
    return np.fromiter(map(fingerprint, rows), "U12")


def digest(rows: np.ndarray) -> str:
    """One hash of many rows' fingerprints, which tells nothing about any one of them."""
    return fingerprint("".join(rows.tolist()).encode())


def input_fingerprints(dataset: Dataset) -> np.ndarray:
    """Of each row's features, image and texts, whatever its label, name or place."""
    return np.fromiter((each.hex()[:32] for each in _input_digests(dataset)), "U32")


def input_hashes(dataset: Dataset) -> np.ndarray:
    """(N,) uint64: the first 16 digits of `input_fingerprints`."""
    if dataset.input_hashes is not None:
        return dataset.input_hashes
    return np.fromiter((int.from_bytes(each[:8]) for each in _input_digests(dataset)), np.uint64)


def _input_digests(dataset: Dataset) -> Iterator[bytes]:
    parts: list[Any] = [dataset.features, dataset.images, *dataset.texts]
    rows = zip(*(_rows(part) for part in parts if part is not None), strict=True)
    return (hashlib.sha256(b"\0".join(map(bytes, row))).digest() for row in rows)


def _rows(inputs: Any) -> Iterable[Any]:
    return each_row(inputs) if isinstance(inputs, np.ndarray) else inputs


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
    rows = zip(_rows(inputs), bounds, strict=True)
    return fingerprints(bytes(row) + said[start:stop] for row, (start, stop) in rows)
