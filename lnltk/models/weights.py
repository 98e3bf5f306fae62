"""A network's weights as arrays, for checkpoints."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, np.ndarray]) -> None:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
