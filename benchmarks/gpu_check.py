"""The device tests, the speed benchmark and the start of two CIFAR-10 recipes, on one GPU.

Each part is cut off at its share of nine minutes. The figures are written as they come.
"""

import argparse
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.runs import corrupted
from lnltk.files import to_json, write_text
from lnltk.recipes import load_recipe
from lnltk.stages.ingest import open_dataset
from lnltk.stages.session import Session

_RECIPES = {"ularef-cifar10-symmetric50": "symmetric", "unbiased-cifar10-uniform50": "uniform"}
_WARMUP_EPOCHS = 3
_TEST_SECONDS, _SPEED_SECONDS, _RECIPE_SECONDS = 100, 220, 100


def shortened(data: str, recipe: str, device: str) -> None:
    """Train until cut off, printing each epoch. Only the warm-up differs from the recipe."""
    dataset = corrupted(open_dataset(data), noise=_RECIPES[recipe], rate=0.5)
    chosen = load_recipe(recipe) | {"warmup_epochs": _WARMUP_EPOCHS}
    if "enhance_from" in chosen:
        chosen["enhance_from"] = _WARMUP_EPOCHS + 1
    session = Session.start(dataset, chosen.pop("method"), chosen, 0, device)

    def report() -> None:
        print(json.dumps([time.perf_counter(), session.history[-1]["test_accuracy"]]), flush=True)

    session.train(after_epoch=report)


def _run(seconds: int, *arguments: object) -> tuple[str, list[str]]:
    """How `python -m` ended, and the lines that it printed."""
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            output, _ = process.communicate(timeout=seconds)
            status = "failed" if process.returncode else "passed"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output, status = process.communicate()[0], "cut off"
    print(output, flush=True)
    return status, [line for line in output.splitlines() if line]


def _recipe_figures(recipe: str, lines: list[str]) -> dict[str, Any]:
    epochs = [json.loads(line) for line in lines]
    # The first epoch after the warm-up compiles again.
    seconds = [b[0] - a[0] for a, b in itertools.pairwise(epochs[_WARMUP_EPOCHS:])]
    figures: dict[str, Any] = {"test_accuracy_by_epoch": [accuracy for _, accuracy in epochs]}
    if seconds:
        figures["median_epoch_seconds"] = median = float(np.median(seconds))
        figures["projected_minutes"] = median * load_recipe(recipe)["epochs"] / 60
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="CIFAR-10's pixels, as any source that needs no flags")
    parser.add_argument("--out", type=Path, default=Path("artifacts/gpu-check.json"))
    parser.add_argument("--device", default="cuda", help="cpu tries the script out")
    parser.add_argument("--rows", type=int, default=10_240, help="for the speed benchmark")
    parser.add_argument("--recipe", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.recipe:
        shortened(flags.data, flags.recipe, flags.device)
        return
    if not flags.data or (flags.device == "cuda" and not torch.cuda.is_available()):
        parser.error("this needs a CUDA GPU and CIFAR-10: make gpu-check DATA=cifar10.npz")
    name = torch.cuda.get_device_name() if flags.device == "cuda" else flags.device
    parts: dict[str, dict[str, Any]] = {}

    def record(part: str, status: str, **figures: Any) -> None:
        parts[part] = {"status": status if all(figures.values()) else "failed", **figures}
        write_text(flags.out, to_json({"device": name, "torch": torch.__version__} | parts))

    status, lines = _run(_TEST_SECONDS, "pytest", "-q", "tests/training/test_devices.py")
    record("device_tests", status, summary=lines[-1:])
    shared = [flags.data, "--device", flags.device]
    speed = ["benchmarks.speed", *shared, "--rows", flags.rows, "--methods", "ce", "unbiased"]
    status, lines = _run(_SPEED_SECONDS, *speed, "ularef")
    record("speed", status, table=lines)
    for recipe in _RECIPES:
        status, lines = _run(_RECIPE_SECONDS, "benchmarks.gpu_check", *shared, "--recipe", recipe)
        record(recipe, status, **_recipe_figures(recipe, lines))
    print(f"Wrote {flags.out}")
    if parts["device_tests"]["status"] != "passed" or any(
        part["status"] == "failed" for part in parts.values()
    ):
        sys.exit(1)


if __name__ == "__main__":
    main()
