"""The names under which sources keep their own split."""

from collections.abc import Callable

import numpy as np

from lnltk.artifacts import Dataset, Split

# Gives a dataset's final splits. Readers that fit anything call it first.
Splitter = Callable[[Dataset], np.ndarray]

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), Split.VAL),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}


def own_split(dataset: Dataset) -> np.ndarray:
    return dataset.splits
