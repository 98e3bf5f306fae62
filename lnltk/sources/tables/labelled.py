"""What a table says about its rows, apart from their features: ids, labels, votes and split."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lnltk import limits
from lnltk.artifacts import UNKNOWN, Annotation, Kind
from lnltk.artifacts.annotation import UNNAMED
from lnltk.sources.arrays import row_numbers
from lnltk.sources.column_roles import FINAL_LABEL, Role
from lnltk.sources.options import SourceOptions
from lnltk.sources.spelling import fold, tidy
from lnltk.sources.stated_classes import read_classes
from lnltk.sources.tables import label_studio, one_hot, prodigy
from lnltk.sources.tables.formats import load_table
from lnltk.sources.tables.formulas import report_unsaved
from lnltk.sources.tables.label_columns import label_columns
from lnltk.sources.tables.labels import LabelColumn, with_classes
from lnltk.sources.tables.own_split import own_split
from lnltk.sources.tables.several import Joining
from lnltk.sources.tables.table import Table, distinct, matching
from lnltk.wording import flag, prefixed

ANNOTATOR_NAMES = tuple(
    name + ending
    for name in ("annotator", "worker", "rater", "labeler", "labeller", "coder")
    for ending in ("", "_id")
)


@dataclass(frozen=True)
class Labelled:
    table: Table  # the file's rows
    items: Table  # the same, unless the file has a row per vote: then each item's first row
    item_of_row: np.ndarray
    roles: dict[str, Role]  # the columns that are spoken for: label, vote, id, truth, ...
    ids: np.ndarray
    classes: tuple[str, ...]
    annotation: Annotation
    true_labels: np.ndarray | None
    splits: np.ndarray
    joining: Joining  # how the label column spells several
    numbered: list[str]  # the classes that the labels 0, 1, ... stand for, if they are numbers
    allowed: dict[str, str]  # the classes that the user stated, with their descriptions
    class_of: dict[str, str]  # each label column's class, if there is a column for each

    def column(self, role: str) -> str | None:
        return next((name for name, each in self.roles.items() if each == role), None)

    @property
    def class_codes(self) -> dict[str, str]:
        """The number under which the file stores each class, if it names them apart."""
        declared = self.numbered if self.column(Role.LABEL) else []
        return {tidy(name): str(code) for code, name in enumerate(declared)}

    def fingerprints(self) -> np.ndarray:
        return self.items.fingerprints()


def read_labelled(source: Any, options: SourceOptions, expected: Sequence[str] = ()) -> Labelled:
    """Problems that leave the rest readable stay in the table's findings, to be told together.

    The labels are read as they would be beside many rows of each `expected` class.
    """
    table = load_table(source, options)
    findings, options = table.findings, _with_what_the_export_states(table, options)
    votes = table if options.annotator is not None else None
    if options.votes is not None:
        votes = load_table(options.votes, replace(options, sheet=None, header_row=None))
        findings.notes += [prefixed("In the votes: ", note) for note in votes.findings.notes]

    id_column = table.select_one(options.id, "id")
    truth = table.select_one(options.truth, "truth")
    evidence: dict[str | None, Role] = dict.fromkeys(
        table.select(options.opinion, "opinion"), Role.OPINION
    )
    evidence |= {table.select_one(options.confidence, "confidence"): Role.CONFIDENCE}
    allowed, holder = read_classes(options.classes), table if votes is None else votes
    labels = label_columns(holder, options, (id_column, truth, *evidence), list(allowed))
    class_of = {}
    if votes is None:
        class_of = one_hot.class_columns(table, labels, list(allowed), options.multi_label)
    are_votes = votes is not None or (len(labels) > 1 and not class_of)
    roles = dict.fromkeys(labels, Role.VOTE if are_votes else Role.LABEL)
    if votes is not None:
        id_column, vote_id, annotator = _vote_columns(table, votes, id_column, labels, options)
        roles = roles | {annotator: Role.ANNOTATOR} if votes is table else {}
    group = table.select_one(options.group, "group")
    named = (id_column, Role.ID), (truth, Role.TRUTH), (group, Role.GROUP), *evidence.items()
    for column, role in named:
        if column is not None and roles.setdefault(column, role) != role and role != Role.TRUTH:
            taken = Role.LABEL if roles[column] == Role.VOTE else roles[column]
            findings.problems.append(
                f"column {column!r} cannot be both the {role} and the {taken}."
            )
    report_unsaved(table, roles)
    if votes is not None and votes is not table:
        report_unsaved(votes, labels)
        votes.findings.stop_if_problems()
    if votes is None and _is_only_votes(table, labels):
        findings.problems.append(
            f"this looks like a row per vote. Name the items' column with {flag('id')} and the "
            f"voters' with {flag('annotator')}, or give the items' table as the source and this "
            f"file as {flag('votes')}."
        )
    findings.stop_if_problems()

    items, item_of_row = table, np.arange(len(table))
    if votes is table and id_column is not None:
        item_of_row = distinct(table.text(id_column))[1]
        items = table.take(np.unique(item_of_row, return_index=True)[1])
    ids = read_ids(items, id_column)
    if class_of:
        holder, labels = one_hot.as_one_column(table, class_of), labels[:1]
    places = [(holder, name) for name in labels]
    places += [] if truth is None else [(items, truth)]
    columns = [LabelColumn.read(*place, options, list(allowed)) for place in places]
    if expected:
        codes = np.arange(len(expected)).repeat(min(len(table), 1000) + 10)
        columns.append(replace(columns[0], spellings=[[each] for each in expected], codes=codes))
    columns, classes = with_classes(columns, list(allowed), options, findings)
    given, known = columns[: len(labels)], columns[len(labels) : len(places)]
    if len(labels) == 1 and prodigy.is_answered(holder, labels[0]):
        given[0], classes = prodigy.with_answers(given[0], classes, options)
    if votes is not None:
        annotation = _long_votes(given[0], vote_id, annotator, ids, classes, table)
    elif len(given) > 1:
        cast = np.stack([each.single(classes, "a vote", findings) for each in given], axis=1)
        annotation = Annotation.from_votes(cast, len(classes), labels)
    else:
        annotation = Annotation.from_entries(len(ids), len(classes), *given[0].entries(classes))
    if options.multi_label:
        if votes is not None or len(given) > 1 or known or any(evidence):
            findings.problems.append(
                f"{flag('multi_label', True)} takes one label column, with a row's labels as `a|b` "
                "or a list, or a column of 0 and 1 for each tag. It does not go with votes, "
                f"{flag('opinion')}, {flag('confidence')} or {flag('truth')}."
            )
        if joined := [name for name in classes if "|" in name]:
            findings.problems.append(
                f"under {flag('multi_label', True)}, {joined[0]!r} cannot be a name. Replace its |."
            )
        listed = next((name for name in classes if re.search("[,;]", name)), None)
        if listed and options.label_separator is None and Kind.CANDIDATES not in annotation.kinds:
            findings.problems.append(
                f"no row has several tags, but one reads {listed!r}. Give "
                f"{flag('label_separator')} the character between tags, or `none`."
            )
        annotation = annotation.as_tags()
    true_labels = known[0].single(classes, "a true label", findings) if known else None
    splits = own_split(items, roles, options)
    per_item = ids, classes, annotation, true_labels, splits
    spelling = given[0].joining, given[0].numbered, allowed, class_of
    return Labelled(table, items, item_of_row, roles, *per_item, *spelling)


def _with_what_the_export_states(table: Table, options: SourceOptions) -> SourceOptions:
    """In Label Studio's, the rows of one task are votes. Metadata names each image once."""
    if table.id_column and options.id is None:
        return replace(options, id=table.id_column)
    if not label_studio.is_export(table) or options.votes is not None or len(options.label) > 1:
        return options
    has_votes = len(table.text(label_studio.ID).unique()) < len(table)
    if has_votes and options.annotator is None:
        options = replace(options, annotator=label_studio.ANNOTATOR)
    return (
        replace(options, id=options.id or label_studio.ID)
        if has_votes or table.answers
        else options
    )


