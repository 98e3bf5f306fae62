"""Renewing the folder's model, summary and report, by the code with which `audit` writes them."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lnltk.artifacts import Dataset
from lnltk.audit_files import DRAFT_PREFIX
from lnltk.auditing import folder as names
from lnltk.auditing.embedding import Encoders
from lnltk.auditing.folder import AuditFolder
from lnltk.auditing.lock import LOCK
from lnltk.auditing.record import AuditedSource, read_audited_source
from lnltk.auditing.report.render import report_of
from lnltk.auditing.reviewed import ReviewedAudit, summary_of
from lnltk.auditing.server.opened import OpenedAudit
from lnltk.auditing.server.session import ReviewSession
from lnltk.auditing.unchecked import UncheckedAudit
from lnltk.auditing.writing import write_results
from lnltk.errors import InputError, RunError
from lnltk.files import Sources, derived_from, write_text
from lnltk.progress import log
from lnltk.sources import SourceOptions


class Renewal:
    def __init__(self, session: ReviewSession) -> None:
        self.failure: str | None = None
        self.is_running = False
        self._session, self._thread = session, threading.Thread()
        self._trained_on: dict[int, int] | None = None  # the decisions' revisions
        self._reported = None if session.store.review.steps else session.store.state.revisions

    @property
    def is_current(self) -> bool:
        """Whether the model has been trained here on the present decisions."""
        return self._trained_on == self._session.store.state.revisions

    def stored_summary(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self._session.folder / names.SUMMARY).read_bytes()))
        return {}

    def start(self) -> None:
        """Train in the background. The page stays usable."""
        with self._session.locked():
            if self.is_running or self.is_current:
                return
            self.is_running, self.failure = True, None
            self._session.version += 1
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def wait(self) -> None:
        if self.is_running:
            log.info("Finishing the model. Press Ctrl+C again to stop without it.")
            self._thread.join()

    def renew_report(self) -> None:
        """Only the report, with the figures of the model that is in the folder."""
        session = self._session
        fit, store = session.snapshot()
        if self._reported == store.state.revisions or not session.is_up_to_date or self.is_running:
            return
        summary = self.stored_summary() | summary_of(fit.assessments, {}, store.state, 0)
        if "test_rows" not in summary:  # an older audit's, which does not say what it was scored on
            summary.pop("test_accuracy", None)
        report = report_of(fit.audit.rows, fit.assessments, store, summary)
        with session.current() as now:
            if now is not fit or (session.folder / LOCK).exists():  # an audit is about to write one
                return
            # A report that someone has edited is left alone.
            with _draft(session.folder) as draft, suppress(InputError):
                write_text(Path(draft, names.REPORT), report)
                AuditFolder.read(session.folder).renew(Path(draft))
        self._reported = store.state.revisions

    def _run(self) -> None:
        try:
            self._renew_all()
        except Exception as error:  # the page says so
            if not isinstance(error, InputError | RunError):
                log.exception("Renewing the model failed.")
            self.failure = str(error) or type(error).__name__
        finally:
            with self._session.locked():
                self.is_running = False
                self._session.version += 1
            self._session.changed.set()

    def _renew_all(self) -> None:
        session = self._session
        with (
            derived_from(session.folder / names.DATA) as sources,
            AuditFolder.open(session.folder, None) as folder,
            _draft(session.folder) as draft,
        ):
            fit, store = session.snapshot()
            unchecked = _unchecked(fit.audit, folder, sources, session.batch)
            write_results(ReviewedAudit.of(unchecked, store.copy()), Path(draft))
            with session.replacing_results():
                folder.renew(Path(draft))
        self._trained_on = self._reported = store.state.revisions


def _draft(folder: Path) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix=DRAFT_PREFIX, dir=folder, ignore_cleanup_errors=True)


def _unchecked(
    audit: OpenedAudit, folder: AuditFolder, sources: Sources, batch: int
) -> UncheckedAudit:
    """The audit as it was before any decision, with the settings that its folder records."""
    features, stated = folder.path / names.FEATURES, folder.manifest.encoders
    record = read_audited_source(folder.path / names.REVIEW)
    return UncheckedAudit(
        rows=audit.rows,
        masks=audit.masks,
        embedded=Dataset.load(features) if features.exists() else audit.rows.dataset,
        encoders=Encoders(**stated) if stated else None,
        record=record or AuditedSource(SourceOptions(), None),
        sources=sources,
        batch=batch,
        device="auto",
        class_values={},
        index=None,
    )
