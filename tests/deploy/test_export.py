"""The manual's own lines serve each export, where neither lnltk nor torch can be imported."""

import json
import pickle
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image

import lnltk as package
from lnltk.artifacts import Checkpoint
from tests.encoders import texts_about

MANUAL = (Path(__file__).parents[2] / "docs/deploy.md").read_text(encoding="utf-8")
TEXTS, IMAGES, TABLES = re.findall(r"```python\n(from model_onnx.*?)```", MANUAL, re.DOTALL)
BEFORE = """
import json, pickle, sys
class Absent:
    def find_spec(name, *_):
        if name in {absent}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
"""
AFTER = "print(json.dumps(model.predict(pickle.load(sys.stdin.buffer))))"
CLASSES = np.arange(80) % 2
QUICK = {"settings": {"epochs": 3}}


def assert_serves_as_predicted(lines, rows, **named):
    requires = package.export("m.h5", "model.onnx", **named)["requires"]
    assert Path(package.__file__).parent.as_posix().encode() not in Path("model.onnx").read_bytes()
    optional = {
        "pillow": "PIL",
        "scikit-learn": "sklearn",
        "pandas": "pandas",
        "tokenizers": "tokenizers",
    }
    absent = [
        "lnltk",
        "torch",
        "h5py",
        "onnx",
        *(optional[each] for each in optional.keys() - requires),
    ]
    program = BEFORE.format(absent=absent) + lines + AFTER
    done = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(rows), capture_output=True
    )
    assert (done.returncode, done.stderr.decode()) == (0, "")
    served = pd.DataFrame(json.loads(done.stdout.splitlines()[-1]))
    expected = package.predict("m.h5", rows, **named)
    assert served["label"].tolist() == expected["label"].tolist()
    for column in ("probability", "off_topic_score"):
        np.testing.assert_allclose(served[column].astype(float), expected[column], atol=1e-3)
    assert expected["probability"].std() > 0.01
    return requires


def save_photos(rng):
    """Some are turned by their EXIF data, and some are partly transparent."""
    paths, exif = [f"photos/{k}/{row}.png" for row, k in enumerate(CLASSES)], Image.Exif()
    for row, path in enumerate(paths):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(128, size=(12, 9 + row % 5, 3 + (row % 3 == 0)), dtype=np.uint8)
        pixels[:6, :, CLASSES[row]] += 127
        exif[0x0112] = 1 + row % 8
        Image.fromarray(pixels).save(path, exif=exif)
    Image.new("L", (5, 7)).save("photo.png")
    return paths


def test_texts_through_a_tuned_encoder(lnltk, tiny_text_encoder):
    texts = texts_about(CLASSES, rng := np.random.default_rng(0))
    package.ingest(pd.DataFrame({"text": texts, "label": CLASSES}), "raw.h5")
    package.embed("raw.h5", "e.h5", encoder=tiny_text_encoder)
    package.train("e.h5", "m.h5", **QUICK)
    model, named = Checkpoint.load("m.h5"), {"text_encoder": tiny_text_encoder}
    tuned = {"embeddings.LayerNorm.weight": rng.normal(1, 0.3, 32).astype(np.float16)}
    model.preprocessing["embedding"]["text_weights"] = tuned
    model.save("m.h5")
    requires = assert_serves_as_predicted(TEXTS, [*texts, "", None, "w1 " * 500], **named)
    assert requires == ["numpy", "onnxruntime", "tokenizers"]
    model = runpy.run_path("model_onnx.py")["Model"]("model.onnx")
    expected = model.predict(list(texts[:3]))
    assert model.predict(iter(texts[:3])) == model.predict({"text": texts[:3]}) == expected
    assert model.predict([pd.NaT, pd.NA, np.nan, 12.0]) == model.predict(["", "", "", "12"])


def test_a_network_on_pixels(lnltk, refused):
    paths = save_photos(np.random.default_rng(0))
    settings = {"epochs": 1, "image_size": 8, "resize_to": 10}
    package.train("photos", "m.h5", method="ce", arch="linear", settings=settings)
    Path("model_onnx.py").write_text("mine")
    assert "would be overwritten" in refused("export m.h5 -o model.onnx")
    Path("model_onnx.py").unlink()
    rows = [*paths, Path(paths[0]).read_bytes(), Image.open(paths[5]).copy()]
    assert assert_serves_as_predicted(IMAGES, rows) == ["numpy", "onnxruntime", "pillow"]
    model = package.load("m.h5")
    with Path(paths[0]).open("rb") as file:
        assert model.predict(file).equals(model.predict(rows[-2]))


@pytest.fixture
def tiny_encoders(monkeypatch):
    def tiny(name, pretrained, create=timm.create_model, **options):
        torch.manual_seed(0)
        return create(name, embed_dim=12, depth=1, num_heads=2, init_values=1.0, **options)

    monkeypatch.setattr(timm, "create_model", tiny)


def test_an_encoder_with_a_crop_of_its_own(lnltk, tiny_encoders):
    paths, name = save_photos(np.random.default_rng(0)), "vit_tiny_patch16_224"
    package.embed("photos", "e.h5", encoder=name, size=16)
    package.train("e.h5", "m.h5", method="ce", **QUICK)
    assert Checkpoint.load("m.h5").preprocessing["embedding"]["resize_to"] == 18
    assert_serves_as_predicted(IMAGES, paths, encoder=name)


def test_a_table_with_every_kind_of_column(lnltk, mixed, tiny_encoders):
    rng = np.random.default_rng(0)
    frame = mixed[:80].assign(photo=save_photos(rng))
    frame = frame.assign(price=[f"${1000 * each:,.2f}" for each in frame.pop("income")])
    frame = frame.drop(columns="size").assign(shop=rng.choice([11, 12], 80))
    for column in ("price", "city", "seen", "review", "shop"):
        frame.loc[rng.random(80) < 0.3, column] = None
    package.ingest(frame, "raw.h5", role={"shop": "category"})
    package.embed("raw.h5", "e.h5", size=14)
    package.train("e.h5", "m.h5", **QUICK)
    rows = frame.drop(columns="label").rename(columns={"city": "CITY"})
    rows.loc[0, ["CITY", "price"]] = "Lima", "unknown"
    requires = assert_serves_as_predicted(TABLES.replace('"city"', '"shop": 11, "city"'), rows)
    assert requires == ["numpy", "onnxruntime", "pandas", "pillow", "pyarrow", "scikit-learn"]
    model = runpy.run_path("model_onnx.py")["Model"]("model.onnx")
    assert model.predict(rows.iloc[1]) == model.predict(rows[1:2])
