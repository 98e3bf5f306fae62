"""A labelled table whose columns have the roles that they had in an earlier audit."""

from dataclasses import replace
from typing import Any

from lnltk.artifacts import Tree
from lnltk.sources.column_roles import FEATURE_ROLES, Role
from lnltk.sources.options import COLUMN_OPTIONS, SPELLING_OPTIONS, SourceOptions
from lnltk.sources.tables.labelled import read_labelled
from lnltk.sources.tables.leaks import read_groups
from lnltk.sources.tables.reader import (
    TableRows,
    labelled_dataset,
    read_as_trained,
    with_trained_columns,
)
from lnltk.wording import flag


def read_batch_table(source: Any, preprocessing: Tree, options: SourceOptions) -> TableRows:
    """The result's table has all the file's columns, and its values have the reference's names."""
    options.allow_only("a table", *COLUMN_OPTIONS, *SPELLING_OPTIONS, "root", "minus_one")
    labelled = read_labelled(source, options)
    table, found = with_trained_columns(labelled.items, preprocessing, "the reference")
    theirs = {name: Role(role) for name, role in preprocessing["roles"]}
    features = {column: theirs[name] for name, column in found.items()}

    stated: dict[str, str] = {}
    stated |= dict.fromkeys(labelled.items.select(options.ignore, "ignore"), Role.IGNORED)
    for name, _, role in (each.rpartition("=") for each in options.role):
        stated |= dict.fromkeys(labelled.items.select([name], "role"), role)
    stated |= {name: role for name, role in labelled.roles.items() if role != Role.ID}
    for column, role in stated.items():
        if features.get(column) != role and (column in features or role in FEATURE_ROLES):
            table.findings.problems.append(
                f"column {column!r} keeps the role that it has in the reference "
                f"({features.get(column, 'left out')}). Leave out the option that names it, or "
                f"{flag('reference')}."
            )
    table.findings.stop_if_problems()

    rows = read_as_trained(table, found, source, preprocessing, options)
    roles = dict.fromkeys(table.columns, Role.NOT_IN_REFERENCE) | labelled.roles | features
    dataset = labelled_dataset(labelled, roles, rows.dataset.images, options)
    if group := labelled.column(Role.GROUP):
        dataset.groups = read_groups(table, group)
    table.findings.stop_if_problems()
    table.findings.log_notes()
    return replace(rows, dataset=dataset, table=table, roles=roles)
