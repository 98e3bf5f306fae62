"""A text's words and a second encoder, as further evidence."""

import logging
import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from lnltk import audit, embed, ingest
from lnltk.errors import InputError
from lnltk.features import encoders
from lnltk.features.encoders import DEFAULT_TEXT_ENCODER, SECOND_TEXT_ENCODER

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")


@pytest.fixture(autouse=True)
def _with_default_encoders(monkeypatch):
    monkeypatch.setattr("lnltk.features.plan.find_spec", lambda name: name)


class Encoder:
    """Only the second one sees whether a text's number is even."""

    def __init__(self, name, seen):
        self.name, self.seen = name, seen.setdefault(name, [])

    def encode(self, texts):
        self.seen += texts
        seeds = [zlib.crc32(f"{self.name} {text}".encode()) for text in texts]
        rows = np.array([np.random.default_rng(seed).normal(size=64) for seed in seeds], np.float32)
        if self.name == SECOND_TEXT_ENCODER:
            rows[:, :16] += 3 * np.array([int(text.split()[-1]) % 2 for text in texts])[:, None]
        return rows


@pytest.fixture
def seen(monkeypatch):
    texts = {}
    monkeypatch.setattr(
        encoders,
        "planned_text_encoder",
        lambda plan, *_, **__: Encoder(plan["text_encoder"], texts),
    )
    return texts


def tickets(count, in_words=False):
    truth = np.arange(count) % 2
    labels = truth ^ (np.arange(count) % 13 == 0)
    kinds = np.array(["refund", "parcel"])[truth * in_words]
    texts = [f"what about the {kind} that has number {at}" for at, kind in enumerate(kinds)]
    return pd.DataFrame({"text": texts, "label": labels}), labels != truth


def test_the_second_encoder_finds_what_the_first_cannot_and_embeds_each_row_once(seen, tmp_path):
    frame, is_wrong = tickets(260)
    audit(frame[:200], role={"text": "text"}, out=tmp_path / "out")
    result = audit(frame, role={"text": "text"}, out=tmp_path / "out")
    assert average_precision_score(is_wrong, result.p_wrong) > 0.95
    assert result.flagged.sum() > is_wrong.sum() / 2
    assert sorted(seen[SECOND_TEXT_ENCODER]) == sorted(frame["text"])
    assert result.model.preprocessing["embedding"]["text_encoder"] == DEFAULT_TEXT_ENCODER


def test_a_batch_is_judged_by_its_reference_s_second_encoder(seen, tmp_path):
    audit(tickets(260)[0], role={"text": "text"}, out=tmp_path / "out")
    batch = audit(tickets(274)[0][260:], reference=tmp_path / "out")
    assert sorted(np.argsort(batch.p_wrong)[-2:]) == [0, 13]


def test_a_dataset_from_embed_is_judged_as_its_table_is(seen, tmp_path):
    frame = tickets(100, in_words=True)[0]
    ingest(frame, tmp_path / "raw.h5", role={"text": "text"})
    embed(tmp_path / "raw.h5", tmp_path / "e.h5")
    expected = audit(frame, role={"text": "text"}).p_wrong
    np.testing.assert_array_equal(audit(tmp_path / "e.h5").p_wrong, expected)


def test_a_named_encoder_is_joined_by_the_words_alone(seen):
    frame, is_wrong = tickets(260, in_words=True)
    result = audit(frame, role={"text": "text"}, text_encoder=DEFAULT_TEXT_ENCODER)
    assert list(seen) == [DEFAULT_TEXT_ENCODER]
    assert (result.flagged != is_wrong).sum() <= 2


def test_an_audit_goes_on_if_the_second_encoder_cannot_be_had(monkeypatch, caplog):
    def load(plan, *_, **__):
        if plan["text_encoder"] == SECOND_TEXT_ENCODER:
            raise InputError("It could not be downloaded.")
        return Encoder(plan["text_encoder"], {})

    monkeypatch.setattr(encoders, "planned_text_encoder", load)
    with caplog.at_level(logging.WARNING, "lnltk"):
        assert audit(tickets(260, in_words=True)[0], role={"text": "text"}).flagged.any()
    assert "could not be downloaded" in caplog.text
