"""Two gloo processes on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from lnltk.artifacts import Checkpoint, Dataset, Mask
from lnltk.stages.resume import saved_states
from tests.data import blobs
from tests.survival.worker import audited, sessions

ROOT = Path(__file__).parents[2]


def torchrun(*arguments, **options):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    command = [*launcher, *loopback, "--local-addr", "127.0.0.1", "-m", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""}
    environment["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    return subprocess.Popen(command, env=environment, text=True, **options)


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torchrun")
    assert torchrun("tests.survival.worker", folder).wait() == 0
    return folder


def test_both_processes_end_alike_and_as_accurate_as_one(held):
    first, second = (json.loads((held / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first == second
    for name, alone in sessions().items():
        accuracy = alone.history[-1]["test_accuracy"]
        assert first[name]["last"]["test_accuracy"] == pytest.approx(accuracy, abs=0.01)


def test_two_processes_share_an_audits_embedding_and_flag_what_one_does(held, tmp_path):
    result, texts = audited(tmp_path)
    first, second = ((held / f"{rank}.txt").read_text().splitlines() for rank in (0, 1))
    assert first and second and sorted(first + second) == sorted(texts)
    ours, theirs = (Dataset.load(each / "features.h5") for each in (held / "audit", tmp_path))
    np.testing.assert_array_equal(ours.features, theirs.features)
    assert result.flagged.any()
    np.testing.assert_array_equal(~Mask.load(held / "audit/mask.h5").reliable[0], result.flagged)


def test_the_first_process_alone_writes_and_prints_and_a_stopped_group_resumes(lnltk):
    np.savez("data.npz", **blobs(noise=0.2))
    command = ["lnltk", "train", "data.npz", "--method", "ularef", "--epochs", "90", "-o", "m.h5"]
    with torchrun(*command, stderr=subprocess.PIPE) as group:
        while not saved_states("m.h5") and group.poll() is None:
            time.sleep(0.005)
        # This ends torchrun and does not reach the workers, which hold the pipe until they end.
        group.send_signal(signal.SIGUSR1)
        assert "is saved" in group.communicate(timeout=60)[1]
    assert group.returncode != 0
    assert not Path("m.h5").exists()
    out, err = torchrun(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE).communicate()
    assert (out.count("ularef"), err.count("Resuming")) == (1, 1), err
    assert [row["epoch"] for row in Checkpoint.load("m.h5").history] == list(range(1, 91))
    assert sorted(path.name for path in Path().iterdir()) == ["data.npz", "m.h5"]
