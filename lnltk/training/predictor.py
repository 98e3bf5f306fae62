"""A checkpoint's model, ready to predict without its method or its training data."""

import numpy as np
import torch
from torch import Tensor, nn

from lnltk.artifacts import Checkpoint, Dataset
from lnltk.labels.tasks import Task
from lnltk.models import Network, build_network
from lnltk.models.weights import load_weights
from lnltk.settings import Settings
from lnltk.training.devices import choose_device, place, seeded
from lnltk.training.input_format import InputFormat
from lnltk.training.network_signature import require_same_network
from lnltk.training.text_inputs import open_inputs
from lnltk.training.world import World


class Predictor(nn.Module):
    """The mean logits of the checkpoint's predicting networks."""

    def __init__(self, checkpoint: Checkpoint, device: str = "auto", **changes: str) -> None:
        super().__init__()
        self.world = World(choose_device(device))
        with checkpoint.unpacking():
            self.format = InputFormat.from_tree(checkpoint.input_format)
            predicting_weights = checkpoint.predicting_weights
        require_same_network(checkpoint)
        self.task = Task.of(checkpoint)
        stored = checkpoint.provenance.settings
        shared = {key: stored[key] for key in Settings.model_fields.keys() & stored.keys()}
        settings = Settings.checked(shared | {"compile": "never"} | changes)
        self.networks = nn.ModuleList()
        for weights in predicting_weights:
            with seeded(self.world.device, 0):
                network: Network = build_network(
                    settings, self.format.shape, len(checkpoint.classes)
                )
            with checkpoint.unpacking():
                load_weights(network, weights)
            self.networks.append(place(network, settings, self.world.device))
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.stack([network(inputs) for network in self.networks]).mean(dim=0)

    def logits(self, dataset: Dataset, rows: np.ndarray) -> Tensor:
        return open_inputs(dataset, rows, self.format, self.world).map(self).cpu()

    def probabilities(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        """(len(rows), K), over the checkpoint's classes. The dataset's labels are not read."""
        return self.task.probabilities(self.logits(dataset, rows)).numpy()
