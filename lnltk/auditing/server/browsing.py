"""Which rows pass a filter."""

from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from lnltk.auditing.decisions.decision import Action, Label
from lnltk.auditing.decisions.source_rows import GivenLabels
from lnltk.auditing.decisions.steps import find_step, standing_keys
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.rows import AuditedRows
from lnltk.auditing.server.fit import Fit

Show = Literal[
    "all", "flagged", "undecided", "decided", "relabelled", "dropped", "swept", "held out"
]


class Filter(BaseModel, frozen=True):
    show: Show = "all"
    label: str = ""
    suggested: str = ""  # among relabelled rows, the new label
    reason: str = ""
    text: str = ""
    whole: bool = False  # `label` and `suggested` are whole sets of tags, and not one tag
    step: str = ""  # only the rows that this step of the history decided

    @property
    def tells_suggestion(self) -> bool:
        """Whether passing it would give away what the model thinks of a row."""
        return self.show == "flagged" or bool(self.suggested or self.reason)


def matching_rows(fit: Fit, store: DecisionStore, wanted: Filter) -> tuple[np.ndarray, int]:
    """Most suspect first; and how many drawn rows are left out because they wait for an answer."""
    ranking, state = fit.ranking, store.state
    is_listed, is_waiting = _by_what_is_known(fit, store, wanted), fit.marking(state.pending)
    hidden = 0
    if wanted.tells_suggestion and wanted.show != "relabelled":
        hidden = int((is_listed & is_waiting).sum())
        is_listed &= ~is_waiting
        if wanted.show == "flagged":
            is_listed[ranking.rows] &= ranking.columns["flagged"]
        if wanted.suggested:
            is_listed &= _having(fit.offers, wanted.suggested, wanted, store)
    if wanted.reason:
        reasons = pa.array(ranking.columns["reason"], pa.string())
        is_listed[ranking.rows] &= _contains(reasons, wanted.reason) & ~is_waiting[ranking.rows]
    # The place of a waiting row in the ranking would give it away too.
    ranked = ranking.rows[(is_listed & ~is_waiting)[ranking.rows]]
    return np.r_[ranked, np.flatnonzero(is_listed & is_waiting)], hidden


def _by_what_is_known(fit: Fit, store: DecisionStore, wanted: Filter) -> np.ndarray:
    """For each of the source's rows, whether it passes all that the model has no part in."""
    audited, decisions, names = fit.audit.rows, store.state.decisions.items(), store.review.names
    match wanted.show:
        case "all":
            is_listed = ~fit.marking([])
        case "flagged" | "undecided":
            is_listed = ~fit.marking(store.state.decisions)
        case "decided":
            is_listed = fit.marking(store.state.decisions)
        case "relabelled":
            is_listed = fit.marking(
                row
                for row, each in decisions
                if each.action.names_class
                and (meant := names.current(each.meant)) != store.label(row)
                and (not wanted.suggested or _has(meant, wanted.suggested, wanted, store))
            )
        case "dropped":
            is_listed = fit.marking(row for row, each in decisions if each.action is Action.DROP)
        case "swept":
            is_listed = fit.marking(row for row, each in decisions if each.is_sweep)
        case "held out":
            is_listed = audited.is_held_out.copy()
    if wanted.step:
        step = find_step(store.review, wanted.step)
        rows = store.rows.positions(standing_keys(store.review)[step]) if step else []
        is_listed &= fit.marking(row for row in rows if row >= 0)
    if wanted.label:
        is_listed &= _having(audited.source.labels, wanted.label, wanted, store)
    if wanted.text:
        is_listed &= _with_text(audited, wanted.text)
    return is_listed


def _has(label: Label, name: str, wanted: Filter, store: DecisionStore) -> bool:
    return store.review.names.spell(label) == name if wanted.whole else name in label


def _having(labels: GivenLabels, name: str, wanted: Filter, store: DecisionStore) -> np.ndarray:
    return np.array([_has(each, name, wanted, store) for each in labels.distinct])[labels.places]


@lru_cache(maxsize=1)
def _with_text(audited: AuditedRows, text: str) -> np.ndarray:
    """Numbers are not searched."""
    columns = [pa.array(audited.dataset.ids), *audited.dataset.excerpt.values()]
    texts = (each for each in columns if not pa.types.is_floating(each.type))
    return np.logical_or.reduce([_contains(each.cast(pa.large_string()), text) for each in texts])


def _contains(cells: pa.Array, text: str) -> np.ndarray:
    found = pc.match_substring(cells, text, ignore_case=True)
    return found.fill_null(False).to_numpy(zero_copy_only=False)
