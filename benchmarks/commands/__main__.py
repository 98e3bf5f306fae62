import argparse
import tempfile
from pathlib import Path

from benchmarks import commands
from benchmarks.commands import every, peers
from benchmarks.commands.timing import Stopwatch


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.commands",
        description=commands.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("part", choices=["every", "peers"])
    parser.add_argument("sources", nargs="*", type=Path, help="for `every`, a table to be small")
    parser.add_argument("--only", nargs="+", default=[""], help="rows with this in their name")
    parser.add_argument("--sizes", nargs="+", default=list(every.SIZES), choices=every.SIZES)
    parser.add_argument("--earlier", type=Path, help="for `every`, another checkout of lnltk")
    parser.add_argument("--without-bfloat16", action="store_true", help="for `peers`, also so")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1, help="take the best of so many turns")
    return parser.parse_args()


if __name__ == "__main__":
    flags = parse()
    sources = [each.resolve() for each in flags.sources]
    with tempfile.TemporaryDirectory() as scratch:
        watch = Stopwatch(Path(scratch), flags.threads, flags.repeats)
        if flags.part == "peers":
            peers.compare(watch, sources, flags.only, flags.without_bfloat16)
        else:
            every.compare(watch, flags.sizes, flags.only, flags.earlier, *sources)
