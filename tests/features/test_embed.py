"""Encoders are tiny and untrained here, so that nothing is downloaded."""

import signal
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image

from lnltk.artifacts import Dataset
from lnltk.features import embedding, image_network, image_runner
from lnltk.features.encoders import ImageEncoder
from lnltk.stages.predict import predict
from lnltk.stages.train import train

COLOURS = {"blue": (10, 20, 200), "red": (220, 30, 10)}


@pytest.fixture
def encoder(monkeypatch):
    create = timm.create_model

    def tiny(name, pretrained, **options):
        torch.manual_seed(0)
        return create(name, embed_dim=12, depth=1, num_heads=2, **options)

    monkeypatch.setattr(timm, "create_model", tiny)
    monkeypatch.setattr(image_network, "has_fast_bfloat16", lambda device: False)
    return tiny


@pytest.fixture
def photos(tmp_path):
    for name, colour in COLOURS.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(10):
            image = Image.new("RGB", (20 + number, 20), tuple(each + number for each in colour))
            image.save(tmp_path / "photos" / name / f"{number}.png")


@pytest.fixture
def text_model(monkeypatch):
    def model(name, device):
        return SimpleNamespace(encode=lambda texts, **_: [[len(t), t.count("a")] for t in texts])

    module = SimpleNamespace(SentenceTransformer=model, __spec__=ModuleSpec("stand-in", None))
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)


def test_features_are_the_encoders_own(lnltk, encoder, photos):
    lnltk("embed photos -o e.h5")
    dataset = Dataset.load("e.h5")
    assert (dataset.images, dataset.provenance.settings["size"]) == (None, 168)
    network = encoder(dataset.provenance.settings["encoder"], False, num_classes=0).eval()
    network.set_input_size(168)
    mean, deviation = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
    pixel = (torch.tensor(COLOURS["red"]) / 255 - mean) / deviation
    expected = network(pixel.view(1, 3, 1, 1).expand(1, 3, 168, 168))[0].detach()
    np.testing.assert_allclose(dataset.features[10], expected, atol=1e-5)


def test_predict_embeds_new_images_alike(lnltk, encoder, photos):
    lnltk("embed photos -o e.h5 --size 28")
    train("e.h5", "m.h5", method="ce", settings={"epochs": 2})
    pd.testing.assert_frame_equal(predict("m.h5", "photos"), predict("m.h5", "e.h5"))
    one = predict("m.h5", "photos/red/0.png")
    assert one["probability"][0] == pytest.approx(predict("m.h5", "e.h5")["probability"][10], 1e-3)
    lnltk("embed photos -o other.h5 --size 42")
    assert "made otherwise" in lnltk("predict m.h5 other.h5 -o p.csv", status=2).err


def test_an_image_that_repeats_is_embedded_once(lnltk, embedded):
    pixels = np.random.default_rng(0).integers(256, size=(3, 8, 8, 3), dtype=np.uint8)
    np.savez("a.npz", x_train=pixels[[2, 0, 2, 1, 0]], y_train=[0, 1, 0, 1, 1])
    lnltk("embed a.npz -o e.h5 --size 28")
    features = Dataset.load("e.h5").features
    assert sum(embedded) == len(np.unique(features, axis=0)) == 3
    np.testing.assert_array_equal(features[[0, 1]], features[[2, 4]])


def test_other_columns_stay_beside_the_embeddings(lnltk, encoder, photos, text_model):
    frame = pd.DataFrame(
        {
            "file": [f"photos/{name}/{number}.png" for name in COLOURS for number in range(10)],
            "note": [f"this is what it says {'a' * number}" for number in range(20, 0, -1)],
            "weight": np.linspace(0, 1, 20),
            "label": np.repeat(list(COLOURS), 10),
        }
    )
    frame.to_csv("t.csv", index=False)
    lnltk("embed t.csv -o e.h5 --size 28")
    features = Dataset.load("e.h5").features
    assert features.shape == (20, 1 + 2 + 12)
    np.testing.assert_allclose(features[:, 0], np.linspace(-1, 1, 20), atol=1e-6)
    assert features[:, 1].tolist() == frame["note"].str.len().tolist()
    train("e.h5", "m.h5", method="ce", settings={"epochs": 1})
    pd.testing.assert_frame_equal(predict("m.h5", "t.csv"), predict("m.h5", "e.h5"))


def test_refusals(refused, encoder, photos, monkeypatch):
    assert "no images or text" in refused("embed digits -o e.h5")
    assert "such as 28" in refused("embed photos -o e.h5 --size 30")
    assert "Unknown encoder" in refused("embed photos -o e.h5 --encoder nonesuch")

    def unreachable(*args, **kwargs):
        raise ConnectionError("no network")

    monkeypatch.setattr(timm, "create_model", unreachable)
    assert "could not be loaded (no network)" in refused("embed photos -o e.h5")

    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    notes = [f"these are several words {number}" for number in range(20)]
    pd.DataFrame({"note": notes, "label": [0, 1] * 10}).to_csv("t.csv", index=False)
    assert "lnltk[text]" in refused("embed t.csv -o e.h5")


def test_a_stopped_embedding_goes_on_from_its_last_chunk(lnltk, encoder, photos, monkeypatch):
    monkeypatch.setitem(image_runner._BATCH_PIXELS, "cpu", 2 * 28**2)
    monkeypatch.setattr(embedding, "_BATCHES_PER_CHUNK", 3)
    command, encode, seen = "embed photos --size 28 --device cpu -o", ImageEncoder.encode, []
    lnltk(f"{command} whole.h5")

    def counted(self, images, bfloat16):
        seen.append(len(images))
        if len(seen) == 8:
            signal.raise_signal(signal.SIGTERM)
        return encode(self, images, bfloat16)

    monkeypatch.setattr(ImageEncoder, "encode", counted)
    lnltk(f"{command} data.h5", status=143)
    lnltk(f"{command} data.h5")
    assert sum(seen[8:]) == 20 - 12
    assert Path("data.h5").read_bytes() == Path("whole.h5").read_bytes()
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("name", ["vit_tiny_patch16_224", "timm/vit_tiny_patch16_224"])
def test_images_are_cropped_as_the_encoders_card_says(lnltk, encoder, name):
    images = np.random.default_rng(0).integers(256, size=(6, 36, 36, 3), dtype=np.uint8)
    np.savez("data.npz", x_train=images, y_train=np.arange(6) % 2)
    lnltk(f"embed data.npz -o e.h5 --encoder {name} --size 32")
    network = encoder("vit_tiny_patch16_224", False, num_classes=0).eval()
    network.set_input_size(32)
    assert network.pretrained_cfg["crop_pct"] == 0.9
    expected = network(torch.tensor(images[:, 2:34, 2:34] / 127.5 - 1).float().permute(0, 3, 1, 2))
    np.testing.assert_allclose(Dataset.load("e.h5").features, expected.detach(), atol=1e-4)

    stored = {"encoder": name, "size": 32}  # from before plans had a crop
    runner = image_runner.planned_image_encoder(stored, "cpu", exact=True)
    whole = np.stack([Image.fromarray(each).resize((32, 32)) for each in images])
    np.testing.assert_allclose(runner.encode(images, range(6)), runner.run(whole), atol=1e-5)
