"""An ONNX export, from raw inputs to class names."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lnltk.features.runtime.sessions import open_session

_ROWS_AT_ONCE = 32


class ExportedModel:
    """`readers` turn rows into the graph's inputs. Each is made from the model's description."""

    readers: Sequence[Callable[[Any], Callable[[list[Any]], dict[str, np.ndarray]]]] = ()

    def __init__(self, path: str | os.PathLike[str], threads: int = 0) -> None:
        """By default it uses every core."""
        self._session = open_session(os.fspath(path), threads)
        stored = self._session.get_modelmeta().custom_metadata_map
        self._about = {key: json.loads(text) for key, text in stored.items()}
        self._readers = [reader(self._about) for reader in self.readers]
        self.classes: list[str] = self._about["classes"]

    def predict(self, rows: Any) -> list[dict[str, Any]]:
        """A dict for each input: `label`, `probability`, `off_topic_score` and `probabilities`.

        `rows` is one input, a list of them, a dict of columns, a data frame or an array. Several
        threads may call this at once.
        """
        rows = self._listed(rows)
        results: list[dict[str, Any]] = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            batch = rows[start : start + _ROWS_AT_ONCE]
            inputs = {name: each for read in self._readers for name, each in read(batch).items()}
            results += map(self._result, *self._session.run(None, inputs))
        return results

    def _listed(self, rows: Any) -> list[Any]:
        if hasattr(rows, "columns"):
            return rows.to_dict("records")
        if isinstance(rows, Iterator) and not hasattr(rows, "read"):
            return list(rows)
        if hasattr(rows, "to_dict") and len(self._about["columns"]) > 1 and _is_named(rows.index):
            return [rows.to_dict()]  # a data frame's row
        if isinstance(rows, Mapping):
            cells = [value for key, value in rows.items() if key in self._about["columns"]]
            if cells and all(map(_is_column, cells)):
                columns = {key: each for key, each in rows.items() if _is_column(each)}
                lines = zip(*columns.values(), strict=True)
                return [dict(zip(columns, each, strict=True)) for each in lines]
        if isinstance(rows, str | bytes | Mapping) or not hasattr(rows, "__len__"):
            return [rows]
        if isinstance(rows, np.ndarray) and "image_shape" in self._about:
            is_one = rows.ndim == 2 or (rows.ndim == 3 and rows.shape[2] in (1, 3, 4))
        else:
            is_number = isinstance(next(iter(rows), None), int | float | np.number)
            takes_one_value = len(self._about["columns"]) == 1 or self._about["row_shape"] == [1]
            is_one = is_number and not takes_one_value
        return [rows] if is_one else list(rows)

    def _result(self, probs: np.ndarray, off_topic_score: np.ndarray) -> dict[str, Any]:
        label, probability = self.classes[probs.argmax()], probs.max()
        if self._about["multi_label"]:
            label = "|".join(np.array(self.classes, object)[probs > 0.5])
            probability = np.maximum(probs, 1 - probs).prod()
        return {
            "label": label,
            "probability": float(probability),
            "off_topic_score": None if np.isnan(off_topic_score) else float(off_topic_score),
            "probabilities": dict(zip(self.classes, probs.tolist(), strict=True)),
        }


def _is_named(index: Any) -> bool:
    return any(isinstance(each, str) for each in index)


def _is_column(cells: Any) -> bool:
    return isinstance(cells, list | tuple) or getattr(cells, "ndim", 0) == 1


class FeatureReader:
    """For a model that was trained on arrays of features."""

    def __init__(self, about: Any) -> None:
        pass

    def __call__(self, rows: list[Any]) -> dict[str, np.ndarray]:
        features = np.array(rows, np.float32).reshape(len(rows), -1)
        if not np.isfinite(features).all():
            raise ValueError("The features must all be finite numbers.")
        return {"features": features}
