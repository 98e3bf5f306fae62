"""The second process changes no result, and neither does its failure."""

import os
import subprocess
import sys

import numpy as np
import pytest

import lnltk
from lnltk.posterior.worker import worker


@pytest.fixture
def allowed(monkeypatch):
    monkeypatch.setattr(worker, "is_allowed", True)


def test_calls_run_in_the_worker_only_within_its_block(allowed):
    with worker.importing("json"):
        assert worker.call(print, "stray output") is None
        assert worker.call(os.getpid) != os.getpid()
    assert worker.call(os.getpid) == os.getpid()


def test_an_error_is_raised_here_and_later_calls_still_get_their_results(allowed):
    with worker.importing("json"):
        with pytest.raises(ValueError, match="one"):
            worker.call(int, "one")
        assert worker.call(int, "2") == 2


def test_work_goes_on_if_no_process_can_start(allowed, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with worker.importing("json"):
        assert worker.call(os.getpid) == os.getpid()


@pytest.mark.parametrize("stray", [b"Loading settings\n", b"\xff"])
def test_stray_output_spoils_no_answer(allowed, stray):
    with worker.importing("json"):
        worker.call(exec, f"import os; os.write(1, {stray!r})")
        assert [worker.call(int, each) for each in "123"] == [1, 2, 3]


def test_the_worker_ends_when_its_parent_s_pipe_closes():
    command = [sys.executable, "-m", "lnltk.posterior.worker", "json"]
    assert subprocess.run(command, input=b"", timeout=60, check=False).returncode == 0


def test_an_audit_gives_the_same_result_with_the_worker(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    x = rng.normal(size=(200, 4)) + y[:, None]
    alone = lnltk.audit(x, y)
    monkeypatch.setattr(worker, "is_allowed", True)
    for name in ("sklearn.tree", "sklearn.ensemble"):
        monkeypatch.setitem(sys.modules, name, None)  # so that only the worker can import them
    assert np.array_equal(lnltk.audit(x, y).p_wrong, alone.p_wrong)
