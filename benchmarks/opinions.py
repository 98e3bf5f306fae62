"""What `--opinion` and `--confidence` add, on texts that were labelled by language models.

The true labels stand in for the person who answers four batches of drawn rows.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import lnltk
from benchmarks.common import Table
from benchmarks.scorecard.cases import machine_labelled
from lnltk.artifacts import Dataset
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import read_dataset

BATCHES = 4
# The panel's member that made `label`.
LABELLERS = {
    "css_emotion": "chatgpt",
    "css_discourse": "chatgpt",
    "media_bias_llama13b": "llama_13b",
    "media_bias_gpt4": "gpt_4",
}
TWINS = {"banking77_gpt35": "banking77_gpt4", "banking77_gpt4": "banking77_gpt35"}
SINGLE_OPINIONS = {"css_emotion": "flan-ul2", "media_bias_gpt4": "llama_13b"}


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def evidence(folder: Path, name: str) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Each kind of evidence that the set has: its name, the table with it, and its keywords."""
    table = read(folder / f"{name}.csv").drop(columns="true")
    yield "none", table, {}
    if "confidence" in table:
        yield "confidence", table, {"confidence": "confidence"}
    if name in TWINS:
        other = read(folder / f"{TWINS[name]}.csv").drop_duplicates("text").set_index("text")
        yield (
            TWINS[name],
            table.assign(other=table["text"].map(other["label"])),
            {"opinion": "other"},
        )
    if name in LABELLERS:
        panel = read(folder / f"{name}.votes.csv").drop(columns=LABELLERS[name]).set_index("id")
        if single := SINGLE_OPINIONS.get(name):
            yield single, table.join(panel[single], "id"), {"opinion": single}
        yield "panel", table.join(panel, "id"), {"opinion": list(panel)}
    random = np.random.default_rng(0).choice(table["label"].unique(), len(table))
    yield "random", table.assign(other=random), {"opinion": "other"}


def figures(path: Path, truth: np.ndarray, seed: int) -> list[float]:
    result = lnltk.audit(path, seed=seed)
    dataset = Dataset.load(path)
    labels, checked = dataset.annotation.labels(), []

    def right() -> float:
        return np.mean(np.where(result.flagged, result.probs.argmax(1), labels) == truth)

    unchecked = [average_precision_score(labels != truth, result.p_wrong), right()]
    for _ in range(BATCHES):
        checked += list(result.next_rows)
        result = result.learn({row: dataset.classes[truth[row]] for row in result.next_rows})
    best = np.nan
    if dataset.opinions is not None:
        is_right = (dataset.opinions == truth[:, None]) | np.isin(range(len(truth)), checked)[
            :, None
        ]
        best = is_right.mean(0).max()
    return [100 * each for each in (np.mean(labels == truth), *unchecked, right(), best)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with NAME.csv and NAME.votes.csv")
    parser.add_argument("--cache", type=Path, help="keep embedded texts here")
    parser.add_argument("--seeds", type=int, default=3)
    flags, table = parser.parse_args(), Table()
    logging.disable(logging.WARNING)
    columns = "given", "AP", "flags accepted", "after 100 checks", "best opinion, same checks"
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "data.h5")
        for name in (*TWINS, *LABELLERS, "climate_stance_gpt4o"):
            case = machine_labelled(flags.folder / f"{name}.csv", flags.cache or Path(scratch))
            for kind, frame, keywords in evidence(flags.folder, name):
                said = read_dataset(frame, SourceOptions(id="id", **keywords))
                replace(case.dataset, opinions=said.opinions, confidence=said.confidence).save(path)
                runs = [figures(path, case.truth, seed) for seed in range(flags.seeds)]
                table.add(
                    {"set": name, "evidence": kind}
                    | dict(zip(columns, np.mean(runs, 0), strict=True))
                )


if __name__ == "__main__":
    main()
