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
    return skipped_last(np.array(store.state.pending, np.int64), store)


def skipped_last(rows: np.ndarray, store: DecisionStore) -> np.ndarray:
    skipped = np.array(put_off(store), np.int64)
    return np.r_[rows[~np.isin(rows, skipped)], skipped[np.isin(skipped, rows)]]
