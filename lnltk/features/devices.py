"""Where an encoder runs, and in which precision on a GPU."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_SETTINGS = threading.RLock()  # torch's choice of kernels is the whole process's


def resolved_device(device: str) -> str:
    """Only torch can name a GPU, and it is slow to import. Without a driver there is none."""
    may_have_gpu = sys.platform == "win32" or any(Path(each).exists() for each in _GPU_DRIVERS)
    if device == "cpu" or (device == "auto" and not may_have_gpu and "torch" not in sys.modules):
        return "cpu"
    from lnltk.training.devices import choose_device

    return str(choose_device(device))


def kind_of(device: object) -> str:
    """As "cuda" for "cuda:1"."""
    return str(device).partition(":")[0]


def on_a_gpu(run: Callable[[bool], np.ndarray], exact: bool) -> np.ndarray:
    """`run(is_half)` in float16 or, if it must be `exact` or overflows that, in float32.

    Every GPU has float16, and it keeps three more bits than bfloat16 does.
    """
    with _steady_kernels():
        if not exact and np.isfinite(embedded := run(True)).all():
            return embedded
        return run(False)


@contextmanager
def _steady_kernels() -> Iterator[None]:
    """cuDNN would tune itself anew for each shape of batch, and round float32 to ten bits."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with (
        _SETTINGS,
        sdpa_kernel(kernels),
        torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False),
    ):
        yield
