"""`--held-out`: validation and test labels are judged, and change by a person's decision only."""

import json
from pathlib import Path

import numpy as np
import pytest

from lnltk import audit
from tests.data import blobs
from tests.tables import read_text, table

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")


def test_wrong_test_labels_are_flagged_and_the_training_rows_are_unaffected(lnltk):
    frame, truth = table((80,) * 3)
    frame["split"] = ["train"] * 150 + ["val"] * 30 + ["test"] * 60
    frame.to_csv("t.csv", index=False)
    wrong = frame[frame["label"] != truth]
    lnltk("audit t.csv --id id -o plain")
    printed = " ".join(lnltk("audit t.csv --id id --held-out -o out").out.split())
    for name in ("mask.h5", "model.h5"):
        assert Path("out", name).read_bytes() == Path("plain", name).read_bytes()
    review = read_text("out/review.csv")
    assert review.set_index("id")["split"][frame["id"]].tolist() == frame["split"].tolist()
    assert set(review.query("flagged == 'true'")["id"]) == set(wrong["id"])
    held_out = wrong.query("split != 'train'")["id"].tolist()
    assert json.loads(Path("out/summary.json").read_text())["held_out_flagged"] == len(held_out)
    assert f"90 validation and test rows: {len(held_out)}." in printed
    assert 'id="held-out"' in Path("out/report.html").read_text(encoding="utf-8")

    # Even without the column, `--flagged` leaves them alone.
    review.loc[review["id"] == held_out[0], "decision"] = "accept"
    review.drop(columns="split").to_csv("out/review.csv", index=False)
    lnltk("apply t.csv out/review.csv -o fixed.csv --flagged accept")
    assert set(read_text("fixed.changes.csv")["id"]) == set(wrong["id"]) - set(held_out[1:])

    lnltk("audit t.csv --id id --held-out -o out")
    assert read_text("out/review.csv").set_index("id")["decision"][held_out[0]] == "accept"
    assert "does not list 1 decision" in lnltk("audit t.csv --id id -o out").err
    lnltk("apply t.csv out/review.csv -o fixed.csv")
    assert read_text("fixed.changes.csv")["id"].tolist() == [held_out[0]]


def test_noisy_training_labels_cast_no_doubt_on_clean_test_labels():
    result = audit(blobs((200,) * 3, gap=3, noise=0.4, test_rows=100), held_out=True)
    assert result.summary["flagged"] > 150
    assert result.summary["held_out_flagged"] <= 3
    assert (len(result.flagged), len(result.review)) == (600, 900)


def test_decisions_reach_an_npz_file_s_test_rows(lnltk):
    arrays = blobs(gap=6)
    np.savez("t.npz", **arrays)
    lnltk("audit t.npz --held-out -o out")
    review = read_text("out/review.csv").set_index("id")
    review.loc["181", "new_label"], review.loc[["3", "185"], "decision"] = "2", "drop"
    review.to_csv("out/review.csv")
    lnltk("apply t.npz out/review.csv -o fixed.npz")
    fixed = np.load("fixed.npz")
    arrays["y_test"][1] = 2
    for key, array in arrays.items():
        assert (fixed[key] == np.delete(array, 5 if "test" in key else 3, axis=0)).all()


def test_there_must_be_held_out_rows(refused):
    table()[0].to_csv("t.csv", index=False)
    assert "no validation or test labels" in refused("audit t.csv --id id --held-out -o out")
    np.savez("t.npz", **blobs() | {"y_test": np.full(90, -1)})
    assert "no validation or test labels" in refused("audit t.npz --held-out -o out")


def test_a_class_that_no_test_row_was_given_is_still_suggested():
    arrays = blobs(gap=8)
    arrays |= {"x_test": arrays["x_test"][:63], "y_test": arrays["y_test"][:63] % 2}
    doubted = audit(arrays, held_out=True).review.query("p_wrong > 0.1")
    assert doubted["suggested"].to_dict() == dict.fromkeys((240, 241, 242), 2)
