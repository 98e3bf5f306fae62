"""A loaded model's latency, and whether its ONNX export gives the same classes.

    python -m benchmarks.serving audit/model.h5 new.csv

The source is a table or a folder of images. The export runs in a new virtual environment, which has
only the packages that `export` lists.
"""

import argparse
import json
import subprocess
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd

import lnltk
from benchmarks.common import Table

SERVE = """
import importlib.util, json, sys
from model_onnx import Model
assert not any(map(importlib.util.find_spec, ["lnltk", "torch"]))
json.dump(Model("model.onnx").predict(json.load(sys.stdin)), sys.stdout)
"""


def latency(model: lnltk.Model, texts: list[str]) -> None:
    """The two take turns, so that they meet the same load."""
    from sentence_transformers import SentenceTransformer

    name = model.checkpoint.preprocessing["embedding"]["text_encoder"]
    sides = {
        "model.predict": model.predict,
        "encode": SentenceTransformer(name, device="cpu").encode,
    }
    times: dict[str, list] = {side: [] for side in sides}
    for text in texts:
        for side, call in sides.items():
            start = np.array([time.perf_counter(), time.process_time()])
            call(text)
            times[side].append(np.array([time.perf_counter(), time.process_time()]) - start)
    table = Table()
    for side, each in times.items():
        wall, cpu = 1000 * np.median(each, axis=0)
        table.add({"One text through": side, "Median, ms": wall, "Median, CPU ms": cpu})


def agreement(path: Path, rows: list, expected: pd.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        requires = lnltk.export(path, Path(scratch, "model.onnx"))["requires"]
        venv.create(Path(scratch, "venv"), with_pip=True)
        python = [str(Path(scratch, "venv/bin/python")), "-E"]
        subprocess.run(
            [*python, "-m", "pip", "install", "-q", "--no-compile", *requires], check=True
        )
        printed = subprocess.check_output(
            [*python, "-c", SERVE], cwd=scratch, input=json.dumps(rows), text=True
        )
    served = pd.DataFrame(json.loads(printed))
    gap = (served["probability"] - expected["probability"]).abs().max()
    Table().add(
        {"Inputs": len(rows), "Same class, %": 100 * (served["label"] == expected["label"]).mean()}
        | {"Largest gap in probability": f"{gap:.1e}", "Packages": " ".join(requires)}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("--only", choices=["latency", "export"])
    flags = parser.parse_args()
    model, source = lnltk.load(flags.model, device="cpu"), flags.source.resolve()
    expected = lnltk.predict(flags.model, source, device="cpu")
    if source.is_dir():
        rows = [str(source / each) for each in expected["id"]]
    else:
        rows = pd.read_csv(source, dtype=str, keep_default_na=False).to_dict("records")
    if model.raw_inputs.takes_texts and flags.only != "export":
        latency(model, [row[model.columns[0]] for row in rows[:300]])
    if flags.only != "latency":
        agreement(flags.model, rows, expected)


if __name__ == "__main__":
    main()
