"""A whole audit of raw texts or photos, beside sentence-transformers or timm with cleanlab.

    OMP_NUM_THREADS=2 python -m benchmarks.raw_speed weak_agnews.csv weak_imdb.csv photos

Each side is a process. The encoders are downloaded and converted first, and that is timed apart.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from PIL import Image

from benchmarks.common import Table, run_module
from lnltk.features import encoders
from lnltk.features.image_runner import planned_image_encoder


def seconds(*command: object) -> tuple[float, float]:
    """On the clock, and of all the cores together."""
    before = os.times()
    wall = run_module(*command).seconds
    return wall, sum(os.times()[2:4]) - sum(before[2:4])


def comparisons(source: Path, scratch: Path) -> Iterator[tuple[str, list, list]]:
    """Each one's name, the audit's arguments and the peer's."""
    if source.is_dir():
        name, side = encoders.DEFAULT_IMAGE_ENCODER, min(Image.open(next(source.glob("*/*"))).size)
        size = planned_image_encoder({"encoder": name, "size": None}, "cpu", side).size
        yield f"both at {size} px", [source], [source, name, size]
        return
    name = encoders.DEFAULT_TEXT_ENCODER
    windows = encoders.load_text_encoder(name, "cpu").windows
    table = pd.read_csv(source, dtype=str, keep_default_na=False)[["text", "label"]]
    table.to_csv(whole := scratch / "whole.csv", index=False)
    found = windows.tokenizer.encode_batch(table["text"].tolist(), add_special_tokens=False)
    ends = [each.offsets[: windows.width][-1][1] if each.ids else 0 for each in found]
    table["text"] = [text[:end] for text, end in zip(table["text"], ends, strict=True)]
    table.to_csv(cut := scratch / "cut.csv", index=False)
    yield "same encoder and tokens", [cut, "--text-encoder", name], [cut, name]
    table.head(200).to_csv(few := scratch / "few.csv", index=False)
    run_module("lnltk", "audit", few, "-o", tempfile.mkdtemp(dir=scratch))  # converts the others
    yield "defaults, whole texts", [whole], [whole, name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sources", nargs="+", type=Path, help="tables of text and label, or folders"
    )
    parser.add_argument("--only", default="", help="the comparisons with this in their name")
    flags, table = parser.parse_args(), Table()
    for source in flags.sources:
        with tempfile.TemporaryDirectory() as scratch:
            start = time.perf_counter()
            runs = [each for each in comparisons(source, Path(scratch)) if flags.only in each[0]]
            preparing = time.perf_counter() - start
            for name, ours, theirs in runs:
                out = tempfile.mkdtemp(dir=scratch)
                own = seconds("lnltk", "audit", *ours, "--device", "cpu", "-o", out)
                peer = seconds("benchmarks.raw_peer", *theirs)
                table.add(
                    {"Source": source.stem, "Comparison": name, "Preparing, s": preparing}
                    | {"lnltk, s": own[0], "Peer, s": peer[0], "Ratio": own[0] / peer[0]}
                    | {
                        "lnltk, CPU s": own[1],
                        "Peer, CPU s": peer[1],
                        "CPU ratio": own[1] / peer[1],
                    }
                )


if __name__ == "__main__":
    main()
