"""A table's cells as they were written, kept in the audit's folder for the review page."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from lnltk.artifacts.container import damaged
from lnltk.files import replacing


def write_cells(path: Path, columns: dict[str, Any]) -> None:
    table = pa.table(columns)
    with (
        replacing(path) as draft,
        draft.open("wb") as file,
        pa.ipc.new_file(file, table.schema) as out,
    ):
        out.write_table(table)


def read_cells(path: Path) -> dict[str, Any]:
    try:
        table = pa.ipc.open_file(path.read_bytes()).read_all()
        table.validate(full=True)
    except pa.ArrowException as error:
        raise damaged(path) from error
    return {name: table[name].combine_chunks() for name in table.column_names}
