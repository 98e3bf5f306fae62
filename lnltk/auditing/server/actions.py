"""What the page asks to be done: decisions, taking them back, and the corrected copy."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from lnltk.auditing.apply import apply
from lnltk.auditing.decisions.decision import Action, Decision, Label, Origin, ReviewState
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.rows import AuditedRows
from lnltk.auditing.server.browsing import Filter, matching_rows
from lnltk.auditing.server.session import Fit, ReviewSession
from lnltk.errors import InputError
from lnltk.sources.kinds import copy_name
from lnltk.wording import flag

_UNDO_STEPS = 500


class Choice(BaseModel):
    """One row, as the page saw it."""

    key: str
    was: int  # the revision of its decision
    offer: str = ""


class Order(BaseModel):
    """For the listed rows, or else for all undecided ones that pass the filter in that fit."""

    action: Literal["keep", "accept", "relabel", "drop", "skip"]
    label: str = ""
    rows: list[Choice] = []
    duplicates: Literal["alike", "drop"] | None = None  # what becomes of the row's undecided ones
    filter: Filter | None = None
    fit: int = -1


class Undoing(BaseModel):
    step: int


class Copying(BaseModel):
    name: str
    accept_flags: bool


class Actions:
    def __init__(self, session: ReviewSession) -> None:
        self._session, self._numbers = session, count(1)
        # For each step, by the row's key: its decision before, and the revision that the step made.
        self._steps: dict[int, dict[int, tuple[Decision | None, int]]] = {}

    def decide(self, order: Order) -> dict[str, Any]:
        with self._session.current() as fit:
            store, before = self._session.store, self._session.store.state
            offers, refusals = _targets(fit, store, order)
            # Nobody has read each of many rows that are decided at once.
            is_sweep = order.filter is not None or len(order.rows) > 1
            origin, label = Origin.SWEEP if is_sweep else Origin.CHOSEN, _known(store, order.label)
            decisions = {
                row: _decision(store, row, Action(order.action), label, offer, origin)
                for row, offer in offers.items()
            }
            if order.duplicates and len(decisions) == 1 and order.action != "skip":
                decisions |= _for_duplicates(
                    fit, store, *next(iter(decisions.items())), order.duplicates
                )
            # The model's view is told only now that it can no longer sway the answer.
            drawn = [row for row in decisions if before.is_pending(row)]
            guesses = fit.ranking.columns["suggested"][fit.ranking.places[drawn]].tolist()
            step = next(self._numbers)
            if decisions:
                self._session.decide(decisions)
                keys, revisions = store.rows.present.keys, self._session.store.state.revisions
                self._steps[step] = {
                    int(keys[row]): (before.decisions.get(row), revisions[row]) for row in decisions
                }
                self._steps.pop(step - _UNDO_STEPS, None)
        guess = guesses[0] if len(offers) == len(guesses) == 1 else ""
        return {"step": step, "decided": len(decisions), "refusals": refusals, "guess": guess}

    def undo(self, undoing: Undoing) -> dict[str, Any]:
        """Rows that were decided otherwise since then stay as they are."""
        with self._session.current():
            store, step, back = self._session.store, self._steps.pop(undoing.step, {}), {}
            for row, (key, (before, revision)) in zip(
                store.rows.positions(step), step.items(), strict=True
            ):
                made = (
                    each for each in store.review.history.get(key, ()) if each.revision == revision
                )
                if row >= 0 and any(
                    each.decision == store.review.entry(key).decision for each in made
                ):
                    back[row] = before
            if back:
                self._session.decide(back)
        return {"undone": len(back)}

    def write_copy(self, copying: Copying) -> dict[str, Any]:
        source = self._session.fit.audit.source
        if source is None:
            raise InputError(
                f"The source is not known. Start `lnltk review` with {flag('source')}."
            )
        if Path(copying.name).name != copying.name or copying.name.strip(". ") == "":
            raise InputError("Give a name without a folder. The copy goes beside the source.")
        out = source.resolve().parent / copying.name
        if _is_taken(out):
            raise InputError(f"{out.name}, or its log of changes, exists. Choose another name.")
        self._session.refit(must_export=True)
        with self._session.current():
            if trouble := self._session.trouble:
                raise InputError(trouble)
        review = self._session.decisions.review_path
        return apply(source, review, out, flagged="accept" if copying.accept_flags else None)


def row_of(fit: Fit, key: str, or_duplicate: bool = False) -> int | None:
    """None if the review has no such row. `or_duplicate` admits its rows' held-out duplicates."""
    content, _, place = key.partition("-")
    row = int(place) if place.isascii() and place.isdigit() and len(place) < 13 else -1
    rows = fit.audit.rows
    if not 0 <= row < len(fit.ranking.places):
        return None
    if fit.ranking.places[row] < 0 and not (or_duplicate and rows.duplicates.is_leaked[row]):
        return None
    return row if rows.source.fingerprints[row] == content else None


