"""A table's numbers, dates, categories and words as an export's `features`."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lnltk.deploy.served.cells import cell_of, cell_text
from lnltk.features.columns import encode_rows
from lnltk.sources.tables.dates import date_order, parse_dates
from lnltk.sources.tables.numbers import decimal_mark, parse_numbers
from lnltk.sources.tables.table import TEXT
from lnltk.sources.tables.typed import as_text

_ARRAYS = {"hashes": "<u8", "terms": "i8", "idf": "f4", "directions": "f2"}


class TableReader:
    def __init__(self, about: Any) -> None:
        self._columns, self._habits = about["columns"], about["habits"]
        self._encodings: list[Any] = [
            {
                key: np.array(each, _ARRAYS[key]) if key in _ARRAYS else each
                for key, each in one.items()
            }
            for one in about["encodings"]
        ]

    def __call__(self, rows: list[Any]) -> dict[str, np.ndarray]:
        values = {
            each["name"]: self._values(
                [cell_of(row, each["name"], self._columns) for row in rows], each
            )
            for each in self._encodings
        }
        return {"features": encode_rows(values, self._encodings, 0, len(rows))}

    def _values(self, cells: list[Any], encoding: Any) -> Any:
        """As the training table wrote them, unless it left that open."""
        spelt = (
            cell_text(each) if isinstance(each, float | np.floating) else as_text(each)
            for each in cells
        )
        texts = pc.utf8_trim_whitespace(pa.array(spelt, TEXT))
        if encoding["role"] == "date":
            return parse_dates(texts, self._habits.get("date_order") or date_order(texts) or "dmy")
        if encoding["role"] != "number":
            return texts
        mark = self._habits.get("decimal") or decimal_mark(texts) or "."
        is_abbreviated = encoding["name"] in self._habits.get("abbreviated", ())
        numbers = parse_numbers(texts, mark, is_abbreviated)
        for place, cell in enumerate(cells):
            if isinstance(cell, int | float | np.number):
                numbers[place] = cell if np.isfinite(float(cell)) else np.nan
        return numbers
