"""The figures beside the rows, and the summary."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lnltk.artifacts import Kind
from lnltk.auditing.decisions.decision import Action
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.sentences.checks import is_worth_more
from lnltk.auditing.report.tally import Tally
from lnltk.auditing.server.browsing import Filter, matching_rows
from lnltk.auditing.server.fit import Fit
from lnltk.auditing.server.queues import Batch
from lnltk.auditing.server.upkeep import Upkeep

_SHOWN_PAIRS = 10


@dataclass(frozen=True)
class Confusion:
    given: str
    other: str
    relabelled: int
    flagged: int


def figures(fit: Fit, store: DecisionStore, upkeep: Upkeep, batch: int) -> dict[str, Any]:
    """What the templates of the progress and the summary are given."""
    training, state, progress = fit.training, store.state, Batch.of(store, batch)
    # A fit that is being replaced must not speak of checks that have been taken back.
    measured = training.measured if progress.answered else None
    rate = training.noise_rate if measured else None
    is_labelled = training.annotation.kinds != Kind.BLANK
    is_open = is_labelled & ~fit.marking(state.examined)[training.dataset.train_rows]
    passed = sum(state.draws[row].turn < state.last_answered_turn for row in state.pending)
    drawn = [
        each
        for row, each in state.examined.items()
        if row in state.draws and state.draws[row].is_drawn
    ]
    return {
        "tally": _tally(fit, store),
        "batch": progress,
        "noun": training.noun,
        "labelled": int(is_labelled.sum()),
        "is_judged": training.trustworthy,
        "is_tags": training.dataset.annotation.is_tags,
        "checks": sum(each.is_check for each in drawn),
        "skipped": passed + sum(each.action is Action.SKIP for each in drawn),
        "dropped_draws": sum(each.action is Action.DROP for each in drawn),
        "is_done": not is_open.any(),
        "measured": measured,
        "rate": rate,
        "earlier_rate": training.earlier_noise_rate if measured else None,
        "is_worth_more": measured is not None and is_worth_more(measured),
        "series": upkeep.estimates.series(fit) if rate else {},
    }


def confusions(fit: Fit, store: DecisionStore) -> list[Confusion]:
    """The commonest pairs of a label and another class. Each count is that of its list of rows."""
    labels, offers, spell = store.review.pool.labels, fit.offers, store.review.names.spell
    rows, width = matching_rows(fit, store, Filter(show="flagged"))[0], len(offers.distinct)
    codes = labels.places[rows].astype(np.int64) * width + offers.places[rows]
    flagged, relabelled = Counter[tuple[str, str]](), _tally(fit, store).relabelled
    for code, count in zip(*np.unique(codes, return_counts=True), strict=True):
        pair = spell(labels.distinct[code // width]), spell(offers.distinct[code % width])
        flagged[pair] += int(count)
    pairs = (pair for pair, _ in (flagged + relabelled).most_common() if all(pair))
    found = [Confusion(*pair, relabelled[pair], flagged[pair]) for pair in pairs]
    return [each for each in found if each.given != each.other][:_SHOWN_PAIRS]


@lru_cache(maxsize=1)
def _tally(fit: Fit, store: DecisionStore) -> Tally:
    return Tally.of(fit.training, store)
