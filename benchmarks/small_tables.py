"""Finding flipped labels in tables of 150 to 2,000 rows, beside cleanlab."""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.preprocessing import StandardScaler

from benchmarks import cleanlab_side
from benchmarks.common import Table, f1
from benchmarks.runs import judged
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import read_dataset

# In the last, only the first class is mislabelled, and always as the second.
NOISES = {"False flags, clean": 0.0, "F1 at 10%": 0.1, "F1 at 30%": 0.3, "F1 at 30% one-way": 0.3}


def tables(seed: int) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    for name in ("iris", "wine", "breast_cancer", "digits"):
        features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, pd.DataFrame(features), labels
    features, progress = datasets.load_diabetes(return_X_y=True)
    yield "diabetes, above the median", pd.DataFrame(features), 1 * (progress > np.median(progress))
    shapes = {
        "binary, 9:1": {"n_samples": 1000, "weights": [0.9], "class_sep": 1.5},
        "binary, overlapping": {"n_samples": 2000, "class_sep": 0.7},
        "four classes, 10:6:3:1": {"n_samples": 600, "n_classes": 4, "weights": [0.5, 0.3, 0.15]},
    }
    for name, shape in shapes.items():
        options = {"n_informative": 6, "flip_y": 0, "class_sep": 1.5, "random_state": seed} | shape
        features, labels = datasets.make_classification(**options)
        yield name, pd.DataFrame(features), labels
    yield "mixed columns", *_mixed(np.random.default_rng(seed), 400)
    yield "chance outcomes of categories", *_outcomes(np.random.default_rng(seed), 900)


def _mixed(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Skewed numbers, categories and empty cells, with three classes that follow from them."""
    labels = rng.integers(3, size=rows)
    frame = pd.DataFrame(rng.normal(size=(rows, 6)) + 2 * np.eye(3, 6)[labels])
    frame["amount"] = np.exp(rng.normal(labels, 1))
    telling = np.where(rng.random(rows) < 0.6, labels, rng.integers(5, size=rows))
    frame["region"] = np.array(list("abcde"))[telling]
    frame["channel"] = rng.choice(["shop", "web", "phone"], rows)
    return frame.mask(rng.random(frame.shape) < 0.05), labels


def _outcomes(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Right labels that the columns only make likely, with one category mattering most."""
    plan, tier, age = rng.integers(2, size=rows), rng.integers(3, size=rows), rng.normal(size=rows)
    odds = 2.5 * plan - tier - 0.4 * age
    names = {"plan": np.array(["free", "paid"])[plan], "tier": np.array(list("abc"))[tier]}
    return pd.DataFrame(names | {"age": age}), 1 * (rng.logistic(size=rows) < odds)


def flags(frame: pd.DataFrame, labels: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    frame = frame.rename(columns=lambda column: f"x{column}")
    dataset = read_dataset(frame.assign(label=labels), SourceOptions(label="label"))
    ours = ~judged(dataset, seed).reliable[0]
    encoded = pd.get_dummies(frame, dtype=float)
    features = StandardScaler().fit_transform(encoded.fillna(encoded.median()))
    return {"lnltk": ours} | cleanlab_side.flag(features, labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(5)))
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in parser.parse_args().seeds:
        rng = np.random.default_rng(seed)
        for name, frame, truth in tables(seed):
            for noise, rate in NOISES.items():
                wrong, classes = rng.random(len(truth)) < rate, truth.max() + 1
                labels = (truth + wrong * rng.integers(1, classes, len(truth))) % classes
                if "one-way" in noise:
                    wrong &= truth == 0
                    labels = truth + wrong
                for tool, flagged in flags(frame, labels, seed).items():
                    score = f1(flagged, wrong) if rate else flagged.sum()
                    for row in (name, "mean"):
                        results[row][f"{noise} {tool}"].append(float(score))
    results["mean"] = results.pop("mean")
    print(f"Each cell: lnltk / cleanlab's {' / '.join(cleanlab_side.FILTERS)}")
    table, tools = Table(), ("lnltk", *cleanlab_side.FILTERS)
    for name, scores in results.items():
        cells = {
            noise: " / ".join(f"{np.mean(scores[f'{noise} {tool}']):.1f}" for tool in tools)
            for noise in NOISES
        }
        table.add({"Table": name} | cells)


if __name__ == "__main__":
    main()
