"""A table's cells as they were written, kept in the audit's folder for the review page."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from lnltk.artifacts import Dataset
from lnltk.artifacts.container import damaged, release
from lnltk.files import replacing
from lnltk.sources.column_roles import Role
from lnltk.sources.tables.spooled import joined_columns

_BLOCK_ROWS = 2**16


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
    """A large table's columns of text stay on disk."""
    try:
        with pa.OSFile(str(path)) as file:
            reader = pa.ipc.open_file(file)
            schema = reader.schema
            texts = [each.name for each in schema if each.type == pa.large_string()]
            others = {each.name: [pa.array([], each.type)] for each in schema}

            def blocks() -> Iterator[list[pa.Array]]:
                for batch in map(reader.get_batch, range(reader.num_record_batches)):
                    batch.validate(full=True)
                    for name in others.keys() - texts:
                        others[name].append(pa.concat_arrays([batch[name]]))  # frees the batch
                    yield [batch[name].fill_null("") for name in texts]

            found = dict(zip(texts, joined_columns(blocks()), strict=False))
    except (pa.ArrowException, OSError) as error:
        raise damaged(path) from error
    return {
        name: found[name] if name in found else pa.concat_arrays(others[name]) for name in others
    }
