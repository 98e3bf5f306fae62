"""ULAREF's Table 4: the linear recipes and the default, over 80/10/10 splits."""

import argparse
from pathlib import Path
from typing import Any

from benchmarks.common import Table, with_error
from benchmarks.runs import scored
from lnltk.sources import SourceOptions
from lnltk.stages.ingest import read_dataset

# The paper's group published these in its VALEN code. That ULAREF used them is our inference.
PUBLISHED_SPLITS = {"lost": 31, "birdsong": 34, "msrcv2": 6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="lost.mat, MSRCv2.mat, BirdSong.mat")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--published", action="store_true", help="one fixed split for each set")
    parser.add_argument("--only", choices=["recipe", "default"])
    flags = parser.parse_args()
    table = Table()
    for path in flags.files:
        how: dict[str, Any] = {}
        if flags.published:
            how = {"split_seed": PUBLISHED_SPLITS[path.stem.lower()], "split_by": "torch"}
        splits = [
            read_dataset(path, SourceOptions(), 0.1, 0.1, s, **how) for s in range(flags.seeds)
        ]
        row = {"Data": path.stem}
        for name, recipe in (("recipe", f"ularef-{path.stem.lower()}"), ("default", None)):
            if flags.only in (None, name):
                runs = [scored(each, recipe=recipe, seed=s) for s, each in enumerate(splits)]
                row[name] = with_error([run["test_accuracy"] for run in runs])
        table.add(row)


if __name__ == "__main__":
    main()
