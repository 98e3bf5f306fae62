import shutil
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from lnltk.artifacts import Dataset, Split
from tests.data import blobs, without


@pytest.fixture
def clean(lnltk):
    np.savez("d.npz", **without(blobs((200,) * 4, gap=2), "true_train"))
    lnltk("ingest d.npz -o clean.h5 --val-fraction 0.25")
    return Dataset.load("clean.h5")


@pytest.mark.parametrize("noise", ["symmetric", "uniform", "asymmetric", "instance"])
@pytest.mark.parametrize("partial", ["uniform", "instance"])
def test_noise_comes_first_and_test_rows_stay_clean(lnltk, clean, noise, partial):
    printed = lnltk(f"corrupt clean.h5 -o noisy.h5 --noise {noise} --rate 0.4").out
    sets = f"--partial {partial} --flip 0.2"
    assert "set_size" in lnltk(f"corrupt clean.h5 -o both.h5 --noise {noise} --rate 0.4 {sets}").out
    noisy, both, truth = (
        Dataset.load("noisy.h5"),
        Dataset.load("both.h5"),
        clean.annotation.labels(),
    )
    wrong = noisy.annotation.labels() != truth
    assert float(printed.split()[-1]) == approx(wrong[noisy.train_rows].mean(), abs=1e-3)
    for split in (Split.TRAIN, Split.VAL):
        assert wrong[noisy.rows(split)].mean() == approx(
            0.3 if noise == "uniform" else 0.4, abs=0.05
        )
    assert both.annotation.agrees(noisy.annotation.labels()).all()
    assert np.array_equal(both.true_labels, truth)
    test = both.rows(Split.TEST)
    assert np.array_equal(both.annotation.labels()[test], truth[test])


def test_a_second_corruption_starts_from_the_truth(lnltk, clean):
    lnltk("corrupt clean.h5 -o once.h5 --noise symmetric --rate 0.4")
    lnltk("corrupt once.h5 -o twice.h5 --noise symmetric --rate 0")
    assert np.array_equal(Dataset.load("twice.h5").annotation.labels(), clean.annotation.labels())


def test_instance_noise_picks_the_rows_that_the_given_oracle_doubts(lnltk, clean):
    lnltk("train clean.h5 --method ce --epochs 5 -o oracle.h5")
    lnltk("corrupt clean.h5 -o noisy.h5 --noise instance --rate 0.2 --oracle oracle.h5")
    truth = clean.annotation.labels()
    typicality = clean.features[np.arange(len(truth)), truth]
    wrong = Dataset.load("noisy.h5").annotation.labels() != truth
    assert typicality[wrong].mean() < typicality[~wrong].mean() - 0.4


def test_a_link_stores_no_inputs_moves_with_its_parent_and_notices_changes(lnltk, refused, clean):
    lnltk("corrupt clean.h5 -o sub/linked.h5 --noise symmetric --rate 0.4 --link")
    lnltk("corrupt clean.h5 -o copied.h5 --noise symmetric --rate 0.4")
    assert clean.features[:9].tobytes() not in Path("sub/linked.h5").read_bytes()
    shutil.copytree(".", "moved", ignore=shutil.ignore_patterns("moved"))
    linked = Dataset.load("moved/sub/linked.h5")
    assert np.array_equal(linked.features, clean.features)
    assert linked.training_hash == Dataset.load("copied.h5").training_hash
    assert "both an input" in refused("train sub/linked.h5 -o clean.h5")
    lnltk("ingest d.npz -o clean.h5")
    assert "has changed" in refused("inspect sub/linked.h5")
    Path("clean.h5").unlink()
    assert "is missing" in refused("inspect sub/linked.h5")
