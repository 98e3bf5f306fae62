"""Unfreezing, compiling, float16, and what a run takes of its machine."""

import os

import pytest
import torch
from torch import nn

from lnltk import cpus
from lnltk.models import Network
from lnltk.settings import Settings
from lnltk.stages import resume
from lnltk.stages.session import Session
from lnltk.training import devices
from tests.data import blobs, start


def test_a_layer_that_is_unfrozen_in_mid_run_trains():
    session = start(blobs(), "ce", optimiser="sgd", epochs=2)
    weight = session.method.network().body[1].weight.requires_grad_(False)
    session.train(1)
    before = weight.requires_grad_(True).clone()
    session.train(2)
    assert not torch.equal(before, weight)


def test_each_compiled_network_has_its_own_cache(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function: function)
    networks = [Network(nn.Identity(), 2, 2) for _ in range(2)]
    for network in networks:
        network.compile_body()
        assert network(torch.ones(1, 2)).shape == (1, 2)
    assert networks[0]._run.__code__ != networks[1]._run.__code__


@pytest.mark.parametrize(
    ("capability", "arch", "precision"),
    [((7, 5), "cnn", "float16"), ((7, 5), "mlp", "float32"), ((6, 1), "cnn", "float32")],
)
def test_a_gpu_without_bfloat16_uses_float16(monkeypatch, capability, arch, precision):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    chosen = devices.arithmetic(Settings(arch=arch, compile="never"), torch.device("cuda"))
    assert chosen["precision"] == precision


@pytest.mark.parametrize("optimiser", ["sgd", "adamw", "radam"])
def test_small_gradients_survive_float16(optimiser):
    settings = {"optimiser": optimiser, "lr": 1e4, "weight_decay": 0, "clip_norm": 1, "hidden": 8}
    session = start(blobs(), "gce", precision="float16", epochs=1, **settings)
    method, weight = session.method, session.method.network().body[1].weight
    method.optimisers["main"].param_groups[0]["lr"] = 1e4 if optimiser == "sgd" else 10
    before, loss = weight.clone(), method.loss
    method.loss = lambda batch: 1e-7 * loss(batch)
    session.train()
    assert not torch.equal(before, weight)


def test_the_inputs_budget_is_of_the_memory_that_is_free(monkeypatch):
    inputs = start(blobs(), "ce").method.run.inputs
    inputs.device = torch.device("cuda")
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (300, 8000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 150)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 50)
    assert inputs._room() == 100


def test_state_that_is_slow_to_copy_is_not_copied_every_epoch(tmp_path, monkeypatch):
    copies, checkpoint = [], Session.checkpoint

    def slow(session, stage):
        copies.append(session.epoch)
        return checkpoint(session, stage)

    # An epoch takes a second, and so does a copy.
    session = start(blobs(), "ce", epochs=30, batch_size=180)
    monkeypatch.setattr(Session, "checkpoint", slow)
    monkeypatch.setattr(resume.time, "monotonic", lambda: session.epoch + len(copies))
    resume.train_resumably(session, "train", 30, tmp_path / "model.h5")
    assert copies == [1, 20, 30]


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "16"}, 4),
        ({"SLURM_CPUS_ON_NODE": "16", "LOCAL_WORLD_SIZE": "2"}, 8),
        ({"SLURM_CPUS_ON_NODE": "128"}, 64),
        ({"SLURM_CPUS_PER_TASK": ""}, 64),
    ],
)
def test_threads_stay_within_a_slurm_allocation(monkeypatch, variables, count):
    monkeypatch.setattr(os, "environ", dict(variables))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    threads = [64]
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads[-1])
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    devices.choose_device("cpu")
    cpus.limit_threads()
    assert threads[-1] == int(os.environ.get("OMP_NUM_THREADS", 64)) == count
