"""A review server's state: the folder's decisions, and what was last learnt from them."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lnltk.auditing.decisions.decision import Decision, ReviewState
from lnltk.auditing.decisions.export import Ranking, ReviewTable
from lnltk.auditing.decisions.folder import ChangedMeanwhile, DecisionFolder, signature
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.assessment import Assessment
from lnltk.auditing.findings.ranking import ranking
from lnltk.auditing.folder import DATA, MANIFEST
from lnltk.auditing.rounds import assess, draw_next
from lnltk.auditing.server.opened import OpenedAudit
from lnltk.errors import InputError, RunError
from lnltk.files import derived_from
from lnltk.progress import log

if TYPE_CHECKING:
    from lnltk.posterior.checks.learning import Measured

# The next batch is drawn while these are left, so that nobody waits for it.
_SPARE_DRAWS = 5


@dataclass(frozen=True, eq=False)
class Fit:
    """What was learnt at one time. The table is kept up with later decisions; the rest is not."""

    audit: OpenedAudit
    assessments: list[Assessment]
    table: ReviewTable
    state: ReviewState  # that it learnt from
    number: int

    @classmethod
    def of(cls, audit: OpenedAudit, store: DecisionStore, number: int) -> "Fit":
        assessments = assess(audit.rows, audit.masks, store.state)
        table = ReviewTable(ranking(audit.rows, assessments), store)
        return cls(audit, assessments, table, store.state, number)

    @property
    def ranking(self) -> Ranking:
        return self.table.ranking


class ReviewSession:
    """Any thread may call it. `store` is replaced and never changed, so it can be read any time."""

    def __init__(self, folder: Path, source: Path | None, batch: int) -> None:
        self.folder, self._source, self.batch = folder.resolve(), source and source.resolve(), batch
        self.decisions = DecisionFolder(self.folder)
        self.history: dict[int, Measured] = {}  # by the number of answered draws
        self.notices: list[str] = []
        self.trouble: str | None = None  # why review.csv is behind the store
        self._guard, self._refitting = threading.RLock(), threading.Lock()
        self._wanted = threading.Event()
        self._is_file_behind, self._is_file_readable = False, True
        with self._locked():
            self._open(0)
        threading.Thread(target=self._refit_when_wanted, daemon=True).start()

    @property
    def is_learning(self) -> bool:
        return self._wanted.is_set() or self._refitting.locked()

    @property
    def is_up_to_date(self) -> bool:
        return self.store.state.revisions == self.fit.state.revisions

    @contextmanager
    def current(self) -> Iterator[Fit]:
        """Hold everything still, in step with the folder."""
        with self._locked():
            self._catch_up()
            self._export_if_behind()
            yield self.fit

    def decide(self, decisions: Mapping[int, Decision | None]) -> None:
        """Within `current`. They are on disk when this returns. None takes a decision back."""
        store = self.store.copy()
        store.decide(decisions)
        self._commit(store)
        self._is_file_behind = True
        self._export_if_behind()
        states = self.store.state, self.fit.state
        batches = [len(each.decisions) // max(self.batch, 1) for each in states]
        if batches[0] != batches[1] or self._is_running_out():
            self._wanted.set()

    def refit_soon(self) -> None:
        if not self.is_up_to_date:
            self._wanted.set()

    def refit(self, must_export: bool = False) -> None:
        """Decisions go on being taken while the model is fitted."""
        with self._refitting:
            self._wanted.clear()
            with self.current() as before:
                store = self.store
            after = Fit.of(before.audit, store, before.number + 1)
            after.table.set_own_columns(self._own_columns)
            after.table.text()  # spelled now, so that the next decision need not wait for it
            with self.current() as now:
                if now.audit is after.audit:
                    # A file that a person is typing in is left alone until the page decides a row.
                    self._is_file_behind |= must_export or not self.store.review.unexported
                    self._adopt(after)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._guard, derived_from(self.folder / DATA), self.decisions.lock():
            yield

    def _open(self, number: int) -> None:
        audit = OpenedAudit.of(self.folder, self._source)
        store = self.decisions.load(self.folder / DATA) or DecisionStore.start(audit.rows.source)
        if store.rows.content_hash != audit.rows.source.content_hash:
            raise InputError(f"The last audit into {self.folder} did not finish. Run it again.")
        self.history, self._own_columns = {}, dict[str, np.ndarray]()
        self._import(store)
        self._adopt(Fit.of(audit, self.store, number))

    def _adopt(self, fit: Fit) -> None:
        self.fit = fit
        if (measured := fit.assessments[0].measured) and fit.assessments[0].noise_rate:
            earlier = {
                count: each for count, each in self.history.items() if count < measured.draws
            }
            self.history = earlier | {measured.draws: measured}
        if self._is_running_out():
            store = self.store.copy()
            draw_next(store, fit.assessments[0], self.batch + _SPARE_DRAWS)
            self._is_file_behind |= store.review.draws != self.store.review.draws
            self._commit(store)
        self._export_if_behind()

    def _catch_up(self) -> None:
        if signature(self.folder / MANIFEST) != self.fit.audit.signature:
            self._open(self.fit.number + 1)
            return
        is_store_changed = self.decisions.database.has_changed
        if is_store_changed or self.decisions.has_file_changed:
            store = self.decisions.database.load() if is_store_changed else self.store
            if store and store.rows.content_hash != self.store.rows.content_hash:
                raise RunError(f"The last audit into {self.folder} did not finish. Run it again.")
            self._import(store or self.store)
            self.refit_soon()

    def _import(self, store: DecisionStore) -> None:
        """Go on from `store`, with whatever has been typed into review.csv."""
        self.decisions.wait_for_quiet()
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

    def _export_if_behind(self) -> None:
        while self._is_file_behind and self._is_file_readable:
            table, store = self.fit.table, self.store.copy()
            table.set_own_columns(self._own_columns)
            table.update(store)
            try:
                self.decisions.save(store, table.text())
            except ChangedMeanwhile:
                self._import(self.store)
                continue
            except (InputError, RunError) as error:
                self.trouble = f"{error} Close any program that has it open."
                return
            self._commit(store)
            self.trouble, self._is_file_behind = None, False

    def _is_running_out(self) -> bool:
        return len(self.store.state.pending) <= min(_SPARE_DRAWS, self.batch - 1)

    def _refit_when_wanted(self) -> None:
        while self._wanted.wait():
            try:
                self.refit()
            except Exception as error:  # deciding must stay possible
                log.exception("Learning from the checks failed.")
                self.notices.append(f"Learning from the checks failed: {error}")
