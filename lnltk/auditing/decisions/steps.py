"""The history of the review page: each step that a person took there, and taking one back."""

from collections.abc import Mapping
from dataclasses import replace

from lnltk.auditing.decisions.column import ColumnReview
from lnltk.auditing.decisions.decision import Decision, Step
from lnltk.auditing.decisions.store import DecisionStore


def take_step(store: DecisionStore, name: str, decisions: Mapping[int, Decision | None]) -> None:
    """Record decisions by row position, so that they can be taken back together."""
    store.decide(decisions)
    keys = store.rows.present.keys[list(decisions)].tolist()
    store.review.steps += (Step(name, {key: store.review.entry(key).revision for key in keys}),)


def skip(store: DecisionStore, name: str, row: int) -> None:
    key = int(store.rows.present.keys[row])
    store.review.steps += (Step(name, {key: store.review.entry(key).revision}, is_skip=True),)


def find_step(review: ColumnReview, name: str) -> Step | None:
    return next((each for each in reversed(review.steps) if each.name == name), None)


def decision_of(review: ColumnReview, step: Step, key: int) -> Decision | None:
    """What the step decided for one of its rows."""
    return _as_of(review, key, step.revisions[key])


def standing_keys(review: ColumnReview) -> dict[Step, list[int]]:
    """For each step, newest first, its rows that have not been decided again here or elsewhere."""
    standing, taken = dict[Step, list[int]](), set[int]()
    for step in reversed(review.steps):
        standing[step] = [
            key
            for key, revision in ({} if step.is_undone else step.revisions).items()
            if key not in taken and _is_as_it_was(review, key, revision)
        ]
        taken.update(() if step.is_undone or step.is_skip else step.revisions)
    return standing


def take_back(store: DecisionStore, step: Step) -> list[int]:
    """Give the step's standing rows the decisions that they had before. Return their positions."""
    review = store.review
    place, keys = review.steps.index(step), standing_keys(review)[step]
    earlier = [
        each
        for each in reversed(review.steps[:place])
        if not each.is_skip and not step.revisions.keys().isdisjoint(each.revisions.keys())
    ]
    for key in [] if step.is_skip else keys:
        before = _as_of(review, key, step.revisions[key] - 1)
        # An earlier step that has been taken back meanwhile must not return.
        for each in (each for each in earlier if key in each.revisions):
            if not each.is_undone:
                break
            if _is_same(decision_of(review, each, key), before):
                before = _as_of(review, key, each.revisions[key] - 1)
        review.record(key, before)
    undone = replace(step, is_undone=True)
    review.steps = (*review.steps[:place], undone, *review.steps[place + 1 :])
    return store.rows.positions(keys)


def _is_as_it_was(review: ColumnReview, key: int, revision: int) -> bool:
    latest = review.entry(key)
    return latest.revision == revision or _is_same(latest.decision, _as_of(review, key, revision))


def _as_of(review: ColumnReview, key: int, revision: int) -> Decision | None:
    entries = (each for each in reversed(review.history.get(key, ())) if each.revision <= revision)
    return next((each.decision for each in entries), None)


def _is_same(first: Decision | None, second: Decision | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.outcome == second.outcome and first.is_sweep == second.is_sweep
