"""Whether the noise rate's interval holds after rows with another rate have been appended.

python -m benchmarks.growth
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import lnltk
from benchmarks.batches import COLUMNS, separated

RUNS, OLD_ROWS, NEW_ROWS, ROUNDS = 40, 400, 200, 2


def run(seed: int, folder: Path) -> list[dict[str, float]]:
    """The first rows have 5% of their labels flipped, and the appended ones 30%."""
    rng = np.random.default_rng(seed)
    centres = 0.5 * rng.normal(size=(3, COLUMNS))
    parts = separated(OLD_ROWS, 0.05, centres, rng), separated(NEW_ROWS, 0.3, centres, rng)
    table = pd.concat(parts, ignore_index=True)
    truth = table.pop("true")
    result = lnltk.audit(table[:OLD_ROWS], batch=50, seed=seed)
    result.learn({row: truth[row] for row in result.next_rows}).save(folder)
    result, found = lnltk.audit(table, out=folder, seed=seed), []
    rate = (table["label"] != truth).mean()
    for finished in range(ROUNDS + 1):
        low, high = (result.summary[f"noise_rate_{end}"] for end in ("low", "high"))
        figures = {"covered": low <= rate <= high, "width": high - low}
        found.append({"later checks": 25 * finished} | figures)
        result = result.learn({row: truth[row] for row in result.next_rows})
    return found


def main() -> None:
    logging.getLogger("lnltk").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        runs = [each for seed in range(RUNS) for each in run(seed, Path(scratch, str(seed)))]
    print(pd.DataFrame(runs).groupby("later checks").mean().round(3))


if __name__ == "__main__":
    main()
