"""The commands that read a user's raw data."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lnltk.cli.options import Out, Seed
from lnltk.cli.show import show

commands = typer.Typer()


class MinusOne(StrEnum):
    CLASS = "class"
    UNLABELLED = "unlabelled"


@commands.command(rich_help_panel="Stages")
def ingest(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A named set or a file.")],
    out: Out,
    val_fraction: Annotated[float, typer.Option(help="Share of training rows to validate on.")] = 0,
    test_fraction: Annotated[float, typer.Option(help="Share of training rows to test on.")] = 0,
    root: Annotated[Path | None, typer.Option(help="Where a named set's files are or go.")] = None,
    minus_one: Annotated[
        MinusOne | None, typer.Option(help="What -1 means among labels of just -1 and 1.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Read a source into a dataset artifact."""
    from lnltk.stages.ingest import ingest

    fractions = {"val_fraction": val_fraction, "test_fraction": test_fraction}
    show(ingest(source, out, **fractions, seed=seed, root=root, minus_one=minus_one))
