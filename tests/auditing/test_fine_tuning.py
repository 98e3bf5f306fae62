"""`audit --fine-tune`, with encoders that are tiny and untrained, and so need a far higher rate."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import lnltk as toolkit
from lnltk.artifacts import Checkpoint
from lnltk.auditing.model import fine_tuning, tuned_parts
from lnltk.stages import tuning
from tests.encoders import WORDS, save_text_encoder


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_text_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def rate(monkeypatch):
    settings = tuned_parts.Part.settings

    def use(factor):
        changes = {"backbone_lr_factor": factor, "frozen_share": 0}
        monkeypatch.setattr(tuned_parts.Part, "settings", lambda *a: settings(*a) | changes)

    monkeypatch.setattr(fine_tuning, "_MOST_PASSES", 2)
    use(30)
    return use


def texts(rows, seed):
    """One word in ten decides the class, which the mean of random vectors hardly shows."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, rows)
    words = [rng.permutation([WORDS[each], *rng.choice(WORDS[2:], 9)]) for each in labels]
    return pd.DataFrame({"text": map(" ".join, words), "label": np.array(["no", "yes"])[labels]})


def accuracy(model, encoder):
    new = texts(300, 1)
    return (toolkit.predict(model, new[["text"]], text_encoder=encoder).label == new.label).mean()


def test_a_killed_run_resumes_and_the_folder_remembers(lnltk, encoder, rate, monkeypatch):
    texts(400, 0).to_csv("t.csv", index=False)
    command = f"audit t.csv --label label --text-encoder {encoder} -o"
    lnltk(f"{command} whole")
    frozen = accuracy("whole/model.h5", encoder)
    lnltk(f"{command} whole --fine-tune")
    assert json.loads(Path("whole/summary.json").read_text())["fine_tuned"]
    assert accuracy("whole/model.h5", encoder) > frozen + 0.05

    monkeypatch.setattr(tuning, "_STEPS_BETWEEN_SAVES", {"cpu": 8})
    lnltk(f"{command} whole")
    phases, epochs = tuning._Pass.phases, []

    def killed_once(self, epoch):
        epochs.append(epoch)
        if len(epochs) == 5:
            raise KeyboardInterrupt
        return phases(self, epoch)

    monkeypatch.setattr(tuning._Pass, "phases", killed_once)
    lnltk(f"{command} parts --fine-tune", status=130)
    lnltk(f"{command} parts --fine-tune")
    assert epochs == [1, 2, 3, 1, 2, 2, 3]
    assert Path("parts/model.h5").read_bytes() == Path("whole/model.h5").read_bytes()
    assert not list(Path("parts").glob(".*"))

    lnltk(f"{command} whole --no-fine-tune")
    assert "text_weights" not in Checkpoint.load("whole/model.h5").preprocessing["embedding"]


def test_harmful_tuning_leaves_the_frozen_model(encoder, rate, brief_training):
    rate(1e7)
    frame, options = texts(200, 0), {"label": "label", "text_encoder": encoder}
    tuned, frozen = (toolkit.audit(frame, **options, fine_tune=each) for each in (True, False))
    assert tuned.summary["fine_tuned"] is False
    assert tuned.model.content_hash == frozen.model.content_hash


def test_the_encoder_that_is_measured_has_learnt_no_drawn_check(encoder, rate, monkeypatch):
    frame, passes, run = texts(400, 0), [], tuning.TuningPass.run
    monkeypatch.setattr(tuning.TuningPass, "run", lambda *a: passes.append(a[0]) or run(*a))
    result = toolkit.audit(frame, label="label", text_encoder=encoder, fine_tune=True, batch=40)
    drawn, unchecked = result.next_rows, result.probs
    result = result.learn({row: frame.label[row] for row in drawn})
    _, low, high = result.model_accuracy
    assert low <= accuracy(result.model, encoder) <= high
    first, second = passes
    assert not np.isin(drawn, first.rows).any()
    np.testing.assert_array_equal(first.probs, unchecked)
    assert np.isin(drawn, second.rows).all()
    np.testing.assert_array_equal(second.probs, result.probs)


def test_images_get_the_tuned_encoder_only_if_the_head_needs_it(embedded, rate, monkeypatch):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 400)
    # Each class has a tint or its opposite, so no linear head can tell them apart.
    tints = np.array([[40, -40, 0], [20, 20, -40]])[labels] * rng.choice([-1, 1], (400, 1))
    images = (115 + tints[:, None, None] + rng.normal(0, 10, (400, 28, 28, 3))).astype(np.uint8)
    assert not toolkit.audit(images, labels, size=28, fine_tune=True).summary["fine_tuned"]

    def linear_head(self, embedded, probs):
        rows = np.flatnonzero(self.is_free)
        probe = self.probe(fine_tuning.read(embedded, rows), probs[rows])
        features = torch.tensor(fine_tuning.read(embedded, self.validation))
        return (features - probe.centre) / probe.scale @ probe.weight.T + probe.bias

    monkeypatch.setattr(fine_tuning.TuningRows, "head_logits", linear_head)
    result = toolkit.audit(images, labels, size=28, fine_tune=True)
    assert result.summary["fine_tuned"]
    assert (result.predict(images).label == labels).mean() > 0.9


def test_a_table_has_nothing_to_tune(refused, lnltk, mixed):
    mixed.drop(columns="review").to_csv("t.csv", index=False)
    assert "no encoder" in refused("audit t.csv --label label -o out --fine-tune")
