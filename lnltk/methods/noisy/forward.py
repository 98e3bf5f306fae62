"""Patrini et al., "Making Deep Neural Networks Robust to Label Noise", 2017."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from lnltk.labels.losses import at_maximum
from lnltk.methods.base import SINGLE_LABELS, Method
from lnltk.settings import DataProfile, Settings, Share, Size
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase

_MANY_CLASSES = 50


class ForwardSettings(Settings):
    warmup_epochs: Size = 1  # without one, the method would be plain cross-entropy
    anchor_quantile: Share = 0.97

    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        # The authors' choice for CIFAR-100.
        own: dict[str, Any] = {"anchor_quantile": 1.0} if data.classes >= _MANY_CLASSES else {}
        own["warmup_epochs"] = cls.default_lengths(data, chosen)[1]
        return super().defaults(data, chosen) | own


class ForwardCorrection(Method):
    """Passes the prediction through a transition matrix, which a warm-up estimates.

    Training goes on from the warmed-up network, where the authors start a second one.
    """

    name = "forward"
    kinds = SINGLE_LABELS
    settings_type = ForwardSettings
    settings: ForwardSettings

    def initial_state(self) -> dict[str, Tensor]:
        return {"transition": torch.eye(self.class_count, device=self.given.device)}

    def phases(self, epoch: int) -> Iterator[Phase]:
        yield self.phase(self.loss)
        if epoch == self.settings.warmup_epochs:
            self.state["transition"] = at_anchors(self.mean_probs(), self.settings.anchor_quantile)

    def loss(self, batch: Batch) -> Tensor:
        given_class = self.given[batch.index] @ self.state["transition"].T
        log_probs = self.network()(batch.inputs).log_softmax(dim=1)
        return -(log_probs + given_class.clamp(min=1e-30).log()).logsumexp(dim=1).mean()


def at_anchors(probs: Tensor, quantile: float) -> Tensor:
    """(K, K) the prediction for each class's anchor: the row just under that quantile of its own.

    At 1 the anchor is the surest row. A class with under 3% of the rows has none of its own at
    0.97, so at most half of the rows that are predicted as a class are passed over.
    """
    rank = len(probs) if quantile == 1 else max(math.ceil(quantile * (len(probs) - 1)), 1)
    halves = at_maximum(probs).sum(dim=0, keepdim=True).long() // 2
    places = (len(probs) - halves).clamp(min=rank) - 1
    return probs[probs.argsort(dim=0, stable=True).gather(0, places)[0]]
