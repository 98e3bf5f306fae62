"""The grid file: sources x noise x methods x seeds."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from lnltk.errors import InputError
from lnltk.recipes import read_toml

AS_GIVEN = "given"
Fraction = Annotated[float, Field(ge=0, lt=1)]
Words = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


def _tables(value: Any) -> Any:
    """A list of names stands for a table of empty tables."""
    is_names = isinstance(value, list) and all(isinstance(name, str) for name in value)
    return {name: {} for name in value} if is_names else value


def _range(value: Any) -> Any:
    if isinstance(value, list) and value:
        return value
    try:
        span = Range.model_validate(value)
    except ValidationError:
        span = None
    if span is None or span.low >= span.high or (span.log and span.low <= 0):
        raise ValueError(
            "give a list of values, or a rising range like { low = 0.01, high = 0.1, log = true }"
        )
    return span


def _seeds(value: Any) -> Any:
    return list(range(value)) if type(value) is int else value


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Level(Section):
    """Anything that can say how its cells train."""

    recipe: str | None = None
    settings: dict[str, Any] = {}


class Split(Section):
    """The flags of `ingest` that draw rows, and so differ from seed to seed."""

    val_fraction: Fraction = 0
    test_fraction: Fraction = 0
    train_rows: Annotated[int, Field(ge=1)] | None = None
    split_seed: Annotated[int, Field(ge=0)] | None = None
    split_by: Literal["lnltk", "torch"] = "lnltk"


class Source(Level):
    label: str | None = None
    path: str | None = None
    ingest: dict[str, Any] = {}
    split_seed: Annotated[int, Field(ge=0)] | None = None
    noise: Words | None = None


class Noise(Level):
    label: str | None = None
    noise: str | None = None
    rate: float | None = None
    partial: str | None = None
    flip: float | None = None
    map: str | None = None
    oracle: str | None = None
    long_tail: float | None = None
    open_set: str | None = None
    open_rate: float | None = None

    def corruption(self) -> dict[str, Any]:
        return self.model_dump(exclude={"label", *Level.model_fields}, exclude_none=True)


class Range(Section):
    """Of whole numbers, if both ends are."""

    low: int | float
    high: int | float
    log: bool = False


Space = dict[
    str, Annotated[Range | Annotated[list[Any], Field(min_length=1)], BeforeValidator(_range)]
]


class Search(Section):
    trials: Annotated[int, Field(ge=2, le=1000)]
    select: Literal["val_given", "val_approximated", "val_true"] = "val_given"
    space: Space = {}


class Method(Level):
    label: str | None = None
    method: str | None = None
    sources: Words | None = None
    noise: Words | None = None
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    space: Space = {}


class Override(Level):
    sources: Words | None = None
    noise: Words | None = None
    methods: Words | None = None


class TableOptions(Section):
    reference: str | None = None
    metrics: Annotated[Words, Field(min_length=1)] = ["test_accuracy"]
    spread: Literal["sd", "se"] = "sd"


class Grid(Level):
    title: str = ""
    seeds: Annotated[
        list[Annotated[int, Field(ge=0)]], Field(min_length=1), BeforeValidator(_seeds)
    ] = [0]
    split_seed: Annotated[int, Field(ge=0)] | None = None
    ingest: dict[str, Any] = {}
    sources: Annotated[dict[str, Source], Field(min_length=1), BeforeValidator(_tables)]
    noise: Annotated[dict[str, Noise], Field(min_length=1)] = {AS_GIVEN: Noise(label="")}
    methods: Annotated[dict[str, Method], Field(min_length=1), BeforeValidator(_tables)]
    overrides: list[Override] = []
    table: TableOptions = TableOptions()
    search: Search | None = None
    tensorboard: bool = False
    slurm: dict[str, str | int | bool] = {}


def read_grid(path: Path) -> Grid:
    try:
        return Grid(**read_toml(path))
    except ValidationError as error:
        raise InputError(f"{path}, {explain(error, Grid)}") from error


def explain(error: ValidationError, root: type[Section]) -> str:
    """The first problem, with its place. A misspelt key comes first, as it may explain others."""
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{place}: this is missing. Add it."
    if problem["type"] != "extra_forbidden":
        return f"{place}: {problem['msg'].removeprefix('Value error, ')}."
    section = root
    if len(problem["loc"]) > 1:
        kind: Any = root.model_fields[str(problem["loc"][0])].annotation
        section = [each for each in get_args(kind) or [kind] if each is not type(None)][-1]
    return f"{place}: {unknown('key', str(problem['loc'][-1]), section.model_fields)}"


def unknown(what: str, name: str, known: Mapping[str, Any] | list[str]) -> str:
    if near := difflib.get_close_matches(name, known, n=1):
        return f"there is no {what} {name!r}. Did you mean {near[0]!r}?"
    return f"there is no {what} {name!r}. Choose from {', '.join(known)}."
