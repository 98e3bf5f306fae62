"""`evaluate`: the metrics of a checkpoint, a mask or labels."""

from typing import Any, Unpack

import numpy as np

from lnltk.artifacts import Artifact, Checkpoint, Dataset, Labels, Mask, Split
from lnltk.artifacts.container import is_artifact
from lnltk.artifacts.derived import require_same_dataset
from lnltk.errors import InputError
from lnltk.files import PathLike, check_output, to_json, write_text
from lnltk.labels import metrics
from lnltk.progress import log
from lnltk.public import public
from lnltk.sources import SourceOptions
from lnltk.sources.keywords import LabelledRowKeywords
from lnltk.stages.ingest import Data, open_dataset
from lnltk.stages.own_code import permit_code


@public
def evaluate(
    data: Data,
    artifact: PathLike,
    out: PathLike | None = None,
    *,
    arch: str | None = None,
    encoder: str | None = None,
    text_encoder: str | None = None,
    device: str = "auto",
    **options: Unpack[LabelledRowKeywords],
) -> dict[str, Any]:
    """Compute the metrics of a checkpoint, a mask or labels.

    Parameters
    ----------
    data : path, Dataset, DataFrame or dict of arrays
        The dataset that the artifact was made from. A checkpoint also takes new labelled rows,
        raw: a table, a folder of images or arrays.
    artifact : path
        A checkpoint, a mask or labels.
    out : path, optional
        Also write the metrics here, as JSON.
    arch : str, optional
        "module:factory", if the model's network is your own. lnltk imports no code that only a file
        names.
    encoder : str, optional
        The model's image encoder. One that is not a default is downloaded only if you name it here.
    text_encoder : str, optional
        The same for the model's text encoder.
    device : str, default "auto"
        "auto", "cpu", "cuda", "cuda:N" or "mps".
    **options
        For new rows: `label`, `truth`, and the keywords of `predict`. They are as in `ingest`.

    Returns
    -------
    dict
        Metrics by name, with fractions from 0 to 1. Those that need true labels or held-out rows
        are left out if the dataset has none.

    Examples
    --------
    >>> import lnltk
    >>> metrics = lnltk.evaluate("noisy.h5", "model.h5")
    >>> 0 <= metrics["test_accuracy"] <= 1
    True
    """
    if out is not None:
        check_output(out, artifact, data)
    permit_code(arch)
    judged = Artifact.load(artifact)
    if not isinstance(judged, Checkpoint | Mask | Labels):
        raise InputError(
            f"{artifact} is a dataset. Give a checkpoint, a mask or labels after DATA."
        )
    stated, is_raw = (
        SourceOptions(**options),
        not isinstance(data, Dataset) and not is_artifact(data),
    )
    if isinstance(judged, Checkpoint) and is_raw and (stated.given() or not _is_own(data, judged)):
        from lnltk.deploy.model import Model  # imports pandas
        from lnltk.deploy.scoring import score_new_rows

        model = Model(judged, arch, encoder, text_encoder, device)
        results = score_new_rows(model, data, dict(options))
    else:
        stated.allow_only(f"the dataset of {artifact}")
        results = _own_metrics(open_dataset(data, out), judged, device)
    if out is not None:
        write_text(out, to_json(results))
    return results


def _is_own(source: Data, checkpoint: Checkpoint) -> bool:
    """Whether the source, read without options, is the dataset that the model was trained on."""
    if "embedding" in checkpoint.preprocessing:
        return False

    def silent(record: object) -> bool:
        return False

    log.addFilter(silent)  # its notes are about a dataset that may never be used
    try:
        return open_dataset(source).training_hash == checkpoint.training_hash
    except InputError:
        return False
    finally:
        log.removeFilter(silent)


def _own_metrics(
    dataset: Dataset, judged: Checkpoint | Mask | Labels, device: str
) -> dict[str, Any]:
    require_same_dataset(judged, dataset)
    truth, given = dataset.train_truth, dataset.train_annotation
    results: dict[str, Any] = {}
    if isinstance(judged, Checkpoint):
        results = _checkpoint_metrics(judged, dataset, device)
    elif isinstance(judged, Mask):
        results["reliable_share"] = float(judged.reliable.mean())
        if truth is not None:
            results |= metrics.mask_metrics(vars(judged), given, truth)
    elif truth is not None:
        results["label_accuracy"] = metrics.label_accuracy(judged.probs, truth)
        results["given_accuracy"] = metrics.label_accuracy(given.matrix(), truth)
    if not results:
        log.warning(
            f"{dataset.name} has no held-out rows or true labels to score {judged.name} on."
        )
    return results


def held_out_scores(
    checkpoint: Checkpoint, dataset: Dataset, device: str, left_out: np.ndarray
) -> dict[str, Any]:
    from lnltk.training.predictor import Predictor

    predictor, reference = Predictor(checkpoint, device), dataset.reference_labels()
    results: dict[str, Any] = {}
    for split in (Split.TEST, Split.VAL):
        if len(rows := np.setdiff1d(dataset.rows(split), left_out)):
            logits, given = predictor.logits(dataset, rows).numpy(), dataset.annotation.take(rows)
            results |= metrics.held_out_metrics(split, logits, reference[rows], given)
    return results


def _checkpoint_metrics(checkpoint: Checkpoint, dataset: Dataset, device: str) -> dict[str, Any]:
    results = held_out_scores(checkpoint, dataset, device, np.empty(0, int))
    # The history was scored on the test labels of the dataset that the run saw.
    if checkpoint.provenance.inputs["dataset"] == dataset.content_hash:
        by_epoch = [row["test_accuracy"] for row in checkpoint.history if "test_accuracy" in row]
        if by_epoch:
            results["last10_accuracy"] = float(np.mean(by_epoch[-10:]))
            results["best_accuracy_oracle"] = max(by_epoch)
    if (truth := dataset.train_truth) is not None and not checkpoint.is_enhanced:
        results["label_accuracy"] = metrics.label_accuracy(checkpoint.state["labels"], truth)
    for row in checkpoint.history[: (checkpoint.selected or {}).get("epoch")]:
        logged = filter(metrics.is_reported_by_method, row)
        results |= {key: row[key] for key in logged if isinstance(row[key], int | float)}
    if checkpoint.selected:
        results["selected_epoch"] = checkpoint.selected["epoch"]
        results["selected_on_true_labels"] = checkpoint.provenance.settings["select"] == "val_true"
    return results
