"""The classifier that every architecture is wrapped in."""

import torch
from torch import Tensor, nn

from lnltk.models.noise import Dropout


class Network(nn.Module):
    """Only the body may run in bfloat16, so logits and losses are always float32."""

    def __init__(self, body: nn.Module, width: int, class_count: int, dropout: float = 0) -> None:
        super().__init__()
        self.body = body
        self.dropout = Dropout(dropout)
        self.head = nn.Linear(width, class_count)
        self.width = width
        self.autocasts = False

    def embed(self, inputs: Tensor) -> Tensor:
        if not self.autocasts:
            return self.body(inputs)
        with torch.autocast(inputs.device.type, torch.bfloat16):
            return self.body(inputs).float()

    def classify(self, embedding: Tensor) -> Tensor:
        return self.head(self.dropout(embedding))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classify(self.embed(inputs))
