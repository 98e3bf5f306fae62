"""The deployed model against the true classes: calibration, off-topic scores, and what int8 costs.

    python -m benchmarks.deployed DATA calibration --cache FOLDER

A quarter of each set is kept out. The true labels stand in for the person who checks 100 rows.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

import lnltk
from benchmarks.common import Table, flipped
from benchmarks.reviewing import review
from lnltk.deploy.calibration import calibration_error
from lnltk.features import encoders
from lnltk.features.image_runner import planned_image_encoder
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import read_dataset

TABLES = ("car", "german", "satimage", "splice", "vehicle")
MOST_CHARACTERS = 1_500_000  # of one set, which shortens only the set of long reviews


@dataclass(frozen=True)
class Case:
    name: str
    fast: np.ndarray  # the features as `audit` makes them
    exact: np.ndarray  # and as `predict` does
    labels: np.ndarray
    truth: np.ndarray

    def is_new(self, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).random(len(self.labels)) < 0.25

    def audit(self, features: np.ndarray, seed: int, is_checked: bool = False) -> lnltk.Audit:
        own, count = ~self.is_new(seed), max(self.labels.max(), self.truth.max()) + 1
        arrays = {"x_train": features[own], "y_train": self.labels[own]}
        result = lnltk.audit(arrays | {"classes": np.arange(count).astype(str)}, seed=seed)
        return review(result, lambda row: str(self.truth[own][row]))[-1] if is_checked else result

    def judged(self, model: object, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Each new row's probability, and whether its class is right."""
        found = lnltk.predict(model, self.exact[self.is_new(seed)])
        is_right = found["label"].astype(int) == self.truth[self.is_new(seed)]
        return found["probability"].to_numpy(), is_right.to_numpy()


def embedded(path: Path, encode) -> np.ndarray:
    if not path.exists():
        np.save(path, [encode(exact) for exact in (False, True)])
    return np.load(path)


def texts(data: Path, cache: Path) -> Iterator[Case]:
    for path in sorted(data.glob("machine-labelled/*.csv")):
        if "." not in path.stem:
            table = pd.read_csv(path, dtype=str, keep_default_na=False).query("label != ''")
            table = table.sample(frac=1, random_state=0)
            table = table[table["text"].str.len().cumsum() <= MOST_CHARACTERS]

            def encode(exact: bool, table: pd.DataFrame = table) -> np.ndarray:
                name = encoders.DEFAULT_TEXT_ENCODER
                return encoders.load_text_encoder(name, "cpu", exact=exact).encode([*table["text"]])

            codes = np.unique(table[["label", "true"]], return_inverse=True)[1].reshape(-1, 2)
            yield Case(path.stem, *embedded(cache / f"{path.stem}.npy", encode), *codes.T)


def photos(path: Path, cache: Path) -> Case:
    arrays, plan = np.load(path), {"encoder": encoders.DEFAULT_IMAGE_ENCODER, "size": 168}
    pixels = arrays["x_train"]

    def encode(exact: bool) -> np.ndarray:
        return planned_image_encoder(plan, "cpu", exact=exact).encode(pixels, range(len(pixels)))

    features = embedded(cache / "photos.npy", encode)
    return Case("photos", *features, arrays["y_train"], arrays["true_train"])


def tables(data: Path) -> Iterator[Case]:
    for name in TABLES:
        dataset = read_dataset(data / f"tables/{name}.csv", SourceOptions())
        truth = dataset.annotation.labels()
        labels = flipped(truth, 0.2, np.random.default_rng(99))
        yield Case(f"{name}, 20% flipped", dataset.features, dataset.features, labels, truth)


def calibration(case: Case, seed: int, _: list[Case]) -> dict[str, float]:
    figures = {}
    for is_checked, when in ((False, "no checks"), (True, "100 checks")):
        model = case.audit(case.fast, seed, is_checked).model
        for name, each in (("Before", replace(model, calibration=None)), ("After", model)):
            figures[f"{name}, {when}"] = calibration_error(*case.judged(each, seed))
    return figures


def off_topic(case: Case, seed: int, cases: list[Case]) -> dict[str, float]:
    """The foreign texts are those of the sets on other subjects."""
    others = [each for each in cases if each.name[:7] != case.name[:7]]
    model = lnltk.load(case.audit(case.fast, seed).model)
    own, foreign = (
        model.predict(rows)["off_topic_score"]
        for rows in (
            case.exact[case.is_new(seed)],
            np.vstack([each.exact[:100] for each in others]),
        )
    )
    return {
        "AUROC": roc_auc_score([0] * len(own) + [1] * len(foreign), [*own, *foreign]),
        "Own over 0.5": (own > 0.5).mean(),
        "Foreign over 0.5": (foreign > 0.5).mean(),
    }


def int8(case: Case, seed: int, _: list[Case]) -> dict[str, float]:
    figures, own = {}, ~case.is_new(seed)
    labels, truth = case.labels[own], case.truth[own]
    for name, features in (("float32", case.exact), ("int8", case.fast)):
        result = case.audit(features, seed)
        corrected = np.where(result.flagged, result.probs.argmax(1), labels)
        figures[f"Labels, {name}"] = (corrected == truth).mean()
        figures[f"AP, {name}"] = average_precision_score(
            labels != truth, np.nan_to_num(result.p_wrong)
        )
        figures[f"Model, {name}"] = case.judged(result.model, seed)[1].mean()
    return dict(sorted(figures.items()))


def main() -> None:
    measures = {each.__name__: each for each in (calibration, off_topic, int8)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="with machine-labelled/ and tables/")
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--photos", type=Path, help="use this .npz of pixels in the texts' place")
    parser.add_argument("--cache", type=Path, help="keep the embeddings here")
    parser.add_argument("--seeds", type=int, default=3)
    flags, table = parser.parse_args(), Table()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        cache = flags.cache or Path(scratch)
        cases = [photos(flags.photos, cache)] if flags.photos else list(texts(flags.data, cache))
    cases += tables(flags.data) if flags.measure == "calibration" and not flags.photos else []
    for case in cases:
        runs = [measures[flags.measure](case, seed, cases) for seed in range(flags.seeds)]
        table.add({"Set": case.name} | (100 * pd.DataFrame(runs).mean()).to_dict())
    table.add_mean()


if __name__ == "__main__":
    main()
