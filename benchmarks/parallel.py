"""Running a benchmark's cells side by side, each in a process with one thread."""

import argparse
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Cell = TypeVar("Cell")
Result = TypeVar("Result")


def add_flags(parser: argparse.ArgumentParser, seeds: int) -> None:
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--jobs", type=int, default=1, help="how many cells to run at once")
    parser.add_argument("--device", default="auto")


def run_cells(run: Callable[[Cell], Result], cells: Sequence[Cell], jobs: int) -> Iterator[Result]:
    """The results in the cells' order, each as soon as it is known."""
    if jobs == 1:
        yield from map(run, cells)
        return
    os.environ |= {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
    # CUDA does not survive a fork.
    with ProcessPoolExecutor(min(jobs, len(cells)), multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(run, cells)
