"""Recognising a model's training rows in a source, although the model holds none of them."""

import numpy as np

from lnltk.artifacts import Checkpoint, Dataset
from lnltk.sources.arrays import row_numbers
from lnltk.sources.fingerprints import digest

_TOLERANCE = 1e-3  # standard deviations, over the square root of the number of rows
_LEAST_ROWS = 10


def by_digest(rows: Dataset, checkpoint: Checkpoint) -> np.ndarray:
    """(N,) all false, unless this is the model's own source, perhaps with rows appended."""
    is_trained, stored = np.zeros(len(rows.ids), bool), checkpoint.diagnostics.get("rows_digest")
    if stored and rows.fingerprints is not None:
        numbers = checkpoint.ids.astype(int)
        if numbers.max() < len(rows.ids) and digest(rows.fingerprints[numbers]) == stored:
            is_trained[numbers] = True
    return is_trained


def by_moments(rows: Dataset, checkpoint: Checkpoint) -> np.ndarray:
    """(N,) the rows with the model's ids or row numbers, if they have its mean and deviation.

    That needs no digest, which earlier releases did not store, and holds for other labels too.
    """
    count, stored = len(checkpoint.ids), checkpoint.input_format
    by_name = (np.isin(each, checkpoint.ids) for each in (rows.ids, row_numbers(len(rows.ids))))
    if rows.features is not None and rows.features.shape[1:] == stored["mean"].shape:
        for is_trained in (*by_name, np.ones(len(rows.ids), bool)):
            if is_trained.sum() == count >= _LEAST_ROWS:
                scaled = (rows.features[is_trained] - stored["mean"]) / stored["deviation"]
                deviation = scaled.std(0, dtype=np.float64)
                # A constant feature is stored with a deviation of 1.
                gaps = np.r_[scaled.mean(0, dtype=np.float64), deviation[deviation > 0] - 1]
                if np.abs(gaps).max() < _TOLERANCE / np.sqrt(count) + 1e-5:
                    return is_trained
    return np.zeros(len(rows.ids), bool)
