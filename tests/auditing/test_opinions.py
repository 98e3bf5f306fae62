"""Opinions and confidence reveal a labeller's consistent mistakes, and useless ones do no harm."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from lnltk import InputError, audit
from lnltk.sources.options import SourceOptions
from lnltk.stages.ingest import read_dataset

pytestmark = pytest.mark.usefixtures("quick_posterior")
CLASSES = np.array(["bug", "login", "refund"])


def labelled(rows=900):
    """The features predict the labeller's answer, and not where it is wrong."""
    rng = np.random.default_rng(0)
    given = rng.integers(0, 3, rows)
    is_wrong = rng.random(rows) < 0.3
    truth = np.where(is_wrong, (given + rng.integers(1, 3, rows)) % 3, given)
    frame = pd.DataFrame(2.5 * np.eye(3)[given] + rng.normal(size=(rows, 3))).add_prefix("x")
    others = {
        "good": CLASSES[np.where(rng.random(rows) < 0.9, truth, rng.integers(0, 3, rows))],
        "random": CLASSES[rng.integers(0, 3, rows)],
        # It backs the wrong labels, and disputes a third of the right ones.
        "hostile": CLASSES[(given + ~is_wrong * (rng.random(rows) < 0.33)) % 3],
        "sure": (rng.normal(size=rows) - 3 * is_wrong).round(2),
    }
    return frame.assign(label=CLASSES[given]), others, CLASSES[truth]


def share_right(result, truth):
    """After 100 checks, and accepting the flags."""
    for _ in range(4):
        result = result.learn({row: truth[row] for row in result.next_rows})
    return np.mean(result.classes[result.probs.argmax(1)] == truth)


def test_a_good_opinion_ranks_the_errors_and_checks_turn_it_into_flags():
    frame, others, truth = labelled()
    result = audit(frame.assign(llm=others["good"]), opinion="llm")
    assert result.columns["llm"] == "opinion"
    assert average_precision_score(frame["label"] != truth, result.p_wrong) > 0.5
    assert share_right(result, truth) > 0.9


def test_a_useless_or_hostile_opinion_does_no_harm():
    frame, others, truth = labelled()
    alone = share_right(audit(frame), truth)
    for name in ("random", "hostile"):
        result = audit(frame.assign(llm=others[name]), opinion="llm")
        assert result.flagged.mean() < 0.01
        assert share_right(result, truth) >= alone - 0.015 * (name == "hostile")


def test_an_opinion_that_only_the_checks_agree_with_still_counts():
    frame, others, _ = labelled()
    assert (
        share_right(audit(frame.assign(llm=others["random"]), opinion="llm"), others["random"])
        > 0.9
    )


def test_confidence_counts_by_its_rank():
    frame, others, truth = labelled()
    found = []
    for sure in (others["sure"], np.exp(others["sure"])):
        result = audit(frame.assign(sure=sure), confidence="sure", batch=100)
        found.append(result.learn({row: truth[row] for row in result.next_rows}).p_wrong)
    assert found[0] == pytest.approx(found[1])
    assert average_precision_score(frame["label"] != truth, found[0]) > 0.85


def test_neither_is_a_feature(brief_training):
    frame, others, _ = labelled(150)
    more = frame.assign(llm=others["good"], sure=others["sure"])
    result = audit(more, opinion="llm", confidence="sure")
    assert len(result.predict(frame.drop(columns="label"))) == 150


def read(frame, **options):
    return read_dataset(frame, SourceOptions(**options))


def test_an_opinion_is_read_as_a_model_writes_it_and_adds_no_class():
    frame = labelled(60)[0]
    said = ["**Bug**", "login.", None, "I cannot tell", "bug|login", '{"label": "refund"}']
    dataset = read(frame.assign(llm=said * 10), opinion="llm")
    assert dataset.classes == tuple(CLASSES)
    assert dataset.opinions[:6, 0].tolist() == [0, 1, -1, -1, -1, 2]
    with pytest.raises(InputError, match="no cell names one of the classes"):
        read(frame.assign(llm=["cat", "dog"] * 30), opinion="llm")
    with pytest.raises(InputError, match="both the opinion and the label"):
        read(frame, label="label", opinion="label")


@pytest.mark.parametrize("said", [["5%", "", "90%"], ["0,2", "", "0,75"], ["Low", "", "high"]])
def test_confidence_is_read_on_any_rising_scale(said):
    low, gap, high = read(labelled(60)[0].assign(sure=said * 20), confidence="sure").confidence[:3]
    assert low < high
    assert np.isnan(gap)


def test_confidence_is_read_from_json_answers():
    frame = labelled(60)[0]
    answers = [
        json.dumps({"label": name, "confidence": row}) for row, name in frame["label"].items()
    ]
    assert read(frame.assign(label=answers)).confidence.tolist() == list(range(60))


def test_a_note_names_the_flag_for_a_column_that_looks_like_either(caplog):
    frame, others, _ = labelled(90)
    read(frame.assign(llm=others["good"], llm_confidence=others["sure"]))
    assert "opinion='llm'" in caplog.text
    assert "confidence='llm_confidence'" in caplog.text
