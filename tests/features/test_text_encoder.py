import sys

import numpy as np
import pytest
import torch

from lnltk import InputError
from lnltk.features.encoders import load_text_encoder, planned_text_encoder
from lnltk.features.runtime import cache
from lnltk.features.windows import spans
from lnltk.training import devices
from tests.encoders import WINDOW, WORDS

CPU = torch.device("cpu")
TEXTS = [" ".join(WORDS[size : 2 * size]) for size in (3, 0, 14, 3, 7)]


@pytest.fixture(scope="module")
def name(tiny_text_encoder):
    return tiny_text_encoder


@pytest.fixture(scope="module")
def reference(name):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, device="cpu").encode


def cosines(ours, theirs):
    return (ours * theirs).sum(-1) / np.linalg.norm(ours, axis=-1) / np.linalg.norm(theirs, axis=-1)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_short_texts_get_the_models_own_embedding(name, reference, bfloat16, monkeypatch, capfd):
    monkeypatch.setattr(devices, "has_fast_bfloat16", lambda device: bfloat16)
    capfd.readouterr()
    encoder = load_text_encoder(name, CPU, prefix="")
    embedded = encoder.encode(TEXTS)
    assert capfd.readouterr().err == ""
    assert encoder.network is not None
    assert embedded.dtype == np.float32
    assert cosines(embedded, reference(TEXTS)).min() > 0.9995


def test_a_long_text_counts_whole_but_not_for_an_earlier_model(name, reference):
    halves = [" ".join(WORDS[:10]), " ".join(WORDS[50:60])]
    text = " ".join(halves)
    plan = {"text_encoder": name, "text_windows": 8, "text_prefix": "query: "}
    whole = reference([f"query: {each}" for each in halves]).mean(0)
    assert cosines(planned_text_encoder(plan, CPU).encode([text]), whole) > 0.9995
    first = planned_text_encoder({"text_encoder": name}, CPU).encode([text])
    assert cosines(first, reference([text])) > 0.9995 > cosines(first, whole)


def test_a_plan_may_read_only_the_two_ends_of_a_text(name, reference):
    plan = {"text_encoder": name, "text_windows": 2, "text_width": 4}
    ends = reference([" ".join(WORDS[:4]), " ".join(WORDS[36:40])]).mean(0)
    assert cosines(planned_text_encoder(plan, CPU).encode([" ".join(WORDS[:40])]), ends) > 0.9995


def test_windows_cover_a_text_or_are_spread_over_it():
    for length in range(8 * WINDOW):
        parts = [range(length)[each] for each in spans(length, WINDOW, 8)]
        assert set().union(*parts) == set(range(length))
        assert len({*map(len, parts)}) == 1
    assert spans(1000, 10, 3) == [slice(0, 10), slice(495, 505), slice(990, 1000)]


def test_tuned_weights_replace_the_pretrained_ones(name):
    key = "encoder.layer.0.output.LayerNorm.weight"
    assert not load_text_encoder(name, CPU, {key: np.zeros(32, np.float16)}).encode(TEXTS).any()
    for weights in ({key: np.zeros(3)}, {"other": np.zeros(32)}):
        with pytest.raises(InputError, match="do not fit"):
            load_text_encoder(name, CPU, weights)


def test_a_downloaded_encoder_is_converted_once(name, reference, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(cache, "folder_for", lambda *_: tmp_path / "converted")
    capfd.readouterr()
    exact = load_text_encoder(name, CPU, exact=True).encode(TEXTS)
    assert capfd.readouterr().err == ""
    np.testing.assert_allclose(exact, reference(TEXTS), atol=1e-5)

    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    for saturates in {cache.int8_saturates(), True}:
        monkeypatch.setattr(cache, "int8_saturates", lambda known=saturates: known)
        fast = load_text_encoder(name, CPU)
        together, alone = fast.encode(TEXTS), fast.encode(TEXTS[:1])
        assert 0 < abs(together - exact).max() < 1e-2
        np.testing.assert_allclose(alone[0], together[0], atol=1e-5)

    (tmp_path / "converted/float32.onnx").write_bytes(b"cut short")
    with pytest.raises(InputError, match="needs sentence-transformers"):  # to convert it again
        load_text_encoder(name, CPU, exact=True)
