"""Deciding the row that is on screen, and taking a step back."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from lnltk.auditing.decisions import steps
from lnltk.auditing.decisions.decision import Action, Decision, Label, Origin, ReviewState
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.rows import AuditedRows
from lnltk.auditing.server.fit import Fit
from lnltk.auditing.server.session import ReviewSession
from lnltk.errors import InputError


class Named(BaseModel):
    """The page names each step, so that one which is sent twice is taken once."""

    step: str = Field(min_length=1, max_length=64)


class Answer(Named):
    audit: str | None = None  # in which the person saw the row
    key: str
    was: int  # the revision of the row's decision that the person saw
    action: Literal["keep", "accept", "relabel", "drop", "skip"]
    label: Label = ()  # the class that was chosen, or the suggestion that was on screen
    is_reply: bool = False  # the person was asked to look at the row once more
    duplicates: Literal["alike", "drop"] | None = None  # what becomes of its undecided ones


def answer(session: ReviewSession, given: Answer) -> dict[str, Any]:
    with session.current() as fit:
        if steps.find_step(session.store.review, given.step):
            return {}
        store, row = session.store.copy(), fit.audit.row_of(given.key)
        if row is None or given.audit not in (None, store.audit_name):
            raise InputError("A newer audit has other rows or labels, so that was not decided.")
        if row in store.state.examined and store.state.revisions[row] != given.was:
            name, earlier = store.rows.present.ids[row], store.state.decisions[row]
            raise InputError(f"Row {name} was decided elsewhere ({earlier}), which stands.")
        if given.action == "skip":
            steps.skip(store, given.step, row)
        else:
            decision = decision_on(store, row, Action(given.action), given.label, Origin.CHOSEN)
            if given.is_reply and (first := store.state.decisions.get(row)):
                decision = decision.as_reply_to(first)
            others = _for_duplicates(fit, store, row, decision, given.duplicates)
            steps.take_step(store, given.step, {row: decision} | others)
        session.save(store)
    return {}


def undo(session: ReviewSession, given: Named) -> dict[str, Any]:
    """Rows that were decided otherwise since then stay as they are."""
    with session.current() as fit:
        store = session.store.copy()
        if (step := steps.find_step(store.review, given.step)) is None or step.is_undone:
            return {"rows": 0, "key": None}
        first = store.rows.positions(step.revisions)[0]
        made = steps.decision_of(store.review, step, next(iter(step.revisions)))
        was_on_screen = step.is_skip or not (made and made.is_sweep)
        rows = steps.take_back(store, step)
        session.save(store)
    is_shown_again = was_on_screen and first in rows and fit.audit.lists(first)
    return {"rows": len(rows), "key": fit.audit.key(first) if is_shown_again else None}


def decision_on(
    store: DecisionStore, row: int, action: Action, label: Label, origin: Origin
) -> Decision:
    """Choosing the class that a row already has is keeping it."""
    given, names = store.label(row), store.review.names
    if action in (Action.KEEP, Action.DROP):
        return Decision(action, given if action is Action.KEEP else (), origin=origin)
    if not names.is_answer(label) or not all(name in names.places for name in label):
        raise InputError("Choose one of the classes. Nothing was decided.")
    meant = names.current(label)
    return Decision(Action.KEEP if meant == given else action, meant, origin=origin)


def open_duplicates(rows: AuditedRows, state: ReviewState, row: int) -> list[int]:
    """Those that can be decided with it. Drawn rows, and the other side of a leak, cannot."""
    return [
        each
        for each in rows.duplicates.of(row)
        if rows.is_held_out[each] == rows.is_held_out[row]
        and each not in state.decisions
        and not state.is_pending(each)
    ]


def _for_duplicates(
    fit: Fit, store: DecisionStore, row: int, decision: Decision, fate: str | None
) -> dict[int, Decision]:
    """They are one answer and not several, so they count as a sweep. No group is dropped whole."""
    if fate is None or decision.action is Action.DROP:
        return {}
    others = open_duplicates(fit.audit.rows, store.state, row)
    if fate == "drop":
        return dict.fromkeys(others, Decision(Action.DROP, origin=Origin.SWEEP))
    if not store.review.names.is_answer(decision.meant):
        return {}
    return {
        each: decision_on(store, each, Action.RELABEL, decision.meant, Origin.SWEEP)
        for each in others
    }
