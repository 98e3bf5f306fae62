"""The review file: written by `audit`, filled in by a person, and read by `apply`.

A spreadsheet turns 00007 into 7 and 1-2 into a date, so nothing rests on such cells. The
`fingerprint` cell, which no spreadsheet alters, names the row's content, place and suggestion.
"""

import csv
import io
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from lnltk.artifacts import Annotation, Dataset, Kind
from lnltk.artifacts.container import tree_hash
from lnltk.errors import InputError
from lnltk.files import PathLike, replacing, to_json, write_text
from lnltk.progress import log
from lnltk.sources.arrays import row_numbers
from lnltk.sources.findings import Findings, counted, some
from lnltk.sources.fingerprints import fingerprint, row_fingerprints
from lnltk.sources.options import SourceOptions
from lnltk.sources.spelling import plain
from lnltk.sources.tables.formats import load_table

COLUMNS = (
    *("id", "label", "suggested", "p_wrong", "flagged", "reason"),
    *("decision", "new_label", "fingerprint"),
)
_FINGERPRINT = re.compile(r"r([0-9a-f]{12})-(\d{1,12})-([0-9a-f]{6})")
_FORMULA = re.compile(r"(?![-+](\d+(\.\d+)?)?\Z)\s*[-=+@\t\r\uff1d\uff0b\uff0d\uff20]")
_PATH_OPTIONS = ("votes", "root")


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a review file."""

    place: str  # where it is in that file, for messages
    id: str
    label: str
    suggested: str
    flagged: str
    decision: str
    new_label: str
    content: str  # the source row's fingerprint; empty if the cell is damaged
    row: int  # the row's place in the source
    suggestion: str  # the `class_code` of the class that was suggested

    @property
    def is_decided(self) -> bool:
        return bool(self.decision or self.new_label)


@dataclass(frozen=True)
class Review:
    entries: list[Entry]
    findings: Findings
    extra_columns: list[str]  # added by a person


@dataclass(frozen=True)
class AuditedSource:
    """How the audit read its source, and what it found there. It lies beside the review file."""

    options: dict[str, Any]
    content_hash: str


def write_review(
    path: PathLike,
    dataset: Dataset,
    *,
    suggested: np.ndarray,
    p_wrong: np.ndarray,
    flagged: np.ndarray,
    reasons: Sequence[str],
    options: SourceOptions | None = None,
) -> int:
    """Write the training rows, most suspect first, and return how many decisions were carried.

    The arrays run over the training rows; `suggested` holds class indices, and `p_wrong` NaN
    where there is no label to doubt. `options` are those that the source was read with.
    Decisions in an earlier file at `path` are carried over. If any cannot be, that file is kept
    under another name.
    """
    path, rows = Path(path), dataset.train_rows.tolist()
    ids, contents = dataset.ids.tolist(), row_fingerprints(dataset).tolist()
    labels = label_texts(dataset.annotation, dataset.classes)
    names = [dataset.classes[each] for each in suggested.tolist()]
    earlier = _earlier_decisions(path, dataset, contents, labels) if path.exists() else {}
    by_code = {class_code(name): name for name in dataset.classes}

    def cells(index: int) -> list[str]:
        row, code = rows[index], class_code(names[index])
        decision = new_label = ""
        if entry := earlier.get(row):
            decision, new_label = entry.decision, entry.new_label
            # What was accepted is the earlier suggestion, not whatever is suggested now.
            if plain(decision) == "accept" and not new_label and entry.suggestion != code:
                new_label = by_code.get(entry.suggestion, entry.suggested)
        return [
            *(ids[row], labels[row], names[index]),
            "" if np.isnan(p_wrong[index]) else f"{p_wrong[index]:.4f}",
            "true" if flagged[index] else "false",
            *(reasons[index], decision, new_label, f"r{contents[row]}-{row}-{code}"),
        ]

    order = np.argsort(-np.nan_to_num(p_wrong, nan=-1), kind="stable").tolist()
    text = spreadsheet_text([COLUMNS, *map(cells, order)])
    _write_audited_source(path, dataset, np.array(contents), options)
    write_text(path, text)
    return len(earlier)


def read_review(path: PathLike) -> Review:
    """Read a review file in any table format, with its rows and columns in any order."""
    table = load_table(path, SourceOptions())
    found = {name: table.find(name) for name in COLUMNS}
    if absent := [name for name in COLUMNS[-3:] if found[name] is None]:
        raise InputError(
            f"{path} has no column {some(absent)}. Give the review file that `audit` wrote, with "
            f"its header row. {table.listing}"
        )

    def texts(name: str) -> list[str]:
        column = found[name]
        cells = [""] * len(table) if column is None else table.text(column).to_pylist()
        return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell, 1) else cell for cell in cells]

    shown = map(texts, ("id", "label", "suggested", "flagged", "decision", "new_label"))
    entries = []
    for place, code, *cells in zip(
        table.places.tolist(), texts("fingerprint"), *shown, strict=True
    ):
        parts = _FINGERPRINT.fullmatch(code.lower())
        values: list[Any] = [
            *cells,
            *((parts[1], int(parts[2]), parts[3]) if parts else ("", -1, "")),
        ]
        entries.append(Entry(f"{table.unit} {place}", *values))
    extra = [name for name in table.columns if name not in found.values()]
    return Review(entries, Findings(str(path)), extra)


def read_audited_source(review: PathLike) -> AuditedSource | None:
    """None if the review file has been moved away from the audit's folder."""
    candidates = _record_path(Path(review)), _record_path(Path(review).with_name("review.csv"))
    if not (path := next((each for each in candidates if each.is_file()), None)):
        return None
    try:
        record = AuditedSource(**json.loads(path.read_bytes()))
        for name in record.options.keys() & _PATH_OPTIONS:
            record.options[name] = path.resolve().parent / record.options[name]
        SourceOptions(**record.options)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged. Delete it, or run `audit` again.") from error
    return record


