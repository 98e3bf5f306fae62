"""The review file: written by `audit`, filled in by a person, and read by `apply`.

A spreadsheet turns 00007 into 7 and 1-2 into a date, so nothing rests on such cells. The
`fingerprint` cell, which no spreadsheet alters, names the row's content, place and suggestion.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from lnltk.artifacts import Annotation, Kind
from lnltk.artifacts.container import tree_hash
from lnltk.errors import InputError
from lnltk.sources.findings import Findings, some
from lnltk.sources.fingerprints import fingerprint
from lnltk.sources.kinds import is_frame
from lnltk.sources.options import SourceOptions
from lnltk.spreadsheets import undefuse

COLUMNS = (
    *("id", "label", "suggested", "p_wrong", "flagged", "reason"),
    *("decision", "new_label", "fingerprint"),
)
SPLIT = "split"  # the column that --held-out adds
HELD_OUT = "h"  # starts the fingerprint of such a row, in the place of r
_FINGERPRINT = re.compile(rf"[r{HELD_OUT}]([0-9a-f]{{12}})-(\d{{1,12}})-([0-9a-f]{{6}})")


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
    is_held_out: bool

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

    options: SourceOptions
    content_hash: str

    def to_record(self, home: Path | None) -> dict[str, Any]:
        """`home` is the record's folder; None for one that travels with a data frame."""
        return {"options": self.options.to_record(home), "content_hash": self.content_hash}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], home: Path | None) -> Self:
        return cls(**{**record, "options": SourceOptions.from_record(record["options"], home)})


def read_review(source: Any) -> Review:
    """Read a review from a data frame or a table of any format, in any order."""
    from lnltk.sources.tables.formats import load_table  # imports pandas

    table = load_table(source, SourceOptions())
    path = "the review" if is_frame(source) else source
    found = {name: table.find(name) for name in COLUMNS}
    if absent := [name for name in COLUMNS[-3:] if found[name] is None]:
        raise InputError(
            f"{path} has no column {some(absent)}. Give the review file that `audit` wrote, with "
            f"its header row. {table.listing}"
        )

    def texts(name: str) -> list[str]:
        column = found[name]
        cells = [""] * len(table) if column is None else table.text(column).to_pylist()
        return list(map(undefuse, cells))

    shown = map(texts, ("id", "label", "suggested", "flagged", "decision", "new_label"))
    entries = []
    for place, code, *cells in zip(
        table.places.tolist(), texts("fingerprint"), *shown, strict=True
    ):
        parts = _FINGERPRINT.fullmatch(code.lower())
        values: list[Any] = [
            *cells,
            *((parts[1], int(parts[2]), parts[3]) if parts else ("", -1, "")),
            code.lower().startswith(HELD_OUT),
        ]
        entries.append(Entry(f"{table.unit} {place}", *values))
    extra = [name for name in table.columns if name not in (*found.values(), table.find(SPLIT))]
    return Review(entries, Findings(str(path)), extra)


def read_audited_source(review: Any) -> AuditedSource | None:
    """None if the review file has been moved away from the audit's folder."""
    if is_frame(review):
        record = review.attrs.get("lnltk")
        return None if record is None else AuditedSource.from_record(record, None)
    candidates = record_path(Path(review)), record_path(Path(review).with_name("review.csv"))
    if not (path := next((each for each in candidates if each.is_file()), None)):
        return None
    try:
        return AuditedSource.from_record(json.loads(path.read_bytes()), path.resolve().parent)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged. Delete it, or run `audit` again.") from error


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


def record_path(review: Path) -> Path:
    return review.with_name(f"{review.stem}.source.json")
