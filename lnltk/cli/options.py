"""The arguments and flags that several commands share."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lnltk.errors import InputError

Data = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A dataset artifact, or a source that needs no flags."),
]
Out = Annotated[Path, typer.Option("--out", "-o", help="The file to write.")]
if TYPE_CHECKING:
    Choice = Any
else:
    Choice = str  # one of a few words, which the command's function checks and has a type for

Seed = Annotated[int, typer.Option(min=0, help="Seeds every random draw.")]
SplitSeed = Annotated[
    int | None, typer.Option(min=0, help="Seeds the split into held-out rows. Default: --seed.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Model = Annotated[Path, typer.Option(help="The checkpoint to work from.")]
SeedOrStored = Annotated[
    int | None, typer.Option(min=0, help="Seeds every random draw: 0, or the checkpoint's seed.")
]
Arch = Annotated[
    str | None,
    typer.Option(help="linear, mlp, cnn, fastnet, a ResNet, timm or hub name, or module:factory."),
]
Allowed = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Allow fetching the model's encoder, if it is no default."),
]
ArchAgain = Annotated[
    str | None,
    typer.Option(metavar="MODULE:FACTORY", help="The model's network, if it is your own."),
]
MethodAgain = Annotated[
    str | None, typer.Option(metavar="MODULE:CLASS", help="The model's method, if it is your own.")
]
TensorBoard = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also log each epoch there, for TensorBoard.")
]
Epochs = Annotated[int | None, typer.Option(min=1, help="The length of the schedule.")]
Until = Annotated[int | None, typer.Option(min=1, help="Stop once this many epochs are done.")]
Recipe = Annotated[
    str | None, typer.Option(metavar="NAME|FILE.toml", help="Settings; see `lnltk recipes`.")
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable."),
]


def parse_settings(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """`--set` values, read as TOML where they are TOML and as text otherwise; then the flags."""
    settings: dict[str, Any] = {}
    for assignment in assignments or []:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment}: write it as key=value, such as lr=0.01.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        settings[key.replace("-", "_")] = value
    return settings | {key: value for key, value in flags.items() if value is not None}
