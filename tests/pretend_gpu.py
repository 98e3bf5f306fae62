"""A pretend GPU, for finding misplaced tensors and waits for the device on a machine with none.

Everything runs on the CPU. A tensor that is sent to `DEVICE` gets a mark, which results inherit.
Mixing marked and unmarked tensors then fails where it would on a GPU.
"""

import sys
from collections import Counter
from pathlib import Path

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

import lnltk

DEVICE, HOST = torch.device("cpu", 1), torch.device("cpu")
PACKAGE = str(Path(lnltk.__file__).parent)
TO_PYTHON = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "equal", "allclose"}
# The size of their result depends on the values, so the host must wait for it.
SIZED_BY_VALUES = {"nonzero", "unique", "unique_consecutive", "masked_select", "bincount"}
MAY_MIX = {"to", "copy_", "__set__", "_has_compatible_shallow_copy_type", "tensor_split"}


def is_placed(tensor):
    return getattr(tensor, "_is_placed", False)


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [each for item in value for each in tensors_in(item)]
    return []


def caller():
    """The innermost line of lnltk's own."""
    frame = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_code.co_name}" if frame else ""


class PretendGpu(TorchFunctionMode):
    """`waits` counts, by the function of lnltk, the calls that would wait for the device."""

    def __init__(self):
        super().__init__()
        self.waits = Counter()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.__name__
        given = tensors_in([args, list(kwargs.values())])
        placed = any(map(is_placed, given[:1] if name == "to" else given))
        if name == "__get__" and func.__self__.__name__ == "device":
            return DEVICE if placed else HOST
        if placed:
            self.check(name, args, given)
        target = self.target(name, args, kwargs)
        if target is not None and target != placed and name in ("to", "cpu"):
            self.wait(placed or caller() != "devices.py:send")
            # Between devices, the result is never the tensor itself.
            result = func(*args, **kwargs).clone()
        else:
            result = func(*args, **kwargs)
        placed = placed if target is None else target
        if name == "__set__" and func.__self__.__name__ == "data":
            args[0]._is_placed = is_placed(args[1])
        if name in ("tensor", "new_tensor", "as_tensor") and isinstance(result, Tensor):
            self.wait(placed and not any(result is each for each in given))
        for each in tensors_in(result):
            if not any(each is other for other in given):
                each._is_placed = placed
        return result

    def check(self, name, args, given):
        if name in ("numpy", "__array__"):
            raise TypeError("A tensor on the device cannot become an array. Call cpu() first.")
        on_host = [each for each in given if not is_placed(each) and each.ndim]
        if name in ("__getitem__", "__setitem__") and is_placed(args[0]):
            index = tensors_in(args[1])
            is_filled = name == "__setitem__" and not isinstance(args[2], Tensor)
            self.wait(
                bool(on_host) or (not is_filled and any(i.dtype == torch.bool for i in index))
            )
            if name == "__getitem__" or not index:
                return
            on_host = [each for each in on_host if each is args[2]]
        if on_host and name not in MAY_MIX:
            raise RuntimeError(f"{name} mixes tensors of the host and of the device.")
        self.wait(name in TO_PYTHON | SIZED_BY_VALUES or (name == "copy_" and bool(on_host)))

    def target(self, name, args, kwargs):
        """Whether the result is on the device, if the call says."""
        if name == "cpu":
            return False
        for each in (kwargs.get("device"), *(args[1:] if name == "to" else ())):
            if isinstance(each, Tensor):
                return is_placed(each)
            if isinstance(each, torch.device | str):
                return torch.device(each) == DEVICE
        return None

    def wait(self, happens):
        if happens:
            self.waits[caller()] += 1
