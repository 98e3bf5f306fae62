"""Run under torchrun: audit, train the papers' methods, and record what this process holds."""

import json
import os
import sys
import time
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

import lnltk
from lnltk.features import embedding
from lnltk.training import stepping
from tests.data import blobs, learned, trained


def sessions():
    arrays = blobs((101, 100, 100), gap=6, noise=0.2, test_rows=101)
    return {name: trained(arrays, name, epochs=20) for name in ("ce", "ularef", "unbiased")}


def audited(out, pause=0.0):
    """The result, and the texts that this process embedded. A vector depends on its batch."""
    seen = []

    def encode(texts, **_):
        seen.extend(texts)
        time.sleep(pause)
        return [[text.count("a"), text.count("o"), len(texts) / 100] for text in texts]

    def model(name, device):
        return SimpleNamespace(encode=encode)

    module = SimpleNamespace(SentenceTransformer=model, __spec__=ModuleSpec("stand-in", None))
    texts = [f"this is text {row % 70} {'ao'[row % 2] * 9}" for row in range(80)]
    labels = (np.arange(80) + (np.arange(80) % 19 == 0)) % 2
    earlier, sys.modules["sentence_transformers"] = sys.modules.get("sentence_transformers"), module
    try:
        with mock.patch.dict(embedding._TEXTS_PER_CHUNK, cpu=(16, 16)):
            return lnltk.audit(texts, labels, out=out, text_encoder="stand/in", device="cpu"), seen
    finally:
        del sys.modules["sentence_transformers"]
        sys.modules.update({"sentence_transformers": earlier} if earlier else {})


if __name__ == "__main__":
    result, seen = audited(Path(sys.argv[1], "audit"), pause=0.1)
    assert (result is None) == (os.environ["RANK"] != "0")
    Path(sys.argv[1], f"{os.environ['RANK']}.txt").write_text("\n".join(seen))
    wrappers, wrap = [], stepping.DistributedDataParallel
    stepping.DistributedDataParallel = lambda *a, **k: wrappers.append(0) or wrap(*a, **k)
    held = {
        name: learned(session.checkpoint("train")) | {"last": session.history[-1]}
        for name, session in sessions().items()
    }
    assert len(wrappers) <= 5, "one for each network"
    Path(sys.argv[1], f"{os.environ['RANK']}.json").write_text(json.dumps(held))
