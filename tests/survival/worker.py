"""Run under torchrun: train the papers' methods, and record what this process ends up holding."""

import json
import os
import sys
from pathlib import Path

from tests.data import blobs, learned, trained


def sessions():
    arrays = blobs((101, 100, 100), gap=6, noise=0.2, test_rows=101)
    return {name: trained(arrays, name, epochs=20) for name in ("ce", "ularef", "unbiased")}


if __name__ == "__main__":
    held = {
        name: learned(session.checkpoint("train")) | {"last": session.history[-1]}
        for name, session in sessions().items()
    }
    Path(sys.argv[1], f"{os.environ['RANK']}.json").write_text(json.dumps(held))
