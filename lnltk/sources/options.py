"""What a user can say about a source. Each reader names the options that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from lnltk.errors import InputError

ROLES = ("number", "category", "date", "text", "image")
# How a table's cells are written down, as opposed to what its columns mean.
SPELLING_OPTIONS = ("sheet", "header_row", "separator", "encoding", "decimal", "date_order")
_CHOICES = {
    "minus_one": ("class", "unlabelled"),
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy"),
}


@dataclass(frozen=True)
class SourceOptions:
    """Each field is a flag of `ingest`. A tuple may be given as one value, `role` as a dict."""

    label: tuple[str, ...] = ()
    id: str | None = None
    truth: str | None = None
    votes: Any = None  # a long table of votes: a path or a data frame
    annotator: str | None = None
    ignore: tuple[str, ...] = ()
    role: tuple[str, ...] = ()  # each is COLUMN=ROLE
    blank: tuple[str, ...] = ()
    sheet: str | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    skip_bad_images: bool = False
    root: Path | None = None
    minus_one: Literal["class", "unlabelled"] | None = None

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if each.default == ():
                value = _words(value)
            elif each.name in ("root", "votes") and isinstance(value, str):
                value = Path(value)
            elif each.name in ("id", "truth", "annotator", "sheet", *_CHOICES):
                value = None if value is None else str(value)
            if each.name in _CHOICES and value not in (None, *_CHOICES[each.name]):
                choices = " or ".join(map(repr, _CHOICES[each.name]))
                raise InputError(f"{_flag(each.name)} takes {choices}, not {value!r}.")
            object.__setattr__(self, each.name, value)
        for statement in self.role:
            if statement.rpartition("=")[2] not in ROLES or "=" not in statement:
                raise InputError(
                    f"--role {statement}: write COLUMN=ROLE, where ROLE is one of "
                    f"{', '.join(ROLES)}."
                )

    def given(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in values.items()
            if value is not None and value is not False and not (type(value) is tuple and not value)
        }

    def settings(self) -> dict[str, Any]:
        """What an artifact may record: no paths, so its bytes do not depend on where data lies."""
        return {key: value for key, value in self.given().items() if key not in ("root", "votes")}

    def allow_only(self, source: object, *names: str) -> None:
        if unused := [_flag(name) for name in self.given() if name not in names]:
            verb, pronoun = ("does", "it") if len(unused) == 1 else ("do", "them")
            raise InputError(
                f"{', '.join(unused)} {verb} not apply to {source}. Leave {pronoun} out."
            )


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _words(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{column}={role}" for column, role in value.items())
    if isinstance(value, str | int):
        return (str(value),)
    return () if value is None else tuple(map(str, value))
