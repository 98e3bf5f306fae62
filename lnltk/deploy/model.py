"""`load`: a model that stays in memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from lnltk.artifacts import Checkpoint, Dataset
from lnltk.deploy.calibration import softmax
from lnltk.deploy.embedder import Embedder
from lnltk.deploy.head import by_standardised_blocks, load_head
from lnltk.deploy.new_rows import open_new_rows
from lnltk.deploy.off_topic import Clusters
from lnltk.deploy.raw_inputs import RawInputs, is_empty
from lnltk.features.devices import resolved_device
from lnltk.features.drift import unlike_features
from lnltk.features.named_encoders import permitted
from lnltk.files import PathLike
from lnltk.labels.tasks import MultiLabel, Task
from lnltk.progress import log
from lnltk.public import public
from lnltk.sources import SourceOptions
from lnltk.sources.keywords import NewRowKeywords

_READING = threading.Lock()  # the readers change the process's warning filters for a moment
_LOADING = threading.Lock()  # and loading an encoder changes its libraries' settings


class Model:
    """A trained model in memory, as `lnltk.load` returns it.

    Attributes
    ----------
    classes : list of str
        The class names.
    columns : list of str
        The columns that a table must have, if the model was trained on one.
    """

    def __init__(
        self,
        model: PathLike | Checkpoint,
        arch: str | None = None,
        encoder: str | None = None,
        text_encoder: str | None = None,
        device: str = "auto",
    ) -> None:
        if arch:
            from lnltk.models.own import permit  # imports torch

            permit(arch)
        self.checkpoint = model if isinstance(model, Checkpoint) else Checkpoint.load(model)
        self._named = {"encoder": encoder, "text_encoder": text_encoder}
        self._arch, self._asked_device = arch, device
        self._device = resolved_device(device)
        self._logits = load_head(self.checkpoint, self._device)
        self.task = Task.of(self.checkpoint)
        with self.checkpoint.unpacking():
            self.raw_inputs = RawInputs(self.checkpoint)
            stored = self.checkpoint.clusters
            self.clusters = Clusters(**stored) if stored else None
        self.classes, self.columns = list(self.checkpoint.classes), list(self.raw_inputs.columns)

    @public
    def predict(
        self, x: Any, *, all_classes: bool = False, **options: Unpack[NewRowKeywords]
    ) -> pd.DataFrame:
        """Label one raw input or many. Several threads may call this at once.

        Parameters
        ----------
        x : one input, a list of them, a DataFrame, an array or a Path
            An input is a text, an image (a Pillow image, a file's path or bytes, or pixels), a
            table's row as a dict, or a row of features. A Path is read as `lnltk.predict` reads
            it. For a text model, a str is always a text.
        all_classes : bool, default False
            Add a column `probability_CLASS` for each class.
        **options
            How to read a table or a folder, as in `lnltk.predict`.

        Returns
        -------
        DataFrame
            The columns `id`, `label`, `probability` and `off_topic_score`, with a row for each
            input.
        """
        x = list(x) if isinstance(x, Iterator) and not hasattr(x, "read") else x
        if is_empty(x):
            nothing = np.empty((0, len(self.classes)))
            return self._frame(np.empty(0, str), nothing, np.empty(0), all_classes)
        with _READING:
            source = self.raw_inputs.as_source(x)
        if not isinstance(source, Dataset) or source is x:
            return self.predictions(self.read(source, SourceOptions(**options)), all_classes)
        if options:
            SourceOptions(**options).allow_only(source.name)
        return self.predictions(self.embedded(source), all_classes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process, such as a pool's worker, loads the encoder for itself."""
        return Model, (self.checkpoint, self._arch, *self._named.values(), self._asked_device)

    def __repr__(self) -> str:
        return f"<lnltk.Model of {len(self.classes):,} classes, from {self.checkpoint.name}>"

    @cached_property
    def embedder(self) -> Embedder | None:
        if "embedding" not in self.checkpoint.preprocessing:
            return None
        with self.permitted_encoders():
            return Embedder.load(self.checkpoint.preprocessing, self._device)

    @contextmanager
    def permitted_encoders(self) -> Iterator[None]:
        """Load the model's encoders within this, so that its file decides nothing to be fetched."""
        plan = self.checkpoint.preprocessing.get("embedding")
        with (
            _LOADING,
            permitted(plan, self._named, self.checkpoint.name) if plan else nullcontext(),
        ):
            yield

    def read(self, source: Any, options: SourceOptions) -> Dataset:
        """A source's rows, prepared as the training rows were."""
        with _READING:
            rows = open_new_rows(source, self.checkpoint, options)
        return self.embedded(rows)

    def embedded(self, rows: Dataset) -> Dataset:
        if (rows.images is not None or rows.texts) and self.embedder:
            return self.embedder.embedded(rows)
        return rows

    def probabilities(self, rows: Dataset) -> np.ndarray:
        """(N, K) float64 and calibrated, for rows that are prepared."""
        logits = self._logits(rows) / self.checkpoint.temperature
        return (
            (1 + np.tanh(logits / 2)) / 2 if isinstance(self.task, MultiLabel) else softmax(logits)
        )

    def predictions(self, rows: Dataset, all_classes: bool) -> pd.DataFrame:
        """What `predict` returns, for rows that are prepared."""
        probs, scores = self.probabilities(rows), np.full(len(rows.ids), np.nan)
        if rows.features is not None and "columns" not in self.checkpoint.preprocessing:
            for finding in unlike_features(rows.features, self.checkpoint.input_format):
                log.warning(f"warning: {finding} The predictions may be poor.")
        if self.clusters:
            scores = by_standardised_blocks(self.clusters.scores, rows, self.checkpoint)
        return self._frame(rows.ids, probs, scores, all_classes)

    def _frame(
        self, ids: np.ndarray, probs: np.ndarray, scores: np.ndarray, all_classes: bool
    ) -> pd.DataFrame:
        columns = {
            "id": ids,
            "label": self.task.labels(probs, self.classes),
            "probability": self.task.confidence(probs).astype(np.float32),
        }
        if all_classes:
            names = (f"probability_{name}" for name in self.classes)
            columns |= dict(zip(names, probs.T.astype(np.float32), strict=True))
        return pd.DataFrame(columns | {"off_topic_score": scores.astype(np.float32)})


@public
def load(
    model: PathLike | Checkpoint,
    *,
    arch: str | None = None,
    encoder: str | None = None,
    text_encoder: str | None = None,
    device: str = "auto",
) -> Model:
    """Load a model and its encoder once, to predict with it many times.

    Parameters
    ----------
    model : path or Checkpoint
        A checkpoint, such as an audit's model.h5.
    arch : str, optional
        "module:factory", if the model's network is your own. lnltk imports no code that only a file
        names.
    encoder : str, optional
        The model's image encoder. One that is not a default is downloaded only if you name it here.
    text_encoder : str, optional
        The same for the model's text encoder.
    device : str, default "auto"
        "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns
    -------
    Model
        Its `predict` takes raw inputs, one or many, and may be called from several threads.

    Examples
    --------
    >>> import lnltk
    >>> model = lnltk.load("model.h5")
    >>> model.predict("digits.h5")["label"][0] in model.classes
    True
    """
    loaded = Model(model, arch, encoder, text_encoder, device)
    # The encoders load now, so that a fault shows at once and the first prediction is quick.
    if (embedder := loaded.embedder) and embedder.text:
        with _LOADING:
            loaded.embedder = replace(embedder, text=embedder.text.for_serving())
    return loaded
