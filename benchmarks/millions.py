"""Time, peak memory and F1 of `audit`, `review` and `apply` on millions of synthetic rows.

python -m benchmarks.millions features 50000 2000000
python -m benchmarks.millions table 5000000

They take about eight and twenty minutes on one core, and up to 20 GB in the temporary folder.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.common import Table, f1, flipped, run_module
from lnltk.artifacts import Mask

CLASSES, FEATURES, NOISE = 10, 384, 0.2
_BLOCK_ROWS = 50_000


def write_features(path: Path, truth: np.ndarray, labels: np.ndarray) -> None:
    """Like an embedding: each class is a few overlapping clusters, in a few dozen dimensions."""
    rng = np.random.default_rng(1)
    centres, mixing = 0.55 * rng.normal(size=(CLASSES, 4, 48)), rng.normal(size=(48, FEATURES)) / 7
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(truth), FEATURES)}
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open("y_train.npy", "w", force_zip64=True) as file:
            np.save(file, labels)
        with archive.open("x_train.npy", "w", force_zip64=True) as file:
            np.lib.format.write_array_header_1_0(file, header)
            for block in np.array_split(truth, len(truth) // _BLOCK_ROWS + 1):
                hidden = centres[block, rng.integers(4, size=len(block))]
                hidden += rng.standard_normal(hidden.shape)
                rows = rng.random((len(block), FEATURES), np.float32)
                file.write((rows + np.float32(hidden) @ np.float32(mixing)).data)


def write_table(path: Path, truth: np.ndarray, labels: np.ndarray) -> None:
    """Twenty columns: an id, 14 numbers, three categories, a date and the label."""
    rng = np.random.default_rng(1)
    centres, names = rng.normal(size=(CLASSES, 14)), np.array([f"kind-{k}" for k in range(2000)])
    with path.open("wb") as file:
        for start in range(0, len(truth), _BLOCK_ROWS):
            block, given = (each[start : start + _BLOCK_ROWS] for each in (truth, labels))
            count = len(block)
            numbers = centres[block] + rng.standard_normal((count, 14))
            columns = {"id": np.char.add("A", np.arange(start, start + count).astype(str))}
            columns |= {f"x{at}": numbers[:, at].round(4) for at in range(12)}
            columns |= {
                "amount": np.exp(8 + numbers[:, 12]).round(2),
                "age": (45 + 8 * numbers[:, 13]).astype(int),
                "channel": names[(block + rng.integers(3, size=count)) % 4],
                "region": names[rng.integers(20, size=count)],
                "shop": names[rng.integers(2000, size=count)],
                "day": np.datetime64("2020-01-01") + rng.integers(1500, size=count),
                "label": np.char.add("class ", given.astype(str)),
            }
            style = csv.WriteOptions(include_header=not start, quoting_style="none")
            csv.write_csv(pa.table(columns), file, style)


def labelled(rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    truth = rng.integers(CLASSES, size=rows)
    return truth, flipped(truth, NOISE, rng)


def open_review(folder: Path) -> tuple[float, float]:
    """The seconds until the page is served, and the server's peak memory in GB."""
    command = [sys.executable, "-m", "lnltk", "review", str(folder), "--no-browser"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        if not server.stdout.readline().startswith("http"):
            raise SystemExit("The review page was not served.")
        seconds = time.perf_counter() - start
        time.sleep(2)  # until it answers to Ctrl-C itself
        server.send_signal(signal.SIGINT)
        peak = os.wait4(server.pid, 0)[2].ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure(kind: str, rows: int, folder: Path, only_audit: bool) -> dict[str, object]:
    suffix, write = (".npz", write_features) if kind == "features" else (".csv", write_table)
    source, audit = folder / f"rows{suffix}", folder / "audit"
    write(source, *(both := labelled(rows)))
    cost = run_module("lnltk", "audit", source, "-o", audit)
    figures: dict[str, object] = {
        "Rows": f"{rows:,}",
        "F1": f1(~Mask.load(audit / "mask.h5").reliable[0], both[0] != both[1]),
        "`audit`": f"{cost.seconds:.1f} s, {cost.peak_gb:.2f} GB",
        "Folder, GB": sum(each.stat().st_size for each in audit.iterdir()) / 1e9,
    }
    if only_audit:
        return figures
    figures["`review`"] = "{:.1f} s, {:.2f} GB".format(*open_review(audit))
    how = "--flagged", "accept", "-o", folder / f"copy{suffix}"
    cost = run_module("lnltk", "apply", source, audit / "review.csv", *how)
    return figures | {"`apply`": f"{cost.seconds:.1f} s, {cost.peak_gb:.2f} GB"}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=["features", "table"])
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--only-audit", action="store_true", help="without `review` and `apply`")
    flags, table = parser.parse_args(), Table()
    for rows in flags.rows:
        with tempfile.TemporaryDirectory() as folder:
            table.add(measure(flags.kind, rows, Path(folder), flags.only_audit))


if __name__ == "__main__":
    main()
