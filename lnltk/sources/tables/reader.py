"""A table's rows, with each column's role and values: at `ingest`, and at `predict`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lnltk.artifacts import Dataset, Tree
from lnltk.sources.column_roles import FEATURE_ROLES, Role
from lnltk.sources.findings import some
from lnltk.sources.options import COLUMN_OPTIONS, SPELLING_OPTIONS, SourceOptions
from lnltk.sources.stated_classes import description_entry
from lnltk.sources.tables.cells import Formats, Values, read_cells, read_images
from lnltk.sources.tables.formats import load_table
from lnltk.sources.tables.image_files import ImageFiles
from lnltk.sources.tables.labelled import Labelled, read_ids, read_labelled
from lnltk.sources.tables.leaks import leaking_columns, read_groups
from lnltk.sources.tables.opinions import note_unused_evidence, read_confidence, read_opinions
from lnltk.sources.tables.packed import packed_width, unpacked
from lnltk.sources.tables.roles import assign_roles
from lnltk.sources.tables.table import Table
from lnltk.sources.unlabelled import unlabelled


@dataclass(frozen=True, eq=False)
class TableRows:
    dataset: Dataset  # still without features and texts
    table: Table
    roles: Mapping[str, Role]  # every column's
    values: dict[str, Values]  # of the columns that are to be encoded
    formats: Formats


def read_table(source: Any, options: SourceOptions) -> TableRows:
    options.allow_only("a table", *COLUMN_OPTIONS, *SPELLING_OPTIONS, "root", "minus_one")
    labelled = read_labelled(source, options)
    table, findings = labelled.items, labelled.items.findings
    files = ImageFiles(source, options.root)
    roles = assign_roles(labelled, options, files)
    for name in [name for name, role in roles.items() if role in (Role.PACKED, Role.NUMBER)]:
        if width := packed_width(table, name):
            table = unpacked(table, name, width)
    roles = {name: roles.get(name, Role.NUMBER) for name in table.columns}
    encoded = {name: role for name, role in roles.items() if role.is_feature and role != Role.IMAGE}
    values, formats = read_cells(table, encoded, options)
    image_column = next((name for name, role in roles.items() if role == Role.IMAGE), None)
    images = None if image_column is None else read_images(table, image_column, files)
    dataset = labelled_dataset(labelled, roles, images, options)
    findings.stop_if_problems()
    stated = labelled.items.select([each.rpartition("=")[0] for each in options.role], "role")
    leaks = leaking_columns(labelled, {k: v for k, v in roles.items() if k not in stated}, values)
    kept = {name: each for name, each in values.items() if name not in leaks}
    kept |= {name: table.text(name) for name, role in leaks.items() if role == Role.CATEGORY}
    if kept or images is not None:
        roles, values = roles | leaks, kept
    group = next((name for name, role in roles.items() if role == Role.GROUP), None)
    note_unused_evidence(labelled, roles, stated)
    dataset.groups = None if group is None else read_groups(table, group)
    dataset.preprocessing["roles"] = list(roles.items())
    return TableRows(dataset, table, roles, values, formats)


def labelled_dataset(
    labelled: Labelled, roles: Mapping[str, Role], images: Any, options: SourceOptions
) -> Dataset:
    """Still without features, texts and groups. Problems stay in the table's findings."""
    dataset = Dataset(
        ids=labelled.ids,
        classes=labelled.classes,
        splits=labelled.splits,
        annotation=labelled.annotation,
        true_labels=labelled.true_labels,
        images=images,
        opinions=read_opinions(labelled, options),
        confidence=read_confidence(labelled, options),
        fingerprints=labelled.fingerprints(),
        preprocessing={"source": "table", "roles": list(roles.items())},
        name=labelled.items.findings.name,
    )
    if (id_column := labelled.column(Role.ID)) and roles[id_column] == Role.IMAGE:
        dataset.preprocessing["id"] = id_column
    dataset.preprocessing |= description_entry(labelled.allowed)
    if codes := labelled.class_codes:
        dataset.preprocessing["class_codes"] = [codes.get(name, name) for name in dataset.classes]
    return dataset


def read_new_table(source: Any, preprocessing: Tree, options: SourceOptions) -> TableRows:
    """New rows, read as the training rows were. Labels and unknown columns are not read."""
    options.allow_only("a table", "id", "root", *SPELLING_OPTIONS)
    table, found = with_trained_columns(load_table(source, options), preprocessing, "the model")
    named = (
        name
        for name, role in preprocessing["roles"]
        if role == Role.ID or name == preprocessing.get("id")
    )
    trained_id = next(map(table.find, named), None)
    id_column = table.select_one(options.id, "id") or trained_id
    table.findings.stop_if_problems()
    rows = read_as_trained(table, found, source, preprocessing, options)
    table.findings.log_notes()
    if id_column is not None:
        # Predictions are joined to rows by their order too, so ids need not be distinct here.
        rows.dataset.ids = np.array(table.text(id_column).to_pylist())
    return rows


def with_trained_columns(
    table: Table, preprocessing: Tree, owner: str
) -> tuple[Table, dict[str, str]]:
    """The table with any lists of numbers unpacked, and its name for each trained feature."""
    roles = dict(preprocessing["roles"])
    entries = Counter(name.rpartition("[")[0] for name in roles if name.endswith("]"))
    for name, width in entries.items():
        if name and (column := table.find(name)):
            table = unpacked(table, column, width)
    found = {name: table.find(name) for name, role in roles.items() if role in FEATURE_ROLES}
    if absent := [name for name, column in found.items() if column is None]:
        table.findings.problems.append(
            f"{owner} needs the column{'s' * (len(absent) > 1)} {some(absent, 40)}. Add "
            f"{'them' if len(absent) > 1 else 'it'}, even if empty. {table.listing}"
        )
    return table, {name: column for name, column in found.items() if column is not None}


def read_as_trained(
    table: Table, found: Mapping[str, str], source: Any, preprocessing: Tree, options: SourceOptions
) -> TableRows:
    """The `found` columns' values, under their trained names. The rows are unlabelled."""
    columns = {name: table.columns[each] for name, each in found.items()}
    pictures = {
        name: table.pictures[each] for name, each in found.items() if each in table.pictures
    }
    table = replace(table, columns=columns, pictures=pictures)
    encoded = {each["name"]: each["role"] for each in preprocessing["columns"]}
    values, formats = read_cells(table, encoded, options, preprocessing["habits"])
    images = None
    for name in found.keys() - encoded.keys():
        images = read_images(table, name, ImageFiles(source, options.root))
    table.findings.stop_if_problems()
    dataset = replace(unlabelled(read_ids(table, None), table.findings.name), images=images)
    return TableRows(dataset, table, dict(preprocessing["roles"]), values, formats)
