"""A model's scores on new labelled rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from lnltk.artifacts import UNKNOWN, Annotation, Checkpoint, Dataset, Kind, Split
from lnltk.deploy.calibration import calibration_error
from lnltk.deploy.model import Model
from lnltk.deploy.training_rows import by_digest, by_moments
from lnltk.errors import InputError
from lnltk.labels.metrics import held_out_metrics
from lnltk.labels.tasks import MultiLabel
from lnltk.progress import log
from lnltk.sources import SourceOptions
from lnltk.sources.column_roles import Role
from lnltk.sources.findings import counted, some
from lnltk.sources.kinds import is_table
from lnltk.sources.options import SPELLING_OPTIONS
from lnltk.sources.registry import read_inputs
from lnltk.sources.spelling import fold


def score_new_rows(model: Model, source: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Against the source's labels, or its true ones where it has them."""
    from scipy.stats import binomtest

    is_tags = isinstance(model.task, MultiLabel)
    rows = _labelled(model.checkpoint, source, options | {"multi_label": is_tags})
    is_scored = (rows.annotation.kinds != Kind.BLANK) | (rows.reference_labels() >= 0)
    if not (is_scored := is_scored & ~_is_training_row(rows, model.checkpoint)).any():
        raise InputError(
            f"{rows.name} has no labelled row that the model was not trained on. Give new rows."
        )
    rows = model.embedded(rows if is_scored.all() else rows.take(np.flatnonzero(is_scored)))
    probs, (reference, given) = model.probabilities(rows), _in_the_models_classes(rows, model)
    # No class that the model lacks is ever predicted.
    logits = np.pad(probs, [(0, 0), (0, given.class_count - probs.shape[1])]) - 0.5
    scores: dict[str, Any] = held_out_metrics(Split.TEST, logits, reference, given)
    if "test_accuracy" not in scores:  # only candidate sets
        return scores | {"test_rows": len(probs)}
    is_right, is_known = probs.argmax(axis=1) == reference, (reference >= 0) | is_tags
    if is_tags:
        is_right = ((logits > 0) == (given.matrix() > 0)).all(axis=1)
    is_right, confidence = is_right[is_known], model.task.confidence(probs)[is_known]
    interval = binomtest(int(is_right.sum()), len(is_right)).proportion_ci(method="wilson")
    return scores | {
        "test_accuracy_low": float(interval.low),
        "test_accuracy_high": float(interval.high),
        "test_calibration_error": calibration_error(confidence, is_right),
        "test_rows": len(is_right),
    }


def _labelled(checkpoint: Checkpoint, source: Any, options: dict[str, Any]) -> Dataset:
    """With the model's features for a table's columns, and classes of its own."""
    trained = checkpoint.preprocessing
    if not is_table(source):
        if trained.get("columns"):
            raise InputError("The model was trained on a table, so give it a table with labels.")
        return read_inputs(source, SourceOptions(**options))
    if trained.get("source") != "table":
        raise InputError("The model was not trained on a table. Give rows like its training rows.")
    from lnltk.features.tables import replay_encoding
    from lnltk.sources.tables.formats import load_table
    from lnltk.sources.tables.labelled import read_labelled
    from lnltk.sources.tables.reader import read_as_trained, with_trained_columns

    stated = SourceOptions(**options)
    stated.allow_only("a table", "label", "truth", "id", "root", "multi_label", *SPELLING_OPTIONS)
    if not stated.label:
        find = load_table(source, stated).find
        own = (find(name) for name, role in trained["roles"] if role in (Role.LABEL, Role.VOTE))
        stated = replace(stated, label=tuple(filter(None, own)))
    labelled = read_labelled(source, stated)
    table, found = with_trained_columns(labelled.items, trained, "the model")
    table.findings.stop_if_problems()
    rows = replay_encoding(read_as_trained(table, found, source, trained, stated), trained)
    table.findings.log_notes()
    named = (table.find(name) for name, role in trained["roles"] if role == Role.ID)
    id_column = next(named, None)
    return replace(
        rows,
        ids=rows.ids if id_column is None else np.array(table.text(id_column).to_pylist()),
        classes=labelled.classes,
        annotation=labelled.annotation,
        true_labels=labelled.true_labels,
        fingerprints=labelled.fingerprints(),
    )


def _is_training_row(rows: Dataset, checkpoint: Checkpoint) -> np.ndarray:
    """(N,) whether the model learnt from each, as far as that can be told."""
    has_digest, is_trained = "rows_digest" in checkpoint.diagnostics, by_digest(rows, checkpoint)
    # An encoder's features differ a little between `audit` and `predict`, and between releases.
    is_exact = "embedding" not in checkpoint.preprocessing and rows.features is not None
    if not is_trained.any() and is_exact:
        is_trained = by_moments(rows, checkpoint)
    if count := int(is_trained.sum()):
        log.warning(f"note: Left out {counted(count, 'row')} that the model learnt from.")
    elif not has_digest and not is_exact:
        log.warning(
            f"warning: {checkpoint.name} does not record which rows it learnt from. If "
            f"{rows.name} has any of them, these scores are too high."
        )
    return is_trained


def _in_the_models_classes(rows: Dataset, model: Model) -> tuple[np.ndarray, Annotation]:
    """Each row's class and annotation. Classes that the model lacks come after its own."""
    codes = model.checkpoint.preprocessing.get("class_codes", ())
    known = {fold(name): k for names in (codes, model.classes) for k, name in enumerate(names)}
    new = [name for name in rows.classes if fold(name) not in known]
    if len(new) == len(rows.classes):
        raise InputError(
            f"{rows.name} has the classes {some(new)}, and the model has {some(model.classes)}."
        )
    if new:
        log.warning(f"note: The model lacks the classes {some(new)}, so their rows count as wrong.")
    known |= {fold(name): len(model.classes) + place for place, name in enumerate(new)}
    places = np.array([known[fold(name)] for name in rows.classes])
    reference, given = rows.reference_labels(), rows.annotation
    given = replace(given, classes=places[given.classes], class_count=len(model.classes) + len(new))
    return np.where(reference >= 0, places[reference.clip(0)], UNKNOWN), given
