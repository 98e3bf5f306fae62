"""The decisions so far, newest first: the page's steps, and then what was decided elsewhere."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from lnltk.auditing.decisions import steps
from lnltk.auditing.decisions.decision import Action, Decision, Step
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.report.cards import Card, plain_card
from lnltk.auditing.server.fit import Fit

PAGE_ITEMS = 40
_UNDOABLE = 20


@dataclass(frozen=True)
class Item:
    step: Step | None  # None for a decision from a spreadsheet or from Python
    row: int  # the first; -1 if the review no longer lists it
    key: str
    card: Card | None
    decision: Decision | None  # on the first row
    rows: int
    standing: int  # how many of them have not been decided again
    action: Action | None  # on the other rows, or on the only one

    @property
    def is_sweep(self) -> bool:
        is_skip = self.step is not None and self.step.is_skip
        return not is_skip and (self.decision is None or self.decision.is_sweep)


def item_of(fit: Fit, store: DecisionStore, step: Step) -> Item:
    review, (first, *others) = store.review, step.revisions
    (row,), standing = store.rows.positions([first]), len(_standing(store)[step])
    decision = steps.decision_of(review, step, first)
    is_sweep = decision is not None and decision.is_sweep
    made = (
        steps.decision_of(review, step, key) for key in (step.revisions if is_sweep else others)
    )
    # A row that already had the class was kept, whatever was asked for.
    action = next(
        (each.action for each in made if each and each.action != Action.KEEP), Action.KEEP
    )
    return Item(step, *_row(fit, row), decision, len(step.revisions), standing, action)


def history_page(fit: Fit, store: DecisionStore, number: int) -> tuple[list[Item], int, int]:
    """The items of a page, its number from 0, and the number of pages."""
    entries: list[Step | int] = [*reversed(store.review.steps), *_decided_elsewhere(store)]
    pages = max(-(-len(entries) // PAGE_ITEMS), 1)
    number, decisions = min(number, pages - 1), store.state.decisions
    items = [
        item_of(fit, store, each)
        if isinstance(each, Step)
        else Item(None, *_row(fit, each), decisions[each], 1, 1, None)
        for each in entries[number * PAGE_ITEMS :][:PAGE_ITEMS]
    ]
    return items, number, pages


def undoable(store: DecisionStore) -> list[Step]:
    """The latest steps that Undo can take back, newest first."""
    return list(islice((step for step, keys in _standing(store).items() if keys), _UNDOABLE))


@lru_cache(maxsize=1)
def _standing(store: DecisionStore) -> dict[Step, list[int]]:
    return steps.standing_keys(store.review)


def _decided_elsewhere(store: DecisionStore) -> list[int]:
    made = (key for step, keys in _standing(store).items() if not step.is_skip for key in keys)
    made_here = store.rows.positions(made)
    decisions = store.state.decisions
    return sorted(decisions.keys() - set(made_here), key=lambda row: (decisions[row].is_sweep, row))


def _row(fit: Fit, row: int) -> tuple[int, str, Card | None]:
    if not fit.audit.lists(row):
        return -1, "", None
    audited, key = fit.audit.rows, fit.audit.key(row)
    return row, key, plain_card(audited.dataset, row, audited.labels[row], f"image/{key}")
