"""A user's probabilities and estimator, and votes that come with no features."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import LinearSVC

from lnltk import InputError, audit
from lnltk.artifacts import Mask
from tests.data import blobs
from tests.tables import read_text

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")

ARRAYS = blobs((80,) * 3, gap=6, noise=0.1, columns=3)
LABELS, TRUTH = ARRAYS["y_train"], ARRAYS["true_train"]
WRONG = LABELS != TRUTH
PROBS = np.exp(ARRAYS["x_train"] / 2) / np.exp(ARRAYS["x_train"] / 2).sum(axis=1, keepdims=True)
NAMES = np.array(["Zebra", "ant", "bee"])  # in scikit-learn's order, which minds the case


def flags():
    return ~Mask.load("out/mask.h5").reliable[0]


def test_probabilities_need_no_features(lnltk, refused):
    result = audit(y=LABELS, probs=PROBS)
    assert (result.flagged == WRONG).all()
    with pytest.raises(InputError, match="no model"):
        result.predict(ARRAYS["x_test"])
    np.savez("t.npz", y_train=LABELS, probs_train=PROBS)
    assert "Predict " not in lnltk("audit t.npz -o out").out
    assert not Path("out/model.h5").exists()
    lnltk("apply t.npz out/review.csv -o fixed.npz --flagged accept")
    assert (np.load("fixed.npz")["y_train"] == TRUTH).all()
    assert "no features or images to train on" in refused("train t.npz -o model.h5")


@pytest.mark.parametrize("name", ["p.npy", "p.npz", "p.csv", "semicolons.csv", "no-ids.csv"])
def test_probabilities_are_read_from_arrays_and_tables(lnltk, name):
    ids = [f"item {row}" for row in range(240)]
    pd.DataFrame({"key": ids, "label": NAMES[LABELS]}).to_csv("t.csv", index=False)
    np.save("p.npy", PROBS)
    np.savez("p.npz", probs=PROBS, labels=LABELS)
    table = pd.DataFrame(PROBS, columns=np.strings.upper(NAMES))
    table.to_csv("no-ids.csv", index=False)
    table = table.assign(key=ids).iloc[::-1, ::-1]
    table.to_csv("p.csv", index=False)
    table.to_csv("semicolons.csv", index=False, sep=";", decimal=",")
    lnltk(f"audit t.csv --id key --probs {name} -o out")
    assert (flags() == WRONG).all()
    lnltk("apply t.csv out/review.csv -o fixed.csv --flagged accept")
    assert read_text("fixed.csv")["label"].tolist() == NAMES[TRUTH].tolist()


@pytest.mark.parametrize(
    ("probs", "words"),
    [
        (PROBS[:-1], "240 training rows"),
        (PROBS[:, :2], "3 classes"),
        (np.log(PROBS), "softmax"),
        (np.where(WRONG[:, None], np.nan, PROBS), "not probabilities"),
        (PROBS[:, [1, 0, 2]], "another order"),
        (pd.DataFrame(PROBS, columns=["0", "1", "two"]), "none for 2"),
        (pd.DataFrame(PROBS).assign(id=np.arange(240) + 1), "lacks: '240'"),
    ],
)
def test_unfit_probabilities_are_refused(probs, words):
    with pytest.raises(InputError, match=words):
        audit(y=LABELS, probs=probs)


def test_ids_are_never_taken_for_row_numbers_and_the_file_is_never_overwritten(lnltk, refused):
    ids = np.random.default_rng(1).permutation(240)
    pd.DataFrame({"id": ids, "label": LABELS}).to_csv("t.csv", index=False)
    pd.DataFrame(PROBS).assign(id=ids).to_csv("p.csv", index=False)
    assert "--id id" in refused("audit t.csv --probs p.csv -o out")
    lnltk("audit t.csv --id id --probs p.csv -o out")
    assert (flags() == WRONG).all()
    assert "both an input" in refused("apply t.csv out/review.csv -o p.csv")


def test_probabilities_may_know_a_class_that_no_row_has():
    wider = np.insert(0.99 * PROBS, 1, 0.01, axis=1)
    assert (audit(y=np.array([0, 2, 3])[LABELS], probs=wider).flagged == WRONG).all()


def test_probabilities_help_where_the_features_cannot():
    features = np.random.default_rng(0).normal(size=(240, 4))
    assert not audit(features, LABELS).summary["trustworthy"]
    assert (audit(features, LABELS, probs=PROBS).flagged == WRONG).mean() > 0.98


class LastDigit(ClassifierMixin, BaseEstimator):
    """Knows a rule that no smooth model finds, and must never be asked about a row that it saw."""

    def fit(self, rows, labels):
        self.seen_ = set(rows[:, 0])
        return self

    def predict(self, rows):
        assert self.seen_.isdisjoint(rows[:, 0])
        return rows[:, 0].astype(int) % 10


def test_an_estimator_is_cross_validated_as_further_evidence():
    codes = (10 * np.random.default_rng(1).permutation(240) + TRUTH)[:, None]
    assert not audit(codes, LABELS).flagged.any()
    assert (audit(codes, LABELS, estimator=LastDigit()).flagged == WRONG).mean() > 0.97
    assert (audit(ARRAYS["x_train"], LABELS, estimator=LinearSVC()).flagged == WRONG).all()
    with pytest.raises(InputError, match="scikit-learn classifier"):
        audit(codes, LABELS, estimator="svm")


def test_a_file_of_votes_is_audited_alone(lnltk, refused):
    rng, skills = np.random.default_rng(0), {"a": 0.5, "b": 0.55, "c": 0.7, "d": 0.8, "e": 0.97}
    votes = [
        (f"q{item}", who, NAMES[(label + (rng.random() > skill) * rng.integers(1, 3)) % 3])
        for item, label in enumerate(TRUTH)
        for who, skill in skills.items()
    ]
    pd.DataFrame(votes, columns=["item", "worker", "label"]).to_csv("v.csv", index=False)
    assert "--annotator" in refused("audit v.csv -o out")
    assert "no model was trained" in lnltk("audit v.csv --id item --annotator worker -o out").out
    assert json.loads(Path("out/summary.json").read_text())["flagged"] > 10
    lnltk("apply v.csv out/review.csv -o fixed.csv --flagged accept")
    final = read_text("fixed.csv").drop_duplicates("item")["final_label"]
    assert (final == NAMES[TRUTH]).mean() > 0.95
    quality = audit("v.csv", id="item", annotator="worker").annotators
    assert quality == pytest.approx(skills, abs=0.08)


def test_minus_one_is_silence_among_rules_and_a_class_among_raters():
    rng = np.random.default_rng(0)
    own = np.arange(6) % 3
    rules = np.where(rng.random((240, 6)) < np.where(TRUTH[:, None] == own, 0.7, 0.1), own, -1)
    raters = np.where(rng.random((240, 6)) < 0.8, TRUTH[:, None], own) - 1
    for votes, classes in ((rules, {"0", "1", "2"}), (raters, {"-1", "0", "1"})):
        result = audit(pd.DataFrame(votes).add_prefix("v"), label="v*")
        assert set(map(str, result.suggested)) == classes
