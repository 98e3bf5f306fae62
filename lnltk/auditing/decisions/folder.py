"""The decisions of an audit's folder: the store on disk, kept in step with review.csv.

Audits, `apply` and review servers take the lock. A spreadsheet takes none, so the file is checked
for a change just before it is replaced.
"""

import itertools
import os
import shutil
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock

from lnltk.auditing.decisions.database import Database
from lnltk.auditing.decisions.export import ReviewTable, decided_rows_text
from lnltk.auditing.decisions.fingerprint import Fingerprint
from lnltk.auditing.decisions.importing import Imported, import_review
from lnltk.auditing.decisions.migrations import journal_path, upgraded
from lnltk.auditing.decisions.review_file import ReviewFile
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.auditing.decisions.store import DecisionStore, SourceChange
from lnltk.files import create_file, file_hash, replacing, write_text
from lnltk.sources.findings import counted, some

REVIEW, STORE = "review.csv", "decisions.sqlite"
_QUIET_SECONDS = 0.2  # a spreadsheet may save in several writes

Signature = tuple[int, ...] | None


class ChangedMeanwhile(Exception):
    """Another program has saved the review file since it was read."""


def signature(path: Path) -> Signature:
    """Changes whenever the file is written; None if there is none."""
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


@dataclass(eq=False)
class DecisionFolder:
    """Hold `lock()` from reading to saving."""

    folder: Path
    notes: list[str] = field(default_factory=list)  # for the caller to show, and then clear

    def __post_init__(self) -> None:
        self.review_path, self.database = self.folder / REVIEW, Database(self.folder / STORE)
        self._lock = FileLock(self.folder / "review.lock")
        self._file: ReviewFile | None = None
        self._file_seen: Signature = None
        self._why_keep_file: str | None = None
        self._discarded: str | None = None  # the decisions that were there before a fresh start
        self._first: DecisionStore | None = None

    def lock(self) -> FileLock:
        create_file(Path(self._lock.lock_file))
        return self._lock

    def lock_to_read(self) -> AbstractContextManager[object]:
        """Without a store nobody is writing one, and a lock file would be left behind."""
        return self.lock() if self.database.path.exists() else nullcontext()

    @property
    def has_file_changed(self) -> bool:
        return signature(self.review_path) != self._file_seen

    def start_from(self, store: DecisionStore) -> None:
        """If the folder has no review yet, go on from another folder's.

        Its review file alone cannot show that draws still hold after rows were corrected or added.
        """
        self._first = store if store.rows.present.cells else None

    def load(self, audited: Path) -> DecisionStore | None:
        """Without a store, one is begun from `audited`, the last audit's dataset, if it is there.

        If review.csv has been deleted, the review starts afresh.
        """
        store = self.database.load()
        self._why_keep_file = self._discarded = None
        if not self.review_path.exists():
            if store and (store.review.history or store.review.draws):
                self._discarded = decided_rows_text(store) if store.state.decisions else None
                store.start_afresh()
            return store or (self._first and self._first.copy())
        if store is None and audited.exists():
            from lnltk.auditing.migrations import with_source_columns  # which imports this module

            return DecisionStore.start(SourceRows.of(with_source_columns(audited)))
        return store

    def read_file(self) -> ReviewFile | None:
        """None if there is none. It is read again only if it has changed."""
        while self.has_file_changed or (self._file is None and self._file_seen):
            self._file, self._file_seen = None, signature(self.review_path)
            if self._file_seen:
                self._file = ReviewFile.read(self.review_path)
        return self._file

    def is_as_exported(self, store: DecisionStore) -> bool:
        """Whether review.csv is the store's last export, untouched, and so need not be read."""
        seen = signature(self.review_path)
        if not seen or store.review.unexported or file_hash(self.review_path) != store.export_hash:
            return False
        self._file, self._file_seen = None, seen
        return True

    def wait_for_quiet(self) -> None:
        seen = signature(self.review_path)
        if seen and 0 <= time.time() - seen[2] / 1e9 < _QUIET_SECONDS:
            time.sleep(_QUIET_SECONDS)

    def import_file(self, store: DecisionStore) -> Imported | None:
        """Merge review.csv into the store, which is of no use if this raises `InputError`."""
        if (file := self.read_file()) is None:
            return None
        self._file = file = upgraded(file, store, is_of_these_labels=True)
        imported = import_review(store, file, is_own_file=True)
        imported.findings.stop_if_problems()
        self.notes += imported.findings.notes
        if imported.missing:
            self.notes.append(
                f"{self.review_path} lacked {counted(imported.missing, 'decision')}, as when an "
                "older copy is saved over it. Those still count."
            )
        if imported.unmatched:
            self._keep_file(_lost(imported.unmatched))
        return imported

    def follow(self, source: SourceRows, audited: Path) -> tuple[DecisionStore, int]:
        """The decisions on the source as it is now, and how many have just lost their row."""
        self.notes.clear()
        earlier = self.load(audited)
        store = earlier or DecisionStore.start(source)
        # The file was written for the source as it was, so it is read before the store moves on.
        imported = None if self.is_as_exported(store) else self.import_file(store)
        change = store.follow(source) if earlier else SourceChange()
        if change.set_aside:
            self._keep_file(_lost(change.set_aside))
        if self._file and self._file.own_columns:
            self._keep_file(f"has columns of its own ({some(list(self._file.own_columns))})")
        if (former := change.former_review) and (count := len(list(former.decisions()))):
            is_named = former.columns not in ((), source.label_columns)
            labels = f"label column {some(former.columns)}" if is_named else "earlier labelling"
            self.notes.append(
                f"The {labels} keeps its {counted(count, 'decision')}, "
                "for when it is audited into this folder again."
            )
        if change.ends_measurement:
            self.notes.append(
                "Rows or labels have changed since the checked rows were drawn. Those checks still "
                "teach, but measuring the noise rate starts again."
            )
        return store, change.set_aside + (imported.unmatched if imported else 0)

    def _keep_file(self, reason: str) -> None:
        """Copy review.csv before it is replaced, since the next one cannot show all of it."""
        self._why_keep_file = self._why_keep_file or reason

    def own_columns(self, store: DecisionStore) -> dict[str, np.ndarray]:
        """Those that a person added to the file, with a cell for each of the source's rows."""
        if self._file is None or not self._file.own_columns:
            return {}
        parsed = map(Fingerprint.parse, self._file.columns["fingerprint"].to_pylist())
        lines = {at: line for at, line in enumerate(parsed) if line}
        rows, places = np.array(store.rows.locate(list(lines.values()))), np.array(list(lines))
        columns = {}
        for name, cells in self._file.own_columns.items():
            columns[name] = np.full(len(store.rows.present.keys), "", object)
            columns[name][rows[rows >= 0]] = cells[places[rows >= 0]]
        return columns

    def save(self, store: DecisionStore, table: ReviewTable) -> None:
        """Commit the store, and then replace review.csv with `table`, its export."""
        content = table.encoded()
        if self.has_file_changed:
            raise ChangedMeanwhile
        self._keep_aside()
        store.export_hash = content.sha256
        self.database.save(store)
        journal_path(self.review_path).unlink(missing_ok=True)
        with replacing(self.review_path) as draft, draft.open("wb") as file:
            file.writelines(content.blocks())
            file.flush()
            os.fsync(file.fileno())
            if self.has_file_changed:
                raise ChangedMeanwhile
            written = signature(draft)
        self._file, self._file_seen = None, written
        for review in store.reviews:
            review.unexported = frozenset()
        self.database.save(store)

    def _keep_aside(self) -> None:
        names = (self.folder / f"review.earlier-{number}.csv" for number in itertools.count(1))
        copy = next(name for name in names if not name.exists())
        if self._discarded:
            write_text(copy, self._discarded)
            self.notes.append(
                f"{REVIEW} was deleted, so the review starts afresh. The earlier decisions are "
                f"kept in {copy.name}. To have them back, save that file as {REVIEW}."
            )
        elif self._why_keep_file and self._file_seen:
            with replacing(copy) as draft:
                shutil.copyfile(self.review_path, draft)
            self.notes.append(
                f"The earlier {REVIEW} {self._why_keep_file}, so it is kept as {copy.name}."
            )
        self._why_keep_file = self._discarded = None


def _lost(count: int) -> str:
    return f"has {counted(count, 'decision')} on rows that have changed or gone"
