"""Which rows come up one at a time, and in what order."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.server.fit import Fit

SKIPPED_FOR = 20  # steps, after which a skipped row comes back


@dataclass(frozen=True)
class Batch:
    """How far the drawn rows have been answered."""

    answered: int  # in all batches
    number: int  # counts from 1
    done: int
    size: int

    @classmethod
    def of(cls, store: DecisionStore, size: int) -> "Batch":
        state = store.state
        answered = sum(row in state.examined for row, draw in state.draws.items() if draw.is_drawn)
        waiting = len(state.pending)
        finished, done = divmod(answered, size or answered + waiting or 1)
        if not waiting and not done and finished:
            return cls(answered, finished, size or answered, size or answered)
        size = size or answered + waiting
        return cls(answered, finished + 1, done, min(size, done + waiting))


def put_off(store: DecisionStore) -> list[int]:
    """The rows that were skipped lately, the longest ago first."""
    standing = (each for each in reversed(store.review.steps) if not each.is_undone)
    latest: dict[int, bool] = {}
    for step in islice(standing, SKIPPED_FOR):
        latest.setdefault(next(iter(step.revisions)), step.is_skip)
    return store.rows.positions(key for key in reversed(latest) if latest[key])


def drawn_rows(fit: Fit, store: DecisionStore, batch: int) -> np.ndarray:
    rows = [*_to_ask_again(fit, store, batch), *store.state.pending]
    return skipped_last(np.array(rows, np.int64), store)


def _to_ask_again(fit: Fit, store: DecisionStore, batch: int) -> list[int]:
    """Answers that may have been slips come up once more, when their batch is done."""
    state = store.state
    turns = sorted(
        each.turn for row, each in state.draws.items() if each.is_drawn and row in state.examined
    )
    done = len(turns) // batch * batch if batch else 0
    last = turns[done - 1] if done else 0
    return [
        row
        for row in fit.training.to_ask_again.tolist()
        if state.revisions.get(row) == fit.state.revisions[row]
        and (not state.pending or (row in state.draws and state.draws[row].turn <= last))
    ]


def skipped_last(rows: np.ndarray, store: DecisionStore) -> np.ndarray:
    skipped = np.array(put_off(store), np.int64)
    return np.r_[rows[~np.isin(rows, skipped)], skipped[np.isin(skipped, rows)]]
