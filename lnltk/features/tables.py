"""A table's rows as features: fitted at `ingest`, and replayed on new rows at `predict`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lnltk import limits
from lnltk.artifacts import Dataset, Kind, Tree
from lnltk.features import columns
from lnltk.features.drift import unlike_columns
from lnltk.features.redaction import redacted
from lnltk.progress import log
from lnltk.sources.column_roles import Role, described
from lnltk.sources.findings import printable, some
from lnltk.sources.tables.cells import read_texts
from lnltk.sources.tables.reader import TableRows
from lnltk.sources.tables.table import Table
from lnltk.wording import flag

_QUOTED_COLUMNS = 60


def encode_table(rows: TableRows, has_probs: bool = False) -> Dataset:
    """The dataset with its features, by encodings that are fitted on its training rows."""
    dataset, table, values = rows.dataset, rows.table, rows.values
    findings, roles = table.findings, dict(rows.roles)
    encodings = columns.fit(values, roles, dataset.train_rows)
    for each in encodings:
        if not each["width"] and each["role"] != "text":
            roles[each["name"]] = Role.UNINFORMATIVE
    encodings = [each for each in encodings if roles[each["name"]].is_feature]
    width = sum(each["width"] for each in encodings)
    has_votes = Kind.VOTES in dataset.annotation.present_kinds()
    if not (width or dataset.images is not None or has_votes or has_probs):
        findings.problems.append(_no_features(roles))
        findings.stop_if_problems()
    limits.COLUMNS.check(width, findings.name, f"Leave some out with {flag('ignore')}.")
    if width and dataset.images is not None:
        findings.notes.append("Training uses the images beside the other columns after `embed`.")
    findings.log_notes()
    return replace(
        dataset,
        excerpt=_excerpt(table, roles),
        source_columns=table.columns,
        features=columns.encode(values, encodings, len(table)) if width else None,
        texts=[read_texts(values[each["name"]]) for each in encodings if each["role"] == "text"],
        preprocessing=dataset.preprocessing
        | {
            "roles": [[name, role.value] for name, role in roles.items()],
            "notes": findings.notes,
            "columns": encodings,
            "habits": rows.formats,
        },
    )


def replay_encoding(rows: TableRows, preprocessing: Tree) -> Dataset:
    """New rows, encoded as the training rows were."""
    values, encodings = rows.values, preprocessing["columns"]
    features = columns.encode(values, encodings, len(rows.table))
    is_embedded = preprocessing.get("embedding", {}).get("text_encoder")
    for finding in unlike_columns(values, encodings, features, bool(is_embedded)):
        log.warning(f"warning: {printable(finding)} The predictions may be poor.")
    return replace(
        rows.dataset,
        features=features if features.size else None,
        texts=[read_texts(values[each["name"]]) for each in encodings if each["role"] == "text"],
    )


def encode_batch(rows: TableRows, preprocessing: Tree) -> Dataset:
    """A labelled table with the features of another, whose cells it does not keep."""
    own = {
        "roles": [[name, role.value] for name, role in rows.roles.items()],
        "notes": rows.table.findings.notes,
        "columns": redacted(preprocessing)["columns"],
        "habits": preprocessing["habits"],
    }
    return replace(
        replay_encoding(rows, preprocessing),
        excerpt=_excerpt(rows.table, rows.roles),
        source_columns=rows.table.columns,
        preprocessing=rows.dataset.preprocessing | own,
    )


def _excerpt(table: Table, roles: Mapping[str, Role]) -> dict[str, Any]:
    used = (name for name, role in roles.items() if role.is_feature and name not in table.pictures)
    quoted = sorted(used, key=lambda each: roles[each] not in (Role.TEXT, Role.IMAGE))
    return {name: table.columns[name] for name in quoted[:_QUOTED_COLUMNS]}


def _no_features(roles: dict[str, Role]) -> str:
    verdicts = some([f"{name} ({described(role)})" for name, role in roles.items()], 20)
    return (
        f"no column is left to learn from: {verdicts}. If one names images, give {flag('root')} "
        f"their folder. Otherwise state a column's role with "
        f"{flag('role', {'COLUMN': 'ROLE'})}, or give your own model's {flag('probs')}. For a file "
        f"of votes, give {flag('annotator')}."
    )
