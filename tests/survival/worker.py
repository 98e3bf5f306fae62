"""Run under torchrun: train each named method, and record what this process ends up holding."""

import json
import os
import sys
from pathlib import Path

from tests.data import blobs, learned, stripes, trained, with_candidates


def cases(methods):
    from lnltk.artifacts import Kind
    from lnltk.methods import find_method

    for method in methods:
        arrays = blobs((101, 100, 100), gap=6, noise=0.2, test_rows=101)
        if Kind.CANDIDATES in find_method(method).kinds and method not in ("ce", "ularef"):
            arrays = with_candidates(blobs((101, 100, 100), gap=6))
        epochs = 20 if method in ("ce", "ularef", "unbiased") else 4
        yield method, trained(arrays, method, epochs=epochs)
    yield "images", trained(stripes(rows=51), "unbiased", epochs=3, batch_size=8)


if __name__ == "__main__":
    held = {
        name: learned(session.checkpoint("train")) | {"last": session.history[-1]}
        for name, session in cases(sys.argv[2:])
    }
    Path(sys.argv[1], f"{os.environ['RANK']}.json").write_text(json.dumps(held))
