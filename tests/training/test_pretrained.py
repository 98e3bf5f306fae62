"""Pretrained networks by their hub names, under the methods."""

import logging
import runpy

import numpy as np
import pandas as pd
import pytest
import torch
from huggingface_hub import constants

from lnltk.artifacts import Checkpoint
from lnltk.methods import BUILT_IN
from lnltk.models import own
from lnltk.models.text_backbones import text_model
from lnltk.quiet import quiet_libraries
from lnltk.settings import Settings
from lnltk.stages.ingest import open_dataset
from lnltk.stages.session import Session
from lnltk.training.augment.text import text_view
from tests.encoders import WORDS, save_text_encoder


@pytest.fixture(scope="module")
def arch(tmp_path_factory):
    own.permit(name := save_text_encoder(tmp_path_factory.mktemp("encoder")))
    return name


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 48)
    texts = [" ".join(rng.choice(WORDS[9 * k :][:9], rng.integers(4, 20))) for k in labels]
    return pd.DataFrame({"text": texts, "label": labels})


@pytest.fixture(scope="module")
def dataset(frame):
    return open_dataset(frame)


def start(dataset, arch, method="ce", **settings):
    return Session.start(dataset, method, {"arch": arch, "epochs": 2} | settings, 0, "cpu")


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_method_trains_a_text_model(dataset, arch, method):
    session = start(dataset, arch, method)
    session.train()
    body = session.method.network(session.method.predictors[0]).body.network
    pairs = zip(body.parameters(), text_model(arch).body.parameters(), strict=True)
    assert any(not torch.equal(*each) for each in pairs)


def test_the_body_is_the_models_own(dataset, frame, arch):
    from sentence_transformers import SentenceTransformer

    method = start(dataset, arch, precision="float32").method
    ours = method.run.inputs.map(method.network().body.network)
    np.testing.assert_allclose(ours, SentenceTransformer(arch).encode([*frame.text]), atol=1e-5)


def test_the_backbone_learns_more_slowly_and_its_lower_part_not_at_all(dataset, arch):
    session = start(dataset, arch, frozen_share=0.5, backbone_lr_factor=0.01, epochs=1)
    network = session.method.network()
    before = {name: each.clone() for name, each in network.named_parameters()}
    session.train()
    moved = {name: (each - before[name]).abs().max() for name, each in network.named_parameters()}
    layer = "body.network.transformer.encoder.layer.0"
    assert moved[f"{layer}.attention.self.value.weight"] == 0
    assert 0 < moved[f"{layer}.output.dense.weight"] < moved["head.weight"] / 20


def test_the_rate_warms_up_and_decays_by_step():
    settings = Settings(epochs=2, schedule="linear", lr_warmup=0.25)
    factors = [
        settings.lr_factor(e) * settings.step_factor(e, s, 4) for e in (1, 2) for s in (0, 3)
    ]
    assert factors == pytest.approx([15 / 64, 9 / 16, 7 / 16, 1 / 16])


def test_a_view_is_a_window_with_tokens_left_out_in_order():
    torch.manual_seed(0)
    ids = torch.tensor([[*range(20)], [7, *[-1] * 19]]).repeat(200, 1)
    views = text_view(ids, 8, 0.25)
    assert (views[1::2] == ids[1::2, :8]).all()
    kept = [each[each >= 0] for each in views[::2]]
    assert all((each.diff() > 0).all() and each[-1] - each[0] < 8 for each in kept)
    assert torch.cat(kept).unique().numel() == 20
    assert np.mean([len(each) for each in kept]) == pytest.approx(6, abs=0.3)


def test_a_checkpoint_predicts_but_cannot_choose_what_is_loaded(lnltk, frame, arch, monkeypatch):
    frame.to_csv("t.csv", index=False)
    lnltk(f"train t.csv -o m.h5 --method ce --epochs 1 --arch {arch}")
    assert Checkpoint.load("m.h5").provenance.settings["pretrained"]
    monkeypatch.setattr(own, "_typed", set())
    assert "--arch" in lnltk("predict m.h5 t.csv -o p.csv", status=2).err
    lnltk(f"predict m.h5 t.csv -o p.csv --arch {arch}")
    assert (pd.read_csv("p.csv").label == frame.label).mean() > 0.9
    frame.assign(text=frame.text + " " + frame.text).to_csv("new.csv", index=False)
    assert lnltk(f"evaluate new.csv m.h5 --arch {arch}").json["test_accuracy"] > 0.9


def test_an_export_predicts_as_the_checkpoint_does(lnltk, frame, arch):
    frame.assign(more=frame.text[::-1].to_numpy()).to_csv("t.csv", index=False)
    lnltk(f"train t.csv -o m.h5 --method ce --epochs 1 --arch {arch}")
    lnltk(f"predict m.h5 t.csv -o p.csv --arch {arch}")
    lnltk(f"export m.h5 -o m.onnx --arch {arch}")
    served = runpy.run_path("m_onnx.py")["Model"]("m.onnx").predict(pd.read_csv("t.csv"))
    found = [each["probability"] for each in served]
    np.testing.assert_allclose(found, pd.read_csv("p.csv").probability, atol=1e-4)


def test_a_missing_folder_is_not_blamed_on_the_connection(frame, refused):
    frame.to_csv("texts.csv", index=False)
    assert "no model folder" in refused("train texts.csv -o model.h5 --arch ./absent")


@pytest.mark.parametrize("is_offline", [True, False])
def test_the_hub_is_reported_out_of_reach_only_if_it_was_wanted(is_offline, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", is_offline)
    with quiet_libraries():
        warns = logging.getLogger("huggingface_hub.hf_api").isEnabledFor(logging.WARNING)
    assert warns != is_offline
