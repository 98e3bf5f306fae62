"""`predict`: a checkpoint's label and its probability for each new row."""

import os
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lnltk.artifacts import Checkpoint
from lnltk.deploy.model import Model
from lnltk.deploy.raw_inputs import is_empty
from lnltk.errors import InputError
from lnltk.files import PathLike, check_output, replacing, write_text
from lnltk.public import public
from lnltk.sources import SourceOptions
from lnltk.sources.keywords import NewRowKeywords
from lnltk.spreadsheets import spreadsheet_text
from lnltk.stages.ingest import Data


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
    look unlike those. To predict many times, `load` the model once.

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
        The columns `id`, `label`, `probability` and `off_topic_score`, with a row for each of the
        source's.

    Examples
    --------
    >>> import lnltk
    >>> predictions = lnltk.predict("model.h5", "digits.h5")
    >>> list(predictions.columns)
    ['id', 'label', 'probability', 'off_topic_score']
    """
    if out is not None:
        check_output(out, model, source)
        if Path(out).suffix.lower() not in (".csv", ".parquet"):
            raise InputError(f"{out}: predictions are written as .csv or .parquet. Name it so.")
    loaded = Model(model, arch, encoder, text_encoder, device)
    if isinstance(source, str | os.PathLike) or options or is_empty(source):
        predictions = loaded.predictions(loaded.read(source, SourceOptions(**options)), all_classes)
    else:
        predictions = loaded.predict(source, all_classes=all_classes)
    if out is not None:
        _write(predictions, Path(out))
    return predictions


def _write(predictions: pd.DataFrame, out: Path) -> None:
    if out.suffix.lower() == ".parquet":
        with replacing(out) as draft:
            predictions.to_parquet(draft, index=False)
        return
    rows = (
        (row_id, label, *("" if np.isnan(each) else f"{each:.6f}" for each in probs))
        for row_id, label, *probs in predictions.itertuples(index=False, name=None)
    )
    # Programs read this file more than people do, and a byte-order mark trips some of them.
    write_text(out, spreadsheet_text([list(predictions.columns), *rows]).removeprefix("\ufeff"))
