"""Zheng et al., "Error-Bounded Correction of Noisy Labels", 2020."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from lnltk.labels.losses import at_maximum, cross_entropy
from lnltk.methods.base import SINGLE_LABELS, Method
from lnltk.methods.scaled import ScaledSettings
from lnltk.settings import DataProfile, Positive, Size, Weight
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase


class AdaCorrSettings(ScaledSettings):
    correct_from: Size = 30
    prediction_window: Size = 10
    ratio_start: Positive = 1.2  # δ
    ratio_growth: Weight = 0.02  # per epoch
    anchor_from: Size = 25
    anchor_refresh: Size = 40  # epochs until the anchors are taken again, once
    anchor_weight: Weight = 0.9

    epoch_shares: ClassVar = {
        "correct_from": 30 / 180,
        "prediction_window": 10 / 180,
        "anchor_from": 25 / 180,
        "anchor_refresh": 40 / 180,
    }

    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        epochs = cls.default_lengths(data, chosen)[0]
        return super().defaults(data, chosen) | {"ratio_growth": 0.02 * 180 / epochs}


class AdaCorr(Method):
    """Replaces a label once the recent predictions favour another class by a set ratio.

    The retroactive loss follows the authors' code, not the paper: it anchors a row to a label
    that it held earlier. Their smoothing of that label, by 1e-4, is left out.
    """

    name = "adacorr"
    kinds = SINGLE_LABELS
    settings_type = AdaCorrSettings
    settings: AdaCorrSettings

    def initial_state(self) -> dict[str, Tensor]:
        return {
            "labels": self.given,
            "anchors": self.given,
            "predicted": torch.zeros_like(self.given),
            "earlier": self.given.new_empty(0, *self.given.shape),
        }

    def phases(self, epoch: int) -> Iterator[Phase]:
        settings, state = self.settings, self.state
        if epoch in (settings.anchor_from, settings.anchor_from + settings.anchor_refresh):
            state["anchors"] = state["labels"]
        weight = settings.anchor_weight if epoch >= settings.anchor_from else 0
        yield self.phase(partial(self._loss, state["labels"] + weight * state["anchors"]))

        recent = torch.cat([state["earlier"], state["predicted"][None]])
        state["earlier"] = recent[max(len(recent) + 1 - settings.prediction_window, 0) :]
        if epoch >= settings.correct_from:
            growth = settings.ratio_growth * (epoch - settings.correct_from + 1)
            state["labels"] = correct(
                state["labels"], recent.mean(0), settings.ratio_start + growth
            )

    def _loss(self, targets: Tensor, batch: Batch) -> Tensor:
        logits = self.network()(batch.inputs)
        self.remember("predicted", batch.index, logits.softmax(dim=1))
        return cross_entropy(targets[batch.index], logits)


def correct(labels: Tensor, probs: Tensor, ratio: float) -> Tensor:
    """The likelihood-ratio test, on one-hot `labels`."""
    own = (labels * probs).sum(dim=1, keepdim=True)
    return torch.where(probs.amax(dim=1, keepdim=True) > ratio * own, at_maximum(probs), labels)
