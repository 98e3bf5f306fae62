"""A user's own network, from `factory(input_shape, classes)`.

Settings come from checkpoints and recipes too, so a factory is imported only once a person has
named it, or has installed it as an entry point.
"""

from typing import Any

import torch
from torch import Tensor, nn

from lnltk import plugins
from lnltk.errors import InputError
from lnltk.hub_names import NETWORK_PLUG_INS
from lnltk.models.network import Network
from lnltk.wording import flag

_typed: set[str] = set()


def permit(arch: object) -> None:
    """`arch` is what the user has typed, if anything."""
    if isinstance(arch, str):
        _typed.add(arch)


def is_permitted(arch: str) -> bool:
    return arch in _typed


def not_permitted(name: str) -> InputError:
    return InputError(
        f"The network is {name!r}, and lnltk fetches or opens no model because a file names it. If "
        f"you trust it, name it with {flag('arch')}, exactly so."
    )


def permitted_factory(arch: str) -> str | None:
    """As `module:factory`; None for a name that no package has installed."""
    installed = plugins.installed(NETWORK_PLUG_INS)
    if ":" in arch and arch not in {*_typed, *installed.values()}:
        raise InputError(
            f"The network is {arch!r}, and lnltk imports no module because a file names it. If you "
            f"trust that code, name it with {flag('arch')}, exactly so."
        )
    return arch if ":" in arch else installed.get(arch)


class OwnBody(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, inputs: Tensor) -> Tensor:
        # Much code calls `view`, which fails on the channels-last layout.
        return self.module(inputs.clone(memory_format=torch.contiguous_format))


def own_network(path: str, shape: tuple[int, ...], class_count: int, dropout: float) -> Network:
    """A last linear layer becomes the head. Without one, the logits serve as the embedding."""
    input_shape, factory = (shape[-1], *shape[:-1]), plugins.load(path)
    call = f"{path}({input_shape}, {class_count})"
    try:
        module = factory(input_shape, class_count)
        if not isinstance(module, nn.Module):
            raise TypeError(f"it returns a {type(module).__name__}, not a torch.nn.Module")
        logits, last = _tried(module, torch.zeros(2, *input_shape))
    except Exception as error:  # This is the user's own code.
        raise InputError(f"{call} failed: {type(error).__name__}: {error}") from error
    if not isinstance(logits, Tensor) or logits.shape != (2, class_count):
        found = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        raise InputError(f"{call} must map B rows to (B, {class_count}) logits. Two gave {found}.")
    body, head = OwnBody(module), nn.Identity() if last is None else last
    network = Network(body, class_count if last is None else last.in_features, class_count, dropout)
    for name, layer in list(body.named_modules()):
        if layer is last:
            body.set_submodule(name, nn.Identity())
    network.head = head
    return network.train()


def _tried(module: nn.Module, rows: Tensor) -> tuple[Any, nn.Linear | None]:
    """Its output, and the linear layer that gives it and does nothing else."""
    calls: list[tuple[nn.Linear, Tensor]] = []
    layers = [each for each in module.modules() if isinstance(each, nn.Linear)]
    hooks = [
        each.register_forward_hook(lambda own, _, out: calls.append((own, out))) for each in layers
    ]
    with torch.no_grad():
        output = module.eval()(rows)
    for hook in hooks:
        hook.remove()
    used = [layer for layer, _ in calls]
    return output, next((a for a, b in calls if b is output and used.count(a) == 1), None)
