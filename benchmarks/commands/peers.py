"""A whole audit, with its model and report, beside an encoder's own library and cleanlab.

The encoders are downloaded and converted first, and that is timed apart.
"""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
from PIL import Image

from benchmarks.commands.timing import CHECKOUT, WITHOUT_BFLOAT16, Seconds, Stopwatch, remove
from benchmarks.common import Table
from lnltk.features import encoders
from lnltk.features.image_runner import planned_image_encoder

_PEER = "benchmarks.commands.peer"


def compare(
    watch: Stopwatch, sources: Sequence[Path], only: Sequence[str], both_ways: bool
) -> None:
    print("Seconds on the clock, and in brackets those of all the cores together.")
    folder, table = watch.installed(CHECKOUT, "ours"), Table()

    def audit(arguments: list, variables: dict[str, str]) -> Seconds:
        remove(folder / "audit")
        words = ["-m", "lnltk", "audit", *arguments, "--device", "cpu", "-o", "audit"]
        return watch.run(folder, words, variables)

    for source in sources:
        start = time.perf_counter()
        comparisons = list(_comparisons(source, watch.scratch))
        preparing = time.perf_counter() - start
        for name, ours, theirs in comparisons:
            if any(each in name for each in only):
                sides = [partial(watch.run, folder, ["-m", *theirs]), partial(audit, ours, {})]
                # The peer works in float32 with or without bfloat16, so it is run once.
                sides += [partial(audit, ours, WITHOUT_BFLOAT16)] * both_ways
                peer, own, *without = watch.best(*sides)
                table.add(
                    {"Source": source.stem, "Comparison": name, "Preparing": preparing}
                    | {"lnltk": own, "Peer": peer, "Ratio": own / peer}
                    | ({"Ratio without bfloat16": without[0] / peer} if without else {})
                )


def _comparisons(source: Path, scratch: Path) -> Iterator[tuple[str, list, list]]:
    """Each one's name, the audit's arguments and the peer's."""
    if source.suffix == ".npz":
        yield "features", [source], ["benchmarks.cleanlab_side", source, "flags.npz"]
        return
    if source.is_dir():
        name, side = encoders.DEFAULT_IMAGE_ENCODER, min(Image.open(next(source.glob("*/*"))).size)
        size = planned_image_encoder({"encoder": name, "size": None}, "cpu", side).size
        yield f"same encoder at {size} px", [source], [_PEER, source, name, size]
        return
    name = encoders.DEFAULT_TEXT_ENCODER
    encoders.load_text_encoder(encoders.SECOND_TEXT_ENCODER, "cpu")
    windows = encoders.load_text_encoder(name, "cpu").windows
    table = pd.read_csv(source, dtype=str, keep_default_na=False)[["text", "label"]]
    table.to_csv(whole := scratch / "whole.csv", index=False)
    found = windows.tokenizer.encode_batch(table["text"].tolist(), add_special_tokens=False)
    ends = [each.offsets[: windows.width][-1][1] if each.ids else 0 for each in found]
    table["text"] = [text[:end] for text, end in zip(table["text"], ends, strict=True)]
    table.to_csv(cut := scratch / "cut.csv", index=False)
    yield "same encoder and tokens", [cut, "--text-encoder", name], [_PEER, cut, name]
    yield "defaults, whole texts", [whole], [_PEER, whole, name]
