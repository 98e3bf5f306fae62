"""Read each kind of data set into a case: what the posterior may see, and the truth beside it."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import lnltk
from benchmarks.common import flipped
from benchmarks.runs import corrupted, judged
from lnltk.artifacts import UNKNOWN, Annotation, Dataset, Mask
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import read_dataset

CIFAR_TRAIN_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Case:
    dataset: Dataset  # without its true labels
    truth: np.ndarray  # (N,) true classes, UNKNOWN where there is none; (N, K) bool for tags
    _masks: dict[int, Mask] = field(default_factory=dict)

    def mask(self, seed: int) -> Mask:
        """The posterior's result. It is kept for the case's other measures."""
        if seed not in self._masks:
            self._masks[seed] = judged(self.dataset, seed)
        return self._masks[seed]

    def true_class(self, row: int) -> str:
        """By the row's position in the dataset."""
        return self.dataset.classes[self.truth[np.searchsorted(self.dataset.train_rows, row)]]


def with_hidden_truth(dataset: Dataset) -> Case:
    truth = dataset.reference_labels()[dataset.train_rows]
    return Case(replace(dataset, true_labels=None), truth)


def with_labels(case: Case, labels: np.ndarray) -> Case:
    annotation = Annotation.from_labels(labels, len(case.dataset.classes))
    return Case(replace(case.dataset, annotation=annotation), case.truth)


@cache
def source(path: Path) -> Case:
    """Any source that needs no flags. Without true labels, its own labels count as true."""
    return with_hidden_truth(read_dataset(path, SourceOptions()))


def with_true_labels(path: Path) -> Case:
    return with_labels(source(path), source(path).truth)


def with_flips(path: Path) -> Case:
    """A tenth of the labels are moved to any other class."""
    truth = source(path).truth
    return with_labels(source(path), flipped(truth, 0.1, np.random.default_rng(len(truth))))


def with_one_way_errors(path: Path) -> Case:
    """Of one of the two largest classes, 30% get the other's label."""
    truth = source(path).truth
    rng = np.random.default_rng(len(truth))
    origin, target = rng.permutation(np.argsort(-np.bincount(truth))[:2])
    is_moved = (truth == origin) & (rng.random(len(truth)) < 0.3)
    return with_labels(source(path), np.where(is_moved, target, truth))


def machine_labelled(path: Path, cache_folder: Path) -> Case:
    table = _read_strings(path)
    dataset = _embedded(table[["id", "text", "label"]], cache_folder / f"{path.stem}.h5", id="id")
    return _with_named_truth(dataset, table.set_index("id")["true"])


def crowd_votes(path: Path) -> Case:
    dataset = read_dataset(path, SourceOptions(id="item", annotator="worker"))
    truth = _read_strings(path.with_suffix(".truth.csv")).set_index("item")["truth"]
    return _with_named_truth(dataset, truth)


def model_votes(path: Path) -> Case:
    votes = _read_strings(path).melt("id", var_name="model", value_name="label")
    dataset = read_dataset(votes[votes["label"] != ""], SourceOptions(id="id", annotator="model"))
    texts = _read_strings(path.with_name(path.name.replace(".votes", "")))
    return _with_named_truth(dataset, texts.set_index("id")["true"])


def probabilities(path: Path) -> Case:
    """Only the errors are known, not their true classes, so any other class stands in for them."""
    arrays = np.load(path)
    probs, labels = arrays["probs"], arrays["labels"]
    dataset = read_dataset({"y_train": labels, "probs_train": probs}, SourceOptions())
    return Case(dataset, (labels + arrays["confirmed"]) % probs.shape[1])


def tags(path: Path, cache_folder: Path | None, share: float) -> Case:
    """On that share of the rows, one tag is dropped or added. Without a cache, words are used."""
    options = {"label": "intents", "multi_label": True}
    if cache_folder is None:
        dataset = read_dataset(path, SourceOptions(**options))
    else:
        dataset = _embedded(path, cache_folder / f"{path.stem}.h5", **options)
    truth = dataset.annotation.matrix() > 0
    given, rng = truth.copy(), np.random.default_rng(0)
    for row in np.flatnonzero(rng.random(len(given)) < share):
        drops = given[row].any() and rng.random() < 0.5
        given[row, rng.choice(np.flatnonzero(given[row] == drops))] = not drops
    return Case(replace(dataset, annotation=Annotation.from_candidates(given).as_tags()), truth)


def cifar(folder: Path, labels: str, rows: int = CIFAR_TRAIN_ROWS) -> Case:
    """`labels` is "original", "votes", a column of CIFAR-10N, or a noise and its rate."""
    stored = np.load(folder / "dinov2.npz")
    features = stored["codes"] * stored["step"] + stored["mean"]
    classes, truth = np.unique(pd.read_csv(folder / "labels.csv.gz")["label"], return_inverse=True)
    arrays = {
        "classes": classes.astype(str),
        "x_train": features[:rows],
        "true_train": truth[:rows],
        "x_test": features[CIFAR_TRAIN_ROWS:],
        "y_test": truth[CIFAR_TRAIN_ROWS:],
    }
    name, _, rate = labels.partition("-")
    if name == "original" or rate:
        arrays["y_train"] = truth[:rows]
    else:
        human = pd.read_csv(folder / "human.csv.gz")[:rows]
        if name == "votes":
            arrays["votes_train"] = human[["rand1", "rand2", "rand3"]].to_numpy()
        else:
            arrays["y_train"] = human[name].to_numpy()
    dataset = read_dataset(arrays, SourceOptions())
    return with_hidden_truth(corrupted(dataset, noise=name, rate=float(rate)) if rate else dataset)


def _read_strings(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def _with_named_truth(dataset: Dataset, names_by_id: pd.Series) -> Case:
    """A true class that no label names gets a number past the others, and so is never right."""
    names = names_by_id.reindex(dataset.ids.astype(str)).fillna("")
    numbers = {name: number for number, name in enumerate(dataset.classes)} | {"": UNKNOWN}
    return Case(dataset, np.array([numbers.get(name, len(dataset.classes)) for name in names]))


def _embedded(texts: Path | pd.DataFrame, cached: Path, **options: Any) -> Dataset:
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        lnltk.embed(read_dataset(texts, SourceOptions(**options)), cached)
    return Dataset.load(cached)
