"""The commands of the chain, from `corrupt` to `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from lnltk.cli.options import (
    Allowed,
    Arch,
    ArchAgain,
    Assignments,
    Choice,
    Data,
    Device,
    Epochs,
    MethodAgain,
    Model,
    Out,
    Recipe,
    Seed,
    SeedOrStored,
    TensorBoard,
    Until,
    parse_settings,
)
from lnltk.cli.show import show, show_rows
from lnltk.cli.source_flags import source_flags
from lnltk.files import to_json
from lnltk.sources.options import SPELLING_OPTIONS

commands = typer.Typer()
stage = commands.command(rich_help_panel="Stages")


@stage
def corrupt(
    data: Data,
    out: Out,
    noise: Annotated[
        Choice | None, Option(help="symmetric, uniform, asymmetric, instance or part-dependent.")
    ] = None,
    rate: Annotated[
        float | None, Option(help="The share of labels that --noise draws anew.")
    ] = None,
    partial: Annotated[Choice | None, Option(help="Candidate sets: uniform or instance.")] = None,
    flip: Annotated[
        float | None, Option(help="The probability that a wrong class joins a set.")
    ] = None,
    map: Annotated[
        str | None,
        Option(
            help="Asymmetric flips: next, cifar10, cifar100-blocks, "
            "cifar100-superclasses, or pairs like cat:dog,dog:cat."
        ),
    ] = None,
    oracle: Annotated[Path | None, Option(help="The model that the instance kinds follow.")] = None,
    long_tail: Annotated[
        float | None, Option(metavar="RATIO", help="Thin the classes, the last by this factor.")
    ] = None,
    open_set: Annotated[
        str | None,
        Option(metavar="SOURCE", help="Rows of other classes, to put in under wrong labels."),
    ] = None,
    open_rate: Annotated[
        float | None, Option(help="The share of rows that --open-set replaces.")
    ] = None,
    root: Annotated[Path | None, Option(metavar="DIR", help="Where a named --open-set is.")] = None,
    arch: ArchAgain = None,
    link: Annotated[
        bool, Option("--link", help="Refer to DATA's inputs; do not copy them.")
    ] = False,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Add synthetic label noise, candidate sets, foreign rows or a long tail."""
    from lnltk.stages.corrupt import corrupt

    show(
        corrupt(
            data,
            out,
            noise=noise,
            rate=rate,
            partial=partial,
            flip=flip,
            map=map,
            oracle=oracle,
            long_tail=long_tail,
            open_set=open_set,
            open_rate=open_rate,
            root=root,
            arch=arch,
            link=link,
            seed=seed,
            device=device,
        )
    )


@stage
def warmup(
    data: Data,
    out: Out,
    method: Annotated[str | None, Option(help="The method to warm up; ularef by default.")] = None,
    arch: Arch = None,
    epochs: Epochs = None,
    until: Until = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    tensorboard: TensorBoard = None,
    device: Device = "auto",
) -> None:
    """Train a method's first epochs on the labels as given."""
    settings = parse_settings(assignments, arch=arch, epochs=epochs)
    from lnltk.stages.train import warmup

    show(
        warmup(
            data,
            out,
            method=method,
            until=until,
            recipe=recipe,
            settings=settings,
            seed=seed,
            tensorboard=tensorboard,
            device=device,
        )
    )


@stage
def detect(
    data: Data,
    out: Out,
    model: Annotated[Path | None, Option(help="The checkpoint to score with.")] = None,
    score: Annotated[
        Choice | None,
        Option(help="entropy, margin, loss or posterior; by default the method's own."),
    ] = None,
    method: MethodAgain = None,
    arch: ArchAgain = None,
    assignments: Assignments = None,
    seed: SeedOrStored = None,
    device: Device = "auto",
) -> None:
    """Divide the training rows into reliable and unreliable ones."""
    settings = parse_settings(assignments)
    from lnltk.stages.detect import detect

    show(
        detect(
            data,
            out,
            model=model,
            score=score,
            method=method,
            arch=arch,
            settings=settings,
            seed=seed,
            device=device,
        )
    )


@stage
def enhance(
    data: Data,
    out: Out,
    model: Model,
    mask: Annotated[Path, Option(help="The mask that `detect` made from that checkpoint.")],
    method: MethodAgain = None,
    arch: ArchAgain = None,
    assignments: Assignments = None,
    seed: SeedOrStored = None,
    device: Device = "auto",
) -> None:
    """Fine-tune a copy of the model to do better on the unreliable rows."""
    settings = parse_settings(assignments)
    from lnltk.stages.enhance import enhance

    show(
        enhance(
            data,
            out,
            model=model,
            mask=mask,
            method=method,
            arch=arch,
            settings=settings,
            seed=seed,
            device=device,
        )
    )


@stage
def refine(
    data: Data,
    out: Out,
    model: Model,
    mask: Annotated[Path | None, Option(help="A mask from that checkpoint.")] = None,
    enhanced: Annotated[Path | None, Option(help="The output of `enhance`.")] = None,
    debias: Annotated[bool, Option("--debias", help="Take the model's class bias out.")] = False,
    method: MethodAgain = None,
    arch: ArchAgain = None,
    assignments: Assignments = None,
    device: Device = "auto",
) -> None:
    """Write better labels, from the given ones and the model's predictions."""
    settings = parse_settings(assignments)
    from lnltk.stages.refine import refine

    results = refine(
        data,
        out,
        model=model,
        mask=mask,
        enhanced=enhanced,
        debias=debias,
        method=method,
        arch=arch,
        settings=settings,
        device=device,
    )
    shares = results.pop("class_shares", None)
    show(results)
    if shares:
        print("\nClass shares")
        show_rows(shares)


@stage
def train(
    data: Data,
    out: Out,
    method: Annotated[
        str | None, Option(help="See `lnltk methods`; by default, chosen for the data.")
    ] = None,
    start: Annotated[Path | None, Option("--from", help="A checkpoint to go on from.")] = None,
    labels: Annotated[
        Path | None, Option(help="Labels to train on; with --from, for one epoch.")
    ] = None,
    mask: Annotated[
        Path | None, Option(help="A mask to follow; with --from, for one epoch.")
    ] = None,
    arch: Arch = None,
    epochs: Epochs = None,
    until: Until = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    seed: SeedOrStored = None,
    tensorboard: TensorBoard = None,
    device: Device = "auto",
) -> None:
    """Train a model, afresh or from a checkpoint."""
    settings = parse_settings(assignments, arch=arch, epochs=epochs)
    from lnltk.stages.train import train

    show(
        train(
            data,
            out,
            method=method,
            start=start,
            labels=labels,
            mask=mask,
            until=until,
            recipe=recipe,
            settings=settings,
            seed=seed,
            tensorboard=tensorboard,
            device=device,
        )
    )


@stage
@source_flags("label", "truth", "id", "root", "skip_bad_images", *SPELLING_OPTIONS)
def evaluate(
    data: Data,
    artifact: Annotated[Path, typer.Argument(help="A checkpoint, a mask or labels.")],
    out: Annotated[Path | None, Option("--out", "-o", help="Also write the JSON here.")] = None,
    arch: ArchAgain = None,
    encoder: Allowed = None,
    text_encoder: Allowed = None,
    device: Device = "auto",
    **options: Any,
) -> None:
    """Print an artifact's metrics as JSON. A model also takes a new labelled table or folder."""
    from lnltk.stages.evaluate import evaluate

    options |= {"arch": arch, "encoder": encoder, "text_encoder": text_encoder}
    print(to_json(evaluate(data, artifact, out, device=device, **options)), end="")
