"""Timing whole processes, in turns, so that a drift in the machine's speed hits each side."""

import compileall
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
WITHOUT_BFLOAT16 = {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_VNNI"}


@dataclass(frozen=True)
class Seconds:
    wall: float
    cpu: float  # of all the cores together

    def __str__(self) -> str:
        return f"{self.wall:.2f} ({self.cpu:.2f})"

    def __truediv__(self, other: "Seconds") -> "Seconds":
        return Seconds(self.wall / other.wall, self.cpu / other.cpu)


@dataclass(frozen=True)
class Stopwatch:
    scratch: Path
    threads: int
    repeats: int

    def installed(self, checkout: Path, name: str) -> Path:
        """A folder to run in, with a compiled copy of the code, as an installed package has."""
        folder = self.scratch / name
        for package in ("lnltk", "benchmarks"):
            shutil.copytree(checkout / package, folder / package)
        compileall.compile_dir(folder, quiet=1)
        return folder

    def best(self, *sides: Callable[[], Seconds]) -> list[Seconds]:
        turns = [[side() for side in sides] for _ in range(self.repeats)]
        return [
            Seconds(min(each.wall for each in own), min(each.cpu for each in own))
            for own in zip(*turns, strict=True)
        ]

    def run(
        self, folder: Path, words: Sequence[object], variables: Mapping[str, str] | None = None
    ) -> Seconds:
        """Run `python WORDS` to its end or, for a server, until it has printed its address."""
        environment = {**os.environ, "OMP_NUM_THREADS": str(self.threads), **(variables or {})}
        environment |= {"PYTHONPATH": str(folder), "PYTHONUNBUFFERED": "1"}
        command, printed = [sys.executable, *map(str, words)], []
        before, start = sum(os.times()[2:4]), time.perf_counter()
        with subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            assert process.stdout is not None
            for line in process.stdout:
                printed.append(line)
                if is_serving := line.startswith("http://"):
                    process.kill()
                    break
        if process.returncode and not (printed and is_serving):
            raise FailedError(f"{' '.join(command)}\n{''.join(printed)}")
        return Seconds(time.perf_counter() - start, sum(os.times()[2:4]) - before)


class FailedError(Exception):
    pass


def remove(path: Path) -> None:
    """An output that is there would be resumed or learnt from."""
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
