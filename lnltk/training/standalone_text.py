"""A checkpoint's fine-tuned text model as it is exported."""

import torch
from torch import Tensor, nn

from lnltk.artifacts import Checkpoint
from lnltk.models.text_backbones import TextBody, text_model
from lnltk.training.predictor import Predictor


class StandaloneText(nn.Module):
    """Token `ids` (B, T), and a `mask` that is 0 on padding, to calibrated logits."""

    table: Tensor

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        predictor = Predictor(checkpoint, "cpu", precision="float32")
        assert predictor.format.text_model is not None
        self.model = text_model(predictor.format.text_model)
        self.networks, self.most_tokens = predictor.networks, predictor.format.shape[0]
        self.register_buffer("table", nn.functional.pad(self.model.table, (0, 1), value=1))
        for each in self.modules():
            if isinstance(each, TextBody):
                each.trims = False
        self._temperature = checkpoint.temperature
        self.eval()

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        vectors = self.table[ids] * mask[..., None]
        logits = torch.stack([network(vectors) for network in self.networks])
        return logits.mean(dim=0) / self._temperature

    def example(self) -> dict[str, Tensor]:
        """Five texts, of which one is padded."""
        ids = torch.tensor([[*self.model.before, 0, 0, 0, *self.model.after]]).repeat(5, 1)
        mask = torch.ones_like(ids)
        mask[-1, -1] = 0
        return {"ids": ids, "mask": mask}

    def program(self) -> torch.export.ExportedProgram:
        free = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
        return torch.export.export(self, (*self.example().values(),), dynamic_shapes=(free, free))
