"""`audit`, `apply` and `predict` on what Python users hold."""

import ast
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import lnltk
from lnltk import InputError
from tests.data import blobs
from tests.tables import table

pytestmark = pytest.mark.usefixtures("quick_posterior")
ARRAYS = blobs((30, 30, 30), gap=6.0, noise=0.1)
X, Y, TRUTH = ARRAYS["x_train"], ARRAYS["y_train"] * 2 + 1, ARRAYS["true_train"] * 2 + 1


def test_every_export_loads_and_is_declared_for_type_checkers():
    tree = ast.parse(Path(lnltk.__file__).read_text())
    declared = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)}
    assert declared - {None} == set(lnltk.__all__)
    assert all(getattr(lnltk, name).__name__ == name for name in lnltk.__all__)
    assert not hasattr(lnltk, "audti")


def with_gap(rows):
    rows = rows.copy()
    rows[0, 5] = np.nan
    return rows


@pytest.mark.parametrize(
    "form", [np.asarray, torch.tensor, sparse.csr_array, pd.DataFrame, with_gap]
)
def test_x_and_y(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    result = lnltk.audit(form(X), Y)
    assert (result.flagged == (Y != TRUTH)).all()
    assert (result.p_wrong[result.flagged] > 0.5).all()
    assert result.suggested.tolist() == TRUTH.tolist()
    assert result.review["label"].sort_index().tolist() == Y.tolist()
    assert (result.predict(form(X))["label"] == TRUTH).mean() > 0.95
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("names", [np.arange(6), np.array([*"abcdef"])])
def test_a_missing_label_gets_a_suggestion(brief_training, names):
    labels = pd.Series([None, *names[Y[1:]].tolist()])
    result = lnltk.audit({"x_train": X, "y_train": labels})
    assert np.isnan(result.p_wrong[0])
    assert result.suggested[0] == names[TRUTH[0]]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ((X,), r"audit\(X, y\)"),
        ((X, Y[1:]), "89 labels"),
        ((X, np.c_[Y, Y + 2]), "votes_train"),
        ((pd.DataFrame(X), "results"), "out="),
        ((ARRAYS, Y), "twice"),
    ],
)
def test_misuse_is_explained(arguments, remedy):
    with pytest.raises(InputError, match=remedy):
        lnltk.audit(*arguments)


def test_a_data_frame_from_audit_to_apply(brief_training, tmp_path):
    frame, truth = table()
    frame = frame.rename(columns={"label": "kind"}).astype({"kind": "category"})
    frame.index = frame.index[::-1] + 100
    original = frame.copy()
    result = lnltk.audit(frame, label="kind", id="id", out=tmp_path)
    review = result.review
    assert frame.loc[review.index, "id"].tolist() == review["id"].tolist()

    expected = frame.assign(kind=pd.Categorical(truth))
    for each in (review, tmp_path / "review.csv"):
        pd.testing.assert_frame_equal(lnltk.apply(frame, each, flagged="accept"), expected)
    first, second = review.index[:2]
    review.loc[first, "decision"], review.loc[second, "new_label"] = "drop", "yak"
    corrected = lnltk.apply(frame, review, new_classes=True)
    assert corrected.index.equals(frame.index.drop(first))
    assert corrected["kind"][second] == "yak"
    pd.testing.assert_frame_equal(frame, original)
    with pytest.raises(InputError, match="has changed since the audit"):
        lnltk.apply(frame[::-1], review)


@pytest.mark.parametrize("kind", ["int8", "Int64", "float64", "bool"])
def test_labels_keep_their_type(brief_training, kind):
    frame, truth = table((25, 25), names=(0, 1))
    frame = frame.astype({"label": kind})
    result = lnltk.audit(frame, id="id")
    assert result.suggested.tolist() == truth.tolist()
    corrected = lnltk.apply(frame, result.review, flagged="accept")
    pd.testing.assert_frame_equal(corrected, frame.assign(label=truth).astype({"label": kind}))
