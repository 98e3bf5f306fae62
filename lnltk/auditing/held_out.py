"""Judging the validation and test labels, which must have no effect on the training rows'."""

from dataclasses import replace
from typing import Any

import numpy as np

from lnltk.artifacts import Dataset, Split
from lnltk.auditing.assessment import Assessment
from lnltk.methods.posterior_mask import judge
from lnltk.training.devices import choose_device


def assess_held_out(
    dataset: Dataset, training: Assessment, estimator: Any, seed: int, device: str
) -> Assessment:
    """`dataset` is embedded. The training rows teach, but may be noisier, so they set no rate."""
    is_held_out = dataset.splits != Split.TRAIN
    rows = np.flatnonzero(is_held_out)
    clues = dataset.clues(np.r_[dataset.train_rows, rows])
    annotation, settled = dataset.annotation.take(rows), training.details.probs
    detection = judge(clues, annotation, seed, choose_device(device), estimator, settled)
    # An assessment is of a dataset's training rows.
    swapped = np.where(is_held_out, Split.TRAIN, Split.TEST).astype(np.uint8)
    return Assessment.of(replace(training.dataset, splits=swapped), detection.arrays())
