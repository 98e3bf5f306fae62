"""New batches judged against a reference, by a model's probabilities, and alone.

    python -m benchmarks.batches
    python -m benchmarks.batches --texts banking77_gpt35.csv

A table of texts needs the columns `text`, `label` and `true`.
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import lnltk
from benchmarks.reviewing import BATCH, BATCHES, review
from lnltk.errors import InputError

REFERENCE_ROWS, CLASSES, COLUMNS = 2300, 40, 16


def separated(rows: int, noise: float, centres: np.ndarray, rng: Any) -> pd.DataFrame:
    """Gaussian classes, with a share of the labels moved to another class at random."""
    true = rng.integers(len(centres), size=rows)
    given, flipped = true.copy(), rng.permutation(rows)[: round(noise * rows)]
    given[flipped] = (true[flipped] + rng.integers(1, len(centres), len(flipped))) % len(centres)
    frame = pd.DataFrame(centres[true] + rng.normal(size=(rows, COLUMNS))).add_prefix("x")
    return frame.assign(label=[f"c{k}" for k in given], true=[f"c{k}" for k in true])


def with_default(batch: pd.DataFrame, rng: Any) -> pd.DataFrame:
    """The labeller fails on 70% of the rows, and gives them all the first row's label."""
    is_failed = rng.random(len(batch)) < 0.7
    return batch.assign(label=batch["label"].mask(is_failed, batch["label"].iloc[0]))


def counts(result: Any, batch: pd.DataFrame) -> dict[str, float]:
    is_wrong = (batch["label"] != batch["true"]).to_numpy()
    flagged = np.zeros_like(is_wrong) if result is None else result.flagged
    fixed = np.where(flagged, result.suggested, batch["label"]) if result else batch["label"]
    return {
        "rows": len(batch),
        "wrong": is_wrong.sum(),
        "flagged": flagged.sum(),
        "found": (flagged & is_wrong).sum(),
        "wrong after": (fixed != batch["true"]).sum(),
    }


def judged(batch: pd.DataFrame, references: dict[str, Any]) -> Iterator[dict[str, Any]]:
    rows = batch.drop(columns="true")
    for name, reference in references.items():
        yield {"by": name} | counts(lnltk.audit(rows, reference=reference), batch)
    probs = reference.predict(rows, all_classes=True)
    for name, how in (("probs", {"probs": probs}), ("itself", {})):
        try:
            result = lnltk.audit(rows, **how)
        except InputError:  # too few rows to be read alone
            result = None
        yield {"by": name} | counts(result, batch)


def on_separated_classes(seeds: int) -> Iterator[dict[str, Any]]:
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        centres = 1.5 * rng.normal(size=(CLASSES, COLUMNS))
        for usual in (0.0, 0.2):
            rows = separated(REFERENCE_ROWS, usual, centres, rng).drop(columns="true")
            references = {"reference": lnltk.audit(rows)}
            for noise in (0.2, 0.0):
                case = {"case": f"reference {usual:.0%} flipped, batch {noise:.0%}"}
                batch = separated(100, noise, centres, rng)
                yield from (case | each for each in judged(batch, references))
        case = {"case": f"reference {usual:.0%} flipped, batch 70% default"}
        yield from (case | each for each in judged(with_default(batch, rng), references))


def on_texts(path: Path, batches: int) -> Iterator[dict[str, Any]]:
    table = pd.read_csv(path, dtype=str).dropna(subset="label").sample(frac=1, random_state=0)
    table = table[["text", "label", "true"]].reset_index(drop=True)
    old, new = table[:REFERENCE_ROWS], table[REFERENCE_ROWS:]
    unchecked, *_, checked = review(lnltk.audit(old.drop(columns="true")), old["true"].get)
    references = {"reference": unchecked, f"reference with {BATCH * BATCHES} checks": checked}
    for start in range(0, min(100 * batches, len(new) - 99), 100):
        yield from ({"case": path.stem} | each for each in judged(new[start:][:100], references))
    batch = with_default(new[:100], np.random.default_rng(0))
    yield from ({"case": f"{path.stem}, 70% default"} | each for each in judged(batch, references))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=Path)
    parser.add_argument("--repeats", type=int, default=5, help="seeds, or batches of texts")
    arguments = parser.parse_args()
    logging.getLogger("lnltk").setLevel(logging.ERROR)
    if arguments.texts:
        results = on_texts(arguments.texts, arguments.repeats)
    else:
        results = on_separated_classes(arguments.repeats)
    totals = pd.DataFrame(results).groupby(["case", "by"], sort=False).sum()
    totals["F1"] = (200 * totals["found"] / (totals["wrong"] + totals["flagged"])).round(1)
    print(totals.to_string())


if __name__ == "__main__":
    main()
