"""Methods on three classes whose networks return their inputs, so that a test sets the logits."""

import numpy as np
import pytest
import torch
from torch import nn

from lnltk.training.batches import Batch
from tests.data import start

LABELS = {"y_train": np.array([0, 1, 2, 0, 1, 2])}
SETS = {"candidates_train": np.array([[1, 1, 0], [0, 1, 1], [1, 1, 1]] * 2, dtype=bool)}


def rigged(name, annotation, **settings):
    rows = np.random.default_rng(0).normal(size=(6, 3))
    method = start({"x_train": rows} | annotation, name, arch="linear", **settings).method
    for network in method.networks.values():
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                nn.init.eye_(layer.weight)
                nn.init.zeros_(layer.bias)
    return method


def tensor(values):
    return torch.tensor(values, dtype=torch.float32)


def log(probs):
    return tensor(probs).log()


def batch(*views):
    """The first rows of the data, with one (B, K) tensor of logits for each view."""
    return Batch(torch.arange(len(views[0])), views)


def step(method, rows, epoch=1):
    """The loss of the epoch's first phase, and its bookkeeping, with the weights held still."""
    phase = next(method.phases(epoch))
    loss = phase.loss(rows)
    loss.backward()
    if phase.after_step:
        with torch.no_grad():
            phase.after_step(rows)
    return loss.item()


def close(expected):
    return pytest.approx(np.array(expected), rel=1e-4, abs=1e-5)


def values(actual):
    return actual.detach().numpy()
