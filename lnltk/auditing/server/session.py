"""A review server's state: the folder's decisions, and what was last learnt from them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lnltk.auditing.decisions.export import ReviewTable
from lnltk.auditing.decisions.folder import ChangedMeanwhile, DecisionFolder, signature
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.folder import DATA, MASK, RECORD
from lnltk.auditing.rounds import draw_next
from lnltk.auditing.server.fit import Fit
from lnltk.auditing.server.opened import OpenedAudit
from lnltk.auditing.server.queues import put_off
from lnltk.errors import InputError, RunError
from lnltk.files import derived_from

# With more rows, writing review.csv would hold up each decision, so it waits for a pause.
_LARGE_REVIEW = 20_000
# The next batch is drawn while these are left, so that nobody waits for it.
_SPARE_DRAWS, _SPARE_DRAWS_IF_LARGE = 5, 15


class ReviewSession:
    """Any thread may call it. `store` and `fit` are replaced and never changed."""

    def __init__(self, folder: Path, source: Path | None, batch: int) -> None:
        self.folder, self._source, self.batch = folder.resolve(), source and source.resolve(), batch
        self.decisions = DecisionFolder(self.folder)
        self.notices: list[str] = []
        self.trouble: str | None = None  # why review.csv is behind the store
        self.changed = threading.Event()  # set whenever the decisions may have
        self.version = 0  # grows with any change to the store or the fit
        self.guard = threading.RLock()  # whoever holds it keeps this server's state still
        self._refitting = threading.Lock()
        self._is_file_behind, self._is_file_readable = False, True
        self._table: ReviewTable | None = None
        with self.locked():
            self._open()

    @property
    def is_up_to_date(self) -> bool:
        return self.store.state.revisions == self.fit.state.revisions

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.guard, derived_from(self.folder / DATA), self.decisions.lock():
            yield

    @contextmanager
    def current(self) -> Iterator[Fit]:
        """Hold everything still, in step with the folder."""
        with self.locked():
            self._catch_up()
            self._export_if_quick()
            yield self.fit

    def snapshot(self) -> tuple[Fit, DecisionStore]:
        with self.current() as fit:
            return fit, self.store

    def save(self, store: DecisionStore) -> None:
        """Within `current`, go on from a changed copy of the store. It is then on disk."""
        self._draw_if_running_out(store)
        self._commit(store)
        self._is_file_behind = True
        self.version += 1
        self.changed.set()
        self._export_if_quick()

    def refit(self) -> None:
        """Learn from the decisions so far. More can be taken meanwhile."""
        with self._refitting:
            before, store = self.snapshot()
            if store.state.revisions == before.state.revisions:
                return
            after = Fit.of(before.audit, store.state)
            with self.current() as now:
                if now.audit is after.audit:
                    # A file that a person is typing in is left alone until the page decides a row.
                    self._is_file_behind |= not self.store.review.unexported
                    self._adopt(after)

    def export(self, even_if_typed_in: bool = False) -> None:
        """Bring review.csv up to date. Its lines are spelled without holding up any decision."""
        with self.current() as fit:
            self._is_file_behind |= even_if_typed_in
            store, table = self.store, self._table
        if not self._is_file_behind:
            return
        if table is None:
            table = ReviewTable(fit.ranking, store)
            table.set_own_columns(self._own_columns)
            table.encoded()
        with self.current() as now:
            self._table = table if now is fit else self._table
            self._export_if_behind()

    @contextmanager
    def replacing_results(self) -> Iterator[None]:
        """For writing the renewed results, which must not be taken for a new audit."""
        with self.current():
            yield
            self._audit_seen = self._audit_signature()
            self.version += 1

    def _audit_signature(self) -> object:
        """Each audit replaces its record, under the lock. Renewing the report does not."""
        return signature(self.folder / RECORD), signature(self.folder / MASK)

    def _open(self) -> None:
        seen, audit = self._audit_signature(), OpenedAudit.of(self.folder, self._source)
        store = self.decisions.load(self.folder / DATA) or DecisionStore.start(audit.rows.source)
        if store.rows.content_hash != audit.rows.source.content_hash:
            raise InputError(f"The last audit into {self.folder} did not finish. Run it again.")
        self._own_columns = dict[str, np.ndarray]()
        self._import(store)
        self._adopt(Fit.of(audit, self.store.state))
        self._audit_seen = seen

    def _adopt(self, fit: Fit) -> None:
        self.fit, self._table = fit, None
        self.version += 1
        self._draw_if_running_out(store := self.store.copy())
        self._is_file_behind |= store.review.draws != self.store.review.draws
        self._commit(store)
        self._export_if_quick()

    def _catch_up(self) -> None:
        if self._audit_signature() != self._audit_seen:
            self._open()
            self.changed.set()
            return
        is_store_changed = self.decisions.database.has_changed
        if is_store_changed or self.decisions.has_file_changed:
            store = self.decisions.database.load() if is_store_changed else self.store
            if store and store.rows.content_hash != self.store.rows.content_hash:
                raise RunError(f"The last audit into {self.folder} did not finish. Run it again.")
            self._import(store or self.store)
            self._table = None if is_store_changed else self._table
            self.changed.set()

    def _import(self, store: DecisionStore) -> None:
        """Go on from `store`, with whatever has been typed into review.csv."""
        self.decisions.wait_for_quiet()
        self.version += 1
        try:
            imported = self.decisions.import_file(merged := store.copy())
        except InputError as error:
            self.trouble, self._is_file_readable = f"{error} Repair or move it.", False
            self._commit(store)
            return
        self.trouble, self._is_file_readable = None, True
        self._is_file_behind |= imported is None or imported.missing > 0
        self._own_columns = self.decisions.own_columns(merged)
        self._commit(merged)

    def _commit(self, store: DecisionStore) -> None:
        self.decisions.database.save(store)
        self.store = store
        self.notices += [note for note in self.decisions.notes if note not in self.notices[-2:]]
        self.decisions.notes.clear()

    @property
    def _is_large(self) -> bool:
        return self.fit.ranking.row_count > _LARGE_REVIEW

    def _export_if_quick(self) -> None:
        if not self._is_large:
            self._export_if_behind()

    def _export_if_behind(self) -> None:
        while self._is_file_behind and self._is_file_readable:
            store = self.store.copy()
            self._table = table = self._table or ReviewTable(self.fit.ranking, store)
            table.set_own_columns(self._own_columns)
            table.update(store)
            try:
                self.decisions.save(store, table)
            except ChangedMeanwhile:
                self._import(self.store)
                continue
            except (InputError, RunError) as error:
                self.trouble = f"{error} Close any program that has it open."
                return
            self._commit(store)
            self.trouble, self._is_file_behind = None, False

    def _draw_if_running_out(self, store: DecisionStore) -> None:
        """By the latest fit, even if a newer one is under way. Any fit gives valid draws."""
        spare = min(_SPARE_DRAWS_IF_LARGE if self._is_large else _SPARE_DRAWS, self.batch - 1)
        pending = store.state.pending
        if len(set(pending).difference(put_off(store))) <= spare:
            draw_next(store, self.fit.training, len(pending) + self.batch)
