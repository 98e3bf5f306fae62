"""--multi-label, from the source to the corrected copy."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lnltk import InputError, apply, audit
from lnltk.auditing.decisions.class_names import TagNames
from tests.tables import TAGS, read_text, tagged

pytestmark = pytest.mark.usefixtures("quick_posterior")
FRAME, TRUTH = tagged()
WRONG = (FRAME["tags"] != TRUTH).to_numpy()


def lists(cells):
    return [cell.split("|") if cell else [] for cell in cells]


def test_wrong_and_missing_tags_are_found_fixed_and_predicted(lnltk):
    FRAME.assign(tags=lists(FRAME["tags"])).to_json("t.jsonl", orient="records", lines=True)
    assert (
        "tag sets look wrong" in lnltk("audit t.jsonl --label tags --id id --multi-label -o a").out
    )
    review = read_text("a/review.csv").set_index("id").loc[FRAME["id"]]
    assert review["label"].tolist() == FRAME["tags"].tolist()
    assert ((review["flagged"] == "true") == WRONG).mean() > 0.98
    assert (review["suggested"] == TRUTH).mean() > 0.98
    for line in review[review["flagged"] == "true"].itertuples():
        before, after = map(set, lists([line.label, line.suggested]))
        assert ("missing tag" in line.reason) == bool(after - before)
        assert ("wrong tag" in line.reason) == bool(before - after)

    lnltk("apply t.jsonl a/review.csv --flagged accept -o fixed.jsonl")
    fixed = [json.loads(line)["tags"] for line in Path("fixed.jsonl").read_text().splitlines()]
    assert fixed == lists(review["suggested"])
    assert any(not new and old for new, old in zip(fixed, FRAME["tags"], strict=True))
    lnltk("predict a/model.h5 t.jsonl -o p.csv")
    assert (read_text("p.csv")["label"] == TRUTH).mean() > 0.95


def test_right_tags_are_left_alone(brief_training):
    result = audit(FRAME.assign(tags=TRUTH), label="tags", id="id", multi_label=True)
    assert result.flagged.mean() < 0.01


def test_checks_name_whole_sets(brief_training):
    result = audit(FRAME, label="tags", id="id", multi_label=True, batch=40)
    review = result.review
    drawn = review.index[review["next"].notna()]
    typed = [" , ".join(reversed(each)).upper() or "(none)" for each in lists(TRUTH[drawn])]
    review.loc[drawn, "new_label"] = typed
    learnt = result.learn()
    assert learnt.summary["checked"] == 40
    assert learnt.summary["noise_rate_low"] < WRONG.mean() < learnt.summary["noise_rate_high"]
    assert learnt.p_wrong[drawn].tolist() == WRONG[drawn].tolist()
    assert apply(FRAME, learnt.review)["tags"][drawn].tolist() == TRUTH[drawn].tolist()


@pytest.mark.parametrize("kind", [tuple, set])
def test_a_frame_keeps_its_kind_of_cell(brief_training, kind):
    frame = FRAME.assign(tags=list(map(kind, lists(FRAME["tags"]))))
    review = audit(frame, label="tags", id="id", multi_label=True).review
    rows = frame.index[FRAME["tags"] == "fees"][:2]
    review.loc[rows, "new_label"] = ["pin", "(none)"]
    assert apply(frame, review)["tags"][rows].tolist() == [kind(["pin"]), kind()]


MATRIX = np.array([[tag in each for tag in TAGS] for each in lists(FRAME["tags"])], int)
FEATURES = FRAME.drop(columns=["id", "tags"])


@pytest.mark.parametrize(
    ("rows", "y"),
    [
        (FEATURES.to_numpy(), MATRIX),
        (FEATURES.to_numpy(), MATRIX.tolist()),
        (FEATURES.to_numpy(), lists(FRAME["tags"])),
        (FEATURES, pd.DataFrame(MATRIX, columns=TAGS)),
    ],
)
def test_tags_from_python(brief_training, rows, y):
    assert (audit(rows, y, multi_label=True).flagged == WRONG).mean() > 0.98


def test_arrays_are_corrected(lnltk, brief_training):
    np.savez("t.npz", x_train=FEATURES, y_train=MATRIX, classes=TAGS)
    lnltk("audit t.npz --multi-label -o a")
    lnltk("apply t.npz a/review.csv --flagged accept -o fixed.npz")
    fixed = ["|".join(TAGS[row > 0]) for row in np.load("fixed.npz")["y_train"]]
    assert (fixed == TRUTH).mean() > 0.98


@pytest.mark.parametrize(
    "command",
    [
        "train d.h5 --method ularef",
        "train d.h5 --method proden",
        "corrupt d.h5 --noise symmetric --rate 0.2",
    ],
)
def test_what_takes_one_class_a_row_refuses(lnltk, refused, command):
    FRAME.to_csv("t.csv", index=False)
    lnltk("ingest t.csv --label tags --id id --multi-label -o d.h5")
    assert "multi-label" in refused(f"{command} -o out.h5")


NAMES = ("a", "b", "a, b and c", "d; e")


@given(st.lists(st.sampled_from(NAMES), min_size=1), st.sampled_from(["|", " | ", ";"]))
def test_typed_tags_are_a_set(tags, separator):
    names = TagNames(NAMES, {})
    assert names.read(separator.join(tags)) == tuple(each for each in NAMES if each in tags)


@pytest.mark.parametrize(
    ("typed", "tags"), [("['b', 'a']", ("a", "b")), ("[]", ()), ("(none)|a", ("a",))]
)
def test_other_spellings_of_a_set(typed, tags):
    assert TagNames(NAMES, {}).read(typed) == tags


@pytest.mark.parametrize("rows", [200, 400])
def test_probabilities_of_two_values(rows):
    is_true = np.array([[tag in each for tag in TAGS] for each in lists(TRUTH)])
    result = audit(y=MATRIX[:rows], probs=np.where(is_true[:rows], 0.95, 0.04), multi_label=True)
    assert np.array_equal(result.flagged, WRONG[:rows])


def test_another_separator_is_asked_for():
    with pytest.raises(InputError, match="label_separator="):
        audit(
            FRAME.assign(tags=FRAME["tags"].str.replace("|", ";")), label="tags", multi_label=True
        )


def test_one_answer_out_of_turn_leaves_the_other_flags(brief_training):
    result = audit(FRAME, label="tags", id="id", multi_label=True)
    review = result.review
    review.loc[review["next"][review["flagged"]].idxmax(), "decision"] = "accept"
    assert result.learn().flagged.sum() >= 0.95 * result.flagged.sum()
