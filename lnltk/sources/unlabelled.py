"""Rows that are only to be predicted."""

import numpy as np

from lnltk.artifacts import UNKNOWN, Annotation, Dataset, Split


def unlabelled(ids: np.ndarray, name: str) -> Dataset:
    """A dataset of these ids, still without inputs."""
    return Dataset(
        ids=ids,
        classes=(),
        splits=np.full(len(ids), Split.TEST, np.uint8),
        annotation=Annotation.from_labels(np.full(len(ids), UNKNOWN), 0),
        name=name,
    )
