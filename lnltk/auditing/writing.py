"""Writing an audit into its folder, together with the decisions that are there."""

import shutil
from pathlib import Path

import numpy as np

from lnltk.artifacts import Dataset
from lnltk.artifacts.spool import give_back_memory
from lnltk.auditing import folder as names
from lnltk.auditing.decisions.folder import ChangedMeanwhile
from lnltk.auditing.decisions.review_file import ReviewFile
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.folder import AuditFolder
from lnltk.auditing.report.render import render_report
from lnltk.auditing.reviewed import ReviewedAudit, add_review, new_class_notes
from lnltk.auditing.unchecked import UncheckedAudit
from lnltk.files import hidden_beside, to_json, write_text
from lnltk.sources.findings import Findings, counted
from lnltk.wording import flag


def write_dataset(dataset: Dataset, path: Path) -> None:
    """Each is written once. Messages go on naming the source, and not the draft."""
    if not path.exists():
        name = dataset.name
        dataset.save(path)
        dataset.name = name


def write_audit(
    unchecked: UncheckedAudit, folder: AuditFolder, draft: Path, given: ReviewFile | None
) -> ReviewedAudit:
    """`given` decisions come on top of the folder's own."""
    _write_unchecked(unchecked, draft)
    give_back_memory()
    decisions = folder.decisions
    with decisions.lock_to_read():
        store, set_aside = _present_store(unchecked, folder, given)
    # The review page stays usable while the model trains.
    audit = _write_reviewed(ReviewedAudit.of(unchecked, store, set_aside), draft, folder.path)
    give_back_memory()
    audit.table.encoded()  # slow for a long file, and needs no lock
    with decisions.lock():
        is_stale = decisions.database.has_changed
        while True:
            if is_stale or decisions.has_file_changed:
                earlier = audit.trained
                audit = ReviewedAudit.of(unchecked, *_present_store(unchecked, folder, given))
                if earlier and audit.trained:
                    # Tuning again would keep the page waiting. Only the head learns the news.
                    audit.trained.encoder = earlier.encoder
                _write_reviewed(audit, draft, folder.path)
            try:
                folder.publish(draft, audit.store, audit.table)
                break
            except ChangedMeanwhile:
                is_stale = True
    is_unlisted = audit.table.ranking.places[list(audit.store.state.decisions)] < 0
    if count := int(is_unlisted.sum()):
        decisions.notes.append(
            f"The review does not list {counted(count, 'decision')} on validation and test rows. "
            f"They still count, and {flag('held_out', True)} shows them."
        )
    Findings("", decisions.notes + new_class_notes(audit.store)).log_notes()
    return audit


def _present_store(
    unchecked: UncheckedAudit, folder: AuditFolder, given: ReviewFile | None
) -> tuple[DecisionStore, int]:
    """The folder's decisions on the present source, and how many have lost their row."""
    decisions = folder.decisions
    store, set_aside = decisions.follow(unchecked.rows.source, folder.path / names.DATA)
    if given:
        decisions.notes += add_review(store, given)
    return store, set_aside


def _write_unchecked(unchecked: UncheckedAudit, draft: Path) -> None:
    dataset = unchecked.rows.dataset
    write_dataset(dataset, draft / names.DATA)
    if unchecked.encoders:
        write_dataset(unchecked.embedded, draft / names.FEATURES)
    if dataset.excerpt:
        from lnltk.auditing.cells import write_cells  # imports pyarrow

        write_cells(draft / names.CELLS, dataset)
    np.save(draft / names.DUPLICATES, unchecked.rows.firsts)
    for mask in unchecked.masks[1:]:
        mask.save(draft / names.HELD_OUT_MASK)


def _write_reviewed(audit: ReviewedAudit, draft: Path, home: Path) -> ReviewedAudit:
    write_text(draft / names.RECORD, to_json(audit.unchecked.record.to_record(home)))
    write_results(audit, draft)
    return audit


def write_results(audit: ReviewedAudit, draft: Path) -> None:
    """All that the decisions change. The model is trained here."""
    unfinished = hidden_beside(draft.parent / names.MODEL, "tuning")
    if audit.trained:
        audit.trained.tune(unfinished)
    audit.training.mask.save(draft / names.MASK)
    give_back_memory()
    if model := audit.model:
        name = model.name
        model.save(draft / names.MODEL)
        model.name = name
    write_text(draft / names.SUMMARY, to_json(audit.summary))
    write_text(draft / names.REPORT, render_report(audit))
    shutil.rmtree(unfinished, ignore_errors=True)
