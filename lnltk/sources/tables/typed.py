"""Tables whose columns have types: Parquet files and data frames."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lnltk import limits
from lnltk.errors import InputError
from lnltk.sources.findings import Findings
from lnltk.sources.options import SourceOptions
from lnltk.sources.tables.table import TEXT, Edits, Table, column_names

FRAME_NAME = "the data frame"


def read(path: Path, options: SourceOptions) -> Table:
    stored = _load(path)
    return from_arrow(stored.column_names, stored.columns, np.arange(len(stored)), str(path), "row")


def rewrite(path: Path, out: Path, table: Table, edits: Edits, options: SourceOptions) -> None:
    stored = _load(path)
    position = table.positions.get(edits.column)
    if position is None and edits.column in table.columns:
        raise InputError(f"{path}: {edits.column!r} lies inside another column. Make it its own.")
    old = pa.nulls(len(stored), pa.string()) if position is None else stored.column(position)
    values = old.to_pylist()
    example = next((value for value in values if value is not None), "")
    for row, label in edits.labels.items():
        values[row] = typed_like(label, example)
    try:
        new = pa.array(values, old.type)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"{path}: a new label does not fit the type {old.type}.") from error
    if position is None:
        stored = stored.append_column(edits.column, new)
    else:
        stored = stored.set_column(position, stored.field(position), new)
    pq.write_table(stored.filter(~np.isin(np.arange(len(stored)), list(edits.dropped))), out)


def read_frame(frame: pd.DataFrame) -> Table:
    frame = _with_named_index(frame)
    columns = [to_arrow(frame.iloc[:, position]) for position in range(frame.shape[1])]
    return from_arrow(list(frame.columns), columns, np.arange(len(frame)), FRAME_NAME, "row")


def edit_frame(frame: pd.DataFrame, table: Table, edits: Edits) -> pd.DataFrame:
    """A copy with the same index and, where the new labels allow it, the same types."""
    flat = _with_named_index(frame)
    position = table.positions.get(edits.column)
    name = edits.column if position is None else flat.columns[position]
    if position is not None and name not in frame.columns:
        raise InputError(f"{FRAME_NAME} has its labels in its index. Use reset_index() first.")
    old = pd.Series([None] * len(frame)) if position is None else flat.iloc[:, position]
    values, example = old.tolist(), next(iter(old.dropna().head(1).tolist()), "")
    for row, label in edits.labels.items():
        values[row] = typed_like(label, example)
    kind = None if position is None else old.dtype
    if isinstance(kind, pd.CategoricalDtype):
        added = pd.Index(values).dropna().difference(kind.categories)
        kind = old.cat.add_categories(added).dtype
    try:
        new = pd.Series(values, dtype=kind)
    except (ValueError, TypeError, OverflowError):
        new = pd.Series(values)
    # Casting to bool turns any name into True.
    is_faithful = all(new.iloc[row] == values[row] for row in edits.labels)
    edited = frame.copy()
    edited[name] = (new if is_faithful else pd.Series(values)).set_axis(frame.index)
    return edited.iloc[~np.isin(np.arange(len(frame)), list(edits.dropped))]


def rewrite_frame(frame: pd.DataFrame, out: Path, table: Table, edits: Edits) -> None:
    frame = edit_frame(_with_named_index(frame), table, edits)
    if out.suffix.lower() == ".csv":
        frame.to_csv(out, index=False)
        return
    try:
        frame.rename(columns=str).to_parquet(out, index=False)
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise InputError(
            f"Parquet cannot hold {FRAME_NAME} ({error}). Write a .csv file."
        ) from error


def typed_like(label: str, example: Any) -> Any:
    """The label as a number, truth value or list, if that is how its column holds labels."""
    if isinstance(example, list | tuple | np.ndarray):
        return [typed_like(label, next(iter(example), ""))]
    if isinstance(example, bool):
        return {"true": True, "false": False}.get(label.lower(), label)
    try:
        return type(example)(label) if isinstance(example, int | float) else label
    except ValueError:
        return label


def to_arrow(values: Sequence[Any]) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        return pa.array([_text(value) for value in values], TEXT)


def from_arrow(
    header: Sequence[object], arrays: Sequence[Any], places: np.ndarray, name: str, unit: str
) -> Table:
    findings = Findings(name)
    names = column_names(header, findings)
    columns: dict[str, pa.Array] = {}
    for title, array in zip(names, arrays, strict=True):
        columns.update(_flatten(title, array, findings))
    limits.COLUMNS.check(len(columns), name)
    return Table(columns, places, unit, findings, {each: i for i, each in enumerate(names)})


def _with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _load(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            about = file.metadata
            limits.ROWS.check(about.num_rows, path)
            limits.COLUMNS.check(about.num_columns, path)
            groups = map(about.row_group, range(about.num_row_groups))
            unpacked = sum(group.total_byte_size for group in groups)
            limits.UNPACKED_BYTES.check(max(unpacked, 4 * about.num_rows * about.num_columns), path)
            stored = file.read()
            stored.validate(full=True)
            return stored
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is cut short or is not a Parquet file. Save it again.") from error


def _flatten(name: str, array: Any, findings: Findings) -> Iterator[tuple[str, pa.Array]]:
    """Columns of plain numbers or text: a record gives one per field, a vector one per entry."""
    if isinstance(array, pa.ChunkedArray):
        array = array.cast(TEXT) if pa.types.is_string(array.type) else array
        array = array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        yield from _flatten(name, array.dictionary_decode(), findings)
    elif pa.types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from _flatten(f"{name}.{field.name}", child, findings)
    elif _is_vector(array):
        entries = array.flatten()
        width = len(entries) // len(array)
        limits.COLUMNS.check(width, findings.name)
        for entry in range(width):
            column = entries.take(np.arange(entry, len(entries), width))
            yield from _flatten(f"{name}[{entry}]", column, findings)
    elif pa.types.is_integer(kind):
        yield name, array
    elif pa.types.is_floating(kind):
        array = array.cast(pa.float32()) if pa.types.is_float16(kind) else array
        yield name, pc.if_else(pc.is_nan(array), None, array)
    elif pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        yield name, pa.array([_text(value) for value in array.to_pylist()], TEXT)
    else:
        try:
            array = array.cast(pa.timestamp(kind.unit)) if pa.types.is_timestamp(kind) else array
            yield name, array.cast(TEXT).fill_null("")
        except pa.ArrowException:
            findings.notes.append(f"Skipped column {name!r}, whose {kind} values are not text.")


def _is_vector(array: pa.Array) -> bool:
    if not pa.types.is_floating(getattr(array.type, "value_type", pa.null())) or array.null_count:
        return False
    return len(pc.list_value_length(array).unique()) == 1


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | set | np.ndarray):
        return "|".join(map(_text, sorted(value, key=str) if isinstance(value, set) else value))
    if isinstance(value, dict | bool):
        return json.dumps(value, default=str, skipkeys=True)
    return "" if pd.isna(value) is True else str(value).encode(errors="replace").decode()
