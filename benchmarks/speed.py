"""One epoch of each method's CIFAR-10 recipe, beside plain PyTorch. Each side is a process."""

import argparse
import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from unittest import mock

import numpy as np
import torch

from benchmarks.common import Table, run_module
from benchmarks.runs import corrupted
from lnltk.artifacts import Dataset
from lnltk.methods import find_method
from lnltk.recipes import load_recipe
from lnltk.stages.ingest import open_dataset
from lnltk.stages.session import Session
from lnltk.training import batches

RECIPES = {
    "ce": "ce-cifar10-symmetric50",
    "ularef": "ularef-cifar10-symmetric50",
    "dividemix": "dividemix-cifar10-uniform50",
    "unbiased": "unbiased-cifar10-uniform50",
}


def compare(data: str, rows: int, device: str, methods: Sequence[str]) -> list[Mapping[str, Any]]:
    table = Table()
    for method in methods:
        shared = ["benchmarks.speed", data, "--rows", rows, "--device", device, "--methods", method]
        ours = run_module(*shared, "--side", "lnltk")
        own = json.loads(ours.output)
        plain = run_module(*shared, "--side", "plain", "--reliable-rows", own["reliable_rows"])
        other = json.loads(plain.output)
        table.add(
            {
                "Method": f"`{method}`",
                "Epoch, s": own["seconds"],
                "Plain PyTorch, s": other["seconds"],
                "Ratio": other["seconds"] / own["seconds"],
                "Augmentation": f"{own['augmenting'] / own['seconds']:.1%}",
                "Peak, GB": own.get("gpu_gb", ours.peak_gb),
                "Plain peak, GB": other.get("gpu_gb", plain.peak_gb),
            }
        )
    return table.rows


def _chosen(method: str) -> dict[str, Any]:
    """The recipe, with its warm-up cut so that the second epoch is a usual one."""
    chosen = load_recipe(RECIPES[method]) | {"warmup_epochs": 1}
    del chosen["method"]
    return chosen | ({"enhance_from": 2} if method == "ularef" else {})


def _timed(epoch: Callable[[], None], device: str) -> dict[str, float]:
    """On a GPU, compilation and autotuning get an untimed epoch."""
    if device != "cpu":
        epoch()
        torch.cuda.synchronize()
    start = time.perf_counter()
    epoch()
    if device == "cpu":
        return {"seconds": time.perf_counter() - start}
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "gpu_gb": torch.cuda.max_memory_allocated() / 1e9}


def _lnltk_side(dataset: Dataset, method: str, device: str) -> dict[str, float]:
    session = Session.start(dataset, method, _chosen(method), 0, device)
    session.train(1)
    make_view, spent = batches.make_view, []

    def timed_view(*arguments: Any) -> torch.Tensor:
        start = time.perf_counter()
        view = make_view(*arguments)
        spent.append(time.perf_counter() - start)
        return view

    def epoch() -> None:
        spent.clear()
        session.train(session.epoch + 1)

    with mock.patch.object(batches, "make_view", timed_view):
        cost = _timed(epoch, device)
    reliable_rows = session.history[-1].get("reliable_rows", 0)
    return cost | {"augmenting": sum(spent), "reliable_rows": reliable_rows}


def _plain_side(dataset: Dataset, method: str, device: str, reliable_rows: int) -> dict[str, float]:
    from benchmarks.plain_pytorch import PlainRun

    method_type = find_method(method)
    settings = method_type.settings_type.checked(_chosen(method))
    images, labels = np.asarray(dataset.images), dataset.annotation.labels()
    run = PlainRun(images, labels, settings, device, len(method_type.predictors))
    run.ce()
    return _timed(lambda: getattr(run, method)(reliable_rows), device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="CIFAR-10's pixels, as any source that needs no flags")
    parser.add_argument("--rows", type=int, default=1024)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--methods", nargs="+", default=list(RECIPES), choices=list(RECIPES))
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--reliable-rows", type=int, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.side is None:
        compare(flags.data, flags.rows, flags.device, flags.methods)
        return
    whole = open_dataset(flags.data)
    dataset = corrupted(whole.take(whole.train_rows[: flags.rows]), noise="uniform", rate=0.5)
    del whole
    if flags.side == "lnltk":
        cost = _lnltk_side(dataset, flags.methods[0], flags.device)
    else:
        cost = _plain_side(dataset, flags.methods[0], flags.device, flags.reliable_rows)
    print(json.dumps(cost))


if __name__ == "__main__":
    main()
