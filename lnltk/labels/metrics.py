"""Scoring labels, masks and predictions against true labels. An undefined figure is left out."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from lnltk.artifacts import UNKNOWN, Annotation, Kind, Split

SELECTION_METRICS = {
    "val_given": "val_given_accuracy",
    "val_approximated": "val_approximated_accuracy",
    "val_true": "val_accuracy",
}
_SCORES = "(test|val|detection)_.*|(pseudo_)?label_accuracy|last10_accuracy|best_accuracy_oracle"
_OTHERS = "epoch|loss|(un)?reliable_rows|[fg]_error.*|pseudo_label_counts|selected_.*"


def is_score(key: str) -> bool:
    """Whether lnltk measures it, on a scale from 0 to 1 where higher is better."""
    return bool(re.fullmatch(_SCORES, key))


def is_logged(key: str) -> bool:
    """Whether a key of the history is a method's own."""
    return not re.fullmatch(f"{_SCORES}|{_OTHERS}", key)


def is_reported_by_method(key: str) -> bool:
    """Whether only some methods have it in their history, from which `evaluate` takes it."""
    return is_logged(key) or key in ("detection_f1", "detection_auc", "pseudo_label_accuracy")


def label_accuracy(probs: np.ndarray, truth: np.ndarray) -> float:
    """How often the top class is true. A tie of n counts 1/n, and a row of zeros nothing."""
    rows = np.flatnonzero(truth >= 0)
    top = probs.max(axis=1, keepdims=True)
    tied = (probs == top) & (top > 0)
    return float((tied[rows, truth[rows]] / tied.sum(axis=1)[rows].clip(min=1)).mean())


def held_out_metrics(
    split: Split, logits: np.ndarray, reference: np.ndarray, given: Annotation
) -> dict[str, float]:
    """With tags, a row is right if all of them are."""
    name, scored = split.name.lower(), {}
    predicted = logits > 0 if given.is_tags else logits.argmax(1)
    if given.is_tags:
        tags = given.matrix() > 0
        exact, hits = float((predicted == tags).all(1).mean()), int((predicted & tags).sum())
        return {
            f"{name}_accuracy": exact,
            f"{name}_given_accuracy": exact,
            f"{name}_tag_f1": 2 * hits / max(int(predicted.sum() + tags.sum()), 1),
        }
    if (known := reference >= 0).any():
        right, truth = (predicted == reference)[known], reference[known]
        counts = np.bincount(truth)
        recalls = np.bincount(truth, right)[counts > 0] / counts[counts > 0]
        scored[f"{name}_accuracy"] = float(right.mean())
        scored[f"{name}_balanced_accuracy"] = float(recalls.mean())
        scored[f"{name}_lowest_recall"] = float(recalls.min())
    if (labelled := given.kinds != Kind.BLANK).any() and (split == Split.VAL or not scored):
        scored[f"{name}_given_accuracy"] = float(given.agrees(predicted)[labelled].mean())
    if labelled.any() and split == Split.VAL:
        scored["val_approximated_accuracy"] = float(_approximated(logits, given)[labelled].mean())
    return scored


def _approximated(logits: np.ndarray, given: Annotation) -> np.ndarray:
    """(N,) Wang et al., 2025: the predicted class's probability, renormalised over the set."""
    counts = given.kinds[given.rows] == Kind.CANDIDATES
    relative = np.exp(logits[given.rows, given.classes] - logits.max(1)[given.rows])
    within = np.bincount(given.rows, relative * counts, len(logits))
    return given.agrees(logits.argmax(1)) / within.clip(min=1)


def mask_metrics(mask: Mapping[str, Any], given: Annotation, truth: np.ndarray) -> dict[str, float]:
    """How well a mask's fields find the rows that fail its own question, averaged over networks."""
    judged = truth != UNKNOWN
    if mask["question"] == "label":
        judged &= given.kinds != Kind.BLANK
        wrong = np.broadcast_to(~given.agrees(truth), mask["reliable"].shape)
    else:
        wrong = mask["predictions"] != truth
    # The probability saturates at 0 and 1, where the score still ranks the rows.
    direction = -1e-9 if mask["score"] == "margin" else 1e-9
    error_score = direction * mask["scores"].astype(np.float64) - mask["probability"]
    each = [
        _retrieval(*(array[judged] for array in arrays))
        for arrays in zip(wrong, ~mask["reliable"], error_score, strict=True)
    ]
    defined = [key for key in each[0] if all(key in scored for scored in each)]
    return {key: float(np.mean([scored[key] for scored in each])) for key in defined}


def _retrieval(wrong: np.ndarray, flagged: np.ndarray, error_score: np.ndarray) -> dict[str, float]:
    found, positives, negatives = (wrong & flagged).sum(), wrong.sum(), (~wrong).sum()
    ordered = np.sort(error_score[~wrong])
    beaten = sum(
        np.searchsorted(ordered, error_score[wrong], side).sum() for side in ("left", "right")
    )
    ratios = {
        "precision": (found, flagged.sum()),
        "recall": (found, positives),
        "f1": (2 * found, flagged.sum() + positives),
        "auc": (beaten, 2 * positives * negatives),
    }
    return {key: part / whole for key, (part, whole) in ratios.items() if whole}
