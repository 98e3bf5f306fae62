"""Choosing a device, and the quickest arithmetic on it that keeps the recipe."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lnltk.cpus import usable_cpus
from lnltk.errors import InputError
from lnltk.models import Network, factory_path
from lnltk.models.own import OwnBody
from lnltk.progress import log
from lnltk.seeds import derive_seed
from lnltk.settings import Settings
from lnltk.wording import flag

_WITHOUT_BFLOAT16 = ("AVX", "AVX512_CORE", "AVX512_CORE_VNNI")


class _UnsupportedError(InputError):
    pass


def choose_device(name: str = "auto") -> torch.device:
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > usable_cpus():
        torch.set_num_threads(usable_cpus())
    if name == "auto":
        try:
            return choose_device("cuda" if torch.cuda.is_available() else "cpu")
        except _UnsupportedError as error:
            log.warning(f"note: {error} The CPU is used instead.")
            return torch.device("cpu")
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or (number and not (kind == "cuda" and number.isdigit())):
        raise InputError(f"Unknown device {name!r}. Choose auto, cpu, cuda, cuda:N or mps.")
    if kind == "cpu":
        return torch.device("cpu")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    found = torch.get_device_module(kind).device_count()
    if index >= found:
        raise InputError(
            f"{flag('device', name)}: torch finds {found} such GPUs. Use {flag('device', 'cpu')}."
        )
    if kind == "cuda":
        torch.cuda.set_device(index)
        _require_kernels(torch.device(kind, index))
        torch.backends.cudnn.benchmark = True
    return torch.device(kind, index)


def _require_kernels(device: torch.device) -> None:
    """torch calls a GPU available even if it was built without code for it."""
    try:
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        if "no kernel image" not in str(error) and "invalid device function" not in str(error):
            raise
        raise _UnsupportedError(
            f"This build of torch, {torch.__version__}, does not support the GPU. pytorch.org "
            "lists one that does."
        ) from error


def can_compile_for_cuda() -> bool:
    """Triton builds its launcher with the machine's C compiler, against Python's headers."""
    from torch.utils._triton import has_triton

    compiler = any(map(shutil.which, filter(None, (os.environ.get("CC"), "gcc", "clang"))))
    return compiler and Path(sysconfig.get_path("include"), "Python.h").exists() and has_triton()


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Without native instructions a CPU emulates bfloat16, more slowly than it runs float32.
    # oneDNN's documented switch can forbid it to use them.
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", os.environ.get("DNNL_MAX_CPU_ISA", "")).upper()
    is_off = limit.startswith(("SSE", "AVX2")) or limit in _WITHOUT_BFLOAT16
    return device.type == "cpu" and not is_off and torch.cpu._is_avx512_bf16_supported()


def arithmetic(settings: Settings, device: torch.device) -> dict[str, str | bool]:
    """What `auto` means on this device."""
    is_deep = settings.arch not in ("linear", "mlp") and not factory_path(settings.arch)
    precision: str = settings.precision
    if precision == "auto":
        precision = _quickest_precision(settings.arch, is_deep, device)
    by_default = settings.compile == "auto" and is_deep and device.type == "cuda"
    by_default = by_default and can_compile_for_cuda()
    compiled = by_default or settings.compile == "always"
    return {"device": device.type, "precision": precision, "compiled": compiled}


def _quickest_precision(arch: str, is_deep: bool, device: torch.device) -> str:
    if arch != "linear" and has_fast_bfloat16(device):
        return "bfloat16"
    # Volta and Turing have tensor cores for float16 alone. Its range is too short to impose on a
    # user's own network, or on T5, which overflows it.
    has_tensor_cores = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)
    return "float16" if has_tensor_cores and is_deep and "t5" not in arch.lower() else "float32"


def place(network: Network, settings: Settings, device: torch.device) -> Network:
    chosen = arithmetic(settings, device)
    layout = torch.preserve_format if isinstance(network.body, OwnBody) else torch.channels_last
    network.to(device, memory_format=layout)  # type: ignore[call-overload]
    if chosen["precision"] != "float32":
        network.autocast = getattr(torch, str(chosen["precision"]))
    if network.autocast and device.type == "cpu":
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d) and max(layer.stride) > 1:
                layer.register_forward_hook(_redo_tiny_maps_in_float32)
    if chosen["compiled"]:
        network.compile_body()
    return network


def _redo_tiny_maps_in_float32(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    """In bfloat16 on a CPU, striding over maps smaller than the kernel gives junk gradients."""
    if min(inputs[0].shape[2:]) >= max(layer.kernel_size):
        return output
    with torch.autocast("cpu", enabled=False):
        return layer.forward(inputs[0].float()).to(output.dtype)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy from the host without making it wait for the device's queue."""
    if device.type != "cuda":
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)


@contextmanager
def seeded(device: torch.device, seed: int, *purpose: str | int) -> Iterator[None]:
    """Give torch's generators the stream for this purpose, and restore them afterwards."""
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type):
        stream = derive_seed(seed, *purpose)
        torch.default_generator.manual_seed(stream)
        if accelerators:
            torch.get_device_module(device.type).manual_seed(stream)
        yield
