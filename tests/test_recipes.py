import re

import pytest

from lnltk.methods import find_method
from lnltk.models import check_architecture
from lnltk.recipes import built_in_recipes, load_recipe
from lnltk.settings import DataProfile

NOISY = ["ce", "mixup", "coteaching", "dividemix", "elr", "elr+", "adacorr", "promix", "sop"]
PARTIAL = ["idgp", "plcr", "pico", "cavl", "lws", "valen", "cc", "proden"]


def resolved(name):
    chosen = load_recipe(name)
    method = chosen.pop("method")
    columns = 100 if chosen["arch"] in ("linear", "mlp") else 0
    profile = DataProfile(50_000, 10, columns, has_candidates="partial" in name)
    settings = find_method(method).settings_type.resolve(profile, chosen)
    check_architecture(settings, profile.is_images)
    return settings.model_dump() | {"method": method}


def test_every_recipe_resolves_and_those_for_images_follow_the_papers():
    for name in built_in_recipes():
        settings = resolved(name)
        assert name.startswith(settings["method"] + "-") or name == "fast-cifar10"
        assert settings["warmup_epochs"] < settings["epochs"]
        assert settings["balanced_sampling"] == name.endswith("clothing1m")
        if re.search("cifar|clothing1m|webvision", name) and name != "fast-cifar10":
            assert settings["mirror"] and not settings["guarded_detection"], name
            assert (settings["optimiser"], settings["class_shares"]) == ("sgd", "uniform"), name


def test_every_cell_has_a_recipe():
    sets = ("cifar10", "cifar100")
    noises = ("symmetric20", "symmetric50", "symmetric80", "asymmetric40")
    uniform = [f"uniform{rate}" for rate in (20, 50, 80, 90)]
    partial = [
        *(f"cifar10-partial{flip}" for flip in (30, 50, 70, "-instance")),
        *(f"cifar100-partial{flip}" for flip in (3, 5, 10, "-instance")),
        "cifar10-symmetric30-partial50",
    ]
    tables = [
        ([*NOISY, "ularef", "ularef-m"], [f"{each}-{noise}" for each in sets for noise in noises]),
        ([*NOISY, "ularef"], ["clothing1m", "webvision"]),
        ([*PARTIAL, "ularef"], partial),
        (["dividemix", "unbiased"], [f"{each}-{noise}" for each in sets for noise in uniform]),
        (["unbiased"], ["cifar10-asymmetric40"]),
        (["fast"], ["cifar10"]),
        (
            {*NOISY, "ularef", "unbiased", "relabel"} - {"adacorr"},
            [
                "cifar100n",
                *(f"cifar10n-{n}" for n in ("aggre", "worst", "rand1", "rand2", "rand3")),
            ],
        ),
        (["unbiased-data", "unbiased-model"], [f"cifar100-{noise}" for noise in uniform]),
        (["dividemix"], ["cifar10-asymmetric40-200epochs"]),
    ]
    cells = {f"{row}-{column}" for rows, columns in tables for row in rows for column in columns}
    assert cells == {name for name in built_in_recipes() if re.search("cifar|cloth|webv", name)}


SPOT_VALUES = {
    "unbiased-cifar10-uniform90": {
        "arch": "preact-resnet18",
        "epochs": 300,
        "batch_size": 128,
        "lr": 0.02,
        "weight_decay": 5e-4,
        "lr_drops": (0.5,),
        "bias": "both",
        "bias_estimate": "running",
        "bias_momentum": 0.997,
        "unlabelled_weight": 50,
        "threshold": 0.6,
    },
    "unbiased-data-cifar100-uniform20": {"bias": "data", "unlabelled_weight": 25},
    "dividemix-cifar100-uniform90": {"bias": "none", "unlabelled_weight": 150, "warmup_epochs": 30},
    "dividemix-cifar10-asymmetric40": {"epochs": 300, "unlabelled_weight": 0},
    "dividemix-cifar10-asymmetric40-200epochs": {"epochs": 200, "confidence_penalty": True},
    "ularef-cifar100-symmetric50": {"epochs": 200, "restriction": "confusion", "neighbour_pool": 0},
    "ularef-cifar10-symmetric50": {"warmup_epochs": 10, "sharpening": 2 / 3},
    "fast-cifar10": {"method": "relabel", "arch": "fastnet", "optimiser": "muon"},
    "ularef-m-cifar10-symmetric20": {"method": "ularef", "score": "margin"},
    "ularef-cifar100-partial3": {"arch": "resnet32", "epochs": 250, "restriction": "hard"},
    "ularef-cifar10-symmetric30-partial50": {"batch_size": 256, "restriction": "soft"},
    "ularef-clothing1m": {"arch": "timm/resnet50.tv_in1k", "pretrained": True, "epochs": 15},
    "dividemix-clothing1m": {"batch_size": 64, "confidence_penalty": True},
    "dividemix-webvision": {"batch_size": 64, "confidence_penalty": False},
    "promix-cifar10-asymmetric40": {"confidence_penalty": True},
    "promix-cifar10-symmetric50": {"confidence_penalty": False},
    "ce-cifar10n-worst": {"arch": "cifar-resnet34", "epochs": 100, "lr": 0.1, "lr_drops": (0.6,)},
    "dividemix-cifar100n": {"epochs": 300, "unlabelled_weight": 150, "warmup_epochs": 30},
    "valen-lost": {"encoder_weight": 20, "prior_weight": 0.01, "sample_share": 1},
    "elr-webvision": {"arch": "inception_resnet_v2", "pretrained": False, "epochs": 100},
    "elr+-cifar100-symmetric20": {"regulariser_weight": 7, "refine_labels": True},
    "coteaching-cifar10-symmetric80": {"noise_rate": 0.8, "ramp_epochs": 10},
    "lws-cifar10-partial50": {"surrogate": "sigmoid"},
}


@pytest.mark.parametrize("name", SPOT_VALUES)
def test_values_match_their_sources(name):
    settings = resolved(name)
    assert {key: settings[key] for key in SPOT_VALUES[name]} == SPOT_VALUES[name]


def test_the_command_lists_filters_and_shows(lnltk, refused):
    def names(*pattern):
        return [line.split()[0] for line in lnltk("recipes", *pattern).out.splitlines()[1:]]

    assert names() == list(built_in_recipes())
    assert names("sop-*1m") == ["sop-clothing1m"]
    assert re.search(r"^lr +0.02$", lnltk("recipes unbiased-cifar10-uniform90").out, re.MULTILINE)
    assert "unbiased-cifar10-uniform90" in refused("recipes unbiased-cifar10-uniform9")
    assert "No recipe matches" in refused("recipes nothing-*")
