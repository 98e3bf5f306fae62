"""The classifier that every architecture is wrapped in."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from lnltk.models.noise import Dropout


def _run_body(body: nn.Module, inputs: Tensor) -> Tensor:
    return body(inputs)


class Network(nn.Module):
    """Only the body may run in bfloat16, so logits and losses are always float32."""

    def __init__(self, body: nn.Module, width: int, class_count: int, dropout: float = 0) -> None:
        super().__init__()
        self.body = body
        self.dropout = Dropout(dropout)
        self.head = nn.Linear(width, class_count)
        self.width = width
        self.autocasts = False
        self._run: Callable[[nn.Module, Tensor], Tensor] = _run_body

    def compile_body(self) -> None:
        # Through a function, since older torch does not compile a bare `nn.Sequential` whole.
        self._run = torch.compile(_run_body)

    def embed(self, inputs: Tensor) -> Tensor:
        if not self.autocasts:
            return self._run(self.body, inputs)
        with torch.autocast(inputs.device.type, torch.bfloat16):
            return self._run(self.body, inputs).float()

    def classify(self, embedding: Tensor) -> Tensor:
        return self.head(self.dropout(embedding))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classify(self.embed(inputs))
