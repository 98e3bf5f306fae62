"""Texts as an export's `ids`, `mask` and `counts`."""

from typing import Any

import numpy as np

from lnltk.deploy.served.cells import cell_of, cell_text
from lnltk.features.windows import Windows


class TextReader:
    def __init__(self, about: Any) -> None:
        self._windows, self._columns = Windows.from_tree(about["windows"]), about["columns"]
        self._own = about["text_columns"]

    def __call__(self, rows: list[Any]) -> dict[str, np.ndarray]:
        cells = [cell_of(row, name, self._columns) for row in rows for name in self._own]
        windows, counts = self._windows.cut([cell_text(each) for each in cells])
        ids, mask = self._windows.pad(windows)
        return {"ids": ids, "mask": mask, "counts": counts.reshape(len(rows), -1).astype(np.int64)}


class JoinedTextReader:
    """For a fine-tuned text model, which reads the start of a row's texts, joined."""

    def __init__(self, about: Any) -> None:
        self._windows, self._columns = Windows.from_tree(about["windows"]), about["columns"]
        self._own = about["text_columns"]

    def __call__(self, rows: list[Any]) -> dict[str, np.ndarray]:
        cells = [[cell_of(row, name, self._columns) for name in self._own] for row in rows]
        windows = self._windows.cut([" ".join(map(cell_text, each)) for each in cells])[0]
        return dict(zip(("ids", "mask"), self._windows.pad(windows), strict=True))
