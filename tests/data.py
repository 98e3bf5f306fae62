"""Small seeded datasets for tests."""

import numpy as np

from lnltk.artifacts import Artifact, Checkpoint
from lnltk.artifacts.container import tree_hash
from lnltk.sources.arrays import from_arrays
from lnltk.stages.session import Session


def blobs(sizes=(60, 60, 60), gap=4.0, noise=0.0, columns=8, seed=0, test_rows=30):
    """Gaussian classes under the `.npz` keys, with a share of the labels moved to another."""
    rng, classes = np.random.default_rng(seed), len(sizes)
    truth = rng.permutation(np.repeat(np.arange(classes), sizes))
    test = np.repeat(np.arange(classes), test_rows)

    def features(labels):
        return rng.normal(size=(len(labels), columns)) + gap * np.eye(classes, columns)[labels]

    given = truth.copy()
    flipped = rng.permutation(len(truth))[: round(noise * len(truth))]
    given[flipped] = (given[flipped] + rng.integers(1, classes, len(flipped))) % classes
    train = {"x_train": features(truth), "y_train": given, "true_train": truth}
    return train | {"x_test": features(test), "y_test": test}


def stripes(rows=48, side=12, channels=3, noise=0.2, seed=0):
    """Images whose class is the band of rows that is bright."""
    arrays = blobs((rows // 3,) * 3, noise=noise, seed=seed, test_rows=4)
    rng = np.random.default_rng(seed)
    for inputs, labels in (("x_train", "true_train"), ("x_test", "y_test")):
        bright = np.arange(side) * 3 // side == arrays[labels][:, None]
        pixels = rng.integers(0, 100, (len(bright), side, side, channels))
        arrays[inputs] = (pixels + 150 * bright[:, :, None, None]).astype(np.uint8)
    return arrays


def with_candidates(arrays, flip=0.4, seed=0):
    labels = arrays["y_train"]
    sets = np.random.default_rng(seed).random((len(labels), labels.max() + 1)) < flip
    sets[np.arange(len(labels)), labels] = True
    return without(arrays, "y_train") | {"candidates_train": sets}


def with_votes(arrays):
    votes = np.stack([arrays["y_train"], arrays["true_train"], np.roll(arrays["y_train"], 1)], 1)
    votes[::3, 2] = -1
    return without(arrays, "y_train") | {"votes_train": votes}


def with_blanks(arrays):
    labels = arrays["y_train"].copy()
    labels[::4] = -1
    return arrays | {"y_train": labels}


def without(arrays, *keys):
    return {key: value for key, value in arrays.items() if key not in keys}


def start(arrays, method, seed=0, **settings):
    return Session.start(from_arrays(arrays, "test data"), method, settings, seed, "cpu")


def trained(arrays, method, seed=0, **settings):
    session = start(arrays, method, seed, **settings)
    session.train()
    return session


def learned(checkpoint, *, history=True):
    """A hash for each part of a checkpoint that training decides."""
    if not isinstance(checkpoint, Artifact):
        checkpoint = Checkpoint.load(checkpoint)
    parts = ["networks", "optimisers", "state", *(["history"] if history else [])]
    return {part: tree_hash({part: getattr(checkpoint, part)}) for part in parts}
