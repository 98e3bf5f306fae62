"""The practitioner's commands: audit, review, apply and predict."""

import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lnltk.cli.options import Allowed, ArchAgain, Device, Seed, SplitSeed
from lnltk.cli.show import show
from lnltk.cli.source_flags import Source, TestFraction, ValFraction, source_flags
from lnltk.cli.sources import Encoder, Size
from lnltk.errors import InputError
from lnltk.sources.options import SPELLING_OPTIONS

if TYPE_CHECKING:
    from lnltk.auditing.result import Audit

commands = typer.Typer()

_WIDEST_TEXT = 100
Batch = Annotated[int, typer.Option(metavar="N", help="How many rows to draw for checking.")]


class Flagged(StrEnum):
    ACCEPT = "accept"
    DROP = "drop"


@commands.command(rich_help_panel="Your own data")
@source_flags()
def audit(
    source: Source,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the results.")
    ],
    reference: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Judge a new batch with this audit's rows and checks."),
    ] = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Also judge the validation and test labels.")
    ] = False,
    batch: Batch = 25,
    fail_above: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="Exit with status 3 unless drawn checks show the noise rate to be under this.",
        ),
    ] = None,
    fail_above_visible: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="Exit with status 3 if a larger share of the labels looks wrong in the data.",
        ),
    ] = None,
    val_fraction: ValFraction = 0,
    test_fraction: TestFraction = 0,
    encoder: Encoder = None,
    size: Size = None,
    text_encoder: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The model for text, or none for plain word features."),
    ] = None,
    fine_tune: Annotated[
        bool | None,
        typer.Option(
            help="Also train the model's text or image encoder. The folder remembers this.",
            show_default=False,
        ),
    ] = None,
    seed: Seed = 0,
    split_seed: SplitSeed = None,
    device: Device = "auto",
    **options: Any,
) -> None:
    """Find the wrong labels in a table, a folder of images or arrays, and train a model."""
    from lnltk.auditing.audit import audit
    from lnltk.auditing.findings.gates import failure_above, failure_above_visible

    limits = {"--fail-above": fail_above, "--fail-above-visible": fail_above_visible}
    for flag, limit in limits.items():
        if limit is not None and not 0 <= limit < 1:
            raise InputError(f"{flag} {limit:g}: give a share below 1, such as 0.05 for 5%.")
    result = audit(
        source,
        out=out,
        reference=reference,
        held_out=held_out,
        batch=batch,
        val_fraction=val_fraction,
        test_fraction=test_fraction,
        encoder=encoder,
        text_encoder=text_encoder,
        size=size,
        fine_tune=fine_tune,
        seed=seed,
        split_seed=split_seed,
        device=device,
        **options,
    )
    if result is None:  # under torchrun, this process only helped to embed
        return
    if result.columns:
        _print_roles(result.columns)
    _print_wrapped(result.verdict.headline)
    for sentence in result.verdict.details:
        _print_wrapped(sentence, "  - ")
    print("\nNext:")
    show({f"  {step}": how for step, how in _next_steps(result, source, out).items()})
    gates = zip((failure_above, failure_above_visible), limits.values(), strict=True)
    failures = [gate(result.summary, limit) for gate, limit in gates if limit is not None]
    for failure in filter(None, failures):
        print(f"failed: {failure}", file=sys.stderr)
    if any(failures):
        raise typer.Exit(3)


def _print_roles(columns: dict[str, str]) -> None:
    by_role: dict[str, list[str]] = {}
    for name, role in columns.items():
        by_role.setdefault(role, []).append(name)
    print("Columns:")
    width = max(len(role.partition(":")[0]) for role in by_role)
    for role in sorted(by_role, key=lambda role: (role not in ("label", "vote"), ":" in role)):
        kind, colon, why = role.partition(":")
        _print_wrapped(", ".join(by_role[role]) + colon + why, f"  {kind:<{width}}  ")
    print()


def _print_wrapped(text: str, lead: str = "") -> None:
    from lnltk.sources.findings import printable

    width = max(40, min(shutil.get_terminal_size((_WIDEST_TEXT, 0)).columns, _WIDEST_TEXT))
    indents: dict[str, Any] = {"initial_indent": lead, "subsequent_indent": " " * len(lead)}
    print(textwrap.fill(printable(text), width, break_on_hyphens=False, **indents))


def _next_steps(result: "Audit", source: str, out: Path) -> dict[str, str]:
    from lnltk.sources.kinds import copy_name

    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    review, steps = str(out / "review.csv"), {"Read": str(out / "report.html")}
    steps["Check"] = join(["lnltk", "review", str(out)])
    steps["or"] = f"in {review}, decide the rows that have a `next`, and audit again"
    if copy := copy_name(source):
        steps["Apply"] = join(["lnltk", "apply", source, review, "-o", copy])
    if result.model is not None and result.summary["trustworthy"]:
        model = str(out / "model.h5")
        steps["Predict"] = join(["lnltk", "predict", model, "NEW_DATA", "-o", "predictions.csv"])
    return steps


@commands.command(rich_help_panel="Your own data")
def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An audit's folder.")],
    port: Annotated[int, typer.Option(metavar="N", help="The port; 0 for any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    batch: Batch = 25,
    source: Annotated[
        Path | None, typer.Option(help="What was audited, if it has moved since.")
    ] = None,
) -> None:
    """Check rows in a browser, learn from each answer, and write the corrected copy."""
    from lnltk.auditing.server.serve import review

    review(folder, port=port, browser=browser, batch=batch, source=source)


@commands.command(rich_help_panel="Your own data")
@source_flags()
def apply(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="What was audited.")],
    review: Annotated[Path, typer.Argument(metavar="REVIEW", help="The filled-in review file.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The corrected copy to write.")],
    flagged: Annotated[
        Flagged | None,
        typer.Option(help="Decide so for every flagged training row that has no decision."),
    ] = None,
    new_classes: Annotated[
        bool, typer.Option("--new-classes", help="Allow new labels that are not yet classes.")
    ] = False,
    **options: Any,
) -> None:
    """Write a corrected copy of a source, and a log of the changes.

    The flags for reading the source are needed only if the review file has left its folder.
    """
    from lnltk.auditing.apply import apply

    action: Any = flagged and flagged.value
    show(apply(source, review, out, flagged=action, new_classes=new_classes, **options))


@commands.command(rich_help_panel="Your own data")
@source_flags("id", "root", "skip_bad_images", *SPELLING_OPTIONS)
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
    arch: ArchAgain = None,
    encoder: Allowed = None,
    text_encoder: Allowed = None,
    device: Device = "auto",
    **options: Any,
) -> None:
    """Label new rows or images with a trained model."""
    from lnltk.stages.predict import predict

    predictions = predict(
        model,
        source,
        out,
        all_classes=all_classes,
        arch=arch,
        encoder=encoder,
        text_encoder=text_encoder,
        device=device,
        **options,
    )
    show(
        {"rows": len(predictions), "labels": predictions["label"].value_counts().head(20).to_dict()}
    )
