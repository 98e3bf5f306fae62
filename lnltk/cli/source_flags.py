"""The flags that say how to read a source, declared once for every command that reads one."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])

Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE", help="A table, a folder of images, an .npz or .mat file, or a named set."
    ),
]
ValFraction = Annotated[float, typer.Option(help="Share of training rows to validate on.")]
TestFraction = Annotated[float, typer.Option(help="Share of training rows to test on.")]


class MinusOne(StrEnum):
    CLASS = "class"
    UNLABELLED = "unlabelled"


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


# By panel of the help page: each flag's type, placeholder and help.
_PANELS: dict[str, dict[str, tuple[Any, str | None, str]]] = {
    "What a table's columns mean": {
        "label": (list[str], "COL", "The label column. Several (a,b,c or 'rater*') are votes."),
        "id": (str, "COL", "The column of ids. Without it, rows are numbered from 0."),
        "truth": (str, "COL", "A column of true labels, used only for scoring."),
        "votes": (Path, "FILE", "A table with a row per vote: item id, annotator, label."),
        "annotator": (str, "COL", "The column that says who voted, where a row is a vote."),
        "ignore": (list[str], "COL", "Columns to leave out: a,b,c or 'tmp_*'."),
        "role": (list[str], "COL=ROLE", "State a role: number, category, date, text or image."),
        "blank": (list[str], "TEXT", "A label that means unlabelled, such as NA."),
    },
    "How a table is written": {
        "sheet": (str, "NAME", "The workbook's sheet. Without it, the largest."),
        "header_row": (int, "N", "The line or row of the column names, from 1; 0 for none."),
        "separator": (str, "CHAR", "What separates cells: a character, tab or space."),
        "encoding": (str, "NAME", "The text encoding, if not UTF-8, UTF-16 or Windows-1252."),
        "decimal": (str, "MARK", "The decimal mark, . or , where 1,234 could be either."),
        "date_order": (DateOrder, None, "Whether 01/02/2024 has the day or the month first."),
    },
    "Other sources": {
        "skip_bad_images": (bool, None, "Leave out a folder's unreadable images."),
        "root": (Path, "DIR", "Where a named set's files are or go, or image paths start."),
        "minus_one": (MinusOne, None, "What -1 means among labels of just -1 and 1."),
    },
}
SPELLING_FLAGS = tuple(_PANELS["How a table is written"])


def source_flags(*only: str) -> Callable[[Command], Command]:
    """Give a command the flags of `SourceOptions`, or just the named ones, as its `**options`."""

    def add_flags(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [
            _parameter(name, panel, *flag)
            for panel, flags in _PANELS.items()
            for name, flag in flags.items()
            if name in only or not only
        ]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in own + added}
        return command

    return add_flags


def _parameter(
    name: str, panel: str, kind: Any, metavar: str | None, text: str
) -> inspect.Parameter:
    flag = "--" + name.replace("_", "-")
    option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)
    default, kind = (False, kind) if kind is bool else (None, kind | None)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )
