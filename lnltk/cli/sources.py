"""The commands that read a user's raw data."""

from typing import Annotated, Any

import typer

from lnltk.cli.options import Choice, Data, Device, Out, Seed, SplitSeed
from lnltk.cli.show import show
from lnltk.cli.source_flags import Source, TestFraction, ValFraction, source_flags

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


@commands.command(rich_help_panel="Stages")
@source_flags()
def ingest(
    source: Source,
    out: Out,
    val_fraction: ValFraction = 0,
    test_fraction: TestFraction = 0,
    train_rows: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only N random training rows.")
    ] = None,
    seed: Seed = 0,
    split_seed: SplitSeed = None,
    split_by: Annotated[
        Choice, typer.Option(help="lnltk, or torch for the split of torch's random_split.")
    ] = "lnltk",
    **options: Any,
) -> None:
    """Read a source into a dataset artifact."""
    from lnltk.stages.ingest import ingest

    show(
        ingest(
            source,
            out,
            val_fraction=val_fraction,
            test_fraction=test_fraction,
            train_rows=train_rows,
            seed=seed,
            split_seed=split_seed,
            split_by=split_by,
            **options,
        )
    )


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
