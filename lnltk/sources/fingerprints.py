"""A short hash per row, which changes when the row does."""

import hashlib
from collections.abc import Iterable

import numpy as np

from lnltk.artifacts import Dataset


def fingerprint(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def fingerprints(rows: Iterable[bytes]) -> np.ndarray:
    return np.array([fingerprint(row) for row in rows], "U12")


def row_fingerprints(dataset: Dataset) -> np.ndarray:
    """The reader's fingerprints or, for sources that are arrays, those of inputs and marks."""
    if dataset.fingerprints is not None:
        return dataset.fingerprints
    inputs = dataset.images if dataset.features is None else dataset.features
    assert inputs is not None
    marks = dataset.annotation
    starts = np.searchsorted(marks.rows, np.arange(len(marks) + 1))
    said = np.stack([marks.classes, marks.annotators], axis=1).astype("<i4")
    return fingerprints(
        bytes(row) + said[start:stop].tobytes()
        for row, start, stop in zip(inputs, starts[:-1], starts[1:], strict=True)
    )
