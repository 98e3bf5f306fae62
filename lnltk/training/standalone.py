"""A checkpoint's model as it is exported."""

import torch
from torch import Tensor, nn

from lnltk.artifacts import Checkpoint
from lnltk.training.predictor import Predictor


class Standalone(nn.Module):
    """The model with its input scaling built in, for use outside lnltk.

    It takes raw features (B, D) or pixels (B, C, H, W) from 0 to 255, and returns logits
    that are calibrated.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        predictor = Predictor(checkpoint, "cpu", precision="float32")
        self.networks = predictor.networks
        self.to(memory_format=torch.contiguous_format)
        *sides, width = predictor.format.shape
        self.row_shape = (width, *sides)
        for name in ("mean", "deviation"):
            values = torch.tensor(getattr(predictor.format, name))
            self.register_buffer(name, values.view(-1, *[1] * len(sides)))
        self._temperature = checkpoint.temperature
        self.eval()

    def forward(self, rows: Tensor) -> Tensor:
        scaled = (rows - self.mean) / self.deviation
        return (
            torch.stack([network(scaled) for network in self.networks]).mean(dim=0)
            / self._temperature
        )

    def program(self) -> torch.export.ExportedProgram:
        any_batch = ({0: torch.export.Dim.DYNAMIC},)
        return torch.export.export(
            self, (torch.zeros(2, *self.row_shape),), dynamic_shapes=any_batch
        )
