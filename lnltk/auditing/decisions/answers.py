"""Answers that a program gives as Python values, as decisions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lnltk.auditing.decisions.class_names import ClassNames
from lnltk.auditing.decisions.decision import Action, Decision, Label, Origin
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.errors import InputError


def read_answers(
    answers: Mapping[int, Any], store: DecisionStore, class_values: Mapping[str, Any]
) -> dict[int, Decision]:
    """`answers` has each row's true class or tags. `class_values` maps names to such values."""
    names, decisions = store.review.names, {}
    names_by_value = {value: name for name, value in class_values.items()}
    for row, answer in answers.items():
        values = answer if isinstance(answer, list | tuple | set | np.ndarray) else [answer]
        try:
            parts = (_label(each, names, names_by_value) for each in values)
            meant = names.current(tuple(name for part in parts for name in part))
            if not names.is_answer(meant):
                raise ValueError(f"{answer!r} is not one class.")
        except ValueError as problem:
            raise InputError(f"review=, row {row}: {problem}") from None
        action = Action.KEEP if meant == store.label(row) else Action.RELABEL
        decisions[row] = Decision(action, meant)
    return decisions


def swept(offers: Mapping[int, Label], action: Action, store: DecisionStore) -> dict[int, Decision]:
    """One action on many rows, given their suggestions. Rows that were examined are left out."""
    decisions, examined = {}, store.state.examined
    for row, offer in offers.items():
        meant = {Action.ACCEPT: offer, Action.KEEP: store.label(row)}.get(action, ())
        is_possible = action is not Action.ACCEPT or store.review.names.is_answer(offer)
        if is_possible and row not in examined:
            decisions[row] = Decision(action, meant, origin=Origin.SWEEP)
    return decisions


def _label(value: Any, names: ClassNames, names_by_value: Mapping[Any, str]) -> Label:
    if value is None or value != value:
        raise ValueError("the answer is missing. Leave the row out until it has one.")
    if not isinstance(value, str) and str(value) in names.unclear_codes:
        raise ValueError(names.ask_for_name(str(value)))
    name = names_by_value.get(value, str(value))
    return names.read(name, is_exact=True) if name else ()
