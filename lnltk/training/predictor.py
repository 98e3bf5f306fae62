"""A checkpoint's model, ready to predict without its method or its training data."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from lnltk.artifacts import Checkpoint, Dataset
from lnltk.models import Network, build_network
from lnltk.settings import Settings
from lnltk.training.devices import choose_device, place, seeded
from lnltk.training.input_format import InputFormat
from lnltk.training.inputs import Inputs
from lnltk.training.world import World


class Predictor(nn.Module):
    """The mean logits of the checkpoint's predicting networks."""

    def __init__(self, checkpoint: Checkpoint, device: str = "auto") -> None:
        super().__init__()
        self.world = World(choose_device(device))
        self.format = InputFormat.from_tree(checkpoint.input_format)
        stored = checkpoint.provenance.settings
        shared = {key: stored[key] for key in Settings.model_fields.keys() & stored.keys()}
        settings = Settings.checked(shared | {"compile": "never"})
        self.networks = nn.ModuleList()
        for weights in checkpoint.predicting_weights:
            with seeded(self.world.device, 0):
                network: Network = build_network(
                    settings, self.format.shape, len(checkpoint.classes)
                )
            load_weights(network, weights)
            self.networks.append(place(network, settings, self.world.device))
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.stack([network(inputs) for network in self.networks]).mean(dim=0)

    def logits(self, dataset: Dataset, rows: np.ndarray) -> Tensor:
        return Inputs(dataset, rows, self.format, self.world).map(self).cpu()

    def probabilities(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        """(len(rows), K), over the checkpoint's classes. The dataset's labels are not read."""
        return self.logits(dataset, rows).softmax(dim=1).numpy()


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, np.ndarray]) -> None:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


class Standalone(nn.Module):
    """The model with its input scaling built in, for use outside lnltk.

    It takes raw features (B, D) or pixels (B, C, H, W) from 0 to 255, and returns logits.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        predictor = Predictor(checkpoint, "cpu")
        self.networks = predictor.networks
        self.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        for network in self.networks:
            cast(Network, network).autocasts = False
        *sides, width = predictor.format.shape
        self.row_shape = (width, *sides)
        for name in ("mean", "deviation"):
            values = torch.tensor(getattr(predictor.format, name))
            self.register_buffer(name, values.view(-1, *[1] * len(sides)))
        self.eval()

    def forward(self, rows: Tensor) -> Tensor:
        scaled = (rows - self.mean) / self.deviation
        return torch.stack([network(scaled) for network in self.networks]).mean(dim=0)

    def program(self) -> torch.export.ExportedProgram:
        any_batch = ({0: torch.export.Dim.DYNAMIC},)
        return torch.export.export(
            self, (torch.zeros(2, *self.row_shape),), dynamic_shapes=any_batch
        )