def read_ids(table: Table, column: str | None) -> np.ndarray:
    if column is None:
        return row_numbers(len(table))
    cells = table.text(column)
    lengths = pc.utf8_length(cells).to_numpy()
    limits.NAME_LENGTH.check(int(lengths.max()), f"{table.findings.name}, column {column!r}")
    codes = distinct(cells)[1]
    remedy = f"Give each row its own id, or leave out {flag('id')} to number the rows."
    if len(blank := np.flatnonzero(lengths == 0)):
        table.findings.problems.append(f"column {column!r}, {table.where(blank)}: no id. {remedy}")
    if len(repeated := np.flatnonzero((np.bincount(codes)[codes] > 1) & (lengths > 0))):
        first = repeated[codes[repeated] == codes[repeated[0]]]
        if table.named(*ANNOTATOR_NAMES):
            remedy += f" If each row is one vote, name the voters' column with {flag('annotator')}."
        table.findings.problems.append(
            f"{table.quote(column, first)}: one id on several rows ({len(repeated):,} rows in all "
            f"share ids). {remedy}"
        )
    return np.array(cells.to_pylist(), str)


def _is_only_votes(table: Table, labels: list[str]) -> bool:
    voters = table.named(*ANNOTATOR_NAMES)
    rest = table.columns.keys() - {*voters, *labels}
    if len(voters) != 1 or len(rest) != 1 or table.answers:
        return False
    items = table.text(rest.pop())
    # Item ids recur, but are short, unlike a text that one annotator labelled.
    return len(items.unique()) < 0.9 * len(table) and not matching(items, r"\s").any()


