"""Deciding many rows at once. A sweep is planned and shown first, and made only as it was shown."""

import secrets
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from lnltk.auditing.decisions import steps
from lnltk.auditing.decisions.decision import Action, Decision, Label, Origin
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.report.cards import tied_classes
from lnltk.auditing.report.tally import Pairs
from lnltk.auditing.report.templates import render
from lnltk.auditing.server.answers import Named, decision_on
from lnltk.auditing.server.browsing import Filter, matching_rows
from lnltk.auditing.server.fit import Fit
from lnltk.auditing.server.session import ReviewSession
from lnltk.errors import InputError

_KEPT_PLANS = 4


class Selection(BaseModel):
    action: Literal["keep", "accept", "relabel", "drop", "clear"]
    label: Label = ()
    filter: Filter | None = None  # all rows that pass it are selected, except for `keys`
    keys: list[str] = []
    keeps_one_duplicate: bool = True


class Confirmation(Named):
    plan: str


@dataclass(frozen=True, eq=False)
class Plan:
    decisions: dict[int, Decision | None]
    left_out: Counter[str]  # by the reason
    store: DecisionStore  # that it was made from


class Sweeps:
    def __init__(self, session: ReviewSession) -> None:
        self._session, self._plans = session, dict[str, Plan]()

    def preview(self, selection: Selection) -> dict[str, Any]:
        fit, store = self._session.snapshot()
        plan, name = _plan(fit, store, selection), secrets.token_hex(8)
        self._plans = dict([*self._plans.items(), (name, plan)][-_KEPT_PLANS:])
        spell = store.review.names.spell
        pairs = Pairs(
            (spell(store.label(row)), spell(each.meant))
            for row, each in plan.decisions.items()
            if each and each.action in (Action.ACCEPT, Action.RELABEL)
        )
        html = render(
            "sweep.html",
            selection=selection,
            rows=len(plan.decisions),
            pairs=pairs,
            left_out=plan.left_out,
            is_tags=fit.audit.rows.dataset.annotation.is_tags,
        )
        return {"html": html, "plan": name}

    def confirm(self, confirmation: Confirmation) -> dict[str, Any]:
        with self._session.current():
            store, plan = self._session.store.copy(), self._plans.get(confirmation.plan)
            if steps.find_step(store.review, confirmation.step):
                return {}
            if plan is None or not plan.decisions or _is_outdated(plan, store):
                raise InputError("Those rows have changed meanwhile. Nothing was decided.")
            steps.take_step(store, confirmation.step, plan.decisions)
            self._session.save(store)
        return {}


def _is_outdated(plan: Plan, store: DecisionStore) -> bool:
    then, now = plan.store.state.revisions, store.state.revisions
    is_decided_since = any(then.get(row) != now.get(row) for row in plan.decisions)
    return is_decided_since or plan.store.audit_name != store.audit_name


def _plan(fit: Fit, store: DecisionStore, selection: Selection) -> Plan:
    named = [row for row in map(fit.audit.row_of, selection.keys) if row is not None]
    rows = list(dict.fromkeys(named))
    if selection.filter is not None:
        matching = matching_rows(fit, store, selection.filter)[0]
        rows = matching[~np.isin(matching, named)].tolist()
    decisions: dict[int, Decision | None] = {}
    left_out = Counter[str]()
    for row in rows:
        if reason := _why_left_out(fit, store, row, selection.action):
            left_out[reason] += 1
        elif selection.action == "clear":
            decisions[row] = None
        else:
            label = fit.offers[row] if selection.action == "accept" else selection.label
            decisions[row] = decision_on(store, row, Action(selection.action), label, Origin.SWEEP)
    if selection.action == "drop" and selection.keeps_one_duplicate:
        for row in _last_of_their_groups(fit, store, list(decisions)):
            del decisions[row]
            left_out["duplicate"] += 1
    return Plan(decisions, left_out, store)


def _why_left_out(fit: Fit, store: DecisionStore, row: int, action: str) -> str | None:
    state = store.state
    if action == "clear":
        return None if row in state.decisions else "undecided"
    if row in state.examined:
        return "examined"
    if state.is_pending(row):
        return "drawn"
    offer = fit.offers[row]
    if action == "accept" and (
        not store.review.names.is_answer(offer) or offer == store.label(row)
    ):
        return "no suggestion"
    if action == "keep" and tied_classes(fit.audit.rows.dataset, row):
        return "tied"
    return None


def _last_of_their_groups(fit: Fit, store: DecisionStore, dropped: list[int]) -> list[int]:
    """The least suspect row of each group of duplicates that would otherwise go whole."""
    audited, decisions = fit.audit.rows, store.state.decisions.items()
    # A held-out duplicate does not stand in for a training row.
    firsts = 2 * audited.firsts + audited.is_held_out
    gone = fit.marking([*dropped, *(row for row, each in decisions if each.action is Action.DROP)])
    sizes, staying = (np.bincount(firsts, weights) for weights in (None, ~gone))
    rows = np.array(dropped, np.int64)
    rows = rows[(sizes[firsts[rows]] > 1) & (staying[firsts[rows]] == 0)]
    p_wrong = fit.ranking.columns["p_wrong"][fit.ranking.places[rows]]
    rows = rows[np.argsort(p_wrong, kind="stable")]
    return rows[np.unique(firsts[rows], return_index=True)[1]].tolist()
