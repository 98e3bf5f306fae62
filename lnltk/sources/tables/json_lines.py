"""JSON Lines: an object per line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lnltk import limits
from lnltk.errors import InputError
from lnltk.sources.findings import some
from lnltk.sources.options import SourceOptions
from lnltk.sources.spelling import tidy
from lnltk.sources.tables.table import Edits, Table
from lnltk.sources.tables.text_file import TextFile
from lnltk.sources.tables.typed import from_arrow, to_arrow, typed_like

_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s,:]*")


def read(path: Path, options: SourceOptions) -> Table:
    file = TextFile.read(path, options.encoding)
    columns: dict[str, list[Any]] = defaultdict(list)
    places: list[int] = []
    broken = []
    for place, line in enumerate(file.lines(), 1):
        if not line.strip():
            continue
        try:
            fields = _fields(_DECODER.decode(line))
        except (ValueError, RecursionError, AttributeError):
            broken.append(place)
            continue
        for key, value in fields.items():
            column = columns[key]
            if len(column) < len(places):
                column += [None] * (len(places) - len(column))
                limits.SPARSE_CELLS.check(len(columns) * len(places), path)
            column.append(value)
        places.append(place)
    if broken:
        raise InputError(
            f"{path}, line {some(broken)}: not a JSON object. JSON Lines has one whole object "
            "on each line, with no commas or brackets between them."
        )
    arrays = [to_arrow(each + [None] * (len(places) - len(each))) for each in columns.values()]
    table = from_arrow(list(columns), arrays, np.array(places, np.int64), str(path), "line")
    table.findings.notes += file.notes
    return table


def rewrite(path: Path, out: Path, table: Table, edits: Edits, options: SourceOptions) -> None:
    file = TextFile.read(path, options.encoding)
    rows = (_fields(_DECODER.decode(line)) for line in file.lines() if line.strip())
    labels = (value for row in rows for key, value in row.items() if tidy(key) == edits.column)
    example = next((label for label in labels if label not in (None, "", [])), "")

    def edited() -> Iterator[str]:
        for place, line in enumerate(file.lines(), 1):
            if place in edits.labels:
                label = typed_like(edits.labels[place], example)
                line = _with_value(line, edits.column, json.dumps(label, ensure_ascii=False))
            if place not in edits.dropped:
                yield line

    file.write_like(out, edited())


def _fields(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The record's values, with those of inner objects under `outer.inner`."""
    fields: dict[str, Any] = {}
    for key, value in record.items():
        if type(value) is dict:
            fields |= _fields(value, f"{prefix}{key}.")
        else:
            fields[prefix + key] = value
    return fields


def _with_value(text: str, name: str, value: str) -> str:
    """The object's text with one value replaced or added, and every other character kept."""

    def skip_gap(position: int) -> int:
        return _GAP.match(text, position).end()  # type: ignore[union-attr]

    first = position = skip_gap(text.index("{") + 1)
    while text[position] != "}":
        key, position = _DECODER.raw_decode(text, position)
        old, stop = _DECODER.raw_decode(text, start := skip_gap(position))
        if tidy(key) == name:
            return text[:start] + value + text[stop:]
        if type(old) is dict and name.startswith(f"{key}."):
            inner = _with_value(text[start:stop], name.removeprefix(f"{key}."), value)
            return text[:start] + inner + text[stop:]
        position = skip_gap(stop)
    added = f"{', ' * (position > first)}{json.dumps(name, ensure_ascii=False)}: {value}"
    return text[:position] + added + text[position:]