def source_hash(contents: np.ndarray, annotation: Annotation) -> str:
    """Changes with any row, or any vote in a file of its own."""
    marks = [annotation.rows, annotation.classes, annotation.annotators]
    return tree_hash({"rows": contents.astype("S12"), "marks": marks})


@lru_cache(maxsize=2**16)
def class_code(name: str) -> str:
    return fingerprint(name.encode())[:6]


def label_texts(annotation: Annotation, classes: Sequence[str]) -> list[str]:
    """Each row's label, its majority vote, its candidates as `a|b`, or nothing."""
    names = [*classes, ""]  # UNKNOWN is -1
    texts = [names[label] for label in annotation.labels().tolist()]
    in_sets = annotation.kinds[annotation.rows] == Kind.CANDIDATES
    for row, member in zip(annotation.rows[in_sets], annotation.classes[in_sets], strict=True):
        texts[row] += "|" * bool(texts[row]) + classes[member]
    return texts


def spreadsheet_text(rows: Iterable[Sequence[str]]) -> str:
    """CSV in which no cell is a formula, marked as UTF-8 if Excel would otherwise misread it."""
    text = io.StringIO()
    # With this line end the writer quotes both kinds of line break inside a cell.
    csv.writer(text, lineterminator="\r\n").writerows(
        ["'" + cell if _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return "\ufeff" * (not text.getvalue().isascii()) + text.getvalue()


def _record_path(review: Path) -> Path:
    return review.with_name(f"{review.stem}.source.json")


def _write_audited_source(
    review: Path, dataset: Dataset, contents: np.ndarray, options: SourceOptions | None
) -> None:
    known = {each.name for each in fields(SourceOptions)}
    stated = {key: value for key, value in dataset.provenance.settings.items() if key in known}
    if options is not None:
        stated |= options.settings()
        for name in _PATH_OPTIONS:
            if isinstance(value := getattr(options, name), Path):
                stated[name] = Path(
                    os.path.relpath(value.resolve(), review.resolve().parent)
                ).as_posix()
    record = AuditedSource(stated, source_hash(contents, dataset.annotation))
    write_text(_record_path(review), to_json(vars(record)))


def _earlier_decisions(
    path: Path, dataset: Dataset, contents: list[str], labels: list[str]
) -> dict[int, Entry]:
    try:
        review = read_review(path)
    except InputError:
        _set_aside(path, "could not be read")
        return {}
    rows = dataset.train_rows.tolist()
    copies = Counter(contents)
    by_content = {contents[row]: row for row in rows if copies[contents[row]] == 1}
    # A row that has been edited is still the same row if it has an id of its own.
    has_ids = not np.array_equal(dataset.ids, row_numbers(len(contents)))
    by_id = {(str(dataset.ids[row]), labels[row]): row for row in rows} if has_ids else {}
    in_place = {(contents[row], row): row for row in rows}
    decided = [entry for entry in review.entries if entry.is_decided]
    carried: dict[int, Entry] = {}
    for entry in decided:
        matches = (
            in_place.get((entry.content, entry.row)),
            by_content.get(entry.content),
            by_id.get((entry.id, entry.label)),
        )
        if (row := next((each for each in matches if each is not None), None)) is not None:
            carried.setdefault(row, entry)
    if lost := len(decided) - len(carried):
        _set_aside(path, f"has {counted(lost, 'decision')} on rows that have changed or gone")
    elif review.extra_columns:
        _set_aside(path, f"has columns of its own ({some(review.extra_columns)})")
    return carried


def _set_aside(path: Path, reason: str) -> None:
    names = (path.with_stem(f"{path.stem}.earlier-{number}") for number in count(1))
    copy = next(name for name in names if not name.exists())
    with replacing(copy) as draft:
        shutil.copyfile(path, draft)
    log.warning(f"note: the earlier {path.name} {reason}, so it is kept as {copy.name}.")
