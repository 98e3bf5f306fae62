"""A table's cells as they were written, kept in the audit's folder for the review page."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from lnltk.artifacts import Dataset
from lnltk.artifacts.container import damaged, release
from lnltk.files import replacing
from lnltk.sources.column_roles import Role

_BLOCK_ROWS = 2**18


def write_cells(path: Path, dataset: Dataset) -> None:
    cells = dataset.source_columns
    reasoning = {name: cells[name] for name in reasoning_columns(dataset) if name in cells}
    table = pa.table(dataset.excerpt | reasoning)
    with (
        replacing(path) as draft,
        draft.open("wb") as file,
        pa.ipc.new_file(file, table.schema) as out,
    ):
        for batch in table.to_batches(_BLOCK_ROWS):
            out.write_batch(batch)
            release()


def reasoning_columns(dataset: Dataset) -> list[str]:
    """They are kept with the other cells, but shown only once a row has been answered."""
    roles = dataset.preprocessing.get("roles", ())
    return [name for name, role in roles if role == Role.REASONING]


def read_cells(path: Path) -> dict[str, Any]:
    try:
        table = pa.ipc.open_file(path.read_bytes()).read_all()
        table.validate(full=True)
    except pa.ArrowException as error:
        raise damaged(path) from error
    return {name: table[name].combine_chunks() for name in table.column_names}
