"""What a user brings beside a source: their own model's probabilities, and groups of rows."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lnltk.artifacts import UNKNOWN, Dataset
from lnltk.errors import InputError
from lnltk.files import require_file
from lnltk.labels.grouping import joined
from lnltk.sources.arrays import group_numbers, plain_array, row_numbers
from lnltk.sources.column_roles import Role
from lnltk.sources.findings import counted, some
from lnltk.sources.kinds import has_suffix, is_table
from lnltk.sources.npz import load_arrays
from lnltk.sources.options import SourceOptions
from lnltk.sources.probabilities import checked, from_matrix
from lnltk.sources.spelling import fold
from lnltk.spreadsheets import undefuse
from lnltk.wording import command, flag

if TYPE_CHECKING:
    from lnltk.sources.tables.table import Table

_PREFIX = "probability_"  # of each class's column, in what `predict` writes


def with_groups(dataset: Dataset, groups: Any) -> Dataset:
    groups = plain_array(groups, "groups")
    rows = _rows_for(dataset, groups, "groups")
    numbers = group_numbers(groups, rows, len(dataset.ids), "groups")
    if dataset.groups is not None:
        both = joined(numbers, dataset.groups)
        numbers = group_numbers(both, np.arange(len(both)), len(both), "groups")
    return replace(dataset, groups=numbers)


def with_probs(dataset: Dataset, options: SourceOptions) -> Dataset:
    source = options.probs
    name = str(source) if isinstance(source, Path) else "probs"
    if is_table(source):
        return replace(
            dataset, probs=checked(dataset, *_from_table(dataset, source, options), name)
        )
    values = _from_array(source, name)
    return replace(
        dataset, probs=from_matrix(dataset, _rows_for(dataset, values, name), values, name)
    )


def predicted_classes(options: SourceOptions) -> list[str]:
    """The classes in `probs`, if that is what `predict` writes with all of them."""
    if not is_table(options.probs):
        return []
    from lnltk.sources.tables.formats import load_table  # imports pandas

    return list(_predicted_columns(load_table(options.probs, SourceOptions()).columns))


def _predicted_columns(columns: Iterable[str]) -> dict[str, str]:
    """Each class's column."""
    found = {each.removeprefix(_PREFIX): each for each in columns if each.startswith(_PREFIX)}
    return found if len(found) > 1 else {}


def _rows_for(dataset: Dataset, values: np.ndarray, name: str) -> np.ndarray:
    for rows in (np.arange(len(dataset.ids)), dataset.train_rows):
        if values.shape[:1] == rows.shape:
            return rows
    raise InputError(
        f"{name} is shaped {values.shape}, but {dataset.name} has "
        f"{counted(len(dataset.train_rows), 'training row')}. Give one for each, in the same order."
    )


def _from_array(source: Any, name: str) -> np.ndarray:
    if not isinstance(source, Path):
        return plain_array(source, name)
    if has_suffix(source, ".npz"):
        arrays = load_arrays(require_file(source))
        keys = [key for key in arrays if "prob" in key or len(arrays) == 1]
        if len(keys) != 1:
            raise InputError(f"{name} holds {some(list(arrays))}. Name one array probs.")
        return arrays[keys[0]]
    try:
        return np.load(require_file(source), allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{name} is not a table, or an .npy or .npz file of numbers.") from error


def _from_table(
    dataset: Dataset, source: Any, options: SourceOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Rows are matched by id or, if there is none, by their order."""
    from lnltk.sources.tables.formats import load_table  # imports pandas

    stated = SourceOptions(decimal=options.decimal)
    table = load_table(source, stated)
    columns, values = _class_columns(dataset, table, stated)
    roles = dict(dataset.preprocessing.get("roles", ()))
    own_ids = [name for name, role in roles.items() if role == Role.ID]
    id_column = next(filter(None, map(table.find, [*own_ids, "id"])), None)
    if id_column is None or id_column in columns:
        return _rows_for(dataset, values, table.findings.name), values
    ids, is_predicted = table.text(id_column).to_pylist(), _predicted_columns(table.columns)
    ids = list(map(undefuse, ids)) if is_predicted else ids
    place = {key: row for row, key in enumerate(dataset.ids.tolist())}
    rows = np.array([place.get(each, UNKNOWN) for each in ids])
    if is_predicted and _are_in_order(dataset, ids):
        # Row numbers may also be the source's ids in another order. The labels show which is meant.
        agreement = dataset.annotation.matrix() * values, dataset.annotation.matrix()[rows] * values
        if UNKNOWN in rows or not own_ids or agreement[0].sum() >= agreement[1].sum():
            return np.arange(len(ids)), values
    if not own_ids and fold(id_column) in map(fold, roles):
        # The dataset's ids are then row numbers, which these may resemble.
        raise InputError(
            f"To match {table.findings.name} to the rows, give {flag('id', id_column)}."
        )
    strays = [repr(ids[row]) for row in np.flatnonzero(rows == UNKNOWN)]
    lacking = [repr(str(each)) for each in dataset.ids[np.setdiff1d(dataset.train_rows, rows)]]
    if strays or lacking or len(np.unique(rows)) < len(rows):
        problem = f"has no row for {some(lacking)}" if lacking else "has an id on several rows"
        problem = f"has ids that {dataset.name} lacks: {some(strays)}" if strays else problem
        raise InputError(
            f"{table.findings.name} {problem}. Give each row once, and name the source's ids with "
            f"{flag('id')}."
        )
    return rows, values


def _class_columns(
    dataset: Dataset, table: "Table", stated: SourceOptions
) -> tuple[list[str], np.ndarray]:
    """Each class's column, and their values. Any other class of a model is spread over them."""
    from lnltk.sources.tables.cells import read_cells

    predicted = _predicted_columns(table.columns)
    names = {fold(name): each for name, each in predicted.items()}
    names = names or {fold(each): each for each in table.columns}
    if absent := [each for each in dataset.classes if fold(each) not in names]:
        remedy = table.listing
        if predicted:
            remedy = f"Its model lacks that class. Leave out those rows, or {flag('probs')}."
        elif table.columns.keys() >= {"label", "probability"}:
            remedy = f"Write it with {command('predict', all_classes=True)}."
        raise InputError(
            f"{table.findings.name} needs a column of probabilities named for each class, and has "
            f"none for {some(absent)}. {remedy}"
        )
    columns = [names[fold(each)] for each in dataset.classes]
    others = [each for each in predicted.values() if each not in columns]
    cells, _ = read_cells(table, dict.fromkeys([*columns, *others], "number"), stated)
    table.findings.stop_if_problems()
    values = np.column_stack([cells[each] for each in columns])
    if others and not dataset.annotation.is_tags:
        values += np.sum([cells[each] for each in others], axis=0)[:, None] / len(columns)
    return columns, values


def _are_in_order(dataset: Dataset, ids: list[str]) -> bool:
    """Whether these are the rows' numbers, or one of the source's columns, as `predict` writes."""
    if len(ids) != len(dataset.ids):
        return False
    if ids == row_numbers(len(ids)).tolist():
        return True
    columns = (cells for cells in dataset.source_columns.values() if str(cells[0]) == ids[0])
    return any(list(map(str, cells.to_pylist())) == ids for cells in columns)
