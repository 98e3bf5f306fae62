"""Parquet, and the Hugging Face datasets that are made of it: a file, shards, or one in memory."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lnltk import limits
from lnltk.artifacts import Split
from lnltk.errors import InputError
from lnltk.files import add_source, add_source_files
from lnltk.sources.findings import some
from lnltk.sources.kinds import ARROW, shards
from lnltk.sources.options import SourceOptions
from lnltk.sources.spelling import tidy
from lnltk.sources.splits import SPLIT_COLUMNS, split_in
from lnltk.sources.tables import spooled
from lnltk.sources.tables.table import Table
from lnltk.sources.tables.typed import from_arrow

DATASET_NAME = "the dataset"
Parts = dict[str, pa.Table]  # by file or by split; their rows are numbered through, in this order

NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # the folder of the rows that have no value
_PARTITION = re.compile("([^=]+)=(.*)")
_BATCH_BYTES = 2**24


def read(path: Path, options: SourceOptions) -> Table:
    return _from_parts({"": load(path)}, str(path))


def read_shards(folder: Path) -> Table:
    return _from_parts(load_shards(folder), str(folder))


def read_dataset(dataset: Any) -> Table:
    return _from_parts(dataset_parts(dataset), DATASET_NAME)


def load(path: Path) -> pa.Table:
    if path.suffix == ARROW:
        return _load_arrow(path)
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            about = file.metadata
            limits.ROWS.check(about.num_rows, path)
            limits.COLUMNS.check(about.num_columns, path)
            groups = map(about.row_group, range(about.num_row_groups))
            unpacked = sum(group.total_byte_size for group in groups)
            unpacked = max(unpacked, 4 * about.num_rows * about.num_columns)
            limits.UNPACKED_BYTES.check(unpacked, path)
            if not (about.num_rows and spooled.is_large(unpacked)):
                return _validated(file.read())
            batches = file.iter_batches(max(_BATCH_BYTES * about.num_rows // unpacked, 1))
            parts = (_validated(pa.Table.from_batches([each])) for each in batches)
            return pa.concat_tables(spooled.moved_to_disk(parts))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is cut short or is not a Parquet file. Save it again.") from error


def load_shards(folder: Path) -> Parts:
    files = shards(folder)
    add_source(folder)
    add_source_files(folder / file for file in files)
    limits.UNPACKED_BYTES.check(sum((folder / file).stat().st_size for file in files), folder)
    # A repository may hold several configurations, each in a folder with its own splits.
    homes = {
        "/".join(part for part in _without_partitions(file)[:-1] if split_in(part) is None)
        for file in files
    }
    if len(homes) > 1:
        listed = some([each or "." for each in sorted(homes)])
        raise InputError(
            f"{folder} holds several sets of Parquet files: {listed}. Give one's folder."
        )
    return {
        file: _with_partition(load(folder / file), file)
        for file in sorted(files, key=lambda file: _split_of(file) or 0)
    }


def dataset_parts(dataset: Any) -> Parts:
    splits = dataset if isinstance(dataset, Mapping) else {"": dataset}
    return {
        str(name): each.with_format("arrow")[:].replace_schema_metadata(
            each.features.arrow_schema.metadata
        )
        for name, each in splits.items()
    }


def _from_parts(parts: Parts, name: str) -> Table:
    first = next(iter(parts.values()), pa.table({}))
    try:
        stored = pa.concat_tables(parts.values()) if len(parts) > 1 else first
    except pa.ArrowException as error:
        odd = [key for key, part in parts.items() if not part.schema.equals(first.schema)]
        raise InputError(
            f"{name}: {some(odd)} has other columns or types than the rest."
        ) from error
    if any(_class_names(part) != _class_names(first) for part in parts.values()):
        raise InputError(f"{name}: its parts name their classes differently. Give one of them.")
    table = from_arrow(stored.column_names, stored.columns, np.arange(len(stored)), name, "row")
    table.class_names = _class_names(first)
    splits = list(map(_split_of, parts))
    if (Split.TRAIN in splits or None not in splits) and len(set(splits)) > 1:
        sizes = list(map(len, parts.values()))
        table.splits = np.repeat([each or Split.TRAIN for each in splits], sizes).astype(np.uint8)
        if unnamed := [key for key, split in zip(parts, splits, strict=True) if split is None]:
            table.findings.notes.append(f"Took the rows of {some(unnamed)} for training rows.")
    return table


def partition_of(file: str) -> dict[str, str | None]:
    """The columns whose value is in the name of a folder above the file, as in `label=cat/`."""
    pairs = (_PARTITION.fullmatch(folder) for folder in PurePosixPath(file).parts[:-1])
    values = {unquote(each[1]): unquote(each[2]) for each in pairs if each}
    return {
        name: None if value == NO_PARTITION else value
        for name, value in values.items()
        if name.lower() not in SPLIT_COLUMNS or split_in(value) is None
    }


def _without_partitions(file: str) -> list[str]:
    """The parts of a path but for those like `label=train`, which say nothing about the split."""
    return [part for part in PurePosixPath(file).parts if not partition_of(f"{part}/file")]


def _split_of(file: str) -> Split | None:
    return split_in("/".join(_without_partitions(file)))


def _with_partition(stored: pa.Table, file: str) -> pa.Table:
    for name, value in partition_of(file).items():
        if name not in stored.column_names:
            stored = stored.append_column(
                name, pa.repeat(pa.scalar(value, pa.string()), len(stored))
            )
    return stored


def _load_arrow(path: Path) -> pa.Table:
    try:
        with pa.ipc.open_stream(path) as stream:
            stored = _validated(stream.read_all())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is cut short or is not an Arrow file. Save it again.") from error
    limits.ROWS.check(len(stored), path)
    return stored


def _validated(stored: pa.Table) -> pa.Table:
    stored.validate(full=True)
    return stored


def _class_names(stored: pa.Table) -> dict[str, list[str]]:
    """Of each `ClassLabel` column, or list of them."""
    found = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(stored.schema.metadata[b"huggingface"])["info"]["features"]
        for name, feature in features.items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
                found[tidy(name)] = list(map(str, feature["names"]))
    return found
