"""What a user can say about a source. Each reader names the options that it takes."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from lnltk.errors import InputError


@dataclass(frozen=True)
class SourceOptions:
    root: Path | None = None
    minus_one: Literal["class", "unlabelled"] | None = None

    def given(self) -> dict[str, Any]:
        return {
            each.name: getattr(self, each.name)
            for each in fields(self)
            if getattr(self, each.name) != each.default
        }

    def allow_only(self, source: object, *names: str) -> None:
        for name in self.given().keys() - set(names):
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{flag} does not apply to {source}. Leave it out.")
