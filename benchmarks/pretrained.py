"""The methods on a fine-tuned pretrained network, against the same network's frozen features.

A variant is a method with any settings, such as `ularef,lr=1e-3`. `frozen,METHOD` trains on the
frozen features instead.
"""

import argparse
import itertools
import tempfile
import time
import tomllib
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks import parallel
from benchmarks.common import Table, with_error
from benchmarks.runs import corrupted
from lnltk.artifacts import Dataset, Split
from lnltk.hub_names import TIMM
from lnltk.models.own import permit
from lnltk.sources import SourceOptions
from lnltk.stages.embed import embed
from lnltk.stages.ingest import open_dataset, read_dataset
from lnltk.stages.session import Session
from lnltk.training.predictor import Predictor

IMAGE_MODEL, TEXT_MODEL = "timm/resnet18.a1_in1k", "sentence-transformers/all-MiniLM-L6-v2"
IMAGE_VARIANTS = ["ularef", "ce", "frozen,posterior", "frozen,ularef"]
TEXT_VARIANTS = ["dividemix", "unbiased", "ularef", "ce", "frozen,posterior"]
_VALIDATION_ROWS = 2000
_TEXT_TEST_FRACTION = 0.2


@dataclass(frozen=True)
class Cell:
    variant: str
    source: Path
    seed: int


@cache
def whole(source: Path) -> Dataset:
    return open_dataset(source)


def image_rows(cell: Cell, flags: argparse.Namespace) -> Dataset:
    """Random training rows under noise. To validate, others stand in for the test rows."""
    clean = whole(cell.source)
    order = np.random.default_rng(cell.seed).permutation(clean.train_rows)
    held_out = order[-_VALIDATION_ROWS:] if flags.validate else clean.rows(Split.TEST)
    splits = clean.splits.copy()
    splits[held_out] = Split.TEST
    kept = replace(clean, splits=splits).take(np.union1d(order[: flags.rows or 2000], held_out))
    return corrupted(kept, cell.seed, noise="symmetric", rate=flags.rate)


def text_rows(cell: Cell, flags: argparse.Namespace) -> Dataset:
    """The columns are id, text, label and true. The last only scores the test rows."""
    options = SourceOptions(label="label", truth="true", id="id")
    dataset = read_dataset(cell.source, options, 0, _TEXT_TEST_FRACTION, cell.seed)
    return dataset.take(np.arange(min(flags.rows or len(dataset.ids), len(dataset.ids))))


def measure(flags: argparse.Namespace, cell: Cell) -> tuple[float, float]:
    """The last epoch's accuracy, and the seconds that the run took."""
    is_images = cell.source.suffix == ".npz"
    dataset = (image_rows if is_images else text_rows)(cell, flags)
    arch = flags.arch or (IMAGE_MODEL if is_images else TEXT_MODEL)
    method, *changes = cell.variant.removeprefix("frozen,").split(",")
    settings, start = tomllib.loads("\n".join(changes)), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        if cell.variant.startswith("frozen,"):
            size, features = (flags.size if is_images else None), Path(folder, "features.h5")
            embed(
                dataset, features, encoder=arch.removeprefix(TIMM), size=size, device=flags.device
            )
            dataset = Dataset.load(features)
        else:
            permit(arch)
            shared = {"arch": arch, "epochs": flags.epochs or (8 if is_images else None)}
            shared |= {"image_size": flags.size} if is_images else {}
            settings = {key: value for key, value in shared.items() if value} | settings
        # Scoring every epoch on the test rows would cost more than the training.
        session = Session.unrecorded(dataset, method, settings, cell.seed, flags.device)
        session.train()
        rows = dataset.rows(Split.TEST)
        logits = Predictor(session.checkpoint("train"), flags.device).logits(dataset, rows)
        right = logits.argmax(dim=1).numpy() == dataset.reference_labels()[rows]
    return float(right.mean()), time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, help="an .npz of images, or text .csv's")
    parser.add_argument("--variants", nargs="+")
    parser.add_argument("--arch")
    parser.add_argument("--epochs", type=int, help="8 for images, and the default for texts")
    parser.add_argument("--rows", type=int, help="2,000 images, or every text")
    parser.add_argument("--rate", type=float, default=0.3, help="of the images' noise")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--validate", action="store_true", help="leave the test images unused")
    parallel.add_flags(parser, seeds=3)
    flags = parser.parse_args()
    is_images = flags.sources[0].suffix == ".npz"
    variants = flags.variants or (IMAGE_VARIANTS if is_images else TEXT_VARIANTS)
    cells = [Cell(*each) for each in itertools.product(variants, flags.sources, range(flags.seeds))]
    results, table = parallel.run_cells(partial(measure, flags), cells, flags.jobs), Table()
    for variant in variants:
        row, seconds = {"Variant": f"`{variant}`"}, 0.0
        for source in flags.sources:
            scores, times = zip(*itertools.islice(results, flags.seeds), strict=True)
            row[source.stem], seconds = with_error(scores), seconds + np.mean(times)
        table.add(row | {"s": f"{seconds / len(flags.sources):.0f}"})


if __name__ == "__main__":
    main()
