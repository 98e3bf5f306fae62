"""The audit's model against the true classes of rows that were kept out.

texts     frozen and fine-tuned after 100 checks, beside the labeller, plain fine-tuning and SetFit
coverage  how often `model_accuracy`'s interval holds the frozen model's accuracy, and its width
photos    frozen and fine-tuned on CIFAR-10N
speed     a whole `audit --fine-tune` after 100 checks, on 3,000 rows

Each result is kept in the folder --out, so a stopped run goes on from there.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import lnltk
from benchmarks import fine_tuning_peers as peers
from benchmarks.common import Table, run_module
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.reviewed import ReviewedAudit
from lnltk.deploy.model import Model
from lnltk.sources import SourceOptions

Figures = dict[str, Any]
BATCHES = 4


def kept(path: Path, compute: Callable[[], Figures]) -> Figures:
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def checked(result: lnltk.Audit, truth: np.ndarray) -> lnltk.Audit:
    for _ in range(BATCHES):
        result = result.learn({row: truth[row] for row in result.next_rows})
    return result


def right(predicted: Any, truth: Any) -> float:
    return 100 * float((np.asarray(predicted) == np.asarray(truth)).mean())


def interval(result: lnltk.Audit, accuracy: float) -> Figures:
    estimate, low, high = (100 * each for each in result.model_accuracy)
    wilson = binomtest(round(accuracy), 100).proportion_ci(method="wilson")
    return {
        "Estimate": estimate,
        "Covered": 100.0 * (low <= accuracy <= high),
        "Width": high - low,
        "Wilson's": 100 * (wilson.high - wilson.low),
    }


def both_models(result: lnltk.Audit, rows: Any, truth: Any) -> Figures:
    """`result` was asked to fine-tune. The frozen model learns from the same posterior."""
    audit = result._audit
    frozen = right(lnltk.predict(audit.unchecked.model(audit.training.mask), rows).label, truth)
    start, summary = time.process_time(), result.summary
    model, seconds = result.model, time.process_time() - start
    is_frozen = audit.trained.embedded is audit.unchecked.embedded
    tuned = frozen if is_frozen else right(lnltk.predict(model, rows).label, truth)
    encoder = summary["model_encoder"].split("/")[-1] + ", tuned" * summary["fine_tuned"]
    figures = {"Frozen": frozen, "Fine-tuned": tuned, "CPU s": seconds, "Encoder": encoder}
    return figures | (interval(result, tuned) if result.model_accuracy else {})


@cache
def audited(path: Path, seed: int) -> lnltk.Audit:
    train, _ = peers.split(path, seed)
    return lnltk.audit(train[["text", "label"]], label="label", seed=seed, fine_tune=True)


def texts(path: Path, flags: argparse.Namespace) -> Figures:
    train, test = peers.split(path, flags.seed)

    def ours() -> Figures:
        result = checked(audited(path, flags.seed), train["true"].to_numpy())
        return both_models(result, test[["text"]], test["true"])

    def theirs(name: str) -> Figures:
        return {name: right(getattr(peers, name)(train, test["text"], flags.seed), test["true"])}

    figures = {"Labeller": right(test["label"], test["true"])}
    for name in flags.peers:
        figures |= kept(flags.out / f"{path.stem}.{flags.seed}.{name}.json", partial(theirs, name))
    return figures | kept(flags.out / f"{path.stem}.{flags.seed}.lnltk.json", ours)


def coverage(path: Path, flags: argparse.Namespace) -> Figures:
    """The runs share an audit, and differ in their draws and their models' seeds."""
    train, test = peers.split(path, flags.seed)
    embedded: list[Any] = []

    def run(number: int) -> Figures:
        unchecked = audited(path, flags.seed)._audit.unchecked
        mask = unchecked.masks[0]
        unchecked = replace(
            unchecked,
            masks=[replace(mask, provenance=replace(mask.provenance, seed=1000 + number))],
            encoders=replace(unchecked.encoders, fine_tune=False),
        )
        store = DecisionStore.start(unchecked.rows.source, follows_rows=False)
        result = checked(lnltk.Audit(ReviewedAudit.of(unchecked, store)), train["true"].to_numpy())
        model = Model(result.model)
        if not embedded:
            embedded.append(model.read(test[["text"]], SourceOptions()))
        accuracy = right(model.predictions(embedded[0], False).label, test["true"])
        return {"Accuracy": accuracy} | interval(result, accuracy)

    names = (f"{path.stem}.{flags.seed}.run{each}.json" for each in range(flags.runs))
    runs = [kept(flags.out / name, partial(run, at)) for at, name in enumerate(names)]
    return pd.DataFrame(runs).mean().to_dict()


def photos(path: Path, flags: argparse.Namespace) -> Figures:
    """`path` has x_train, y_train, x_test and y_test."""
    arrays = np.load(path)

    def run() -> Figures:
        images, labels = arrays["x_train"][:3000], arrays["y_train"][:3000]
        result = lnltk.audit(images, labels, seed=flags.seed, fine_tune=True)
        return both_models(result, arrays["x_test"][:1000], arrays["y_test"][:1000].astype(str))

    return kept(flags.out / f"{path.stem}.{flags.seed}.photos.json", run)


def speed(path: Path, flags: argparse.Namespace) -> Figures:
    table = pd.read_csv(path).head(3000)
    with tempfile.TemporaryDirectory() as folder:
        table[["text", "label"]].to_csv(source := Path(folder, "texts.csv"), index=False)
        result = lnltk.audit(source, label="label", seed=flags.seed)
        checked(result, table["true"].to_numpy()).save(out := Path(folder, "audit"))
        cost = run_module("lnltk", "audit", source, "--label", "label", "-o", out, "--fine-tune")
    return {"Seconds": cost.seconds, "Peak GB": cost.peak_gb}


def main() -> None:
    measures = {each.__name__: each for each in (texts, coverage, photos, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("files", nargs="+", type=Path, help="tables with text, label and true")
    parser.add_argument("--out", type=Path, default=Path("fine-tuning-results"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=5, help="of `coverage`, for each file")
    parser.add_argument("--peers", nargs="*", default=["plain", "setfit"])
    flags, table = parser.parse_args(), Table()
    for path in flags.files:
        table.add({"Data": path.stem} | measures[flags.measure](path, flags))
    means = pd.DataFrame(table.rows).mean(numeric_only=True)
    table.add({key: means.get(key, "") for key in table.rows[0]} | {"Data": "mean"})


if __name__ == "__main__":
    main()
