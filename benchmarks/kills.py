"""Kill training at random moments, and compare each resumed run's bytes with an unbroken one's."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import Table, run_module
from lnltk.artifacts import Checkpoint
from lnltk.stages.resume import saved_states

METHODS = ("ularef", "unbiased", "posterior")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset artifact with noisy labels")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--epochs", type=int, default=30)
    flags, rng, table = parser.parse_args(), random.Random(0), Table()
    start_up = run_module("lnltk.stages.train").seconds
    for place, method in enumerate(METHODS):
        command = ["lnltk", "train", flags.data, "--method", method, "--epochs", str(flags.epochs)]
        with tempfile.TemporaryDirectory() as folder:
            whole, out = Path(folder, "whole.h5"), Path(folder, "model.h5")
            seconds, saved, same = run_module(*command, "-o", whole).seconds, [], 0
            while len(saved) < len(range(place, flags.kills, len(METHODS))):
                words = [sys.executable, "-m", *command, "-o", str(out)]
                with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
                    time.sleep(rng.uniform(0.8 * start_up, seconds))
                    process.kill()
                # A kill that came after the output was written does not count.
                if not out.exists():
                    saved.append(sum(Checkpoint.load(each).epoch for each in saved_states(out)))
                    run_module(*command, "-o", out)
                    same += out.read_bytes() == whole.read_bytes()
                elif out.read_bytes() != whole.read_bytes():
                    raise SystemExit(f"{method} left a half-written output.")
                out.unlink()
                for state in saved_states(out):
                    state.unlink()
            table.add({"Method": method, "Epochs saved at each kill": saved, "Same bytes": same})


if __name__ == "__main__":
    main()
