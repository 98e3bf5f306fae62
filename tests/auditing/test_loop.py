"""The review loop through files and from Python."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lnltk import InputError, apply, audit
from tests.data import blobs
from tests.tables import read_text, table

pytestmark = pytest.mark.usefixtures("quick_posterior")
AUDIT = "audit t.csv --id id -o out"
quick = pytest.mark.usefixtures("brief_training")


def imitated(rows=100):
    """Half of the cats are called dogs, consistently, which no unchecked audit can see."""
    frame, truth = table((rows,) * 3, noise=0)
    frame.loc[(truth == "cat") & (frame["x3"] > 0), "label"] = "dog"
    return frame, pd.Series(truth, frame["id"])


def answer(review, truth, most=99):
    asked = review.index[pd.to_numeric(review["next"]).fillna(100) <= most]
    right = truth[review["id"][asked]].values
    is_kept = right == review["label"][asked].values
    review.loc[asked[is_kept], "decision"] = "keep"
    review.loc[asked[~is_kept], "new_label"] = right[~is_kept]
    return review


def answer_in_file(truth, most=99, folder="out"):
    answer(read_text(f"{folder}/review.csv"), truth, most).to_csv(
        f"{folder}/review.csv", index=False
    )


def summary():
    return json.loads(Path("out/summary.json").read_text())


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_checks_mend_the_flags_and_the_model_and_measure_the_rate(lnltk):
    frame, truth = imitated()
    frame.to_csv("t.csv", index=False)
    lnltk(AUDIT)
    rate = (frame["label"] != truth.values).mean()
    assert summary()["flagged"] < 10
    assert (summary()["checked"], summary()["noise_rate_low"]) == (0, None)
    for _ in range(2):
        assert sorted(map(int, filter(None, read_text("out/review.csv")["next"]))) == [
            *range(1, 26)
        ]
        answer_in_file(truth)
        said = " ".join(lnltk(AUDIT).out.split())
    found = summary()
    assert found["checked"] == found["drawn"] == 50
    assert found["noise_rate_low"] < min(rate, found["estimated_noise_rate"])
    assert found["noise_rate_high"] > max(rate, found["estimated_noise_rate"])
    assert "By 50 checks, about" in said
    assert "by 50 drawn checks" in Path("out/report.html").read_text("utf-8")
    lnltk("apply t.csv out/review.csv --flagged accept -o fixed.csv")
    lnltk("predict out/model.h5 t.csv -o predicted.csv")
    for name in ("fixed.csv", "predicted.csv"):
        assert (read_text(name)["label"] == truth.values).mean() > 0.96 > 0.88 > 1 - rate


@quick
def test_the_same_decisions_give_the_same_bytes_and_python_the_same_result(lnltk, quick_posterior):
    frame, truth = imitated(30)
    frame.to_csv("t.csv", index=False)
    result = audit("t.csv", id="id", out="out", batch=10)
    shutil.copytree("out", "twin")
    for folder in ("out", "twin"):
        answer_in_file(truth, folder=folder)
    read_text("twin/review.csv")[::-1].to_csv("twin/review.csv", index=False, sep=";")
    for folder in ("out", "twin", "twin"):
        quick_posterior.clear()
        lnltk(f"audit t.csv --id id --batch 10 -o {folder}")
    assert contents("out") == contents("twin")

    decided = answer(result.review, truth)
    for again in (
        result.learn(decided[decided["next"].notna()]),
        audit("t.csv", id="id", review=decided, batch=10),
    ):
        assert again.summary == summary()
        assert (
            again.review["fingerprint"].tolist()
            == read_text("out/review.csv")["fingerprint"].tolist()
        )
    with pytest.raises(InputError, match="rows that this source lacks"):
        audit(frame.assign(x0=frame["x0"] + 1), id="id", review=decided)


@quick
def test_only_drawn_rows_enter_the_interval():
    frame, truth = imitated(30)
    result = audit(frame, id="id", batch=10)
    review = result.review
    review.loc[review.index[review["next"].isna()][:20], "decision"] = "keep"
    result = result.learn()
    assert (result.summary["checked"], result.summary["noise_rate_low"]) == (20, None)
    assert result.review["decision"][result.review["next"].notna()].tolist() == [""] * 10

    review = answer(result.review, truth, most=6)
    first, second = (review.index[review["next"] == turn][0] for turn in (1, 2))
    review.loc[[first, second], ["decision", "new_label"]] = [["", ""], ["drop", ""]]
    result = result.learn()
    assert (result.summary["checked"], result.summary["drawn"]) == (24, 4)
    assert result.review["next"][first] == 1
    assert "Passed over: 1 drawn row." in repr(result)


@quick
def test_draws_survive_sorting_the_source_but_not_losing_rows(lnltk):
    frame, truth = imitated(20)
    frame[:-1].to_csv("t.csv", index=False)
    lnltk(AUDIT)
    answer_in_file(truth)
    frame[-2::-1].to_csv("t.csv", index=False)
    lnltk(AUDIT)
    assert summary()["drawn"] == 25
    unchecked = read_text("out/review.csv").query("decision == new_label")["id"]
    frame[frame["id"] != unchecked.iloc[0]].to_csv("t.csv", index=False)
    assert "measuring the noise rate starts again" in lnltk(AUDIT).err
    assert (summary()["checked"], summary()["drawn"]) == (25, 0)


@quick
@pytest.mark.parametrize("kind", ["votes", "candidates", "blanks"])
def test_every_kind_of_annotation_takes_checks(kind):
    frame, truth = table((25, 25, 25), noise=0.2)
    other = frame["label"].map({"cat": "dog", "dog": "fox", "fox": "cat"})
    labels, options = frame.pop("label"), {"id": "id"}
    if kind == "votes":
        frame, options["label"] = frame[["id"]].assign(a=labels, b=labels, c=other), ["a", "b", "c"]
    else:
        several = labels + "|" + other
        frame["label"] = labels.mask(frame.index % 3 == 0, several if kind == "candidates" else "")
    result = audit(frame, **options)
    review = result.review
    rows = review.index[review["next"].notna() | (review.index < 4)]
    review.loc[rows, "new_label"] = truth[rows]
    result = result.learn()
    assert result.summary["drawn"] == 25
    assert (result.suggested[rows] == truth[rows]).all()
    assert set(np.nan_to_num(result.p_wrong[rows]).round(4)) == {0, 1}
    assert (apply(frame, result.review).iloc[:, -1][rows] == truth[rows]).all()


@quick
def test_held_out_decisions_teach_the_model_nothing(lnltk):
    frame, _ = table((20, 20, 20))
    frame.assign(split=["train", "train", "test"] * 20).to_csv("t.csv", index=False)
    lnltk(f"{AUDIT} --held-out")
    before, review = contents("out"), read_text("out/review.csv")
    assert set(review["split"][review["next"] != ""]) == {"train"}
    review.loc[review["split"] == "test", "new_label"] = "cat"
    review.to_csv("out/review.csv", index=False)
    lnltk(f"{AUDIT} --held-out")
    assert contents("out")["model.h5"] == before["model.h5"]
    assert set(read_text("out/review.csv").query("split == 'test'")["suggested"]) == {"cat"}


@quick
def test_the_preview_is_short_and_stays_text(lnltk, mixed):
    mixed.loc[0, "review"] = "=cmd()\nand " + "more " * 200
    mixed[["review", "label"]].to_csv("t.csv", index=False)
    lnltk("audit t.csv --role review=text --text-encoder none -o out")
    previews = read_text("out/review.csv").set_index("id")["preview"]
    assert previews["1"] == mixed["review"][1]
    assert previews["0"].startswith("'=cmd() and more")
    assert len(previews["0"]) < 310


def test_accepting_the_top_rows_out_of_turn_leaves_the_other_flags(brief_training):
    result = audit(blobs((100,) * 3, gap=5, noise=0.1), batch=150)
    result.review.loc[result.review.index[:4], "decision"] = "accept"
    learnt = result.learn()
    assert learnt.summary["drawn"] > 0
    assert (learnt.flagged != result.flagged).sum() <= 2
