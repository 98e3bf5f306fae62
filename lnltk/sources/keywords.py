"""The one definition of what a user can say about a source.

Each key is a keyword of the public functions, a flag of their commands, a key of a grid, an entry
of an audit's record and an attribute of `SourceOptions`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, TypedDict, get_args

from lnltk.files import PathLike

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame

# A frame's columns may be numbered.
ColumnName: TypeAlias = str | int
ColumnNames: TypeAlias = ColumnName | Sequence[ColumnName]
FeatureRole: TypeAlias = Literal["number", "category", "date", "text", "image"]


class Topic(StrEnum):
    """Each value heads a panel of the help page."""

    COLUMNS = "What a table's columns mean"
    SPELLING = "How a table is written"
    OTHER = "Other sources"


@dataclass(frozen=True)
class Option:
    """How a keyword appears on the command line."""

    topic: Topic
    kind: type  # `tuple` for a flag that may be repeated
    placeholder: str | None  # None to show the choices
    help: str


def _choices(hint: Any) -> tuple[str, ...]:
    """The values of a keyword whose type is `Literal[...] | None`."""
    parts = get_args(get_args(hint)[0])
    literals = [part for part in parts if getattr(part, "__origin__", None) is Literal]
    return get_args(literals[0]) if literals else ()


_column = partial(Option, Topic.COLUMNS)
_spelling = partial(Option, Topic.SPELLING)
_other = partial(Option, Topic.OTHER)

# These three also apply to the rows that are given to `predict`.
_Label: TypeAlias = Annotated[
    ColumnNames | None,
    _column(tuple, "COL", "The label column. Several (a,b,c or 'rater*') are votes."),
]
_Truth: TypeAlias = Annotated[
    ColumnName | None, _column(str, "COL", "A column of true labels, used only for scoring.")
]
_Id: TypeAlias = Annotated[
    ColumnName | None,
    _column(str, "COL", "The column of ids. Without it, rows are numbered from 0."),
]
_SkipBadImages: TypeAlias = Annotated[
    bool, _other(bool, None, "Leave out a folder's unreadable images.")
]
_Root: TypeAlias = Annotated[
    PathLike | None,
    _other(Path, "DIR", "Where a named set's files are or go, or image paths start."),
]


class ColumnKeywords(TypedDict, total=False):
    """What a table's columns mean."""

    label: _Label
    classes: Annotated[
        PathLike | Sequence[str | int] | Mapping[str, str] | None,
        _column(str, "A,B,C|FILE", "The allowed classes. Any other label is a blank."),
    ]
    id: _Id
    truth: _Truth
    opinion: Annotated[
        ColumnNames | None,
        _column(tuple, "COL", "Other labellers' answers, as evidence: a,b,c or 'llm_*'."),
    ]
    confidence: Annotated[
        ColumnName | None,
        _column(str, "COL", "The labeller's confidence in its label, on any rising scale."),
    ]
    votes: Annotated[
        "PathLike | DataFrame | None",
        _column(Path, "FILE", "A table with a row per vote: item id, annotator, label."),
    ]
    annotator: Annotated[
        ColumnName | None,
        _column(str, "COL", "The column that says who voted, where a row is a vote."),
    ]
    group: Annotated[
        ColumnName | None,
        _column(str, "COL", "Rows that share a value, such as a patient, stay in one fold."),
    ]
    ignore: Annotated[
        ColumnNames | None, _column(tuple, "COL", "Columns to leave out: a,b,c or 'tmp_*'.")
    ]
    role: Annotated[
        Mapping[Any, FeatureRole] | str | Sequence[str] | None,
        _column(tuple, "COL=ROLE", "State a role: number, category, date, text or image."),
    ]
    blank: Annotated[
        str | int | Sequence[str | int] | None,
        _column(tuple, "TEXT", "A label that means unlabelled, such as NA."),
    ]
    multi_label: Annotated[
        bool,
        _column(bool, None, "All of a row's labels apply, and an empty cell means that none does."),
    ]
    label_separator: Annotated[
        str | None,
        _column(str, "CHAR", "What stands between several labels in a cell, or none. Default: |"),
    ]


class SpellingKeywords(TypedDict, total=False):
    """How a table is written. Each is detected if it is not given."""

    sheet: Annotated[
        str | None, _spelling(str, "NAME", "The workbook's sheet. Without it, the largest.")
    ]
    header_row: Annotated[
        int | None, _spelling(int, "N", "The line or row of the column names, from 1; 0 for none.")
    ]
    separator: Annotated[
        str | None, _spelling(str, "CHAR", "What separates cells: a character, tab or space.")
    ]
    quoting: Annotated[
        Literal["csv", "none"] | None,
        _spelling(str, None, "Whether quotes enclose cells, or are plain text."),
    ]
    encoding: Annotated[
        str | None,
        _spelling(str, "NAME", "The text encoding, if not UTF-8, UTF-16 or Windows-1252."),
    ]
    decimal: Annotated[
        Literal[".", ","] | None,
        _spelling(str, "MARK", "The decimal mark, . or , where 1,234 could be either."),
    ]
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        _spelling(str, None, "Whether 01/02/2024 has the day or the month first."),
    ]


class SourceKeywords(ColumnKeywords, SpellingKeywords, total=False):
    """How to read a labelled source: the `**options` of `audit`, `apply` and `ingest`."""

    probs: Annotated[
        "PathLike | ArrayLike | DataFrame | None",
        _other(Path, "FILE", "Your own model's out-of-sample probabilities, as further evidence."),
    ]
    skip_bad_images: _SkipBadImages
    root: _Root
    arrays: Annotated[
        Literal["features", "images"] | None,
        _other(str, None, "What rows of several dimensions are."),
    ]
    minus_one: Annotated[
        Literal["class", "unlabelled"] | None,
        _other(str, None, "What -1 means among labels of just -1 and 1."),
    ]


class NewRowKeywords(SpellingKeywords, total=False):
    """How to read rows that need no labels: the `**options` of `predict`."""

    id: _Id
    skip_bad_images: _SkipBadImages
    root: _Root


class LabelledRowKeywords(NewRowKeywords, total=False):
    """How to read new rows with their labels: the `**options` of `evaluate`."""

    label: _Label
    truth: _Truth


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0] for name, hint in SourceKeywords.__annotations__.items()
}
CHOICES = {name: _choices(hint) for name, hint in SourceKeywords.__annotations__.items()}
