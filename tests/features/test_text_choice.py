"""Text in any script, and which encoders are loaded."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lnltk import InputError, audit, predict
from lnltk.features import encoders
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import read_source

pytestmark = pytest.mark.usefixtures("brief_training")

LABELS = np.arange(120) % 2
TOPICS = {
    "arabic": ("كرة مباراة لاعب", "أسهم بنك سوق", "اليوم نحن جدا", " "),
    "chinese": ("足球 比赛 球员", "股票 银行 市场", "今天 我们 非常", ""),
    "hindi": ("किला काला कील", "कुल केला कोली", "आज हम बहुत", " "),
    "khmer": ("បាល់ ប្រកួត កីឡា", "ធនាគារ ទីផ្សារ លុយ", "ថ្ងៃនេះ យើង ណាស់", ""),
}


def sentences(script):
    *words, space = TOPICS[script]
    rng = np.random.default_rng(0)
    return [
        space.join([*rng.choice(words[k].split(), 2), *rng.choice(words[2].split(), 4)])
        for k in LABELS
    ]


@pytest.fixture
def loaded(monkeypatch):
    """Stand-ins that know one thing about a text: whether it ends in `!`."""
    names = []

    def model(name, device):
        names.append(name)
        return SimpleNamespace(
            encode=lambda texts, **_: [[len(each) % 5, each[-1] == "!"] for each in texts]
        )

    module = SimpleNamespace(SentenceTransformer=model, __spec__=ModuleSpec("stand-in", None))
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)
    return names


@pytest.mark.parametrize("script", TOPICS)
def test_word_features_tell_topics_apart(script):
    features = read_source(
        pd.DataFrame({"text": sentences(script), "label": LABELS}), SourceOptions()
    ).features
    direction = features[LABELS == 1].mean(0) - features[LABELS == 0].mean(0)
    assert (((features - features.mean(0)) @ direction > 0) == LABELS).all()


def test_an_encoder_has_to_beat_the_words(loaded):
    texts = sentences("arabic")
    assert (audit(texts, LABELS).p_wrong == audit(texts, LABELS, text_encoder="none").p_wrong).all()
    tone = np.arange(120) % 4 < 2
    result = audit(
        [text + "!" * int(is_loud) for text, is_loud in zip(texts, tone, strict=True)], tone
    )
    assert result.model.preprocessing["embedding"]["text_encoder"] == encoders.MULTILINGUAL_ENCODER
    assert set(loaded) == {encoders.MULTILINGUAL_ENCODER}


def test_a_checkpoint_alone_fetches_nothing(loaded, tmp_path, monkeypatch):
    from huggingface_hub import constants

    texts, model = sentences("arabic"), tmp_path / "model.h5"
    audit(texts, LABELS, text_encoder="some/model", out=tmp_path).predict(texts)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    loaded.clear()
    with pytest.raises(InputError, match="allow it with text_encoder='some/model'"):
        predict(model, texts)
    assert loaded == []
    assert len(predict(model, texts, text_encoder="some/model")) == 120

    weights = tmp_path / "hub/models--some--model/snapshots/main/model.safetensors"
    weights.parent.mkdir(parents=True)
    weights.touch()
    load, offline = encoders.load_text_encoder, []
    monkeypatch.setattr(
        encoders,
        "load_text_encoder",
        lambda *how, **more: offline.append(constants.HF_HUB_OFFLINE) or load(*how, **more),
    )
    predict(model, texts)
    assert offline == [True]
