"""Every method and the audit keep their tensors on one device, and no step waits for it."""

import numpy as np
import pytest
import torch

import lnltk
from lnltk.artifacts import Kind
from lnltk.methods import BUILT_IN, find_method
from lnltk.stages import detect, session
from lnltk.training import loop, predictor
from tests.data import blobs, start, stripes, with_candidates, without
from tests.pretend_gpu import DEVICE, PretendGpu


@pytest.fixture
def gpu(monkeypatch):
    for module in (session, detect, predictor):
        monkeypatch.setattr(module, "choose_device", lambda name: DEVICE)
    with PretendGpu() as mode:
        yield mode


@pytest.fixture
def waits_in_steps(gpu, monkeypatch):
    """Those from a phase's second step on. Its first may set things up."""
    found, iterate = [], loop.Batches.__iter__

    def watched(batches):
        for step, batch in enumerate(iterate(batches)):
            before = gpu.waits.copy()
            yield batch
            found.extend(gpu.waits - before if step else ())

    monkeypatch.setattr(loop.Batches, "__iter__", watched)
    return found


def without_truth(arrays):
    """With true labels, ULAREF scores its second network between steps."""
    return without(arrays, "true_train")


def test_the_pretence_notices_what_a_gpu_would(gpu):
    here, there = torch.ones(3), torch.ones(3, device=DEVICE)
    for wrong in (lambda: here + 2 * there, there.numpy, lambda: here[there.long()]):
        with pytest.raises((RuntimeError, TypeError)):
            wrong()
    assert not gpu.waits
    assert there.sum().item() == (there[there > 0].cpu() * here).sum()
    assert gpu.waits.total() == 3


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_method_on_features(gpu, waits_in_steps, method):
    arrays = blobs((12,) * 3, noise=0.3)
    if "partial" in BUILT_IN[method] and Kind.CANDIDATES in find_method(method).kinds:
        arrays = with_candidates(arrays)
    settings = {"epochs": 3, "batch_size": 18, "hidden": 8, "precision": "float32"}
    trained = start(without_truth(arrays), method, **settings)
    trained.train(2)
    trained.load(trained.checkpoint("train"))
    trained.train()
    assert trained.method.refine(3, trained.method.detect(3), None).device == DEVICE
    assert waits_in_steps == []


@pytest.mark.parametrize(("method", "arch"), [("ularef", "cnn"), ("relabel", "fastnet")])
def test_images_in_strong_views(gpu, waits_in_steps, method, arch):
    settings = {"arch": arch, "epochs": 2, "batch_size": 6, "augment": "strong", "widths": (8, 8)}
    start(without_truth(stripes(rows=12, noise=0.3)), method, **settings).train()
    assert waits_in_steps == []


def test_the_audit_and_its_model(gpu):
    arrays = blobs((20,) * 3, gap=8, noise=0.2)
    audit = lnltk.audit(arrays["x_train"], arrays["y_train"])
    assert np.mean(audit.predict(arrays["x_test"]).label.astype(int) == arrays["y_test"]) > 0.9
    assert gpu.waits
