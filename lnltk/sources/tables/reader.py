"""A table as a dataset: fitted at `ingest`, and replayed on new rows at `predict`."""

from dataclasses import replace
from typing import Any

import numpy as np

from lnltk import limits
from lnltk.artifacts import Dataset, Tree
from lnltk.sources.findings import some
from lnltk.sources.options import ROLES, SPELLING_OPTIONS, SourceOptions
from lnltk.sources.splits import Splitter
from lnltk.sources.tables import encoding
from lnltk.sources.tables.cells import image_folder, read_cells, read_images, read_texts
from lnltk.sources.tables.formats import load_table
from lnltk.sources.tables.labelled import read_ids, read_labelled
from lnltk.sources.tables.roles import LEFT_OUT, assign_roles
from lnltk.sources.unlabelled import unlabelled

_OPTIONS = ("label", "id", "truth", "votes", "annotator", "ignore", "role", "blank", "minus_one")
_QUOTED_COLUMNS = 18


def read_table(source: Any, options: SourceOptions, split: Splitter) -> Dataset:
    options.allow_only("a table", *_OPTIONS, *SPELLING_OPTIONS, "root")
    labelled = read_labelled(source, options)
    table, findings = labelled.items, labelled.items.findings
    folder = image_folder(source, options)
    roles = assign_roles(labelled, options, folder)
    encoded = {name: role for name, role in roles.items() if role in ROLES and role != "image"}
    values, habits = read_cells(table, encoded, options, {})
    image_column = next((name for name, role in roles.items() if role == "image"), None)
    images = None if image_column is None else read_images(table, image_column, folder)
    findings.stop_if_problems()

    dataset = Dataset(
        ids=labelled.ids,
        classes=labelled.classes,
        splits=labelled.splits,
        annotation=labelled.annotation,
        true_labels=labelled.true_labels,
        images=images,
        fingerprints=labelled.fingerprints(),
        name=findings.name,
    )
    dataset = replace(dataset, splits=split(dataset))
    encodings = encoding.fit(values, encoded, dataset.train_rows)
    for each in encodings:
        if not each["width"] and each["role"] != "text":
            roles[each["name"]] = LEFT_OUT + "no value recurs, or just one, in the training rows"
    encodings = [each for each in encodings if roles[each["name"]] in ROLES]
    width = sum(each["width"] for each in encodings)
    if not width and images is None:
        findings.problems.append(_no_features(roles))
        findings.stop_if_problems()
    limits.COLUMNS.check(width, findings.name, "Leave some out with --ignore.")
    if width and images is not None:
        findings.notes.append("Training uses the images beside the other columns after `embed`.")
    findings.log_notes()
    quoted = sorted(
        (each for each in encoded if roles[each] in ROLES), key=lambda each: roles[each] != "text"
    )
    return replace(
        dataset,
        excerpt={name: table.columns[name] for name in quoted[:_QUOTED_COLUMNS]},
        features=encoding.encode(values, encodings, len(table)) if width else None,
        texts=[read_texts(values[each["name"]]) for each in encodings if each["role"] == "text"],
        preprocessing={
            "source": "table",
            "roles": [[name, role] for name, role in roles.items()],
            "notes": findings.notes,
            "columns": encodings,
            "habits": habits,
        },
    )


def replay_table(source: Any, preprocessing: Tree, options: SourceOptions) -> Dataset:
    """New rows, encoded as the training rows were. Labels and unknown columns are not read."""
    options.allow_only("a table", "id", "root", *SPELLING_OPTIONS)
    table = load_table(source, options)
    findings, roles = table.findings, dict(preprocessing["roles"])
    found = {name: table.find(name) for name, role in roles.items() if role in ROLES}
    if absent := [name for name, column in found.items() if column is None]:
        findings.problems.append(
            f"the model needs the column{'s' * (len(absent) > 1)} {some(absent, 40)}. Add "
            f"{'them' if len(absent) > 1 else 'it'}, even if empty. {table.listing}"
        )
    trained_id = next((table.find(name) for name, role in roles.items() if role == "id"), None)
    id_column = table.select_one(options.id, "--id") or trained_id
    # Predictions are joined to rows by their order too, so ids need not be distinct here.
    ids = (
        read_ids(table, None) if id_column is None else np.array(table.text(id_column).to_pylist())
    )
    findings.stop_if_problems()

    table = replace(table, columns={name: table.columns[str(each)] for name, each in found.items()})
    encodings = preprocessing["columns"]
    encoded = {each["name"]: each["role"] for each in encodings}
    values, _ = read_cells(table, encoded, options, preprocessing["habits"])
    images = None
    for name in found.keys() - encoded.keys():
        images = read_images(table, name, image_folder(source, options))
    findings.stop_if_problems()
    findings.log_notes()
    features = encoding.encode(values, encodings, len(table))
    return replace(
        unlabelled(ids, findings.name),
        features=features if features.size else None,
        images=images,
        texts=[read_texts(values[name]) for name, role in encoded.items() if role == "text"],
    )


def _no_features(roles: dict[str, str]) -> str:
    verdicts = some([f"{name} ({role})" for name, role in roles.items()], 20)
    return (
        f"no column is left to learn from: {verdicts}. State a column's role with --role "
        "COLUMN=ROLE. If this is a file of votes, give it as --votes, beside the items' table."
    )
