"""A stand-in for a GPU, which computes on the CPU and counts the calls that would wait for it."""

import sys
from collections import Counter
from pathlib import Path

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda")
# These copy a value to the host, or need one to size their result or to check it.
WAITING = {
    *("item", "tolist", "__bool__", "__int__", "__float__", "__index__", "cpu", "equal"),
    *("nonzero", "unique", "bincount", "isin", "masked_select", "one_hot"),
    *("linalg_cholesky", "cholesky_solve", "linalg_eigh"),
}
INDEXING = {"__getitem__", "__setitem__"}


def is_on_gpu(value):
    return isinstance(value, torch.Tensor) and "is_on_gpu" in value.__dict__


class FakeGpu(TorchFunctionMode):
    """Like a real one, it refuses to mix its tensors with the host's."""

    def __init__(self):
        super().__init__()
        self.waits = Counter()  # by the line of code

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        was_there = goes_there = any(map(is_on_gpu, tensors))
        if name == "__get__" and was_there:
            stated = {"device": GPU, "is_cpu": False, "is_cuda": True}
            if function.__self__.__name__ in stated:
                return stated[function.__self__.__name__]
        assert not (was_there and name in ("numpy", "__array__", "to_mkldnn")), name
        waits = was_there and name in WAITING

        if name in ("to", "cpu"):
            was_there = is_on_gpu(args[0])
            goes_there = name == "to" and was_there
            for each in (*args[1:], kwargs.pop("device", None)):
                if isinstance(each, torch.Tensor | torch.device):
                    goes_there = is_on_gpu(each) or (isinstance(each, torch.device) and each == GPU)
            args = [each for each in args if not isinstance(each, torch.device)]
            waits = was_there != goes_there and not kwargs.get("non_blocking")
            result = function(*args, **kwargs) if len(args) > 1 or kwargs else args[0]
            result = result.clone() if was_there != goes_there else result
        else:
            if kwargs.get("device") == GPU:
                kwargs["device"], goes_there, waits = "cpu", True, name in ("tensor", "as_tensor")
            on_host = [each for each in tensors if each.ndim and not is_on_gpu(each)]
            if was_there and (name in INDEXING or name == "copy_"):
                assert is_on_gpu(args[0]) or name == "copy_", "a GPU's indices into the host"
                masks = [each for each in tree_leaves(args[1]) if isinstance(each, torch.Tensor)]
                has_mask = name in INDEXING and any(each.dtype == torch.bool for each in masks)
                waits = has_mask or bool(on_host)
            elif was_there and name not in ("view_as", "expand_as"):
                assert not on_host, f"{name} mixes devices"
            result = function(*args, **kwargs)

        if waits:
            frame = sys._getframe(1)
            while "site-packages" in frame.f_code.co_filename:
                frame = frame.f_back
            self.waits[f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"] += 1
        for each in result if isinstance(result, tuple | list) else [result]:
            if goes_there and isinstance(each, torch.Tensor):
                each.__dict__["is_on_gpu"] = True
        return result
