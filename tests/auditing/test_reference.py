"""A new batch, judged against an earlier audit."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from lnltk import InputError, apply, audit
from lnltk.auditing.server.session import ReviewSession
from tests.auditing.test_loop import answer_in_file, contents, imitated
from tests.data import blobs
from tests.encoders import save_text_encoder
from tests.reviews import decide
from tests.tables import photos, read_text, table, tagged

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")
NAMES = [f"class {k}" for k in range(12)]


def many_classes(rows, noise, seed):
    return table((rows,) * 12, noise, NAMES, columns=12, gap=8.0, seed=seed)


@pytest.fixture(scope="module")
def clean():
    return audit(many_classes(15, 0, 0)[0], id="id")


def test_a_batch_that_is_worse_than_its_reference_is_flagged(clean):
    batch, truth = many_classes(2, 0.25, 1)
    result = audit(batch, reference=clean)
    np.testing.assert_array_equal(result.flagged, batch["label"] != truth)
    assert result.summary["visible_noise_rate"] == pytest.approx(0.25, abs=0.03)
    assert list(result.review["id"].sort_values()) == list(batch["id"])
    assert list(apply(batch, result.review, flagged="accept")["label"]) == list(truth)
    assert result.model is None
    with pytest.raises(InputError, match="the audit of a batch"):
        audit(batch, reference=result)


def test_a_batch_that_the_reference_says_little_about_passes_no_gate(clean):
    batch, _ = many_classes(1, 0, 3)
    batch.loc[batch.index[3:], "label"] = [f"error {row}" for row in range(9)]
    result = audit(batch, reference=clean)
    assert result.summary["visible_noise_rate"] is None
    assert result.verdict.outcome == "unknown"


def test_a_default_answer_is_flagged_but_a_batch_that_truly_has_one_class_is_not():
    """The classes overlap, so that no row alone would be enough to overrule its label."""
    frame, truth = table((120,) * 6, 0, NAMES[:6], gap=3.0)
    is_new = np.arange(len(frame)) % 6 == 0
    reference, batch, truth = audit(frame[~is_new], id="id"), frame[is_new], truth[is_new]
    is_default = np.arange(len(batch)) % 10 < 7
    result = audit(batch.assign(label=np.where(is_default, NAMES[0], truth)), reference=reference)
    is_wrong = is_default & (truth != NAMES[0])
    assert (result.flagged != is_wrong).sum() < is_wrong.sum() / 6
    frame, truth = table((80,) * 6, 0, NAMES[:6], gap=3.0, seed=1)
    assert audit(frame[truth == NAMES[0]], reference=reference).flagged.sum() <= 2


def test_a_batch_s_labels_do_not_confirm_each_other(clean):
    frame, truth = many_classes(40, 0, 5)
    batch = frame[truth == NAMES[0]].assign(label=NAMES[1])
    assert audit(batch, reference=clean).suggested.tolist() == [NAMES[0]] * 40

    usual, new_topic = frame[::8], batch.assign(x5=batch["x5"] - 12, x6=batch["x6"] - 12)
    result = audit(pd.concat([usual, new_topic]).assign(id=range(100)), reference=clean)
    assert not result.flagged.any() and "new topic: 4" in repr(result)
    assert result.summary["visible_noise_rate"] == pytest.approx(0.4, abs=0.05)
    assert audit(new_topic, reference=clean).summary["visible_noise_rate"] is None


def test_other_classes_and_columns(clean):
    batch, truth = many_classes(1, 0, 2)
    batch = batch[:3].assign(label=[truth[0].upper(), "brand new", truth[0]], more="x")
    result = audit(batch[batch.columns[::-1]], reference=clean)
    assert result.flagged.tolist() == [False, False, True]
    assert result.summary["visible_noise_rate"] == pytest.approx(2 / 3, abs=0.05)
    assert "lacks: brand new" in repr(result) and "reference" in result.columns["more"]
    for frame, options, message in (
        (batch.drop(columns="x3"), {}, "the reference needs the column x3"),
        (batch.assign(label="brand new"), {}, "None of the labels is a class"),
        (batch, {"ignore": "x3"}, "keeps the role"),
        (batch, {"classes": NAMES[1:]}, "lacks class 0"),
        (batch, {"text_encoder": "other"}, "embedded as the reference was"),
        ({"x_train": np.eye(2), "y_train": [0, 1]}, {}, "the audit of a table"),
    ):
        with pytest.raises(InputError, match=message):
            audit(frame, reference=clean, **options)


def test_checks_in_a_folder_find_consistent_errors_in_a_batch(lnltk, refused):
    frame, truth = imitated(60)
    frame[30:].to_csv("t.csv", index=False)
    batch, truth_of_batch = frame[:30], truth[:30].to_numpy()
    batch.to_csv("new.csv", index=False)
    lnltk("audit t.csv --id id -o out --batch 70")
    assert audit("new.csv", reference="out").flagged.sum() <= 1
    answer_in_file(truth)  # typed, and not yet audited
    before = contents("out")
    lnltk("audit new.csv --reference out -o next --fail-above-visible 0.05", status=3)
    review = read_text("next/review.csv").set_index("id").loc[batch["id"]]
    wrong = (batch["label"] != truth_of_batch).sum()
    assert (review["suggested"] != truth_of_batch).sum() <= wrong / 2
    assert "must not change" in refused("audit new.csv --reference out -o out/next")
    assert "no finished audit" in refused("audit new.csv --reference nowhere -o other")
    assert contents("out") == before


def test_one_row_passes_the_gates_once_it_is_checked(lnltk):
    frame, truth = table(noise=0)
    frame[1:].to_csv("t.csv", index=False)
    lnltk("audit t.csv --id id -o out")
    other = next(name for name in truth if name != truth[0])
    frame[:1].assign(label=other).to_csv("one.csv", index=False)
    lnltk("audit one.csv --reference out -o wrong --fail-above-visible 0.5", status=3)
    assert ReviewSession(Path("wrong"), None, 25).fit.assessments[0].flagged.all()
    lnltk("apply one.csv wrong/review.csv -o mended.csv --flagged accept")
    assert read_text("mended.csv")["label"].tolist() == [truth[0]]

    command = "audit mended.csv --reference out -o right --fail-above-visible 0.05"
    assert "unknown" in lnltk(command + " --fail-above 0.05", status=3).err
    decide({0: "keep"}, "right/review.csv")
    lnltk(command + " --fail-above 0.05")
    assert json.loads(Path("right/summary.json").read_text())["noise_rate_high"] == 0


def test_arrays_with_a_few_of_the_classes(lnltk):
    arrays = blobs((30,) * 4, gap=8.0)
    X, y = arrays["x_train"], 10 * arrays["y_train"]
    reference, new = audit(X, y), arrays["x_test"][[0, 1, 119]]
    np.savez("new.npz", x_train=new, y_train=[0, 0, 0])
    assert audit("new.npz", reference=reference, out="out").suggested.tolist() == ["0", "0", "30"]
    lnltk("apply new.npz out/review.csv -o mended.npz --flagged accept")
    assert np.load("mended.npz")["y_train"].tolist() == [0, 0, 30]
    with pytest.raises(InputError, match="has 7 features, but the reference has 8"):
        audit(new[:, 1:], [0, 0, 0], reference=reference)


def test_images_and_texts_are_embedded_as_the_reference_was(lnltk, embedded):
    photos("photos")
    Path("new/red").mkdir(parents=True)
    for name in ("stray.png", "0.png"):
        Path("photos/red", name).rename(Path("new/red", name))
    lnltk("audit photos -o out --size 28")
    embedded.clear()
    lnltk("audit new --reference out -o next")
    assert sum(embedded) == 2
    lnltk("apply new next/review.csv -o mended --flagged accept")
    assert sorted(Path("mended").glob("*/*")) == [
        Path("mended/blue/stray.png"),
        Path("mended/red/0.png"),
    ]

    rng, encoder = np.random.default_rng(0), save_text_encoder(Path("encoder").resolve())
    texts = [" ".join(f"w{3 * (n % 2) + k}" for k in rng.integers(3, size=9)) for n in range(62)]
    reference = audit(texts[2:], ["even", "odd"] * 30, text_encoder=encoder)
    result = audit(texts[:2], ["odd", "odd"], reference=reference)
    assert result.flagged.tolist() == [True, False]


def test_tags_and_votes():
    frame, truth = tagged(200, noise=0)
    batch = frame[:4].assign(tags=[*truth[:3], "" if truth[3] else "pin"])
    reference = audit(frame[4:], label="tags", multi_label=True)
    assert audit(batch, reference=reference).suggested.tolist() == truth[:4].tolist()

    frame, truth = table(noise=0.2)
    frame = frame.rename(columns={"label": "ann"}).assign(bob=truth, eve=truth)
    reference = audit(frame[2:], label="ann,bob,eve")
    result = audit(frame[:2].drop(columns="bob"), reference=reference)
    assert result.suggested.tolist() == truth[:2].tolist() and len(result.annotators) == 2


def test_a_models_predictions_judge_a_small_batch(lnltk, refused):
    batch, truth = many_classes(2, 0.25, 3)
    batch, truth = batch[:9], truth[:9]
    batch.to_csv("new.csv", index=False)
    columns = {f"probability_{name}": 0.001 + 0.988 * (truth == name) for name in NAMES}
    probs = pd.DataFrame({"id": range(9), "label": truth, "probability": 0.989, **columns})
    probs.assign(off_topic_score=0.1).to_csv("p.csv", index=False)
    assert set(truth) - set(batch["label"])
    lnltk("audit new.csv --probs p.csv -o out")
    lnltk("apply new.csv out/review.csv -o mended.csv --flagged accept")
    assert read_text("mended.csv")["label"].tolist() == truth.tolist()

    probs.iloc[:, :3].to_csv("bare.csv", index=False)
    assert "--all-classes" in refused("audit new.csv --probs bare.csv -o other")
    # A model that is sure, and no better than a guess, is not believed.
    batch, rng = many_classes(4, 0, 4)[0], np.random.default_rng(0)
    useless = pd.DataFrame(rng.dirichlet([0.01] * 12, 48), columns=list(columns))
    assert not audit(batch, probs=useless).flagged.any()


def test_predict_writes_what_probs_reads(lnltk):
    frame, _ = table()
    frame.assign(id="-" + frame["id"] + "x").to_csv("t.csv", index=False)
    lnltk("audit t.csv --id id -o out")
    lnltk("predict out/model.h5 t.csv -o p.csv --all-classes")
    written = pd.read_csv("p.csv").filter(like="probability_")
    for options in ({"id": "id"}, {}):
        result = audit("t.csv", probs="p.csv", **options)
        np.testing.assert_allclose(result._unchecked.embedded.probs, written, atol=1e-6)


def test_plain_disagreements_count_once_the_models_own_mistakes_cannot_explain_them():
    rng, rows = np.random.default_rng(0), np.arange(260)
    predicted = rng.integers(10, size=260)
    runner_up = (predicted + 1) % 10
    probs = np.full((260, 10), 1e-4)
    probs[rows, runner_up] = rng.uniform(0.02, 0.045, 260)
    probs[rows, predicted] = 1 - probs.sum(1)
    for count, least, most in ((10, 0, 0), (63, 55, 63)):
        labels = np.where(rows < count, runner_up, predicted)
        flagged = audit(y=labels, probs=probs).flagged
        assert least <= flagged[:count].sum() <= most and not flagged[count:].any()


@pytest.mark.parametrize("class_count", [3, 40])
def test_a_default_answer_is_flagged_but_a_class_that_the_model_hardly_knows_is_not(class_count):
    rng = np.random.default_rng(0)
    truth = rng.integers(class_count, size=200)
    probs = 0.98 * np.eye(class_count)[truth] + 0.02 / class_count
    labels, classes = np.where(rng.random(200) < 0.6, 0, truth), list(map(str, range(class_count)))
    flagged = audit(y=labels, probs=probs, classes=classes).flagged
    np.testing.assert_array_equal(flagged, labels != truth)
    labels = np.where(truth < class_count // 3, 0, truth)
    probs[labels == 0] = probs[truth == class_count - 1][0]
    assert not audit(y=labels, probs=probs, classes=classes).flagged[labels == 0].any()


def test_with_two_classes_a_default_answer_is_told_from_a_model_that_leans_to_one():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    log_odds = 3 * rng.normal(size=300) + 9 * (truth - 0.5)
    labels = np.where(rng.random(300) < 0.7, 0, truth)
    result = audit(y=labels, probs=expit(np.c_[-log_odds, log_odds]))
    assert (result.flagged != (labels != truth)).sum() < (labels != truth).sum() / 3
    assert result.summary["visible_noise_rate"] > 0.2
    assert audit(y=truth, probs=expit(np.c_[-log_odds - 4, log_odds + 4])).flagged.sum() <= 3
