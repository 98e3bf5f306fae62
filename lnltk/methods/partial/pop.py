"""Xu et al., "Progressive Purification for Instance-Dependent Partial Label Learning", 2023."""

from collections.abc import Iterator
from typing import ClassVar

import torch
from torch import Tensor

from lnltk.labels.candidates import softmax_within
from lnltk.labels.losses import cross_entropy
from lnltk.labels.refinement import normalise
from lnltk.methods.base import CANDIDATE_SETS, Method
from lnltk.methods.scaled import ScaledSettings
from lnltk.settings import Positive, Share, Size
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase

# The threshold grows, up to a limit, after a round that removes under this share of all cells.
_FEW_REMOVED, _HIGHEST_THRESHOLD = 1e-4, 0.4


class PopSettings(ScaledSettings):
    purify_from: Size = 21
    purify_every: Size = 5
    threshold: Share = 1e-3  # θ
    threshold_growth: Positive = 1.001

    epoch_shares: ClassVar = {"purify_from": 21 / 500, "purify_every": 5 / 500}


class Pop(Method):
    """Weights the candidates as PRODEN does, and removes for good those that stay unlikely."""

    name = "pop"
    kinds = CANDIDATE_SETS
    settings_type = PopSettings
    settings: PopSettings

    def initial_state(self) -> dict[str, Tensor]:
        return {
            "labels": self.given.clone(),
            "remaining": self.candidates,
            "recent": torch.zeros_like(self.given),  # the labels' sum since the last round
            "threshold": self.given.new_full((1,), self.settings.threshold),
        }

    def phases(self, epoch: int) -> Iterator[Phase]:
        settings, state = self.settings, self.state
        yield self.phase(self.loss, self.batches_of("none", "strong", "strong"))
        state["recent"] = state["recent"] + state["labels"]
        if (epoch - settings.purify_from) % settings.purify_every == 0:
            if epoch >= settings.purify_from:
                self._purify()
            state["recent"] = torch.zeros_like(self.given)

    def loss(self, batch: Batch) -> Tensor:
        logits, views = self.network()(torch.cat(batch.views)), len(batch.views)
        loss = cross_entropy(self.state["labels"][batch.index].repeat(views, 1), logits)
        plain, remaining = logits[: len(batch.index)], self.state["remaining"][batch.index]
        self.remember("labels", batch.index, softmax_within(plain.detach(), remaining))
        return loss

    def _purify(self) -> None:
        state, threshold = self.state, self.state["threshold"]
        is_likely = state["recent"] >= threshold * state["recent"].amax(dim=1, keepdim=True)
        removed = (state["remaining"] & ~is_likely).float().mean()
        state["remaining"] = state["remaining"] & is_likely
        state["labels"] = normalise(state["recent"] * state["remaining"])
        grows = (removed < _FEW_REMOVED) & (threshold < _HIGHEST_THRESHOLD)
        state["threshold"] = torch.where(
            grows, threshold * self.settings.threshold_growth, threshold
        )
