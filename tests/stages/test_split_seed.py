"""A split that does not follow the training seed."""

import numpy as np
import pytest
import torch

from lnltk.artifacts import Dataset, Split
from tests.data import blobs, without


@pytest.fixture
def splits(lnltk):
    np.savez("data.npz", **without(blobs((40, 40, 39)), "x_test", "y_test"))

    def ingested(flags):
        lnltk(f"ingest data.npz --val-fraction 0.1 --test-fraction 0.1 {flags} -o data.h5")
        return Dataset.load("data.h5").splits.tolist()

    return ingested


def test_the_split_seed_replaces_the_seed_for_the_split(lnltk, splits):
    assert splits("--seed 1 --split-seed 5") == splits("--seed 5") != splits("--seed 1")
    lnltk("audit data.npz --val-fraction 0.1 --test-fraction 0.1 --seed 1 --split-seed 5 -o audit")
    assert Dataset.load("audit/data.h5").splits.tolist() == splits("--seed 5")
    assert "--test-fraction" in lnltk("ingest data.npz --split-seed 5 -o d.h5", status=2).err


def test_a_split_by_torch_is_that_of_random_split(splits):
    parts = torch.utils.data.random_split(range(119), [97, 11, 11], torch.manual_seed(31))
    ours = np.array(splits("--split-seed 31 --split-by torch"))
    for split, part in zip((Split.TRAIN, Split.VAL, Split.TEST), parts, strict=True):
        assert np.flatnonzero(ours == split).tolist() == sorted(part.indices)
