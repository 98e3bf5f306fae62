"""`predict`: a checkpoint's label and its probability for each new row."""

from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lnltk.artifacts import Checkpoint, Dataset, Tree
from lnltk.artifacts.container import tree_hash
from lnltk.errors import InputError
from lnltk.features.drift import unlike_features
from lnltk.features.embedding import replay_embedding
from lnltk.features.named_encoders import permitted
from lnltk.features.redaction import redacted
from lnltk.files import PathLike, check_output, replacing, write_text
from lnltk.progress import log
from lnltk.public import public
from lnltk.sources import SourceOptions
from lnltk.sources.keywords import NewRowKeywords
from lnltk.spreadsheets import spreadsheet_text
from lnltk.stages.ingest import Data, is_artifact, open_dataset
from lnltk.stages.new_rows import read_new_rows
from lnltk.stages.own_code import permit_code
from lnltk.training.predictor import Predictor


@public
def predict(
    model: PathLike | Checkpoint,
    source: "Data | ArrayLike",
    out: PathLike | None = None,
    *,
    all_classes: bool = False,
    arch: str | None = None,
    encoder: str | None = None,
    text_encoder: str | None = None,
    device: str = "auto",
    **options: Unpack[NewRowKeywords],
) -> pd.DataFrame:
    """Label new rows with a trained model.

    The rows are raw: they are encoded as the model's training rows were. A warning says if they
    look unlike those.

    Parameters
    ----------
    model : path or Checkpoint
        A checkpoint, such as an audit's model.h5.
    source : path, DataFrame, array or dict of arrays
        A table, a folder of images, one image, an .npz file or a dataset. It needs no labels.
    out : path, optional
        Also write the predictions here, as .csv or .parquet.
    all_classes : bool, default False
        Add a column `probability_CLASS` for each class.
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
        `id`, `root`, `skip_bad_images`, and the keywords that say how a table is written, such as
        `separator`. They are as in `ingest`.

    Returns
    -------
    DataFrame
        The columns `id`, `label` and `probability`, with a row for each of the source's.

    Examples
    --------
    >>> import lnltk
    >>> predictions = lnltk.predict("model.h5", "digits.h5")
    >>> list(predictions.columns)
    ['id', 'label', 'probability']
    """
    if out is not None:
        check_output(out, model, source)
        if Path(out).suffix.lower() not in (".csv", ".parquet"):
            raise InputError(f"{out}: predictions are written as .csv or .parquet. Name it so.")
    permit_code(arch)
    checkpoint = model if isinstance(model, Checkpoint) else Checkpoint.load(model)
    predictor = Predictor(checkpoint, device)
    named = {"encoder": encoder, "text_encoder": text_encoder}
    dataset = model_inputs(source, checkpoint, SourceOptions(**options), named, device)
    probs = predictor.probabilities(dataset, np.arange(len(dataset.ids)))
    if dataset.features is not None and "columns" not in checkpoint.preprocessing:
        for finding in unlike_features(dataset.features, checkpoint.input_format):
            log.warning(f"warning: {finding} The predictions may be poor.")
    columns = {
        "id": dataset.ids,
        "label": predictor.task.labels(probs, checkpoint.classes),
        "probability": predictor.task.confidence(probs),
    }
    if all_classes:
        columns |= {f"probability_{name}": probs[:, k] for k, name in enumerate(checkpoint.classes)}
    predictions = pd.DataFrame(columns)
    if out is not None:
        _write(predictions, Path(out))
    return predictions


def model_inputs(
    source: Any, checkpoint: Checkpoint, options: SourceOptions, named: dict[str, Any], device: str
) -> Dataset:
    """New rows, prepared as the checkpoint's own were. `named` are the permitted encoders."""
    dataset, trained = _new_rows(source, checkpoint, options), checkpoint.preprocessing
    if "embedding" in trained and (dataset.images is not None or dataset.texts):
        with permitted(trained["embedding"], named, checkpoint.name):
            return replay_embedding(dataset, trained, device)
    return dataset


def _new_rows(source: Any, checkpoint: Checkpoint, options: SourceOptions) -> Dataset:
    trained = checkpoint.preprocessing
    if isinstance(source, Dataset) or is_artifact(source):
        options.allow_only("a dataset")
        dataset = open_dataset(source)
        if not _made_alike(dataset.preprocessing, trained):
            raise InputError(
                f"The features of {dataset.name} were made otherwise than those of "
                f"{checkpoint.name}. Give `predict` the raw table or images instead."
            )
    else:
        takes_images = len(checkpoint.input_format["shape"]) > 1
        dataset = read_new_rows(source, trained, options, takes_images)
    return dataset


def _made_alike(ours: Tree, theirs: Tree) -> bool:
    """Each table is scaled by its own training rows, so equal widths prove nothing."""
    if "embedding" in ours and "embedding" in theirs:
        # A text's first window and the mean of all its windows lie in the same space.
        usual = {"text_prefix": ""}
        plans = (usual | each["embedding"] | {"text_windows": 0} for each in (ours, theirs))
        if len(set(map(tree_hash, plans))) > 1:
            return False
    encodings = ({"columns": redacted(each).get("columns", [])} for each in (ours, theirs))
    return len(set(map(tree_hash, encodings))) == 1


def _write(predictions: pd.DataFrame, out: Path) -> None:
    if out.suffix.lower() == ".parquet":
        with replacing(out) as draft:
            predictions.to_parquet(draft, index=False)
        return
    rows = (
        (row_id, label, *(f"{each:.6f}" for each in probs))
        for row_id, label, *probs in predictions.itertuples(index=False, name=None)
    )
    # Programs read this file more than people do, and a byte-order mark trips some of them.
    write_text(out, spreadsheet_text([list(predictions.columns), *rows]).removeprefix("\ufeff"))
