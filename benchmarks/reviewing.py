"""The review loop through the Python API, with the true labels as the person who answers."""

from collections.abc import Callable
from dataclasses import replace

import lnltk
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.reviewed import ReviewedAudit

BATCH, BATCHES = 25, 4


def review(result: lnltk.Audit, answer: Callable[[int], str]) -> list[lnltk.Audit]:
    """The result at first, and after each batch of drawn rows. `answer` gives a row's class."""
    results = [result]
    for _ in range(BATCHES):
        results.append(results[-1].learn({row: answer(row) for row in results[-1].next_rows}))
    return results


def with_other_draws(result: lnltk.Audit, seed: int) -> lnltk.Audit:
    """The same posterior, whose rows are drawn by another seed. That saves a second audit."""
    (mask,) = result._unchecked.masks
    mask = replace(mask, provenance=replace(mask.provenance, seed=seed))
    unchecked = replace(result._unchecked, masks=[mask])
    store = DecisionStore.start(unchecked.rows.source, follows_rows=False)
    return lnltk.Audit(ReviewedAudit.of(unchecked, store))
