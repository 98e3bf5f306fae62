"""The slow work that follows decisions. It runs in a thread, so that no key press waits for it."""

import threading
from collections.abc import Callable

from lnltk.auditing.server.estimates import EarlierEstimates
from lnltk.auditing.server.renewal import Renewal
from lnltk.auditing.server.session import ReviewSession
from lnltk.progress import log

# Learning starts after this pause, or else once this many decisions have come without one.
_SHORT_PAUSE, _MOST_UNLEARNT = 0.5, 10
_LONG_PAUSE = 2.0  # before the files are written


class Upkeep:
    def __init__(self, session: ReviewSession) -> None:
        self.estimates, self.renewal = EarlierEstimates(), Renewal(session)
        self.has_failed = False  # at the last attempt to learn
        self._session, self._is_stopping = session, False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._session.changed.set()
        self._thread.start()

    def stop(self) -> None:
        """Leave review.csv and the report in step with the decisions."""
        self._is_stopping = True
        self._session.changed.set()
        if not self._session.is_up_to_date:
            log.info("Your decisions are saved. Bringing review.csv and the report up to date.")
        self._thread.join()
        for work in (self._session.refit, self._session.export, self.renewal.renew_report):
            self._attempt(work)
        self.renewal.wait()

    def _run(self) -> None:
        session, changed = self._session, self._session.changed
        while changed.wait() and not self._is_stopping:
            for _ in range(_MOST_UNLEARNT):
                changed.clear()
                if self._is_stopping or not changed.wait(_SHORT_PAUSE):
                    break
            self.has_failed = not self._attempt(session.refit)
            self._attempt(self._estimate_earlier)
            if self._is_stopping:
                return
            if not changed.wait(_LONG_PAUSE):
                self._attempt(session.export)
            if not changed.is_set():
                self._attempt(self.renewal.renew_report)

    def _estimate_earlier(self) -> None:
        session = self._session
        while not session.changed.is_set() and self.estimates.work_out_next(session.fit):
            with session.locked():
                session.version += 1

    def _attempt(self, work: Callable[[], None]) -> bool:
        try:
            work()
        except Exception as error:  # deciding must stay possible
            notice = f"Your decisions are saved, but the figures could not be renewed: {error}"
            if notice not in self._session.notices:
                log.exception("Renewing the figures failed.")
                self._session.notices.append(notice)
            return False
        return True
