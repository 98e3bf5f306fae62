"""Off-topic rows, near-duplicates and leaks, and --fail-above."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lnltk import audit
from tests.data import blobs
from tests.tables import read_text, table

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")


@pytest.mark.parametrize("seed", range(2))
def test_off_topic_rows_get_a_reason_and_no_suggestion(tmp_path, seed):
    arrays, rng = blobs((300,) * 4, gap=8, noise=0.1, columns=24), np.random.default_rng(1)
    arrays["x_train"][:60] = 2.5 * rng.normal(size=(60, 24)) * (np.arange(24) >= 4)
    arrays["y_train"][:60] = rng.integers(4, size=60)
    result = audit(arrays, out=tmp_path, seed=seed)
    review = result.review.sort_index()
    is_called = review["reason"] == "off topic"
    assert is_called[:60].mean() > 0.9
    assert is_called[60:].mean() < 0.005
    assert is_called.equals(review["off_topic_score"] > 0.5)
    assert result.summary["off_topic"] == is_called.sum()
    assert not review["flagged"][is_called].any()
    assert result.summary["visible_noise_rate"] == pytest.approx(0.1, abs=0.015)
    assert 'id="off-topic"' in (tmp_path / "report.html").read_text()


def test_leaks_are_counted_and_left_out_of_an_accuracy(lnltk):
    frame = table((80,) * 3, noise=0)[0].assign(split=["train"] * 200 + ["test"] * 40)
    copies = frame[:7].assign(
        id=[f"copy {row}" for row in range(7)], split=["test"] * 5 + ["train"] * 2
    )
    # The leaked rows are the only test rows that a model gets wrong.
    copies["label"] = copies["label"].map({"cat": "dog", "dog": "fox", "fox": "cat"})
    copies.loc[[0, 5], "x7"] = 0.123
    pd.concat([frame, copies]).to_csv("t.csv", index=False)
    assert "Without the leaked rows" in lnltk("audit t.csv --id id -o a --held-out").out
    summary = json.loads(Path("a/summary.json").read_text())
    assert (summary["near_duplicates"], summary["leaked"], summary["conflicting_rows"]) == (2, 5, 4)
    assert summary["test_accuracy_without_leaks"] > summary["test_accuracy"]
    originals = read_text("a/review.csv").set_index("id")["duplicate_of"]
    assert originals[copies["id"]].tolist() == frame["id"][:7].tolist()
    assert originals[frame["id"]].tolist() == [*copies["id"][:5], *[""] * 235]
    assert "copy 4" in Path("a/report.html").read_text().partition('id="leaks"')[2]


def test_images_that_were_resized_recompressed_or_cropped(tmp_path, embedded):
    rng = np.random.default_rng(0)
    coarse = rng.integers(0, 256, (60, 8, 8, 3), np.uint8)
    images = [Image.fromarray(each).resize((96, 96)) for each in coarse]
    images[1].save(encoded := io.BytesIO(), "jpeg", quality=40)
    images += [images[0].resize((50, 50)), Image.open(encoded), images[2].crop((4, 2, 92, 90))]
    for row, image in enumerate(images):
        (folder := tmp_path / "ab"[row >= 30]).mkdir(exist_ok=True)
        image.save(folder / f"{row}.png")
    review = audit(tmp_path, size=28).review.set_index("id")["duplicate_of"]
    assert review[review != ""].to_dict() == {
        f"b/{60 + row}.png": f"a/{row}.png" for row in range(3)
    }


def test_fail_above_visible(lnltk, refused):
    table(noise=0.2)[0].to_csv("t.csv", index=False)
    assert "0.05 for 5%" in refused("audit t.csv --id id -o a --fail-above-visible 5")
    assert "above 0.1" in lnltk("audit t.csv --id id -o a --fail-above-visible 0.1", status=3).err
    assert Path("a/report.html").exists()
    lnltk("audit t.csv --id id -o a --fail-above-visible 0.3")
    table(gap=0.0)[0].to_csv("t.csv", index=False)
    assert (
        "cannot be judged"
        in lnltk("audit t.csv --id id -o b --fail-above-visible 0.3", status=3).err
    )
