"""A row's cells, however the row is given."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lnltk.sources.spelling import fold, plain


def cell_text(cell: Any) -> str:
    """As in a table's column, where a whole number is 12 even if a blank has made it 12.0."""
    if isinstance(cell, float | np.floating) and -1e10 < cell < 1e10 and cell == int(cell):
        return str(int(cell))
    is_missing = not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>", "NaT")
    return "" if is_missing else str(cell).strip().encode(errors="replace").decode()


def cell_of(row: Any, column: str, columns: Sequence[str]) -> Any:
    """A row is a dict, a list if the `columns` are numbered, or the cell if there is only one."""
    if not isinstance(row, Mapping):
        if len(columns) == 1 and not isinstance(row, list | tuple):
            return row
        if column.isdigit():
            return row[int(column)]
        raise ValueError(f"Give each row as a dict with the keys {', '.join(columns)}.")
    if column in row:
        return row[column]
    for simplify in (fold, plain):
        found = [key for key in row if simplify(str(key)) == simplify(column)]
        if len(found) == 1:
            return row[found[0]]
    # A list of numbers was read as `name[0]`, `name[1]`, ..., and an object as `name.key`.
    if (entry := re.fullmatch(r"(.+)\[(\d+)\]", column)) is not None:
        whole = cell_of(row, entry[1], ())
        if isinstance(whole, str):
            whole = [float(each) for each in re.split(r"[\s,;|\[\]()]+", whole) if each]
        return whole[int(entry[2])] if hasattr(whole, "__len__") and len(whole) else None
    outer, _, key = column.partition(".")
    if key and outer in row:
        return row[outer].get(key) if isinstance(row[outer], Mapping) else None
    raise ValueError(f"The model needs the column {column!r}. Add it, even if it is None.")
