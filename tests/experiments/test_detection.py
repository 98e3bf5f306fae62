"""Masks in a grid's table, from the built-in methods and from a user's own."""

import csv
import io
import sys
from pathlib import Path

import pandas as pd

from lnltk import methods
from lnltk.artifacts import Dataset

FINDER = """
from lnltk.methods.base import SINGLE_LABELS, Method

class Finder(Method):
    name, kinds = "finder", SINGLE_LABELS

    def p_wrong(self):
        return 1 - (self.mean_probs() * self.given).sum(dim=1)
"""


def test_masks_are_tabulated_and_exported_with_their_labels(lnltk, grid_file, monkeypatch):
    monkeypatch.setattr(methods, "_imported", {})
    monkeypatch.delitem(sys.modules, "finder", raising=False)
    Path("finder.py").write_text(FINDER)
    grid_file(
        "seeds = 2\nsplit_seed = 7\ningest.val_fraction = 0.2\nsettings.lr = 0.1\n"
        'noise.s = { noise = "symmetric", rate = 0.3 }\n'
        'methods = { ce = {}, dividemix = {}, own = { method = "finder:Finder" } }'
    )
    lnltk("grid grid.toml -o out --run")
    text = lnltk("table out --metric detection_auc --format csv").out
    aucs = {row["method"]: float(row["mean"]) for row in csv.DictReader(io.StringIO(text))}
    assert aucs.keys() == {"dividemix", "own"} and min(aucs.values()) > 0.7

    first, second = (Dataset.load(f"out/data/blobs/s/seed{seed}/data.h5") for seed in (0, 1))
    assert (first.splits == second.splits).all()
    (model,) = Path("out/runs").glob("**/own/seed0/model.h5")
    for stage, out in (("detect", "mask"), ("refine", "labels")):
        lnltk(f"{stage} {first.name} --model {model} --method finder:Finder -o {out}.h5")
        lnltk(f"export {out}.h5 -o {out}.csv")
        table = pd.read_csv(f"{out}.csv")
        assert table.given_label.tolist() == first.train_annotation.labels().tolist()
        assert table.true_label.tolist() == first.train_truth.tolist()
    mask = pd.read_csv("mask.csv")
    assert (mask.reliable == (mask.score <= 0.5)).all()
    assert ((mask.score + mask.probability - 1).abs() < 1e-6).all()
