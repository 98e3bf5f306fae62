"""Files of format version 1, which every later release must open whole and be able to use."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from lnltk.artifacts import Artifact
from lnltk.artifacts.container import tree_hash

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def copies(tmp_path):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("name", EXPECTED["hashes"])
def test_nothing_is_lost_on_opening(lnltk, name):
    assert lnltk(f"inspect {name} --json").json["content_hash"] == EXPECTED["hashes"][name]
    assert tree_hash(Artifact.load(name).to_tree()) == EXPECTED["hashes"][name]


def test_the_model_predicts_as_it_did(lnltk):
    lnltk("predict checkpoint.h5 new_rows.csv -o predictions.csv")
    predicted = pd.read_csv("predictions.csv")
    assert predicted["label"].tolist() == EXPECTED["labels"]
    # bfloat16 rounds differently from one processor to another.
    assert predicted["probability"].tolist() == pytest.approx(EXPECTED["probabilities"], abs=0.01)


@pytest.mark.parametrize(
    "arguments",
    [
        "dataset.h5 --from checkpoint.h5 --labels labels.h5",
        "dataset.h5 --from checkpoint.h5 --mask mask.h5",
        "dataset.h5 --from two_networks.h5",
        "dataset.h5 --method posterior --mask posterior_mask.h5 --epochs 4",
        *(f"{name}.h5 --epochs 4" for name in ("linked", "votes", "pixels", "image_files")),
    ],
)
def test_training_goes_on(lnltk, arguments):
    lnltk(f"train {arguments} -o model.h5")
    assert lnltk("inspect model.h5 --json").json["epoch"] == 4
