"""Which rows the page lists."""

from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.rows import AuditedRows
from lnltk.auditing.server.session import Fit


class Filter(BaseModel, frozen=True):
    show: Literal["all", "flagged", "undecided", "decided", "held out"] = "all"
    label: str = ""
    suggested: str = ""
    reason: str = ""
    text: str = ""


def matching_rows(fit: Fit, state: ReviewState, wanted: Filter) -> np.ndarray:
    """Most suspect first. What the model says of a row that waits for its answer stays hidden."""
    ranking, audited = fit.ranking, fit.audit.rows
    is_decided = np.isin(ranking.rows, list(state.decisions))
    is_hidden = np.isin(ranking.rows, state.pending)
    is_listed = {
        "all": np.ones_like(is_decided),
        "flagged": ranking.columns["flagged"] & ~is_decided & ~is_hidden,
        "undecided": ~is_decided,
        "decided": is_decided,
        "held out": audited.is_held_out[ranking.rows],
    }[wanted.show].copy()
    if wanted.label:
        is_listed &= audited.source.labels.mapped(lambda each: wanted.label in each).astype(bool)[
            ranking.rows
        ]
    if wanted.suggested:
        is_listed &= np.array([wanted.suggested in each for each in ranking.offers]) & ~is_hidden
    if wanted.reason:
        is_listed &= _contains(pa.array(ranking.columns["reason"], pa.string()), wanted.reason)
        is_listed &= ~is_hidden
    if wanted.text:
        is_listed &= _with_text(audited, wanted.text)[ranking.rows]
    # Their place in the order would give them away too. Decided rows move only at a refit.
    is_done = np.isin(ranking.rows, list(fit.state.decisions)) & ~is_hidden
    waiting = np.sort(ranking.rows[is_listed & is_hidden])
    return np.r_[
        ranking.rows[is_listed & ~is_hidden & ~is_done], waiting, ranking.rows[is_listed & is_done]
    ]


@lru_cache(maxsize=1)
def _with_text(audited: AuditedRows, text: str) -> np.ndarray:
    """Numbers are not searched."""
    columns = [pa.array(audited.dataset.ids), *audited.dataset.excerpt.values()]
    texts = (each for each in columns if not pa.types.is_floating(each.type))
    return np.logical_or.reduce([_contains(each.cast(pa.large_string()), text) for each in texts])


def _contains(cells: pa.Array, text: str) -> np.ndarray:
    found = pc.match_substring(cells, text, ignore_case=True)
    return found.fill_null(False).to_numpy(zero_copy_only=False)
