"""Each stage's time and memory at one and ten times the size, on synthetic data."""

import argparse
import io
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.common import Cost, Table, run_module
from lnltk.stages.ingest import open_dataset
from lnltk.stages.session import Session
from lnltk.training.loop import optimise

_CLASSES, _COLUMNS = 10, 384
_SIDE = 136  # 200,000 such images decode to 11.1 GB
_DISTINCT_IMAGES = 2000
_ROUND = {
    "ingest": "ingest {source} -o {0}/clean.h5",
    "corrupt": "corrupt {0}/clean.h5 --noise symmetric --rate 0.4 --link -o {0}/data.h5",
    "warmup": "warmup {0}/data.h5 --set warmup_epochs=1 -o {0}/warm.h5",
    "detect": "detect {0}/data.h5 --model {0}/warm.h5 -o {0}/mask.h5",
    "enhance": "enhance {0}/data.h5 --model {0}/warm.h5 --mask {0}/mask.h5 -o {0}/g.h5",
    "refine": "refine {0}/data.h5 --model {0}/warm.h5 --mask {0}/mask.h5 --enhanced {0}/g.h5 "
    "-o {0}/labels.h5",
    "train": "train {0}/data.h5 --from {0}/warm.h5 --labels {0}/labels.h5 --until 2 -o {0}/f.h5",
    "evaluate": "evaluate {0}/data.h5 {0}/f.h5",
}


def make_features(folder: Path, rows: int) -> Path:
    rng = np.random.default_rng(0)
    labels = rng.integers(_CLASSES, size=rows + rows // 10)
    features = rng.standard_normal((len(labels), _COLUMNS), np.float32)
    features[np.arange(len(labels)), labels] += 4
    train = {"x_train": features[:rows], "y_train": labels[:rows]}
    np.savez(folder / "source.npz", **train, x_test=features[rows:], y_test=labels[rows:])
    return folder / "source.npz"


def make_images(folder: Path, rows: int) -> Path:
    """A folder of JPEG files: smooth blotches around a pattern for each class."""
    rng = np.random.default_rng(0)
    patterns, files = rng.uniform(64, 192, (_CLASSES, 8, 8, 3)), []
    for number in range(_DISTINCT_IMAGES):
        pixels = (patterns[number % _CLASSES] + rng.normal(0, 80, (8, 8, 3))).clip(0, 255)
        image = Image.fromarray(pixels.astype(np.uint8)).resize((_SIDE, _SIDE))
        image.save(file := io.BytesIO(), "JPEG")
        files.append(file.getvalue())
    for split, label in itertools.product(("train", "test"), range(_CLASSES)):
        (place := folder / "source" / split / str(label)).mkdir(parents=True)
        for number in range(label, rows if split == "train" else rows // 10, _CLASSES):
            # Decoders ignore what follows the image, and it keeps the files from being duplicates.
            (place / f"{number}.jpg").write_bytes(
                files[number % len(files)] + f"{split}{number}".encode()
            )
    return folder / "source"


def one_round(kind: str, rows: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        source = (make_images if kind == "images" else make_features)(Path(folder), rows)
        return {
            stage: run_module("lnltk", *(w.format(folder, source=source) for w in words.split()))
            for stage, words in _ROUND.items()
        }


def growth(kind: str, rows: int) -> None:
    small, large, table = one_round(kind, rows), one_round(kind, 10 * rows), Table()
    for stage in _ROUND:
        seconds = small[stage].seconds, large[stage].seconds
        table.add(
            {
                "Stage": f"`{stage}`",
                f"{rows:,} rows, s": seconds[0],
                f"{10 * rows:,} rows, s": seconds[1],
                "Growth": seconds[1] / seconds[0],
                "Peak GB": f"{small[stage].peak_gb:.2f} → {large[stage].peak_gb:.2f}",
            }
        )


def streaming(steps: int, batch_size: int) -> None:
    """PreActResNet-18 at 32 px. The two take turns, so that a drift in speed hits both."""
    with tempfile.TemporaryDirectory() as folder:
        dataset = open_dataset(make_images(Path(folder), 5000))
    chosen = {"arch": "preact-resnet18", "batch_size": batch_size}
    methods = [Session.start(dataset, "ce", chosen, 0, "auto").method for _ in range(2)]
    methods[1].run.inputs.is_resident = False
    seconds = np.zeros(2)
    for turn, length in enumerate([2, *[steps // 4] * 4]):
        for side, method in enumerate(methods):
            start = time.perf_counter()
            optimise(method.phase(method.loss, method.run.batches(steps=length)), method.run, 1)
            seconds[side] += (time.perf_counter() - start) * (turn > 0)
    row = {"Steps": steps, "Resident, s": seconds[0], "Streamed, s": seconds[1]}
    Table().add(
        row | {"Speed": f"{seconds[0] / seconds[1]:.0%}", "Threads": torch.get_num_threads()}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["features", "images", "streaming"])
    parser.add_argument("--rows", type=int, help="the smaller size")
    parser.add_argument("--batch-size", type=int, default=32, help="for streaming")
    flags = parser.parse_args()
    if flags.part == "streaming":
        streaming(200, flags.batch_size)
    else:
        growth(flags.part, flags.rows or (20_000 if flags.part == "images" else 50_000))


if __name__ == "__main__":
    main()