def _vote_columns(
    table: Table, votes: Table, id_column: str | None, labels: list[str], options: SourceOptions
) -> tuple[str, str, str]:
    """The id column in the table and in the votes, and the column that says who voted."""
    problems = votes.findings.problems
    annotator = votes.select_one(options.annotator, "annotator")
    if id_column is None and options.id is None:
        shared = [name for name in table.columns if votes.find(name) not in (None, *labels)]
        id_column = shared[0] if len(shared) == 1 and votes is not table else None
        if id_column is None:
            problems.append(f"name the column of the items' ids with {flag('id')}. {votes.listing}")
    vote_id = votes.select_one(id_column, "id")
    if options.annotator is None and vote_id is not None:
        rest = [name for name in votes.columns if name not in (vote_id, *labels)]
        found = rest if len(rest) == 1 else votes.named(*ANNOTATOR_NAMES)
        annotator = found[0] if len(found) == 1 else None
        if annotator is None:
            problems.append(
                f"name the column of who voted with {flag('annotator')}. {votes.listing}"
            )
    if len(labels) > 1 and options.label:
        problems.append(
            f"a table with a row per vote has one label column. Give {flag('label')} once."
        )
    votes.findings.stop_if_problems()
    table.findings.stop_if_problems()
    assert id_column is not None
    assert vote_id is not None
    assert annotator is not None
    return id_column, vote_id, annotator


def _long_votes(
    given: LabelColumn,
    id_column: str,
    annotator_column: str,
    ids: np.ndarray,
    classes: tuple[str, ...],
    items: Table,
) -> Annotation:
    votes, findings = given.table, items.findings
    inside = "" if votes is items else f"in {votes.findings.name}, "
    voted = votes.text(id_column)
    rows = pc.index_in(voted, pa.array(ids).cast(voted.type)).fill_null(UNKNOWN).to_numpy()
    # A corrected copy lacks the items that were dropped, while their votes stay where they were.
    if len(strays := np.flatnonzero(rows == UNKNOWN)) and FINAL_LABEL not in items.columns:
        findings.problems.append(
            f"{inside}{votes.quote(id_column, strays)}: no item has this id. Spell the ids alike "
            "in both tables, or remove those votes."
        )
    choices = given.single(classes, "a vote", findings)
    spellings, codes = distinct(votes.text(annotator_column))
    names = {fold(each): tidy(each) or UNNAMED for each in sorted(spellings)}
    order = {key: place for place, key in enumerate(sorted(names))}
    annotators = np.array([order[fold(each)] for each in spellings])[codes]
    cast = np.flatnonzero((rows != UNKNOWN) & (choices != UNKNOWN))
    # Votes with no name may each be someone else's.
    ballots = rows[cast].astype(np.int64) * len(order) + annotators[cast]
    ballots = np.where(annotators[cast] == order.get(""), -1 - cast, ballots)
    _, ballots, sizes = np.unique(ballots, return_inverse=True, return_counts=True)
    kept = cast[np.unique(ballots * len(classes) + choices[cast], return_index=True)[1]]
    if len(again := cast[sizes[ballots] > 1]):
        findings.notes.append(
            f"An annotator voted on an item more than once ({votes.where(again)}). Equal votes "
            "count once, and different ones each count."
        )
    entries = rows[kept], choices[kept], annotators[kept]
    return Annotation.from_entries(len(ids), len(classes), *entries, [names[key] for key in order])
