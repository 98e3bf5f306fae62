"""A row as the page shows it: by itself, as a card among others, and once it is answered."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lnltk.artifacts import UNKNOWN, Kind
from lnltk.auditing.decisions.decision import Decision, Label
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.ranking import OFF_TOPIC
from lnltk.auditing.report.cards import Card, Cell, card, cells_of, plain_card
from lnltk.auditing.report.templates import render
from lnltk.auditing.server.answers import open_duplicates
from lnltk.auditing.server.classes import class_list
from lnltk.auditing.server.fit import Fit
from lnltk.sources.column_roles import Role

_SHOWN_DUPLICATES, _SHOWN_VOTES, _LIKELY_CLASSES = 32, 40, 6
_LONGEST_TEXT = 200_000  # a browser takes seconds to lay out much more


@dataclass(frozen=True)
class Shown:
    key: str
    card: Card
    revision: int
    decision: Decision | None
    label: Label
    is_held_out: bool
    offer: Label | None = None  # what accepting would make of it
    is_blind: bool = False  # it waits for a check, which nothing from the model may sway

    def for_script(self) -> dict[str, Any]:
        present = self.decision.meant if self.decision and self.decision.meant else self.label
        return {
            "key": self.key,
            "id": self.card.id,
            "was": self.revision,
            "label": None if self.card.tied else self.label,
            "present": present,
            "offer": self.offer,
        }


def shown(fit: Fit, store: DecisionStore, row: int, is_asked_again: bool = False) -> Shown:
    item, names = _plain(fit, store, row), store.review.names
    found = card(*fit.judging(row), f"image/{item.key}")
    if is_asked_again or store.state.is_pending(row):
        remarks = [each for each in found.remarks if each != OFF_TOPIC]
        found = replace(found, suggested="", probability=None, remarks=remarks)
        # An earlier answer, or a sweep's decision, would sway the answer too.
        return replace(item, card=found, decision=None, is_blind=True)
    offer = fit.offers[row]
    is_news = names.is_answer(offer) and (offer != item.label or bool(found.tied))
    if not is_news or row in store.state.examined or row in fit.state.examined:
        return replace(item, card=replace(found, suggested="", probability=None))
    return replace(item, card=replace(found, suggested=names.spell(offer)), offer=offer)


def by_itself(
    fit: Fit, store: DecisionStore, row: int, is_to_check: bool = False
) -> dict[str, Any]:
    """A row that is to be checked although it has an answer is being asked about again."""
    earlier = store.state.decisions.get(row)
    is_asked_again = is_to_check and earlier is not None and earlier.is_check
    audited, item = fit.audit.rows, shown(fit, store, row, is_asked_again)
    dataset, group = audited.dataset, audited.duplicates.of(row)
    together = open_duplicates(audited, store.state, row)
    similar = [each for each in fit.audit.similar(row) if each not in group]
    is_one_class = len(item.label) == 1 and not item.card.tied and not item.card.is_tags
    place = store.review.names.places[item.label[0]] if is_one_class else None
    html = render(
        "row.html",
        item=item,
        is_asked_again=is_asked_again,
        row=replace(item.card, cells=[_cut(each) for each in cells_of(dataset, row)]),
        kind=Kind(dataset.annotation.kinds[row]).name.lower(),
        description="" if place is None else class_list(dataset)[place].description,
        votes=_votes(fit, row),
        evidence=evidence(fit, row) if item.decision else None,
        together=len(together),
        duplicates=[_plain(fit, store, each) for each in group[:_SHOWN_DUPLICATES]],
        similar=[_plain(fit, store, each) for each in similar],
    )
    duplicates = [fit.audit.key(each) for each in together[:_SHOWN_DUPLICATES]]
    return item.for_script() | {
        "html": html,
        "likely": likely(fit, row, item),
        "duplicates": duplicates,
        "isAskedAgain": is_asked_again,
    }


@dataclass(frozen=True)
class Evidence:
    """What others made of a row. It would sway an answer, so it is shown only afterwards."""

    suggestion: str
    opinions: list[tuple[str, str]]
    confidence: float | None
    reasoning: list[Cell]


def evidence(fit: Fit, row: int) -> Evidence:
    dataset, (assessment, index) = fit.audit.rows.dataset, fit.judging(row)
    suggestion, details = "", assessment.details
    if assessment.trustworthy and not assessment.off_topic[index]:
        suggestion = assessment.suggestions.spelled[assessment.suggested[index]]
        if assessment.checked[index] and details.unchecked is not None:  # that is the answer
            probs, is_tags = details.unchecked[index], dataset.annotation.is_tags
            places = np.flatnonzero(probs > 0.5) if is_tags else [probs.argmax()]
            suggestion = fit.audit.rows.source.names.spell(
                tuple(dataset.classes[k] for k in places)
            )
    roles = dataset.preprocessing.get("roles", ())
    names = [name for name, role in roles if role == Role.OPINION]
    answers = [] if dataset.opinions is None else dataset.opinions[row].tolist()
    opinions = [
        (names[at] if at < len(names) else f"Opinion {at + 1}", dataset.classes[each])
        for at, each in enumerate(answers)
        if each != UNKNOWN
    ]
    confidence = np.nan if dataset.confidence is None else float(dataset.confidence[row])
    reasoning = [
        _cut(Cell(name, text))
        for name, cells in fit.audit.reasoning.items()
        if (text := cells[row].as_py())
    ]
    return Evidence(suggestion, opinions, None if np.isnan(confidence) else confidence, reasoning)


def _plain(fit: Fit, store: DecisionStore, row: int) -> Shown:
    """It need not be in the review, as a held-out duplicate is not."""
    audited, key, state = fit.audit.rows, fit.audit.key(row), store.state
    found = plain_card(audited.dataset, row, audited.labels[row], f"image/{key}")
    revision, decision = state.revisions.get(row, 0), state.decisions.get(row)
    return Shown(key, found, revision, decision, store.label(row), bool(audited.is_held_out[row]))


def likely(fit: Fit, row: int, item: Shown) -> list[int]:
    """The likeliest classes, with the row's own. On a blind row, their order says nothing."""
    (assessment, index), classes = fit.judging(row), fit.audit.rows.dataset.classes
    ranked = np.argsort(-assessment.details.probs[index], kind="stable")[:_LIKELY_CLASSES].tolist()
    own = fit.audit.rows.source.names.places[item.label[0]] if len(item.label) == 1 else None
    if own is not None and own not in ranked:
        ranked[-1] = own
    return (
        sorted(ranked, key=lambda each: (classes[each].casefold(), each))
        if item.is_blind
        else ranked
    )


def _votes(fit: Fit, row: int) -> list[tuple[str, str]]:
    dataset = fit.audit.rows.dataset
    said = dataset.annotation
    if said.kinds[row] != Kind.VOTES:
        return []
    start, stop = np.searchsorted(said.rows, [row, row + 1])
    return [
        (said.annotator_names[said.annotators[at]], dataset.classes[said.classes[at]])
        for at in range(start, min(stop, start + _SHOWN_VOTES))
    ]


def _cut(cell: Cell) -> Cell:
    if (more := len(cell.text) - _LONGEST_TEXT) <= 0:
        return cell
    return Cell(cell.column, f"{cell.text[:_LONGEST_TEXT]}\n[{more:,} more characters]")
