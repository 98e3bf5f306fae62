"""Tables whose columns have types: data frames, and Arrow's columns from any format."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lnltk import limits
from lnltk.sources.findings import Findings
from lnltk.sources.fingerprints import fingerprint
from lnltk.sources.tables import spooled
from lnltk.sources.tables.table import BETWEEN_ITEMS, TEXT, Table, column_names

FRAME_NAME = "the data frame"
_LISTS = list | tuple | set | np.ndarray


def read_frame(frame: pd.DataFrame) -> Table:
    frame = with_named_index(frame)
    columns = [to_arrow(frame.iloc[:, position]) for position in range(frame.shape[1])]
    return from_arrow(list(frame.columns), columns, np.arange(len(frame)), FRAME_NAME, "row")


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def typed_like(label: str, example: Any) -> Any:
    """The label as a number or truth value, if that is how its column holds labels."""
    if isinstance(example, bool | np.bool_):
        return {"true": True, "false": False}.get(label.lower(), label)
    try:
        return type(example)(label) if isinstance(example, int | float | np.number) else label
    except ValueError:
        return label


def to_arrow(values: Sequence[Any]) -> pa.Array:
    is_list = [isinstance(each, _LISTS) for each in values] if _holds_objects(values) else []
    try:
        # Arrow would take a text among lists for a list of its characters.
        if not any(is_list) or not any(isinstance(each, str) for each in values):
            return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        pass
    if any(is_list):
        return pa.array([_items(value) for value in values], pa.list_(TEXT))
    return pa.array([as_text(value) for value in values], TEXT)


def from_arrow(
    header: Sequence[object], arrays: Sequence[Any], places: np.ndarray, name: str, unit: str
) -> Table:
    findings = Findings(name)
    names = column_names(header, findings)
    table = Table({}, places, unit, findings, {each: i for i, each in enumerate(names)})
    columns = (each for pair in zip(names, arrays, strict=True) for each in _flatten(*pair, table))
    if len(places) and spooled.is_large(sum(each.nbytes for each in arrays)):
        stored = spooled.moved_to_disk(pa.table({title: cells}) for title, cells in columns)
        columns = ((each.column_names[0], each[0].chunk(0)) for each in stored)
    table.columns.update(columns)
    limits.COLUMNS.check(len(table.columns), name)
    return table


def as_text(value: Any) -> str:
    if isinstance(value, _LISTS):
        return "|".join(_items(value))
    if isinstance(value, dict | bool):
        return json.dumps(value, default=str, skipkeys=True)
    return "" if pd.isna(value) is True else str(value).encode(errors="replace").decode()


def _holds_objects(values: Sequence[Any]) -> bool:
    return getattr(values, "dtype", object) == object  # noqa: E721 (a dtype equals it)


def _items(value: Any) -> list[str]:
    listed = sorted(value, key=str) if isinstance(value, set) else value
    return list(map(as_text, listed if isinstance(listed, _LISTS) else [listed]))


def _flatten(name: str, array: Any, table: Table) -> Iterator[tuple[str, pa.Array]]:
    """Columns of plain numbers or text: a record gives one per field, a vector one per entry."""
    if (pictures := _pictures(array)) is not None:
        table.pictures[name] = pictures
        hashes = [fingerprint(each.as_py()) if each.is_valid else "" for each in pictures]
        yield name, pa.array(hashes, TEXT)
        return
    if isinstance(array, pa.ChunkedArray):
        array = array.cast(TEXT) if pa.types.is_string(array.type) else array
        array = array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        yield from _flatten(name, array.dictionary_decode(), table)
    elif pa.types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from _flatten(f"{name}.{field.name}", child, table)
    elif _is_vector(array):
        entries = array.flatten()
        width = len(entries) // len(array)
        limits.COLUMNS.check(width, table.findings.name)
        for entry in range(width):
            column = entries.take(np.arange(entry, len(entries), width))
            yield from _flatten(f"{name}[{entry}]", column, table)
    elif pa.types.is_integer(kind):
        yield name, array
    elif pa.types.is_floating(kind):
        array = array.cast(pa.float32()) if pa.types.is_float16(kind) else array
        yield name, pc.if_else(pc.is_nan(array), None, array)
    elif pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        items = list(map(_items, array.to_pylist()))
        table.lists[name] = pa.array([BETWEEN_ITEMS.join(each) for each in items], TEXT)
        yield name, pa.array(["|".join(each) for each in items], TEXT)
    else:
        try:
            array = array.cast(pa.timestamp(kind.unit)) if pa.types.is_timestamp(kind) else array
            yield name, array.cast(TEXT).fill_null("")
        except pa.ArrowException:
            note = f"Skipped column {name!r}, whose {kind} values are not text."
            table.findings.notes.append(note)


def _pictures(array: Any) -> pa.Array | None:
    """The bytes, if the column holds image files: bare, or in the hub's {bytes, path}."""
    if pa.types.is_struct(array.type) and array.type.get_field_index("bytes") >= 0:
        array = pc.struct_field(array, "bytes")
    if not (pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type)):
        return None
    from PIL import Image

    from lnltk.sources.images import open_image

    for each in array[:100].drop_null()[:3]:
        try:
            open_image(each.as_py())
        except (OSError, ValueError, Image.DecompressionBombError):
            continue
        array = array.cast(pa.large_binary())
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return None


def _is_vector(array: pa.Array) -> bool:
    if not pa.types.is_floating(getattr(array.type, "value_type", pa.null())) or array.null_count:
        return False
    return len(pc.list_value_length(array).unique()) == 1
