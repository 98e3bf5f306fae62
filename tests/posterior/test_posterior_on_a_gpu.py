"""An audit on a GPU gives the CPU's flags, and seldom waits for the device."""

import numpy as np
import pytest
import torch

import lnltk
from lnltk.posterior import parts
from lnltk.sources.arrays import from_arrays
from tests.posterior.fake_gpu import GPU, FakeGpu
from tests.training.test_devices import needs_gpu


def noisy_rows(count, width, classes=4):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=count)
    x = rng.normal(size=(count, width)) + 3 / width**0.5 * rng.normal(size=(classes, width))[truth]
    return x, np.where(rng.random(count) < 0.2, rng.integers(classes, size=count), truth)


def waits(count, width):
    x, y = noisy_rows(count, width)
    dataset = from_arrays({"x_train": x, "y_train": y}, "test data")
    with FakeGpu() as device:
        parts.estimate_in_parts(dataset.inputs(dataset.train_rows), dataset.annotation, 0, GPU)
    return device.waits


def test_the_posterior_waits_for_a_gpu_a_few_hundred_times_and_not_at_all_on_few_rows():
    assert 0 < (many := waits(5200, 130)).total() < 500, many.most_common(5)
    assert not waits(60, 130)


@needs_gpu
@pytest.mark.parametrize(("width", "is_in_parts"), [(20, False), (200, False), (200, True)])
def test_an_audit_on_a_gpu_gives_the_flags_of_the_cpu(monkeypatch, width, is_in_parts):
    if is_in_parts:
        monkeypatch.setattr(parts, "LEAST_ROWS", 6000)
        monkeypatch.setattr(parts, "PART_BYTES", 1)
    x, y = noisy_rows(12_000, width)
    on_cpu = lnltk.audit(x, y, device="cpu")
    torch.cuda.reset_peak_memory_stats()
    before, on_gpu = torch.cuda.memory_allocated(), lnltk.audit(x, y, device="cuda")
    assert torch.cuda.max_memory_allocated() > before + x.size
    assert on_cpu.flagged.sum() > 1000
    # Sums in another order move a few rows across the threshold.
    assert (on_cpu.flagged != on_gpu.flagged).sum() <= 0.02 * on_cpu.flagged.sum()
    assert abs(on_cpu.probs - on_gpu.probs).mean() < 0.005