def free_name(source: Path) -> str | None:
    """For the copy; None if `apply` cannot correct this source."""
    if (name := copy_name(str(source))) is None:
        return None
    first = source.resolve().parent / Path(name).name
    stem, suffix = (first.name, "") if source.is_dir() else (first.stem, first.suffix)
    names = (first.with_name(stem + f"-{n}" * (n > 1) + suffix) for n in count(1))
    return next(each.name for each in names if not _is_taken(each))


def _is_taken(out: Path) -> bool:
    logs = (out.with_name(f"{stem}.changes.csv") for stem in (out.name, out.stem))
    return out.exists() or any(each.exists() for each in logs)


def _targets(fit: Fit, store: DecisionStore, order: Order) -> tuple[dict[int, Label], list[str]]:
    """The rows to decide, each with what `accept` would mean; and why others are left alone."""
    state, names, offers, refusals = store.state, store.review.names, {}, []
    if order.filter is not None:
        if order.fit != fit.number:
            raise InputError("The suggestions have changed. Look at the rows again.")
        rows = matching_rows(fit, state, order.filter)
        for row, offer in zip(
            rows.tolist(), fit.ranking.offers[fit.ranking.places[rows]], strict=True
        ):
            if _is_open(state, row) and (order.action != "accept" or names.is_answer(offer)):
                offers[row] = offer
    for choice in order.rows:
        if (row := row_of(fit, choice.key)) is None:
            refusals.append("A row has changed in a newer audit, so it was not decided.")
        elif row in state.examined and state.revisions[row] != choice.was:
            name, decision = store.rows.present.ids[row], state.decisions[row]
            refusals.append(f"Row {name} was decided elsewhere ({decision}), which stands.")
        else:
            offers[row] = _known(store, choice.offer)
    return offers, refusals


def _is_open(state: ReviewState, row: int) -> bool:
    """To a sweep. A drawn row counts in the measurement, so it has to be looked at by itself."""
    return row not in state.decisions and not state.is_pending(row)


def _known(store: DecisionStore, text: str) -> Label:
    names = store.review.names
    try:
        names.refuse_new(label := names.read(text, is_exact=True) if text else ())
    except ValueError as error:
        raise InputError(f"{text!r} is not a class.") from error
    return label


def _decision(
    store: DecisionStore, row: int, action: Action, label: Label, offer: Label, origin: Origin
) -> Decision:
    given = store.label(row)
    meant = {Action.KEEP: given, Action.ACCEPT: offer, Action.RELABEL: label}.get(action, ())
    if action in (Action.ACCEPT, Action.RELABEL) and not store.review.names.is_answer(meant):
        raise InputError("No class was chosen.")
    return Decision(
        Action.KEEP if action.names_class and meant == given else action, meant, origin=origin
    )


def open_duplicates(rows: AuditedRows, state: ReviewState, row: int) -> list[int]:
    """Those that are decided with it. Drawn rows, and the other side of a leak, are not."""
    same_side = (
        each for each in rows.duplicates.of(row) if rows.is_held_out[each] == rows.is_held_out[row]
    )
    return [each for each in same_side if _is_open(state, each)]


def _for_duplicates(
    fit: Fit, store: DecisionStore, row: int, decision: Decision, fate: str
) -> dict[int, Decision]:
    """They are one answer and not several, so they count as a sweep."""
    others = open_duplicates(fit.audit.rows, store.state, row)
    if "drop" in (fate, decision.action):
        return dict.fromkeys(others, Decision(Action.DROP, origin=Origin.SWEEP))
    if not store.review.names.is_answer(decision.meant):
        alike = (each for each in others if store.label(each) == decision.meant)
        return dict.fromkeys(alike, replace(decision, origin=Origin.SWEEP))
    return {
        each: _decision(store, each, Action.RELABEL, decision.meant, (), Origin.SWEEP)
        for each in others
    }
