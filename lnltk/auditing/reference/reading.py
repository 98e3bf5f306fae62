"""A batch is too small to show its own classes, roles and scales, so it takes the reference's."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from lnltk.artifacts import Dataset
from lnltk.auditing.embedding import Encoders
from lnltk.auditing.reference.loaded import Reference
from lnltk.errors import InputError
from lnltk.sources import SourceOptions
from lnltk.sources.answers import AnswerReader
from lnltk.sources.column_roles import Role
from lnltk.sources.findings import counted, some
from lnltk.sources.in_memory import as_frame, as_source
from lnltk.sources.kinds import is_folder, is_frame, is_table
from lnltk.sources.known_classes import as_source_with_classes
from lnltk.wording import flag

_SPELLING_OF_LABELS = ("multi_label", "minus_one", "blank", "label_separator")
_KEYWORDS = {
    Role.LABEL: "label",
    Role.VOTE: "label",
    Role.ID: "id",
    Role.TRUTH: "truth",
    Role.GROUP: "group",
    Role.OPINION: "opinion",
    Role.CONFIDENCE: "confidence",
    Role.ANNOTATOR: "annotator",
}


def as_batch(
    rows: Any, y: Any, stated: Mapping[str, Any], reference: Reference
) -> tuple[Any, dict[str, Any]]:
    """As `as_source`, with the reference's options wherever the user has stated none.

    They include its classes. They are recorded as any others, so `apply` needs no reference.
    """
    dataset, stated = reference.dataset, {k: v for k, v in stated.items() if v is not None}
    if rows is not None and y is not None and np.ndim(rows) == 2:
        # One gap turns an array into a table, and must not make a batch unlike its reference.
        rows = (
            as_frame(rows) if reference.is_table else np.asarray(rows) if is_frame(rows) else rows
        )
    if dataset.annotation.is_tags:
        stated["multi_label"] = True
    elif stated.get("multi_label"):
        raise InputError(
            f"{reference.name} has one class for each row. Leave out {flag('multi_label', True)}."
        )
    source, joined = as_source(rows, y, stated)
    _check_kind(source, reference)
    given = SourceOptions(**joined).given()
    inherited = {k: v for k, v in _inherited(source, joined, reference).items() if k not in given}
    if not stated.get("classes") and reference.options.classes:
        about = dataset.preprocessing.get("class_descriptions") or [""] * len(dataset.classes)
        inherited["classes"] = dict(zip(dataset.classes, about, strict=True))
    return as_source_with_classes(rows, y, stated | inherited, dataset.classes, reference.name)


def encoders_like(raw: Dataset, reference: Reference, named: Mapping[str, Any]) -> Encoders | None:
    """The reference's encoders, if the batch suits them. `named` has the flags about encoders."""
    _check_classes(raw, reference)
    plan = reference.dataset.preprocessing.get("embedding", {})
    for key, value in named.items():
        # Without images, `encoder` names the text's.
        used = plan.get("text_encoder" if key == "encoder" and not plan.get(key) else key)
        if value is not None and value != (used or "none"):
            raise InputError(
                f"A batch is embedded as {reference.name} was. Leave out {flag(key, value)}."
            )
    if (raw.images is not None) != reference.takes_images:
        has, lacks = (reference.name, raw.name)[:: 1 if reference.takes_images else -1]
        raise InputError(f"{has} has images, but {lacks} has none. Give rows of the same kind.")
    ours, theirs = (
        0 if each.features is None else each.features.shape[1] for each in (raw, reference.dataset)
    )
    if not plan and ours != theirs:
        raise InputError(
            f"{raw.name} has {counted(ours, 'feature')}, but {reference.name} has {theirs:,}. "
            "Prepare its rows in the same way."
        )
    if not theirs and reference.dataset.probs is not None and raw.probs is None:
        raise InputError(
            f"{reference.name} was judged by probabilities alone. Give this batch's with "
            f"{flag('probs')}."
        )
    return Encoders.of_plan(plan) if plan else None


def permitted_encoders(
    reference: Reference, named: Mapping[str, Any]
) -> AbstractContextManager[None]:
    """A folder must not decide what is downloaded, any more than a model may."""
    from lnltk.features.named_encoders import permitted  # imports torch

    plan, keys = reference.dataset.preprocessing["embedding"], ("encoder", "text_encoder")
    is_own = not isinstance(reference.sources, Path)  # a result that this process has made
    allowed = {key: plan[key] if is_own or plan[key] in named.values() else None for key in keys}
    return permitted(plan, allowed, reference.name)


def _check_kind(source: Any, reference: Reference) -> None:
    columns = [each["name"] for each in reference.dataset.preprocessing.get("columns", ())]
    if columns and not is_table(source):
        raise InputError(
            f"{reference.name} is the audit of a table, so give a table or a data frame with the "
            f"columns {some(columns, 20)}."
        )
    if is_table(source) and not reference.is_table:
        kind = "images in class folders" if reference.takes_images else "arrays without gaps"
        raise InputError(
            f"The batch is a table, but {reference.name} is not the audit of one. Give {kind}, "
            "like those that it audited."
        )


def _check_classes(raw: Dataset, reference: Reference) -> None:
    if lacking := [name for name in reference.dataset.classes if name not in raw.classes]:
        raise InputError(
            f"The class list of {raw.name} lacks {some(lacking)}, which {reference.name} has. List "
            "all of its classes."
        )


def _inherited(source: Any, stated: Mapping[str, Any], reference: Reference) -> dict[str, Any]:
    theirs = reference.options.given()
    if not is_table(source):
        keys = ("blank",) if is_folder(source) else ("minus_one", "arrays")
        return {key: theirs[key] for key in keys if key in theirs}
    from lnltk.sources.tables.formats import load_table  # imports pandas

    options = {key: theirs[key] for key in _SPELLING_OF_LABELS if key in theirs}
    if stated.get("votes") is not None:
        return options | {key: theirs[key] for key in ("id", "label", "annotator") if key in theirs}
    own = SourceOptions(**stated)
    table, columns = load_table(source, own), dict[str, list[str]]()
    reader = AnswerReader(reference.dataset.classes)
    spoken_for = table.select([*own.label, *own.ignore, *own.opinion], "label")
    for name, role in reference.dataset.preprocessing["roles"]:
        key, column = _KEYWORDS.get(role), table.find(name)
        if key is None or column is None or column in spoken_for:
            continue
        # Only the label is needed, so another column may be missing or empty.
        cells = table.text(column).unique().to_pylist()
        if key == "opinion":
            cells = [each.isdecimal() or reader.read(each) for each in cells]
        if key == "label" or (key in theirs and any(cells)):
            columns.setdefault(key, []).append(column)
    single = {key: each[0] for key, each in columns.items() if key not in ("label", "opinion")}
    return options | columns | single
