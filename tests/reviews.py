"""Review files without the wait for an audit."""

import shutil
from pathlib import Path

import numpy as np

from lnltk.auditing.apply import apply
from lnltk.auditing.decisions.export import Ranking, ReviewTable
from lnltk.auditing.decisions.folder import DecisionFolder
from lnltk.auditing.decisions.lines import WORDS
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.auditing.record import AuditedSource, record_path
from lnltk.files import to_json, write_text
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import read_dataset
from tests.tables import read_text

COLUMNS = (
    *("id", "label", "suggested", "p_wrong", "flagged", "reason", "decision", "new_label"),
    *("fingerprint", "next", "preview", "off_topic_score", "duplicate_of", "sweep"),
)


def quick_audit(source, suggest, review="audit/review.csv", **options):
    """Write a review file that suggests one class throughout, and flags the first two rows.

    Return how many decisions it has.
    """
    options, review = SourceOptions(**options), Path(review)
    dataset, folder = read_dataset(source, options), DecisionFolder(review.parent)
    source_rows, rows = SourceRows.of(dataset), dataset.train_rows
    review.parent.mkdir(exist_ok=True)
    suggest, ranks = suggest or dataset.classes[0], np.arange(len(rows))
    columns = {name: np.full(len(rows), "", object) for name in ("preview", "duplicate_of")}
    columns |= {"p_wrong": 1 / (ranks + 1), "flagged": ranks < 2, "off_topic_score": 0.0 * ranks}
    columns |= {"suggested": np.full(len(rows), suggest), "reason": np.full(len(rows), "-reason")}
    offers = np.fromiter([(suggest,)] * len(rows), object)
    ranking = Ranking(rows, len(dataset.ids), ranks < 0, offers, ranks < 0, columns)
    with folder.lock():
        store, _ = folder.follow(source_rows, review.parent / "data.h5")
        folder.save(store, ReviewTable(ranking, store))
    record = AuditedSource(options, source_rows.content_hash).to_record(review.parent)
    write_text(record_path(review), to_json(record))
    return len(store.state.decisions)


def decide(decisions, path="audit/review.csv"):
    """For each line of the review, a word for `decision` or a class for `new_label`."""
    review = read_text(path)
    for row, text in decisions.items():
        review.loc[row, "decision" if text in WORDS else "new_label"] = text
    review.to_csv(path, index=False)


def corrected(source, out, decisions, **options):
    """Audit, decide and apply, from a fresh review."""
    shutil.rmtree("audit", ignore_errors=True)
    quick_audit(source, None, **options)
    decide(decisions)
    return apply(source, "audit/review.csv", *[out] * (out is not None))
