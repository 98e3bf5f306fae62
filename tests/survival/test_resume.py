"""A stopped run goes on to the bytes of one that was never stopped."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from lnltk.artifacts import Checkpoint, container
from lnltk.features.chunks import Chunks
from lnltk.stages import session
from lnltk.stages.resume import saved_states
from lnltk.training.loop import train_epoch
from tests.data import blobs


@pytest.fixture
def data(lnltk):
    np.savez("data.npz", **blobs(noise=0.3))
    lnltk("ingest data.npz -o data.h5")


@pytest.fixture
def epochs(monkeypatch):
    """Records the epochs that are trained, and sends `stop[epoch]` as that epoch begins."""

    def watched(method, epoch):
        if number := watched.stop.pop(epoch, None):
            signal.raise_signal(number)
        watched.trained.append(epoch)
        return train_epoch(method, epoch)

    watched.stop, watched.trained = {}, []
    monkeypatch.setattr(session, "train_epoch", watched)
    return watched


def hidden_files():
    return sorted(path.name for path in Path().glob(".*"))


@pytest.mark.parametrize(
    ("method", "number"),
    [("ularef", signal.SIGTERM), ("unbiased", signal.SIGUSR1), ("posterior", signal.SIGINT)],
)
def test_a_signal_saves_the_last_finished_epoch(lnltk, data, epochs, method, number):
    command = f"train data.h5 --method {method} --epochs 6 -o"
    lnltk(f"{command} whole.h5")
    epochs.stop[5] = number
    assert "Epoch 4 is saved" in lnltk(f"{command} model.h5", status=128 + number).err
    assert not Path("model.h5").exists()
    epochs.trained.clear()
    lnltk(f"{command} model.h5")
    assert epochs.trained == [5, 6]
    assert Path("model.h5").read_bytes() == Path("whole.h5").read_bytes()
    assert hidden_files() == []


def test_labels_for_one_epoch_are_not_applied_again_on_resuming(lnltk, data, epochs):
    lnltk("warmup data.h5 --epochs 6 --until 2 -o warm.h5")
    lnltk("refine data.h5 --model warm.h5 -o labels.h5")
    command = "train data.h5 --from warm.h5 --labels labels.h5 -o"
    lnltk(f"{command} whole.h5")
    epochs.stop[5] = signal.SIGTERM
    lnltk(f"{command} model.h5", status=143)
    lnltk(f"{command} model.h5")
    assert Path("model.h5").read_bytes() == Path("whole.h5").read_bytes()


@pytest.mark.parametrize("change", ["--seed 1", "--set lr=0.001", "--until 2", "data", "damage"])
def test_saved_state_is_not_used_once_anything_differs(lnltk, data, epochs, change):
    command = "train data.h5 --method ce --epochs 6 -o model.h5"
    epochs.stop[4] = signal.SIGTERM
    lnltk(command, status=143)
    if change == "data":
        lnltk("ingest data.npz --val-fraction 0.1 -o data.h5")
    if change == "damage":
        os.truncate(*saved_states("model.h5"), 5000)
    epochs.trained.clear()
    assert "afresh" in lnltk(f"{command} {change if change.startswith('--') else ''}").err
    assert epochs.trained[0] == 1


def test_a_run_with_a_mistyped_flag_does_not_overwrite_the_saved_state(lnltk, data, epochs):
    command = "train data.h5 --method ce --epochs 6 -o model.h5"
    for epoch, flags in ((5, ""), (3, "--seed 1")):
        epochs.stop[epoch] = signal.SIGTERM
        lnltk(f"{command} {flags}", status=143)
    assert "after epoch 4" in lnltk(command).err
    assert hidden_files() == []


def test_a_full_disk_leaves_the_earlier_output_and_loses_no_saved_epoch(
    lnltk, data, epochs, monkeypatch
):
    lnltk("train data.h5 --method ce --epochs 2 -o model.h5")
    earlier, command = Path("model.h5").read_bytes(), "train data.h5 --method ce --epochs 3"

    def full_after_one_epoch(descriptor):
        if epochs.trained != [1]:
            raise OSError(errno.ENOSPC, "full")

    epochs.trained.clear()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_after_one_epoch)
        assert "No space left" in lnltk(f"{command} -o model.h5", status=1).err
    assert Path("model.h5").read_bytes() == earlier
    assert hidden_files() == [saved_states("model.h5")[0].name]
    assert "after epoch 1" in lnltk(f"{command} -o model.h5").err


def test_a_killed_process_and_then_two_at_once_write_the_same_bytes(lnltk, data):
    command = "train data.h5 --method ularef --epochs 60 -o"

    def start(out):
        return subprocess.Popen([sys.executable, "-m", "lnltk", *command.split(), out])

    lnltk(f"{command} whole.h5")
    with start("model.h5") as process:
        while not saved_states("model.h5") and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert Checkpoint.load(*saved_states("model.h5")).epoch < 60
    assert not Path("model.h5").exists()
    assert [process.wait() for process in [start("model.h5"), start("model.h5")]] == [0, 0]
    assert Path("model.h5").read_bytes() == Path("whole.h5").read_bytes()
    assert hidden_files() == []


def test_a_dead_process_s_draft_is_removed_and_a_live_one_is_not(lnltk, data):
    dead, live = Path(".data.h5.0123abcd.part"), Path(".data.h5.4567abcd.part")
    dead.touch(), live.touch(), os.utime(dead, (0, 0))
    lnltk("ingest data.npz -o data.h5")
    assert hidden_files() == [live.name]


def test_chunks_are_computed_once_unless_damaged_or_for_another_purpose(tmp_path):
    chunks, computed = Chunks.beside(tmp_path / "out.h5", "cpu"), []

    def squares(rows):
        computed.append(rows.start)
        return np.array(rows, np.float32)[:, None] ** 2

    def compute(purpose):
        computed.clear()
        values = chunks.compute("squares", {"for": purpose}, 10, 4, squares)
        assert values[:, 0].tolist() == [row**2 for row in range(10)]
        return computed

    assert compute("a") == [0, 4, 8]
    middle = next(chunks.folder.glob("*-4"))
    assert container.read(middle)[0]["values"].shape == (4, 1)
    os.truncate(middle, 100)
    assert compute("a") == [4]
    assert compute("b") == [0, 4, 8]
    chunks.discard()
    assert list(tmp_path.iterdir()) == []
