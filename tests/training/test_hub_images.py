"""Pretrained image networks by their hub names, from a local cache of tiny random ones."""

import json

import numpy as np
import pytest
import timm
import torch
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import save_file

from lnltk.artifacts import Checkpoint
from lnltk.errors import InputError
from lnltk.models import build_network, own
from lnltk.models.pretrained import PretrainedBody
from lnltk.recipes import load_recipe
from lnltk.settings import DataProfile, Settings
from lnltk.stages.session import Session
from lnltk.training.predictor import Predictor
from tests.data import start, stripes

IMAGES = DataProfile(rows=100, classes=3, columns=0, has_candidates=False)
MEAN, STD = [0.2, 0.3, 0.4], [0.5, 0.6, 0.7]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The folder of `someone/net` in the hub's cache."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(own, "_typed", set())
    root = tmp_path / "models--someone--net"
    for folder in ("refs", "snapshots/0"):
        (root / folder).mkdir(parents=True)
    (root / "refs/main").write_text("0")
    return root / "snapshots/0"


def save_for_timm(folder):
    model = timm.create_model("test_resnet")
    save_file(model.state_dict(), folder / "model.safetensors")
    card = {"input_size": [3, 16, 16], "crop_pct": 0.8, "interpolation": "nearest"}
    card |= {"mean": MEAN, "std": STD, "classifier": "fc", "num_classes": 1000}
    config = {"architecture": "test_resnet", "pretrained_cfg": card}
    (folder / "config.json").write_text(json.dumps(config))
    return lambda images: model.eval().forward_head(model.forward_features(images), True)


def save_for_transformers(folder):
    from transformers import ResNetConfig, ResNetModel

    model = ResNetModel(ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])).eval()
    model.save_pretrained(folder)
    card = {"size": 16, "crop_pct": 0.8, "resample": 0, "image_mean": MEAN, "image_std": STD}
    (folder / "preprocessor_config.json").write_text(json.dumps(card))
    return lambda images: model(images).pooler_output.flatten(1)


@pytest.mark.parametrize(
    ("save", "arch"),
    [(save_for_timm, "hf-hub:someone/net"), (save_for_transformers, "someone/net")],
)
def test_a_hub_model_has_its_weights_and_its_own_preprocessing(repository, save, arch):
    embed, arrays = save(repository), stripes(rows=12)
    session = start(arrays, "ce", arch=arch, epochs=1, precision="float32")
    resized = [Image.fromarray(each).resize((20, 20), Image.NEAREST) for each in arrays["x_train"]]
    pixels = (np.stack(resized)[:, 2:18, 2:18] / 255 - MEAN) / STD
    expected = embed(torch.tensor(pixels).float().permute(0, 3, 1, 2)).detach()
    inputs, network = session.method.run.inputs, session.method.network()
    torch.testing.assert_close(inputs.map(network.body.network), expected, atol=1e-4, rtol=1e-3)
    session.train()
    checkpoint = session.checkpoint("train")
    (repository / "model.safetensors").unlink()  # a checkpoint has all the weights
    logits = Predictor(checkpoint, "cpu").logits(session.dataset, session.dataset.train_rows)
    torch.testing.assert_close(logits, session.method.logits())
    Session.restore(session.dataset, checkpoint, "cpu", {"arch": arch})


def test_a_model_that_only_a_file_names_is_not_fetched(repository):
    with pytest.raises(InputError, match="because a file names it"):
        build_network(Settings(arch="hf-hub:someone/other", pretrained=True), (8, 8, 3), 2)


@pytest.mark.parametrize(
    ("chosen", "arch", "pretrained"),
    [
        ({"arch": "resnet18.a1_in1k"}, "timm/resnet18.a1_in1k", True),
        ({"arch": "hf-hub:timm/resnet18.a1_in1k"}, "timm/resnet18.a1_in1k", True),
        ({"arch": "resnet18"}, "resnet18", False),
        ({"arch": "resnet18.a1_in1k", "pretrained": False}, "resnet18.a1_in1k", False),
        ({"arch": "timm/resnet18.a1_in1k", "pretrained": False}, "resnet18.a1_in1k", False),
        ({"arch": "nets.small:build"}, "nets.small:build", False),
    ],
)
def test_a_tag_means_pretrained_weights_and_a_bare_name_does_not(chosen, arch, pretrained):
    settings = Settings.resolve(IMAGES, chosen)
    assert (settings.arch, settings.pretrained) == (arch, pretrained)
    assert (settings.optimiser == "adamw") == pretrained


def test_a_checkpoint_with_a_tagged_name_keeps_its_plain_network(lnltk):
    np.savez("data.npz", **stripes(rows=12))
    arch = "--arch test_resnet.r160_in1k"
    lnltk(f"train data.npz {arch} --set pretrained=false --method ce --epochs 2 --until 1 -o a.h5")
    lnltk(f"train data.npz {arch} --from a.h5 -o b.h5")
    assert "body.centre" not in Checkpoint.load("b.h5").networks["main"]


def test_the_papers_pretrained_recipe_trains_every_layer_alike():
    chosen = load_recipe("ce-clothing1m")
    settings = Settings.resolve(IMAGES, {key: chosen[key] for key in chosen.keys() - {"method"}})
    body = PretrainedBody(torch.nn.BatchNorm2d(2), 2, settings).train()
    assert body.network.training and body.network.weight.lr_factor == 1
    assert (settings.optimiser, settings.lr_warmup, settings.clip_norm) == ("sgd", 0, 0)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_ularef_mends_labels_in_two_epochs_and_leaves_clean_ones(repository, noise):
    torch.manual_seed(0)
    save_for_timm(repository)
    own.permit(arch := "hf-hub:someone/net")
    arrays = stripes(rows=150, noise=noise)
    arrays["x_train"][np.arange(150), :, :, arrays["true_train"]] = 255
    session = start(arrays, "ularef", arch=arch, epochs=2, enhanced_share=0)
    session.train()
    labels = session.method.current_labels().numpy()
    assert labels[np.arange(150), arrays["true_train"]].mean() > 0.92


def test_a_setting_for_fine_tuning_is_not_ignored_in_silence(lnltk):
    line = "train digits -o model.h5 --method ce --epochs 1"
    assert "ignored" not in lnltk(line).err
    assert "ignored frozen_share" in lnltk(f"{line} --set frozen_share=0.5").err


def test_an_image_models_folder_is_not_blamed_on_the_connection(repository, refused):
    save_for_timm(repository)
    np.savez("data.npz", **stripes(rows=12))
    assert "is a path" in refused(f"train data.npz -o model.h5 --arch {repository}")
