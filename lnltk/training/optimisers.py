"""Building optimisers, and moving their state to and from a checkpoint."""

import inspect
from collections.abc import Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor, optim

from lnltk.artifacts import Tree
from lnltk.settings import Settings
from lnltk.training.devices import arithmetic
from lnltk.training.muon import Muon


def build_optimiser(
    parameters: Iterable[Tensor], settings: Settings, **changes: Any
) -> optim.Optimizer:
    options: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay} | changes
    parameters = list(parameters)
    groups = _groups(parameters, options["lr"])
    optimiser: optim.Optimizer
    if settings.optimiser == "sgd":
        options.setdefault("momentum", settings.momentum)
        optimiser = _eager(optim.SGD)(groups, **options, fused=True)
        optimiser.register_step_pre_hook(_start_momentum)
    elif settings.optimiser == "muon":
        precision = arithmetic(settings, parameters[0].device)["precision"]
        dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
        options.setdefault("momentum", settings.momentum)
        optimiser = Muon(groups, **options, dtype=dtype)
    elif settings.optimiser == "radam":
        optimiser = optim.RAdam(groups, **options, foreach=True)
    else:
        adam = optim.Adam if settings.optimiser == "adam" else optim.AdamW
        optimiser = _eager(adam)(groups, **options, fused=True)
    return optimiser


@cache
def _eager(kind: type[optim.Optimizer]) -> Any:
    """The optimiser without its guards against being compiled, whose import takes a second."""
    guarded = ("add_param_group", "state_dict", "load_state_dict", "zero_grad")
    methods = {name: inspect.unwrap(getattr(kind, name)) for name in guarded}
    step = torch.no_grad()(inspect.unwrap(kind.step))
    return type(kind.__name__, (kind,), methods | {"step": step})


def _start_momentum(optimiser: optim.Optimizer, *_: Any) -> None:
    """Fused SGD starts every momentum or none, which fails once a layer is unfrozen in mid-run."""
    for group in optimiser.param_groups:
        for each in group["params"] if group["momentum"] else ():
            if each.grad is not None and each not in optimiser.state:
                optimiser.state[each]["momentum_buffer"] = torch.zeros_like(each)


def _groups(parameters: list[Tensor], lr: float) -> Any:
    """A pretrained backbone marks its parameters with their own `lr_factor`."""
    by_factor: dict[float, list[Tensor]] = {}
    for parameter in parameters:
        by_factor.setdefault(getattr(parameter, "lr_factor", 1), []).append(parameter)
    if by_factor.keys() <= {1}:
        return parameters
    return [{"params": each, "lr": lr * factor} for factor, each in by_factor.items()]


def scale_lr(optimiser: optim.Optimizer, factor: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor


def optimiser_state(optimiser: optim.Optimizer) -> Tree:
    return {
        str(number): {key: value.cpu().numpy().copy() for key, value in state.items()}
        for number, state in optimiser.state_dict()["state"].items()
    }


def restore_optimiser(optimiser: optim.Optimizer, stored: Tree) -> None:
    parameters = [each for group in optimiser.param_groups for each in group["params"]]

    def laid_out(value: Tensor, parameter: Tensor) -> Tensor:
        # Fused kernels walk raw memory, so state must have its parameter's strides.
        return torch.empty_like(parameter).copy_(value) if value.ndim else value

    state = {
        int(number): {
            key: laid_out(torch.tensor(value), parameters[int(number)])
            for key, value in values.items()
        }
        for number, values in stored.items()
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
