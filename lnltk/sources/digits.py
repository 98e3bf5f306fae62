"""The 8 x 8 handwritten digits that come with scikit-learn, with a fixed fifth as test rows."""

from dataclasses import replace

import numpy as np

from lnltk.artifacts import Dataset, Split
from lnltk.sources.arrays import from_arrays
from lnltk.sources.options import SourceOptions


def read_digits(options: SourceOptions) -> Dataset:
    from sklearn.datasets import load_digits

    options.allow_only("digits", "root")
    pixels, labels = load_digits(return_X_y=True)
    dataset = from_arrays({"x_train": pixels, "y_train": labels, "true_train": labels}, "digits")
    splits = np.full(len(labels), Split.TRAIN, np.uint8)
    for digit in np.unique(labels):
        splits[np.flatnonzero(labels == digit)[2::5]] = Split.TEST
    return replace(dataset, splits=splits)
