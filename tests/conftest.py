import copy
import gc
import importlib
import json
import os
import pkgutil
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from lnltk.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# Tests run in parallel processes, and idle OpenMP threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# As on the command line. Sweeping the libraries' objects would take a fifteenth of the tests' time.
gc.set_threshold(100_000, 50)
# Otherwise each process that a test starts would compile lnltk again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The pretrained encoders that this machine has downloaded and converted play no part.
os.environ["HF_HUB_CACHE"] = str(Path(__file__).with_name("no-such-cache"))
os.environ["HF_HUB_OFFLINE"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True, scope="session")
def _imported_before_any_patch():
    """lnltk imports late. A module that was first imported under a patch would keep it for good."""
    import lnltk

    for module in pkgutil.walk_packages(lnltk.__path__, "lnltk."):
        if module.name != "lnltk.__main__":
            importlib.import_module(module.name)


@pytest.fixture(autouse=True, scope="session")
def no_default_text_encoder(_imported_before_any_patch):
    """Text keeps its word features, unless a test names an encoder or puts in a stand-in."""

    def stand_in(name):
        module = sys.modules.get(name)
        return module if isinstance(module, SimpleNamespace) else None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lnltk.features.plan.find_spec", stand_in)
        yield


@pytest.fixture(autouse=True, scope="session")
def _own_state_folder(tmp_path_factory):
    """`lnltk review` remembers its address there."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def lnltk(tmp_path, monkeypatch, capsys):
    """Run a command line in a scratch folder, and require its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        if len(words) == 1:
            words = words[0].split()
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(word) for word in words])
        outcome = Outcome(exit_info.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def refused(lnltk, tmp_path):
    """Run a command that must exit 2 and leave every file alone; return its message."""

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(*words):
        before = files()
        outcome = lnltk(*words, status=2)
        assert files() == before
        assert outcome.err.count("error: ") == 1
        return outcome.err

    return run


@pytest.fixture
def embedded(monkeypatch):
    """Make image encoders tiny and untrained, and list the size of each batch that they embed."""
    import timm
    import torch

    from lnltk.features.encoders import ImageEncoder

    create, encode, batches = timm.create_model, ImageEncoder.encode, []

    def tiny(name, pretrained, **options):
        torch.manual_seed(0)
        return create(name, embed_dim=12, depth=1, num_heads=2, init_values=None, **options)

    def counting(self, images, *_, **__):
        batches.append(len(images))
        return encode(self, images, False)

    monkeypatch.setattr(timm, "create_model", tiny)
    monkeypatch.setattr(ImageEncoder, "encode", counting)
    return batches


@pytest.fixture(scope="session")
def tiny_text_encoder(tmp_path_factory):
    """The folder of a sentence-transformers model."""
    from tests.encoders import save_text_encoder

    return save_text_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def brief_training(monkeypatch):
    """For audits whose model does not matter."""
    from lnltk.stages import cross_fitting, train

    monkeypatch.setattr(cross_fitting, "_LEAST_EPOCHS", 1)
    monkeypatch.setattr(cross_fitting, "_SHORTER", 1000)
    brief = partial(train.train_on_posterior, settings={"epochs": 1})
    monkeypatch.setattr(train, "train_on_posterior", brief)


@pytest.fixture
def quick_posterior(monkeypatch):
    """For audits whose last digits do not matter: fewer trees, and no estimate made twice.

    It gives the estimates that this test has made. Clear them to have one made again.
    """
    import joblib

    from lnltk.methods import posterior_mask
    from lnltk.posterior.predictors import forest

    estimate, made = posterior_mask.estimate_in_parts, {}

    def once(*given, estimator, settled, advance):
        if (key := joblib.hash((given, estimator, settled))) not in made:
            made[key] = estimate(*given, estimator=estimator, settled=settled, advance=advance)
        return copy.deepcopy(made[key])

    monkeypatch.setattr(forest, "TREES", 24)
    monkeypatch.setattr(posterior_mask, "estimate_in_parts", once)
    return made


@pytest.fixture
def mixed():
    """A table with a column of each role."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    kinds = rng.integers(0, 2, 120)
    tones = np.array([["awful", "bad", "poor"], ["great", "good", "fine"]])
    return pd.DataFrame(
        {
            "size": rng.normal(size=120) + kinds,
            "income": np.exp(rng.normal(size=120) * 3),
            "city": rng.choice(["Oslo", "NA", "Rome"], 120),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 120), "D"),
            "review": [f"the food was {' '.join(rng.choice(tones[k], 3))}" for k in kinds],
            "label": np.array(["sad", "glad"])[kinds],
        }
    )
