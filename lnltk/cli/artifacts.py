"""The commands that look into an artifact."""

from pathlib import Path
from typing import Annotated

import typer

from lnltk.cli.options import Allowed, ArchAgain, Out
from lnltk.cli.show import show, show_rows
from lnltk.files import to_json

commands = typer.Typer()
_LAST_EPOCHS = 5


@commands.command(rich_help_panel="Artifacts")
def inspect(
    artifact: Annotated[Path, typer.Argument(help="An artifact of any kind.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print all of it, as JSON.")] = False,
) -> None:
    """Show what an artifact holds and how it was made."""
    from lnltk.stages.inspect import inspect

    description = inspect(artifact)
    if as_json:
        print(to_json(description), end="")
        return
    history = description.pop("history", [])[-_LAST_EPOCHS:]
    show(description)
    if history:
        print("\nThe last epochs (--json has them all)")
        shown = (
            "epoch",
            "loss",
            "label_accuracy",
            "reliable_rows",
            "val_accuracy",
            "test_accuracy",
        )
        show_rows([{key: row[key] for key in shown if key in row} for row in history])


@commands.command(rich_help_panel="Artifacts")
def export(
    artifact: Annotated[Path, typer.Argument(help="A mask, labels or a checkpoint.")],
    out: Out,
    arch: ArchAgain = None,
    encoder: Allowed = None,
    text_encoder: Allowed = None,
) -> None:
    """Write a mask or labels as a table, or a model as .onnx, .pt2, .pt or .safetensors."""
    from lnltk.stages.export import export

    show(export(artifact, out, arch=arch, encoder=encoder, text_encoder=text_encoder))
