"""The stages that an audit runs: ingest, embed, detect, train and evaluate."""

from pathlib import Path
from typing import Any

import numpy as np

from lnltk.artifacts import Checkpoint, Dataset, Mask, Split
from lnltk.auditing import folder as names
from lnltk.auditing.assessment import Assessment
from lnltk.auditing.embedding import Encoders, embed_reusing
from lnltk.auditing.folder import AuditFolder
from lnltk.auditing.page.render import render_page
from lnltk.auditing.result import Audit
from lnltk.auditing.sheet import Sheet
from lnltk.auditing.verdict import Verdict
from lnltk.errors import InputError
from lnltk.files import PathLike, to_json, write_text
from lnltk.progress import log
from lnltk.sources import SourceOptions
from lnltk.sources.in_memory import as_source, class_values
from lnltk.sources.kinds import is_frame
from lnltk.stages.ingest import describe_columns, read_dataset

_HELD_OUT_FIGURES = ("rows", "flagged", "estimated_noise_rate", "trustworthy")


def audit(
    source: Any = None,
    y: Any = None,
    *,
    out: PathLike | None = None,
    groups: Any = None,
    estimator: Any = None,
    held_out: bool = False,
    val_fraction: float = 0.0,
    test_fraction: float = 0.0,
    encoder: str | None = None,
    text_encoder: str | None = None,
    size: int | None = None,
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> Audit:
    """Judge every training label, and train a model that allows for the wrong ones.

    `source` is anything that `ingest` takes or, with the labels in `y`, just the rows: an array, a
    data frame or a list of texts. `options` are the fields of `SourceOptions`, such as `label` and
    `probs`. With `out`, the review file, the report and the artifacts are left in that folder.

    Rows that share a value of `groups` never vouch for each other. `estimator`, a scikit-learn
    classifier, is cross-validated as further evidence. `held_out` also judges the validation and
    test labels.
    """
    if isinstance(groups, str):
        groups, options = None, options | {"group": groups}
    source, options = as_source(source, y, options)
    reading = SourceOptions(**options)
    folder = AuditFolder.open(out, source, reading.votes, reading.probs)
    raw = read_dataset(source, reading, val_fraction, test_fraction, seed, groups)
    if held_out and len(raw.train_annotation.rows) == len(raw.annotation.rows):
        raise InputError(
            f"{raw.name} has no validation or test labels for --held-out to judge. Leave it out."
        )
    _note_unused_id(raw)
    encoders = Encoders.choose(raw, encoder, text_encoder, size)
    with folder.drafting(encoders) as draft:
        if out is not None:
            folder.protect(*raw.linked_files)
            _save(raw, draft / names.DATA)
        dataset = raw
        if encoders:
            features = folder.path and folder.path / names.FEATURES
            reusable = folder.earlier_embedding(encoders)
            dataset = embed_reusing(raw, encoders, reusable, features, device)
            if out is not None:
                _save(dataset, draft / names.FEATURES)
        mask, metrics = _learn(dataset, draft, estimator, seed, device)

        assessments = [Assessment.of(raw, vars(mask))]
        summary = assessments[0].summary() | metrics
        if held_out:
            from lnltk.auditing.held_out import assess_held_out  # imports torch

            assessments.append(assess_held_out(dataset, assessments[0], estimator, seed, device))
            judged = assessments[1].summary()
            summary |= {f"held_out_{key}": judged[key] for key in _HELD_OUT_FIGURES}
        listed = np.arange(len(raw.ids)) if held_out else raw.train_rows
        earlier = folder.earlier_decisions(dataset, listed)
        summary["decisions_kept"] = len(earlier)
        verdict = Verdict.of(assessments[0], summary)
        sheet = Sheet.of(dataset, assessments, reading, earlier)
        model = None
        if dataset.has_inputs:
            model = Checkpoint.load(draft / names.MODEL)
            model.name = "the audit's model"
        if out is not None:
            sheet.write(draft / names.REVIEW, home=Path(out))
            write_text(draft / names.SUMMARY, to_json(summary))
            write_text(draft / names.REPORT, render_page(assessments, verdict, summary))
            folder.publish(draft, has_decisions=bool(earlier))
    columns = describe_columns(raw).get("columns", {})
    values = class_values(source, raw, reading)
    index = source.index if is_frame(source) and len(source) == len(raw.ids) else None
    quality = assessments[0].details.annotator_quality.tolist()
    annotators = dict(zip(raw.annotation.annotator_names, quality, strict=False))
    return Audit(summary, verdict, columns, annotators, model, sheet, values, index)


def _note_unused_id(dataset: Dataset) -> None:
    roles = dataset.preprocessing.get("roles", ())
    unused = [name for name, role in roles if role.endswith(": an id")]
    if unused and all(role != "id" for _, role in roles):
        log.warning(
            f"note: rows are numbered from 0. To use {unused[0]!r} instead, name it with --id."
        )


def _save(dataset: Dataset, path: Path) -> None:
    """Messages go on naming the source, and not the draft."""
    name = dataset.name
    dataset.save(path)
    dataset.name = name


def _learn(
    dataset: Dataset, draft: Path, estimator: Any, seed: int, device: str
) -> tuple[Mask, dict[str, Any]]:
    # These import torch, which bad input need not wait for.
    from lnltk.stages.detect import detect
    from lnltk.stages.evaluate import evaluate
    from lnltk.stages.train import train

    mask, model = draft / names.MASK, draft / names.MODEL
    detect(dataset, mask, score="posterior", estimator=estimator, seed=seed, device=device)
    if dataset.has_inputs:
        train(dataset, model, method="posterior", mask=mask, seed=seed, device=device)

    metrics: dict[str, Any] = {}
    if dataset.has_inputs and (dataset.splits != Split.TRAIN).any():
        scored = evaluate(dataset, model, device=device)
        metrics |= {key: scored[key] for key in scored if key.startswith(("test_", "val_"))}
    if dataset.train_truth is not None:
        scored = evaluate(dataset, mask)
        metrics |= {key: scored[key] for key in scored if key != "reliable_share"}
    return Mask.load(mask), metrics
