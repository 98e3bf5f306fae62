"""What the page is sent: rows, figures and the coming changes, mostly as pieces of HTML."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lnltk.artifacts import Kind
from lnltk.auditing.decisions.changes import decided_changes
from lnltk.auditing.decisions.decision import Decision, ReviewState
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.ranking import OFF_TOPIC
from lnltk.auditing.findings.verdict import advice, headline
from lnltk.auditing.report.cards import Card, card, cells_of, plain_card
from lnltk.auditing.report.templates import render
from lnltk.auditing.server.actions import open_duplicates
from lnltk.auditing.server.session import Fit, ReviewSession

_SIMILAR_ROWS, _SHOWN_DUPLICATES, _SHOWN_VOTES, _SHOWN_ESTIMATES = 4, 32, 40, 8


@dataclass(frozen=True)
class Shown:
    row: int
    key: str  # names the row by its content too, in case an audit replaces the rows
    card: Card
    is_held_out: bool
    state: ReviewState

    @property
    def is_pending(self) -> bool:
        return self.state.is_pending(self.row)

    @property
    def decision(self) -> Decision | None:
        """A sweep's would give the suggestion away while the row waits for its answer."""
        return None if self.is_pending else self.state.decisions.get(self.row)

    def for_script(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "was": self.state.revisions.get(self.row, 0),
            "offer": "" if self.card.suggested == self.card.label else self.card.suggested,
            "label": self.card.label,
            "isDrawn": self.is_pending,
            "isDecided": self.decision is not None,
        }


def key_of(fit: Fit, row: int) -> str:
    return f"{fit.audit.rows.source.fingerprints[row]}-{row}"


def shown(fit: Fit, state: ReviewState, row: int) -> Shown:
    is_held_out = bool(fit.audit.rows.is_held_out[row])
    assessment, key = fit.assessments[is_held_out], key_of(fit, row)
    index = int(np.searchsorted(assessment.dataset.train_rows, row))
    found, suggestions = card(assessment, index, f"image/{key}"), assessment.suggestions
    if state.is_pending(row):  # the answer must not be swayed, so the suggestion stays here
        found = replace(found, suggested="", probability=None)
        found.remarks[:] = [each for each in found.remarks if each != OFF_TOPIC]
    else:
        found = replace(found, suggested=suggestions.spelled[suggestions.offered[index]])
    return Shown(row, key, found, is_held_out, state)


def large(fit: Fit, state: ReviewState, row: int) -> dict[str, Any]:
    dataset, item = fit.audit.rows.dataset, shown(fit, state, row)
    said, votes = dataset.annotation, []
    if said.kinds[row] == Kind.VOTES:
        start, stop = np.searchsorted(said.rows, [row, row + 1])
        for at in range(start, min(stop, start + _SHOWN_VOTES)):
            votes.append(
                (said.annotator_names[said.annotators[at]], dataset.classes[said.classes[at]])
            )
    audited = fit.audit.rows
    group, together = audited.duplicates.of(row), open_duplicates(audited, state, row)
    near = [each for each in fit.audit.similar(row, _SIMILAR_ROWS) if each not in group]
    others = {
        name: [_beside(fit, state, each) for each in rows]
        for name, rows in (("similar", near), ("duplicates", group[:_SHOWN_DUPLICATES]))
    }
    whole = replace(item.card, cells=cells_of(dataset, row))
    html = render("row.html", item=item, row=whole, votes=votes, together=len(together), **others)
    return item.for_script() | {"id": item.card.id, "group": int(audited.firsts[row]), "html": html}


def _beside(fit: Fit, state: ReviewState, row: int) -> Shown:
    """It need not be in the review, as a held-out copy is not."""
    audited, key = fit.audit.rows, key_of(fit, row)
    found = plain_card(audited.dataset, row, audited.labels[row], f"image/{key}")
    return Shown(row, key, found, bool(audited.is_held_out[row]), state)


@dataclass(frozen=True)
class Changes:
    """What `apply` would do."""

    pairs: Counter[tuple[str, str]]  # of the old label and the new
    dropped: int
    problems: list[str]
    open_flags: int  # training rows that `--flagged` would decide


def changes(fit: Fit, store: DecisionStore) -> Changes:
    names, ranking = store.review.names, fit.ranking
    pairs: Counter[tuple[str, str]] = Counter()
    dropped, problems = 0, []
    for row, label in decided_changes(store).items():
        try:
            names.refuse_new(label or ())
        except ValueError as problem:
            problems.append(f"id {store.rows.present.ids[row]}: {problem}")
            continue
        dropped += label is None
        if label is not None and label != store.label(row):
            pairs[fit.audit.rows.labels[row], names.spell(label)] += 1
    is_open = ranking.columns["flagged"] & ~ranking.is_held_out
    is_open &= ~np.isin(ranking.rows, list(store.state.decisions))
    return Changes(pairs, dropped, problems, int(is_open.sum()))


def progress(session: ReviewSession) -> dict[str, Any]:
    fit, store = session.fit, session.store
    training, history = fit.assessments[0], list(session.history.values())[-_SHOWN_ESTIMATES:]
    html = render(
        "progress.html",
        decided=len(store.state.decisions),
        changes=changes(fit, store),
        headline=headline(training),
        noise_rate=training.noise_rate,
        measured=training.measured,
        history=history,
        widest=max((each.noise_rate.high for each in history), default=1.0) or 1.0,
        advice=training.measured and advice(training.measured),
    )
    return {
        "html": html,
        "fit": fit.number,
        "source": f"{store.rows.content_hash} {store.review.tags[-1]}",
        "waiting": len(store.state.pending),
        "isLearning": session.is_learning,
        "trouble": session.trouble,
        "notices": session.notices,
    }
