"""The papers' methods on CIFAR-10's frozen features, with default settings."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import Table, run_module, with_error
from benchmarks.runs import corrupted, keeping, scored
from lnltk.artifacts import Dataset
from lnltk.stages.evaluate import evaluate
from lnltk.stages.ingest import open_dataset

SYMMETRIC = {"noise": "symmetric", "rate": 0.5}
BOTH = {"noise": "symmetric", "rate": 0.3, "partial": "uniform", "flip": 0.5}


def commands(clean: Dataset, worst: Dataset, methods: list[str]) -> None:
    """Whole `train` commands, timed from start-up to exit."""
    cases = {"symmetric 50%": corrupted(clean, **SYMMETRIC), "CIFAR-10N worst": worst}
    cases["symmetric 30%, then candidates at 0.5"] = corrupted(clean, **BOTH)
    table = Table()
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data.h5"), Path(folder, "model.h5")
        for name, dataset in cases.items():
            dataset.save(data)
            for method in methods:
                if "candidates" in name and method in ("dividemix", "unbiased"):
                    continue
                cost = run_module("lnltk", "train", data, "--method", method, "-o", model)
                accuracy = 100 * evaluate(dataset, model)["test_accuracy"]
                table.add({"Labels": name, "Method": method, "Test": accuracy, "s": cost.seconds})


def heavy_noise(clean: Dataset, seeds: int, method: str) -> None:
    table = Table()
    for seed in range(seeds):
        run = scored(corrupted(clean, seed, noise="uniform", rate=0.9), method=method, seed=seed)
        counts = np.array(run["history"][-1]["pseudo_label_counts"])
        table.add(
            {
                "Method": method,
                "Seed": seed,
                "Test": 100 * run["test_accuracy"],
                "Lowest class recall": 100 * run["test_lowest_recall"],
                "Smallest pseudo-label share": 100 * counts.min() / counts.sum(),
            }
        )


def imbalance(clean: Dataset, seeds: int) -> None:
    """Class sizes fall geometrically to a twentieth. The runs have 15 epochs, as on all rows."""
    labels, classes = clean.reference_labels()[clean.train_rows], len(clean.classes)
    kept = [clean.train_rows[labels == each] for each in range(classes)]
    kept = [rows[: round(len(rows) / 20 ** (k / (classes - 1)))] for k, rows in enumerate(kept)]
    tailed, table = keeping(clean, np.concatenate(kept)), Table()
    for rate in (0.0, 0.2, 0.5):
        sets = [corrupted(tailed, seed, noise="symmetric", rate=rate) for seed in range(seeds)]
        row = {"Symmetric noise": f"{rate:.0%}"}
        for method in ("ce", "dividemix", "unbiased"):
            options = {"method": method, "settings": {"epochs": 15}}
            runs = [scored(each, seed=seed, **options) for seed, each in enumerate(sets)]
            row[method] = with_error([run["test_balanced_accuracy"] for run in runs])
        table.add(row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["commands", "heavy-noise", "imbalance"])
    parser.add_argument("clean", help="an .npz file of the features, with true labels")
    parser.add_argument("--worst", help="the same, with CIFAR-10N's worst labels")
    parser.add_argument("--methods", nargs="+", default=["ce", "ularef", "dividemix", "unbiased"])
    parser.add_argument("--seeds", type=int, default=5)
    flags = parser.parse_args()
    clean = open_dataset(flags.clean)
    if flags.part == "heavy-noise":
        for method in flags.methods:
            heavy_noise(clean, flags.seeds, method)
    elif flags.part == "imbalance":
        imbalance(clean, flags.seeds)
    elif flags.worst is None:
        parser.error(f"{flags.part} needs --worst")
    else:
        commands(clean, open_dataset(flags.worst), flags.methods)


if __name__ == "__main__":
    main()
