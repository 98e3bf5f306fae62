"""What the page is sent. Each answer is drawn from the store as it is at that moment."""

import secrets
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt

from lnltk.auditing import folder as names
from lnltk.auditing.findings.ranking import COMMON_REASONS
from lnltk.auditing.report.templates import render
from lnltk.auditing.server import history, queues, rows
from lnltk.auditing.server.browsing import Filter, matching_rows
from lnltk.auditing.server.classes import class_list
from lnltk.auditing.server.figures import confusions, figures
from lnltk.auditing.server.finishing import Finishing
from lnltk.auditing.server.session import ReviewSession
from lnltk.auditing.server.upkeep import Upkeep

_AHEAD, _FRESH_ROWS, _PAGE_ROWS = 16, 6, 48


class Queue(BaseModel):
    name: Literal["check", "flagged", "row"]
    first: str = ""  # the key of a row that is to come before the others
    have: dict[str, str] = {}  # by key, the stamps of the rows that the page holds


class Page(BaseModel):
    filter: Filter = Filter()
    number: NonNegativeInt = 0
    # The rows that are on screen. They stay in their places when they are decided.
    keys: list[str] | None = Field(None, max_length=_PAGE_ROWS)


class Sheet(BaseModel):
    name: Literal["summary", "history", "finish"]
    number: NonNegativeInt = 0
    accept_flags: bool = False


class Views:
    def __init__(self, session: ReviewSession, upkeep: Upkeep, finishing: Finishing) -> None:
        self._session, self._upkeep, self._finishing = session, upkeep, finishing
        self._run = secrets.token_hex(4)  # tells this server's versions from an earlier one's
        self._state: tuple[int, dict[str, Any]] = -1, {}

    def page(self) -> str:
        fit, store = self._session.snapshot()
        dataset = fit.audit.rows.dataset
        choices = class_list(dataset)
        return render(
            "review.html",
            source=(fit.audit.source or self._session.folder).resolve().name,
            choices=choices,
            has_held_out=fit.audit.rows.lists_held_out,
            is_tags=dataset.annotation.is_tags,
            reasons=(*fit.training.own_reasons, *COMMON_REASONS),
            setup={
                "classes": [vars(each) for each in choices],
                "isTags": dataset.annotation.is_tags,
                "audit": store.audit_name,
            },
        )

    def state(self) -> dict[str, Any]:
        """What is on every screen. It goes with every answer, so that the page never lags."""
        session, upkeep = self._session, self._upkeep
        with session.current() as fit:
            store, version = session.store, session.version
        if (drawn := self._state)[0] != version:
            shared, steps = figures(fit, store, upkeep, session.batch), history.undoable(store)
            last = history.item_of(fit, store, steps[0]) if steps else None
            is_answer = last and last.card and not last.is_sweep and not steps[0].is_skip
            evidence = rows.evidence(fit, last.row) if last and is_answer else None
            told = {"last": last, "evidence": evidence, "is_tags": shared["is_tags"]}
            told["is_drawn"] = last is not None and store.state.is_pending(last.row)
            self._state = drawn = (
                version,
                {
                    "progress": render("progress.html", **shared),
                    "last": render("last.html", **told),
                    "batch": vars(shared["batch"]),
                    "undoable": [each.name for each in steps],
                    "audit": store.audit_name,
                },
            )
        return drawn[1] | {
            "run": self._run,
            "version": version,
            "isLearning": not session.is_up_to_date and not upkeep.has_failed,
            "trouble": session.trouble,
            "notices": session.notices,
        }

    def queue(self, asked: Queue) -> dict[str, Any]:
        fit, store = self._session.snapshot()
        listed, total = [], 0
        if asked.name != "row":
            flagged = Filter(show="flagged")
            waiting = (
                queues.drawn_rows(fit, store, self._session.batch)
                if asked.name == "check"
                else queues.skipped_last(matching_rows(fit, store, flagged)[0], store)
            )
            listed, total = waiting[:_AHEAD].tolist(), len(waiting)
        if (first := fit.audit.row_of(asked.first)) is not None:
            listed = [first, *(row for row in listed if row != first)]
        sent: list[dict[str, Any]] = []
        fresh = 0
        for row in listed:
            # A few new rows at a time keep each answer quick.
            fresh += (key := fit.audit.key(row)) not in asked.have
            if fresh > _FRESH_ROWS:
                break
            whole = rows.by_itself(fit, store, row, asked.name == "check")
            stamp = f"{hash(repr(whole)):x}"
            sent.append(
                ({} if asked.have.get(key) == stamp else whole) | {"key": key, "stamp": stamp}
            )
        return {"rows": sent, "total": total}

    def grid(self, asked: Page) -> dict[str, Any]:
        fit, store = self._session.snapshot()
        matching, hidden = matching_rows(fit, store, asked.filter)
        pages = max(-(-len(matching) // _PAGE_ROWS), 1)
        number = min(asked.number, pages - 1)
        listed = matching[number * _PAGE_ROWS :][:_PAGE_ROWS].tolist()
        if asked.keys is not None:
            listed = [row for row in map(fit.audit.row_of, asked.keys) if row is not None]
        items = [rows.shown(fit, store, row) for row in listed]
        return {
            "html": render("grid.html", items=items),
            "rows": [
                item.for_script()
                | {"isBlind": item.is_blind, "likely": rows.likely(fit, row, item)}
                for row, item in zip(listed, items, strict=True)
            ],
            **{"total": len(matching), "hidden": hidden, "number": number, "pages": pages},
        }

    def sheet(self, asked: Sheet) -> dict[str, Any]:
        if asked.name == "finish":
            return {"html": self._finishing.html(asked.accept_flags)}
        session, renewal = self._session, self._upkeep.renewal
        fit, store = session.snapshot()
        if asked.name == "history":
            items, number, pages = history.history_page(fit, store, asked.number)
            return {"html": render("history.html", items=items, number=number, pages=pages)}
        html = render(
            "summary.html",
            **figures(fit, store, self._upkeep, session.batch),
            confusions=confusions(fit, store),
            renewal=renewal,
            has_model=(session.folder / names.MODEL).exists(),
            stored=renewal.stored_summary(),
        )
        return {"html": html}
