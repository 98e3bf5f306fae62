"""What the decisions ask of a source: a new label for some rows, and the removal of others."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from lnltk.auditing.decisions.decision import Action, Label
from lnltk.auditing.decisions.folder import REVIEW, DecisionFolder
from lnltk.auditing.decisions.importing import Imported, import_review
from lnltk.auditing.decisions.migrations import upgraded
from lnltk.auditing.decisions.review_file import ReviewFile
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.errors import InputError
from lnltk.sources.findings import counted, printable, some
from lnltk.wording import flag

Changes = dict[int, Label | None]  # by the row's position: its new label, or None to drop it

_REMEDY = (
    "Give the source as it was, or run `audit` again into the same folder, where the decisions "
    "follow their rows."
)


def decided_changes(store: DecisionStore) -> Changes:
    """A row whose label already is what a decision means is listed too."""
    names, changes = store.review.names, Changes()
    current = cache(names.current)  # a sweep may have very many rows
    for row, decision in store.state.decisions.items():
        if decision.action is Action.DROP:
            changes[row] = None
        elif decision.action.names_class and names.is_answer(decision.meant):
            changes[row] = current(decision.meant)
    return changes


def changes_to_apply(
    source: SourceRows,
    source_name: str,
    file: ReviewFile,
    audited_hash: str | None,
    is_as_audited: bool,
    flagged: str | None,
    new_classes: bool,
) -> Changes:
    """Those of the review, merged into the store of its folder if it lies in one.

    `is_as_audited` says that the source was read as the audit's record says. `flagged` decides
    the flagged training rows that the file lists and that have no decision.
    """
    with _stored_beside(file) as (stored, is_own_file):
        if stored is None:
            _require_rows_in_place(file, source, source_name)
        elif not stored.review.is_of(source.label_columns):
            raise _of_another_column(file, source)
        audited_hash = stored.rows.content_hash if stored else audited_hash
        if audited_hash not in (None, source.content_hash):
            raise InputError(
                f"{source_name} has changed since the audit: it has other rows, cells or votes. "
                + _REMEDY
            )
        store = stored or DecisionStore.start(source, follows_rows=False)
        file = upgraded(file, store, is_as_audited)
        imported = import_review(store, file, is_own_file, with_flags=flagged is not None)
        if imported.is_of_another_column:
            raise _of_another_column(file, source)
        changes = _flagged_changes(store, imported, flagged) | decided_changes(store)
        if not new_classes:
            _refuse_new_classes(store, changes, imported)
        imported.findings.stop_if_problems()
    if imported.unmatched:
        imported.findings.notes.append(
            f"{file.name} has {counted(imported.unmatched, 'decision')} on rows that "
            f"{source_name} no longer has."
        )
    imported.findings.log_notes()
    return dict(sorted(changes.items()))


@contextmanager
def _stored_beside(file: ReviewFile) -> Iterator[tuple[DecisionStore | None, bool]]:
    """Any store in the file's folder, and whether the file is that folder's review.csv.

    What was typed into that one is saved, if the block succeeds. Any other file may be a trial.
    """
    folder = DecisionFolder(file.path.parent) if file.path else None
    if file.path is None or folder is None or not folder.database.path.exists():
        yield None, False
    elif not os.access(folder.folder, os.W_OK):
        yield folder.database.load(), file.path.name == REVIEW
    else:
        with folder.lock():
            store = folder.database.load()
            yield store, file.path.name == REVIEW
            if store and file.path.name == REVIEW:
                folder.database.save(store)


def _require_rows_in_place(file: ReviewFile, source: SourceRows, source_name: str) -> None:
    """Away from its folder, the file itself is all that says what was audited."""
    contents = file.fingerprint_part("^[rh](?P<part>[0-9a-f]{12})-").fill_null("")
    positions = file.fingerprint_part(r"^\w+-(?P<part>\d{1,12})-").fill_null("-1").cast("int64")
    places, present = positions.to_numpy(), np.append(source.fingerprints, "")
    expected = np.array(contents.to_pylist(), "U12")
    is_changed = (expected != "") & (present[places.clip(max=len(present) - 1)] != expected)
    if len(lines := np.flatnonzero(is_changed)):
        ids = some([repr(each.id) for each in file.cells(lines[np.argsort(places[lines])])])
        raise InputError(
            f"{source_name} has changed since the audit: {counted(len(lines), 'row')} moved, "
            f"changed or went (id {printable(ids)}). {_REMEDY}"
        )


def _flagged_changes(store: DecisionStore, imported: Imported, flagged: str | None) -> Changes:
    changes, decisions, names = Changes(), store.state.decisions, store.review.names
    rows = store.rows.positions(imported.lines) if flagged else []
    for row, line in zip(rows, imported.lines.values(), strict=False):
        # Changing test labels to suit a model would flatter it.
        if row < 0 or row in decisions or not line.is_flagged or line.fingerprint.is_held_out:
            continue
        if flagged == "drop":
            changes[row] = None
        elif names.is_answer(line.offer):
            changes[row] = line.offer
    return changes


def _refuse_new_classes(store: DecisionStore, changes: Changes, imported: Imported) -> None:
    for row, label in changes.items():
        try:
            store.review.names.refuse_new(label or ())
        except ValueError as problem:
            line = imported.lines.get(int(store.rows.present.keys[row]))
            place = line.cells.place if line else f"id {store.rows.present.ids[row]}"
            imported.findings.problems.append(
                f"{place}: {problem} To add it, give {flag('new_classes', True)}."
            )


def _of_another_column(file: ReviewFile, source: SourceRows) -> InputError:
    return InputError(
        f"{file.name} was written for another label column than "
        f"{some(source.label_columns) or 'the one that is read now'}, and its decisions stay with "
        f"their own. Name that column with {flag('label')}. If the folder has been used for "
        "another column since, audit yours into it again first."
    )
