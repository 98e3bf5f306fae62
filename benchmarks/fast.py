"""`fastnet` from scratch on all of CIFAR-10: the fast recipe, and the papers' methods.

Each run is a whole `lnltk train` command in --work, so a stopped benchmark goes on where it was.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.common import Table, run_module, with_error
from benchmarks.runs import corrupted
from lnltk.artifacts import Checkpoint, Dataset
from lnltk.files import to_json, write_text
from lnltk.stages.ingest import open_dataset

METHODS = {
    "ce": ["--method", "ce"],
    "relabel": ["--method", "relabel"],
    "ularef": ["--method", "ularef"],
    "ularef-unenhanced": ["--method", "ularef", "--set", "enhanced_share=0"],
    "dividemix": ["--method", "dividemix", "--set", "warmup_epochs=10"],
    "unbiased": ["--method", "unbiased", "--set", "warmup_epochs=10"],
}
LABELS = ["symmetric50", "worst", "clean"]
_SHARED = ["--arch", "fastnet", "--epochs", 20, "--set", "mirror=true"]


def labelled(flags: argparse.Namespace, labels: str, seed: int) -> Dataset:
    dataset = open_dataset(flags.worst if labels == "worst" else flags.data)
    if labels == "symmetric50":
        return corrupted(dataset, seed, noise="symmetric", rate=0.5)
    return dataset


def trained(flags: argparse.Namespace, name: str, dataset: Dataset, *words: object) -> Any:
    """The last epoch's row of the history, and the command's `seconds`."""
    data, model, result = (flags.work / f"{name}.{end}" for end in ("data.h5", "h5", "json"))
    if not result.exists():
        dataset.save(data)
        cost = run_module("lnltk", "train", data, "-o", model, "--device", flags.device, *words)
        write_text(result, to_json(Checkpoint.load(model).history[-1] | {"seconds": cost.seconds}))
        data.unlink()
    return json.loads(result.read_text(encoding="utf-8"))


def yardstick(flags: argparse.Namespace) -> float:
    """Seconds for an epoch of `ce` with PreActResNet-18: its steps on some rows, scaled up."""
    words = ["--rows", flags.yardstick_rows, "--device", flags.device, "--methods", "ce"]
    timed = json.loads(run_module("benchmarks.speed", flags.data, *words, "--side", "lnltk").output)
    return timed["seconds"] * len(open_dataset(flags.data).train_rows) / flags.yardstick_rows


def summary(runs: list[dict[str, Any]]) -> dict[str, Any]:
    labels = [run["label_accuracy"] for run in runs if "label_accuracy" in run]
    return {
        "Test": with_error([run["test_accuracy"] for run in runs]),
        "Labels right": with_error(labels) if labels else "",
        "Seconds": sum(run["seconds"] for run in runs) / len(runs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["recipe", "methods"])
    parser.add_argument("data", help="CIFAR-10's pixels, as any source that needs no flags")
    parser.add_argument("--worst", help="the same, with CIFAR-10N's worst labels")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the runs")
    parser.add_argument("--labels", nargs="+", default=LABELS, choices=LABELS)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=list(METHODS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--yardstick-rows", type=int, default=2560, help="0 for no yardstick")
    flags = parser.parse_args()
    if flags.part == "recipe" and "worst" in flags.labels and not flags.worst:
        parser.error("give --worst, or leave it out of --labels")
    flags.work.mkdir(parents=True, exist_ok=True)
    table = Table()

    def runs(name: str, labels: str, *words: object) -> dict[str, Any]:
        return summary(
            [
                trained(flags, f"{name}-{s}", labelled(flags, labels, s), *words, "--seed", s)
                for s in flags.seeds
            ]
        )

    if flags.part == "methods":
        for name in flags.methods:
            table.add({"Method": name} | runs(name, "symmetric50", *_SHARED, *METHODS[name]))
        return
    if epoch := flags.yardstick_rows and yardstick(flags):
        print(f"An epoch of PreActResNet-18 takes {epoch:.0f} s.")
    for labels in flags.labels:
        row = {"Labels": labels} | runs(f"fast-{labels}", labels, "--recipe", "fast-cifar10")
        table.add(row | ({"In PreActResNet-18 epochs": row["Seconds"] / epoch} if epoch else {}))


if __name__ == "__main__":
    main()
