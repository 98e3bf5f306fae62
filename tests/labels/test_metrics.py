import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics as reference

from lnltk.artifacts import Annotation
from lnltk.labels.metrics import label_accuracy, mask_metrics


def mask(question, probability, predictions):
    return {
        "question": question,
        "score": "loss",
        "scores": np.zeros((1, len(probability))),
        "probability": probability[None],
        "reliable": probability[None] >= 0.5,
        "predictions": predictions[None],
    }


@given(st.integers(0, 999), st.sampled_from(["label", "prediction"]))
def test_a_mask_is_scored_on_its_own_question_as_scikit_learn_would(seed, question):
    rng = np.random.default_rng(seed)
    truth, labels, predictions = rng.integers(3, size=(3, 80))
    probability = rng.random(80).round(1)
    found = mask_metrics(
        mask(question, probability, predictions), Annotation.from_labels(labels, 3), truth
    )
    wrong = (labels if question == "label" else predictions) != truth
    assert found["auc"] == approx(reference.roc_auc_score(wrong, -probability))
    for name in ("precision", "recall", "f1"):
        assert found[name] == approx(getattr(reference, f"{name}_score")(wrong, probability < 0.5))


def test_undefined_figures_are_left_out():
    truth = np.array([0, 1])
    assert (
        mask_metrics(mask("label", np.ones(2), truth), Annotation.from_labels(truth, 2), truth)
        == {}
    )


def test_label_accuracy_splits_ties_and_skips_unknown_truth():
    probs = np.array([[0.5, 0.5, 0], [0, 0, 1], [0, 0, 0], [1, 0, 0]])
    assert label_accuracy(probs, np.array([0, 2, 0, -1])) == approx((0.5 + 1 + 0) / 3)
