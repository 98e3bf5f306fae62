"""`model_accuracy`: how often the model is right on new rows, as drawn checks measure it."""

import json

import numpy as np
import pandas as pd
import pytest

import lnltk
from lnltk.auditing.model import cross_fitting

pytestmark = pytest.mark.usefixtures("quick_posterior")
KEYS = ("model_accuracy", "model_accuracy_low", "model_accuracy_high")


def blobs(rows, seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 3, rows)
    return rng.normal(size=(rows, 3)) + 3 * np.eye(3)[truth], truth


def with_flips(truth, share):
    return (truth + (np.random.default_rng(1).random(len(truth)) < share)) % 3


def answered(result, truth):
    return result.learn({row: truth[row] for row in result.next_rows})


def test_it_shows_that_the_model_beats_its_labels(tmp_path):
    features, truth = blobs(300, 0)
    unchecked = lnltk.audit(features, with_flips(truth, 0.3), batch=80)
    assert unchecked.model_accuracy is None
    assert [unchecked.summary[key] for key in KEYS] == [None] * 3

    result = answered(unchecked, truth).save(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    estimate, low, high = result.model_accuracy
    assert [summary[key] for key in KEYS] == pytest.approx([estimate, low, high])
    new, new_truth = blobs(2000, 2)
    is_right = result.predict(new)["label"].to_numpy() == new_truth
    assert 1 - summary["noise_rate_low"] < low <= is_right.mean() <= high
    assert summary["model_accuracy_by_class"].keys() == {"0", "1", "2"}
    for name, share in summary["model_accuracy_by_class"].items():
        assert share["low"] <= is_right[new_truth == int(name)].mean() <= share["high"]
    assert f"{estimate:.0%}"[:-2] in next(each for each in result.verdict.details if "new" in each)
    assert 'id="model"' in (tmp_path / "report.html").read_text()


def test_memorised_answers_do_not_count():
    """The true classes are random here, so a model can only know those that it was told."""
    rng = np.random.default_rng(0)
    features, truth = rng.normal(size=(120, 100)), rng.integers(0, 2, 120)
    result = answered(lnltk.audit(features, (features[:, 0] > 0) * 1, batch=120), truth)
    assert (result.predict(features)["label"] == truth).mean() > 0.9
    _, low, high = result.model_accuracy
    assert low < 0.5 < high < 0.7  # with every row checked, new rows are still uncertain


def test_an_answer_reaches_no_model_that_is_scored_on_it(monkeypatch):
    features, truth = blobs(150, 0)
    features[75:], truth[75:] = features[:75], truth[:75]
    unchecked = lnltk.audit(features, with_flips(truth, 0.3), batch=30)
    row, lessons = unchecked.next_rows[0], []

    def record(dataset, probs, is_left_out, asked, *_):
        if row in asked:
            assert is_left_out[[row, (row + 75) % 150]].all()  # with its duplicate
            lessons.append(probs[~is_left_out])
        return np.zeros((len(asked), 3))

    monkeypatch.setattr(cross_fitting, "logits_without", record)
    other = truth.copy()
    other[row] = (truth[row] + 1) % 3
    results = [answered(unchecked, each) for each in (truth, other)]
    assert all(each.model_accuracy for each in results)
    assert (results[0].probs != results[1].probs).any(1).sum() > 100
    np.testing.assert_array_equal(*lessons)


def test_checked_test_rows_count_by_their_checked_class():
    features, truth = blobs(200, 0)
    frame = pd.DataFrame(features, columns=list("abc")).assign(
        label=np.r_[truth[:160], with_flips(truth[160:], 0.5)],
        split=["train"] * 160 + ["test"] * 40,
    )
    before = lnltk.audit(frame, label="label", held_out=True)
    after = before.learn({row: truth[row] for row in range(160, 200)})
    assert before.summary["test_accuracy"] < 0.7 < 0.85 < after.summary["test_accuracy"]
    assert [each.summary["test_rows_unchecked"] for each in (before, after)] == [40, 0]
    assert "not accuracy" in before.verdict.details[-1]
    assert "not accuracy" not in after.verdict.details[-1]


def test_one_group_with_nearly_all_the_rows_is_not_left_out_whole():
    features, truth = blobs(200, 0)
    result = lnltk.audit(features, truth, groups=np.arange(200) < 3, batch=40)
    assert answered(result, truth).model_accuracy[0] > 0.8
