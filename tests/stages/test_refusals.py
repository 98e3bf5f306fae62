"""Bad input exits 2 with one message, and leaves every file as it was."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from lnltk.stages.detect import detect
from lnltk.stages.enhance import enhance
from lnltk.stages.ingest import ingest
from lnltk.stages.refine import refine
from lnltk.stages.train import warmup
from tests.data import blobs, with_candidates


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    for name, seed in (("d", 0), ("other", 1)):
        data, model = folder / f"{name}.h5", folder / f"{name}-model.h5"
        ingest(blobs(noise=0.3, seed=seed), data)
        warmup(data, model, settings={"epochs": 4, "hidden": 16})
        detect(data, folder / f"{name}-mask.h5", model=model)
    data, model = folder / "d.h5", folder / "d-model.h5"
    warmup(data, folder / "later.h5", until=2, settings={"epochs": 4, "hidden": 16})
    warmup(data, folder / "ce.h5", method="ce", settings={"epochs": 1, "hidden": 16})
    detect(data, folder / "ce-mask.h5", model=folder / "ce.h5")
    detect(data, folder / "margin.h5", model=model, score="margin")
    enhance(data, folder / "g.h5", model=model, mask=folder / "d-mask.h5")
    refine(data, folder / "labels.h5", model=model)
    np.savez(folder / "sets.npz", **with_candidates(blobs()))
    (folder / "cut.h5").write_bytes(data.read_bytes()[:3000])
    (folder / "text.h5").write_text("id,label")
    (folder / "out.h5").write_text("an earlier output")
    (folder / "broken.toml").write_text("lr = ")
    return folder


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train missing.h5 -o out.h5", "missing.h5 does not exist"),
        ("train cifar11 -o out.h5", "cifar11"),
        ("train cut.h5 -o out.h5", "cut short"),
        ("inspect text.h5", "not an lnltk artifact"),
        ("train d-mask.h5 -o out.h5", "is a mask artifact, but a dataset"),
        ("detect d.h5 --model d.h5 -o out.h5", "but a checkpoint"),
        ("detect d.h5 --model other-model.h5 -o out.h5", "another dataset"),
        ("detect d.h5 --model g.h5 -o out.h5", "enhanced model"),
        ("detect d.h5 -o out.h5", "--model"),
        ("detect d.h5 --model d-model.h5 --score luck -o out.h5", "entropy"),
        ("enhance d.h5 --model d-model.h5 --mask other-mask.h5 -o out.h5", "another dataset"),
        ("enhance d.h5 --model later.h5 --mask d-mask.h5 -o out.h5", "not made from"),
        ("enhance d.h5 --model ce.h5 --mask ce-mask.h5 -o out.h5", "ULAREF's"),
        ("refine d.h5 --model d-model.h5 --enhanced g.h5 -o out.h5", "needs --mask"),
        (
            "refine d.h5 --model d-model.h5 --mask margin.h5 --enhanced g.h5 -o out.h5",
            "not made from",
        ),
        (
            "refine d.h5 --model d-model.h5 --mask d-mask.h5 --enhanced later.h5 -o out.h5",
            "not an enhanced",
        ),
        ("train d.h5 --from later.h5 --labels labels.h5 -o out.h5", "not made from"),
        ("train other.h5 --method ce --labels labels.h5 -o out.h5", "another dataset"),
        ("train d.h5 --method ularef --labels labels.h5 -o out.h5", "--method ce"),
        ("train d.h5 --from later.h5 --method ce -o out.h5", "trained with ularef"),
        ("train d.h5 --from later.h5 --arch linear -o out.h5", "arch is fixed"),
        ("train d.h5 --from later.h5 --until 2 -o out.h5", "done already"),
        ("train d.h5 --epochs 2 --until 3 -o out.h5", "Raise --epochs"),
        ("train d.h5 --method magic -o out.h5", "ularef"),
        ("train sets.npz --method dividemix -o out.h5", "candidate sets"),
        ("train d.h5 --arch cnn -o out.h5", "needs images"),
        ("train d.h5 --arch resnet3000 -o out.h5", "Unknown architecture"),
        ("train d.h5 --set epoch=3 -o out.h5", "Did you mean 'epochs'"),
        ("train d.h5 --set lr=-1 -o out.h5", "lr=-1"),
        ("train d.h5 --set lr=nan -o out.h5", "lr=nan"),
        ("train d.h5 --set lr -o out.h5", "key=value"),
        ("train d.h5 --set select=val_true -o out.h5", "--val-fraction"),
        ("train d.h5 --recipe ularef-lots -o out.h5", "ularef-lost"),
        ("train d.h5 --recipe broken.toml -o out.h5", "broken.toml"),
        ("train d.h5 --device abacus -o out.h5", "abacus"),
        ("train d.h5 -o d.h5", "both an input and the output"),
        ("train d.h5 --from later.h5 -o ./later.h5", "both an input and the output"),
        ("train d.h5 -o .", "not a regular file"),
        ("train d.h5 -o d.h5/model.h5", "cannot write"),
        ("evaluate d.h5 labels.h5 -o labels.h5", "both an input and the output"),
        ("evaluate d.h5 other-mask.h5", "another dataset"),
        ("evaluate d.h5 d.h5", "is a dataset"),
        ("export d-mask.h5 -o out.h5", ".csv"),
        ("ingest d.h5 -o out.h5 --val-fraction 0.6 --test-fraction 0.4", "sum to under 1"),
        ("corrupt d.h5 -o out.h5", "Say what to corrupt"),
        ("corrupt d.h5 -o out.h5 --noise symmetric", "--rate"),
        ("corrupt d.h5 -o out.h5 --noise symmetric --rate 40", "0 to 1"),
        ("corrupt d.h5 -o out.h5 --noise pink --rate 0.4", "symmetric"),
        ("corrupt digits -o out.h5 --noise uniform --rate 0.4 --link", "ingest"),
    ],
)
def test_refusal(made, tmp_path, refused, command, message):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    assert message in refused(command)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_no_silent_cpu_run(refused):
    assert "--device cpu" in refused("train digits -o m.h5 --device cuda")


def test_a_diverging_run_says_where_and_writes_nothing(lnltk):
    flags = "--method ce --set optimiser=sgd --set lr=1e12"
    assert "epoch 1, step" in lnltk(f"train digits -o m.h5 {flags}", status=1).err
    assert not list(Path().iterdir())
