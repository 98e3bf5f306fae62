"""Each test runs on the CPU, and on a CUDA GPU where there is one."""

import numpy as np
import pytest
import torch
from torch._dynamo.utils import counters

from lnltk.artifacts import Checkpoint
from lnltk.methods import BUILT_IN
from lnltk.recipes import load_recipe
from lnltk.similarity.index import NeighbourIndex
from lnltk.sources.arrays import from_arrays
from lnltk.stages.session import Session
from lnltk.training import inputs
from lnltk.training.augment.autoaugment import OPERATIONS
from tests.data import blobs, learned, stripes

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


def session_on(device, arrays, method, **settings):
    return Session.start(from_arrays(arrays, "test data"), method, settings, 0, device)


@on_each_device
@pytest.mark.parametrize("method", ["ularef", "unbiased"])
def test_images_are_learned_in_bfloat16_with_float32_logits(device, method):
    settings = {"precision": "bfloat16", "compile": "never", "epochs": 8, "lr": 0.01}
    session = session_on(device, stripes(rows=96), method, **settings)
    session.train()
    name = session.method.predictors[0]
    assert session.history[-1]["test_accuracy"] > 0.9
    assert session.method.logits(name).dtype == torch.float32
    convolution = session.method.network(name).body[0]
    assert convolution.weight.is_contiguous(memory_format=torch.channels_last)


@on_each_device
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_fast_recipe_learns(device, precision):
    settings = load_recipe("fast-cifar10") | {"epochs": 6, "warmup_epochs": 2, "widths": (16, 32)}
    settings |= {"precision": precision, "compile": "never"}
    session = session_on(device, stripes(rows=96), settings.pop("method"), **settings)
    session.train()
    assert session.history[-1]["test_accuracy"] > 0.9


@on_each_device
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("kind", ["black", "white", "copies"])
def test_a_batch_of_equal_images_leaves_a_deep_body_as_it_was(device, precision, kind):
    arrays = stripes(rows=6)
    arrays["x_train"][:] = {"black": 0, "white": 255, "copies": arrays["x_train"][0]}[kind]
    settings = {"arch": "resnet32", "augment": "none", "weight_decay": 0, "compile": "never"}
    session = session_on(device, arrays, "ce", precision=precision, **settings)
    network = session.method.network()
    before = [each.clone() for each in network.parameters()]
    session.train(1)
    changed = [not torch.equal(*pair) for pair in zip(before, network.parameters(), strict=True)]
    assert changed[-1] and not any(changed[:-2])


def test_a_lone_image_still_trains_the_body():
    settings = {"batch_size": 1, "augment": "none", "weight_decay": 0}
    session = session_on("cpu", stripes(rows=6), "ce", **settings)
    weight = session.method.network().body[0].weight
    before = weight.clone()
    session.train(1)
    assert not torch.equal(before, weight)


@on_each_device
def test_a_checkpoint_goes_on_on_the_cpu(lnltk, device):
    np.savez("data.npz", **blobs(noise=0.2))
    lnltk(f"warmup data.npz --epochs 10 --device {device} -o warm.h5")
    assert Checkpoint.load("warm.h5").diagnostics["device"] == device
    lnltk("train data.npz --from warm.h5 --device cpu -o model.h5")
    assert lnltk(f"evaluate data.npz model.h5 --device {device}").json["test_accuracy"] > 0.9


@pytest.mark.parametrize("arrays", [blobs(noise=0.2), stripes()], ids=["features", "images"])
def test_streamed_rows_train_the_same_weights_as_resident_ones(arrays, monkeypatch):
    sessions = []
    for room in (2**30, 0):
        monkeypatch.setattr(inputs, "RESIDENT_HOST_BYTES", room)
        sessions.append(session_on("cpu", arrays, "ularef", epochs=3))
        sessions[-1].train()
    assert [each.method.run.inputs.is_resident for each in sessions] == [True, False]
    assert learned(sessions[0].checkpoint("train")) == learned(sessions[1].checkpoint("train"))


@pytest.mark.parametrize("arch", ["cnn", "fastnet"])
@pytest.mark.parametrize("side", [3, 7, 28])
def test_the_small_networks_predict_the_same_with_and_without_gradients(arch, side):
    network = session_on("cpu", stripes(side=side), "ce", arch=arch).method.network()
    images = torch.randn(4, 3, side, side).contiguous(memory_format=torch.channels_last)
    with torch.no_grad():
        quick = network(images)
    assert torch.equal(quick, network(images))


@needs_gpu
@pytest.mark.parametrize("method", BUILT_IN)
def test_every_method_learns_features_on_the_gpu(method):
    session = session_on("cuda", blobs(gap=8), method, epochs=15)
    session.train()
    assert session.history[-1]["test_accuracy"] > 0.9


@needs_gpu
def test_augmentation_and_the_neighbour_search_agree_with_the_cpu():
    images, points = torch.tensor(stripes()["x_train"]), torch.tensor(blobs()["x_train"])
    for name, operation in OPERATIONS.items():
        amount = torch.full((len(images),), operation.strongest / 2)
        there = operation.apply(images.cuda(), amount.cuda()).cpu()
        differs = (there.int() - operation.apply(images, amount)).abs() > 1
        assert differs.float().mean() < 0.02, name
    found = [NeighbourIndex(each[:50]).nearest(each).cpu() for each in (points, points.cuda())]
    assert torch.equal(*found)


@needs_gpu
@pytest.mark.parametrize(
    ("method", "arch"), [("ce", "cnn"), ("unbiased", "cnn"), ("relabel", "fastnet")]
)
def test_a_step_never_waits_for_the_gpu(method, arch):
    settings = {"arch": arch, "compile": "never", "augment": "strong", "warmup_epochs": 1}
    session = session_on("cuda", stripes(rows=96), method, **settings)
    session.train(2)
    phase = next(session.method.phases(3))
    torch.cuda.set_sync_debug_mode("error")
    try:
        for batches in zip(*phase.batches, strict=True):
            phase.loss(*batches).backward()
            phase.optimisers[0].step()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@needs_gpu
@pytest.mark.parametrize("settings", [{"lr": 0.01}, {"arch": "fastnet"}], ids=["cnn", "fastnet"])
def test_networks_are_compiled_by_default_and_still_learn(settings):
    session = session_on("cuda", stripes(rows=96, noise=0), "ce", epochs=4, **settings)
    graphs = counters["stats"]["unique_graphs"]
    session.train()
    assert counters["stats"]["unique_graphs"] > graphs
    assert session.history[-1]["test_accuracy"] > 0.9
