"""On one GPU: the device tests, the fast recipe, the encoders, fine-tuning and the papers' recipes.

The steps run in turn, with the most informative first. Each is cut off at its limit, which is under
ten minutes, and the figures are written as they come.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from benchmarks.runs import corrupted
from lnltk.files import to_json, write_text
from lnltk.recipes import load_recipe
from lnltk.stages.ingest import open_dataset
from lnltk.stages.session import Session

_RECIPES = {"ularef-cifar10-symmetric50": "symmetric", "unbiased-cifar10-uniform50": "uniform"}
_EPOCHS = 30
_SECONDS = {
    "tests": 420,
    "fast": 240,
    "encoders": 180,
    "audit": 180,
    "pretrained": 300,
    "fine-tune": 300,
    "speed": 300,
    "recipes": 540,
}


def begin(data: str, recipe: str, device: str) -> None:
    """Train the first epochs of the recipe as it stands, and print a line for each."""
    dataset = corrupted(open_dataset(data), noise=_RECIPES[recipe], rate=0.5)
    chosen, start = load_recipe(recipe), time.perf_counter()
    session = Session.start(dataset, chosen.pop("method"), chosen, 0, device)

    def report() -> None:
        row = {key: session.history[-1][key] for key in ("label_accuracy", "test_accuracy")}
        print(json.dumps(row | {"seconds": time.perf_counter() - start}), flush=True)

    session.train(_EPOCHS, report)


def _run(seconds: int, *arguments: object) -> dict[str, Any]:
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
    return {"status": status, "output": [line for line in output.splitlines() if line]}


def _by_epoch(result: dict[str, Any]) -> dict[str, Any]:
    rows = [json.loads(line) for line in result["output"]]
    keys = rows[0] if rows else ()
    return {"status": result["status"]} | {key: [row[key] for row in rows] for key in keys}


def _commands(flags: argparse.Namespace, work: str) -> dict[str, list[object]]:
    """What each step but the last gives to `python -m`."""
    data, device = flags.data, ["--device", flags.device]
    tests = ["tests/training/test_devices.py", *sorted(Path("tests").rglob("test_*_on_a_gpu.py"))]
    fast = ["--work", work, "--labels", "symmetric50", "--yardstick-rows", 0]
    methods = ["--methods", "ce", "unbiased", "ularef"]
    return {
        "tests": ["pytest", "-q", "--numprocesses", 4, *tests],
        "fast": ["benchmarks.fast", "recipe", data, *device, *fast],
        "encoders": ["benchmarks.encoder_rates", *device],
        "audit": ["benchmarks.devices"],
        "pretrained": ["benchmarks.pretrained", data, *device, "--seeds", 1],
        "fine-tune": ["benchmarks.fine_tuning", "photos", data, "--out", work],
        "speed": ["benchmarks.speed", data, *device, "--rows", flags.rows, *methods],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="CIFAR-10's pixels, as any source that needs no flags")
    parser.add_argument("--out", type=Path, default=Path("artifacts/gpu-check.json"))
    parser.add_argument("--parts", nargs="+", default=list(_SECONDS), choices=list(_SECONDS))
    parser.add_argument("--device", default="cuda", help="cpu tries the script out")
    parser.add_argument("--rows", type=int, default=10_240, help="for the speed benchmark")
    parser.add_argument("--recipe", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.recipe:
        begin(flags.data, flags.recipe, flags.device)
        return
    if not flags.data or (flags.device == "cuda" and not torch.cuda.is_available()):
        parser.error("this needs a CUDA GPU and CIFAR-10: make gpu-check DATA=cifar10.npz")
    name = torch.cuda.get_device_name() if flags.device == "cuda" else flags.device
    results = {}

    def record(key: str, result: dict[str, Any]) -> None:
        results[key] = result
        write_text(flags.out, to_json({"device": name, "torch": torch.__version__} | results))

    with tempfile.TemporaryDirectory() as work:
        for step, words in _commands(flags, work).items():
            if step in flags.parts:
                record(step, _run(_SECONDS[step], *words))
    if "recipes" in flags.parts:
        again = _SECONDS["recipes"], "benchmarks.gpu_check", flags.data, "--device", flags.device
        with ThreadPoolExecutor() as pool:
            begun = {each: pool.submit(_run, *again, "--recipe", each) for each in _RECIPES}
            for recipe, future in begun.items():
                record(recipe, _by_epoch(future.result()))
    print(f"Wrote {flags.out}")
    if any(result["status"] != "passed" for result in results.values()):
        sys.exit(1)


if __name__ == "__main__":
    main()
