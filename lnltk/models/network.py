"""The classifier that every architecture is wrapped in."""

import itertools
from collections.abc import Callable
from contextlib import nullcontext
from types import FunctionType

import torch
from torch import Tensor, nn

from lnltk.models.noise import Dropout

_compiled = itertools.count()


def _run_body(body: nn.Module, inputs: Tensor) -> Tensor:
    return body(inputs)


def _has_no_spread(images: Tensor) -> Tensor:
    """Whether the images are all the same. A lone row comes doubled, so there the pixels count."""
    return (images == (images[:1] if len(images) > 2 else images[:1, :, :1, :1])).all()


class Network(nn.Module):
    """Only the body may run in 16 bits, so logits and losses are always float32."""

    def __init__(self, body: nn.Module, width: int, class_count: int, dropout: float = 0) -> None:
        super().__init__()
        self.body = body
        self.dropout = Dropout(dropout)
        self.head: nn.Module = nn.Linear(width, class_count)
        self.width = width
        self.autocast: torch.dtype | None = None
        self.mirrors = False  # whether a prediction is the mean over an image and its mirror image
        self._normalises = any(isinstance(each, nn.BatchNorm2d) for each in body.modules())
        self._run: Callable[[nn.Module, Tensor], Tensor] = _run_body

    def compile_body(self) -> None:
        # Through a function, since older torch does not compile a bare `nn.Sequential` whole.
        # torch keeps only a few graphs for each code object, and then stops compiling in silence.
        code = _run_body.__code__.replace(co_name=f"_run_body_{next(_compiled)}")
        self._run = torch.compile(FunctionType(code, globals()))

    def embed(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, self.autocast) if self.autocast else nullcontext():
            embedding = self._run(self.body, inputs).to(inputs.dtype)
        if self._normalises and self.training and embedding.requires_grad:
            # BatchNorm divides by the batch's spread. With none, each layer multiplies the gradient
            # by 1/sqrt(eps) until it overflows. Such a batch has nothing to teach the body.
            embedding = torch.where(_has_no_spread(inputs), embedding.detach(), embedding)
        return embedding

    def classify(self, embedding: Tensor) -> Tensor:
        return self.head(self.dropout(embedding))

    def forward(self, inputs: Tensor) -> Tensor:
        embedding = self.embed(inputs)
        if self.mirrors and not self.training:
            embedding = (embedding + self.embed(inputs.flip(3))) / 2
        return self.classify(embedding)
