"""The model's scores on the validation and test rows, where a check overrules a given label."""

from typing import Any

import numpy as np

from lnltk.artifacts import UNKNOWN, Annotation, Checkpoint, Dataset, Kind, Split
from lnltk.auditing.decisions.decision import Action, ReviewState
from lnltk.auditing.rows import AuditedRows
from lnltk.labels.metrics import held_out_metrics
from lnltk.training.predictor import Predictor


def held_out_scores(
    model: Checkpoint, embedded: Dataset, rows: AuditedRows, state: ReviewState, device: str
) -> dict[str, Any]:
    """`embedded` has the features that the model takes. Rows that a person dropped do not count."""
    predictor = Predictor(model, device)
    scores: dict[str, Any] = {}
    reference, given, is_certain = _references(rows, state)
    dropped = [row for row, each in state.examined.items() if each.action is Action.DROP]
    for split in (Split.TEST, Split.VAL):
        if not len(scored := np.setdiff1d(embedded.rows(split), dropped)):
            continue
        logits = predictor.logits(embedded, scored).numpy()
        scores |= held_out_metrics(split, logits, reference[scored], given.take(scored))
        if split != Split.TEST or "test_accuracy" not in scores:
            continue
        is_scored = (reference[scored] >= 0) | (given.kinds[scored] == Kind.TAGS)
        scores["test_rows"] = int(is_scored.sum())
        scores["test_rows_unchecked"] = int((is_scored & ~is_certain[scored]).sum())
        if not (is_own := ~rows.duplicates.is_leaked[scored]).all():
            own, without = scored[is_own], {}
            if len(own):
                without = held_out_metrics(split, logits[is_own], reference[own], given.take(own))
            scores["test_accuracy_without_leaks"] = without.get("test_accuracy")
    scores.pop("val_approximated_accuracy", None)  # of use only for choosing among models
    return scores


def _references(rows: AuditedRows, state: ReviewState) -> tuple[np.ndarray, Annotation, np.ndarray]:
    """Each row's class, each row's annotation or checked tags, and whether those are certain."""
    dataset, names = rows.dataset, rows.source.names
    reference, given, count = (
        dataset.reference_labels().copy(),
        dataset.annotation,
        len(dataset.ids),
    )
    is_certain = np.zeros(count, bool)
    if dataset.true_labels is not None:
        is_certain = dataset.true_labels != UNKNOWN
    tags = given.matrix() if given.is_tags else None
    for row, decision in state.examined.items():
        if not decision.is_check or not rows.is_held_out[row] or is_certain[row]:
            continue
        # No prediction can match a new class, which takes the place after the last.
        meant = [
            names.places.get(each, given.class_count) for each in names.current(decision.meant)
        ]
        if tags is not None:
            tags[row], is_certain[row] = np.isin(np.arange(given.class_count), meant), True
        elif len(meant) == 1:
            reference[row], is_certain[row] = meant[0], True
    if tags is not None:
        given = Annotation.from_candidates(tags).as_tags()
    return reference, given, is_certain
