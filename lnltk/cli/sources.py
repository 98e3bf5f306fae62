"""The commands that read a user's raw data."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from lnltk.cli.options import Data, Device, Out, Seed
from lnltk.cli.show import show
from lnltk.cli.source_flags import SPELLING_FLAGS, Source, TestFraction, ValFraction, source_flags

commands = typer.Typer()

Encoder = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A timm model (DINOv2-small by default); for text, a sentence-transformers one.",
    ),
]
Size = Annotated[
    int | None,
    typer.Option(
        metavar="PX", help="The encoder's image size. Default: 224, or 168 if they are small."
    ),
]


class Verdict(StrEnum):
    ACCEPT = "accept"
    DROP = "drop"


@commands.command(rich_help_panel="Stages")
@source_flags()
def ingest(
    source: Source,
    out: Out,
    val_fraction: ValFraction = 0,
    test_fraction: TestFraction = 0,
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Read a source into a dataset artifact."""
    from lnltk.stages.ingest import ingest

    fractions = {"val_fraction": val_fraction, "test_fraction": test_fraction}
    show(ingest(source, out, **fractions, seed=seed, **options))


@commands.command(rich_help_panel="Stages")
def embed(
    data: Data,
    out: Out,
    encoder: Encoder = None,
    size: Size = None,
    text_encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model for text that is beside images.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Turn images and text into the features of a frozen pretrained encoder."""
    from lnltk.stages.embed import embed

    show(embed(data, out, encoder=encoder, text_encoder=text_encoder, size=size, device=device))


@commands.command(rich_help_panel="Your own data")
@source_flags()
def apply(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="What was audited.")],
    review: Annotated[Path, typer.Argument(metavar="REVIEW", help="The filled-in review file.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The corrected copy to write.")],
    flagged: Annotated[
        Verdict | None, typer.Option(help="Decide so for every flagged row that has no decision.")
    ] = None,
    new_classes: Annotated[
        bool, typer.Option("--new-classes", help="Allow new labels that are not yet classes.")
    ] = False,
    **options: Any,
) -> None:
    """Write a corrected copy of a source, and a log of the changes.

    The flags for reading the source are needed only if the review file has left its folder.
    """
    from lnltk.stages.apply import apply

    show(apply(source, review, out, flagged=flagged, new_classes=new_classes, **options))


@commands.command(rich_help_panel="Your own data")
@source_flags("id", "root", "skip_bad_images", *SPELLING_FLAGS)
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A checkpoint.")],
    source: Annotated[
        str,
        typer.Argument(metavar="SOURCE", help="A table, images, an .npz file or a dataset."),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The .csv or .parquet file to write.")],
    all_classes: Annotated[
        bool, typer.Option("--all-classes", help="Add each class's probability.")
    ] = False,
    device: Device = "auto",
    **options: Any,
) -> None:
    """Label new rows or images with a trained model."""
    from lnltk.stages.predict import predict

    predictions = predict(model, source, out, all_classes=all_classes, device=device, **options)
    show(
        {"rows": len(predictions), "labels": predictions["label"].value_counts().head(20).to_dict()}
    )
