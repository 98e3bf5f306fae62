"""Enough of each row to judge it in a spreadsheet."""

from collections import Counter
from typing import Any

import numpy as np

from lnltk.artifacts import Annotation, Dataset, Kind
from lnltk.artifacts.container import release

_LONGEST = 300
_MOST_COLUMNS = 12


def previews(dataset: Dataset, cells: dict[str, Any], rows: np.ndarray) -> np.ndarray:
    """Of these rows: a table's first cells, an image's path, or the votes. Arrays have none."""
    if cells:
        return _of_cells(dict(list(cells.items())[:_MOST_COLUMNS]), rows)
    shown = np.full(len(rows), "", object)
    if dataset.images is not None and not isinstance(dataset.images, np.ndarray):
        shown[:] = dataset.ids[rows]
    elif not dataset.has_inputs:
        for at in np.flatnonzero(dataset.annotation.kinds[rows] == Kind.VOTES).tolist():
            shown[at] = tally(dataset.annotation, rows[at], dataset.classes)[:_LONGEST]
    return shown


def tally(annotation: Annotation, row: int, classes: tuple[str, ...]) -> str:
    start, stop = np.searchsorted(annotation.rows, [row, row + 1])
    counts = Counter(annotation.classes[start:stop].tolist()).most_common()
    return "votes: " + ", ".join(f"{classes[each]} ({count})" for each, count in counts)


def _of_cells(columns: dict[str, Any], rows: np.ndarray) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.compute as pc

    parts: list[Any] = []
    for name, cells in columns.items():
        cells = cells.take(rows)
        release()
        cells = cells.cast(pa.float32(), safe=False) if pa.types.is_floating(cells.type) else cells
        text = pc.utf8_slice_codeunits(cells.cast(pa.large_string()).fill_null(""), 0, _LONGEST + 1)
        lead = "" if len(columns) == 1 else "; " * bool(parts) + f"{name}: "
        parts += [pa.scalar(lead, text.type), text]
    joined = pc.binary_join_element_wise(*parts, pa.scalar("", pa.large_string()))
    joined = pc.replace_substring_regex(joined, r"[\x00-\x1f\x7f]+", " ")
    is_long = pc.greater(pc.utf8_length(joined), _LONGEST)
    cut = pc.utf8_replace_slice(joined, _LONGEST, 2**31 - 1, "...")
    return pc.if_else(is_long, cut, joined).to_numpy(zero_copy_only=False)
