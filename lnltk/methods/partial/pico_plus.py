"""Wang et al., "PiCO+: Contrastive Label Disambiguation for Robust Partial Label Learning"."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from lnltk.labels.candidates import best_candidate
from lnltk.labels.losses import cross_entropy, mix_mostly_own
from lnltk.methods.partial.pico import Pico, PicoSettings, supervised_contrast
from lnltk.settings import Count, DataProfile, Scale, Share, Size, Weight
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase


class PicoPlusSettings(PicoSettings):
    warmup_epochs: Count = 5  # E_p
    select_from: Size = 1  # every row is reliable before this epoch, and in the warm-up
    reliable_share: Share = 0.6
    reliable_weight: Weight = 2.0
    unreliable_weight: Weight = 0.1
    neighbours_from: Size = 101
    neighbours: Size = 16
    mix_concentration: Scale = 4.0

    epoch_shares: ClassVar = {"neighbours_from": 101 / 800}

    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        epochs = cls.default_lengths(data, chosen)[0]
        return super().defaults(data, chosen) | {
            # The labels stay even over their sets in the warm-up, which a short run cannot afford.
            "warmup_epochs": min(max(round(epochs * 5 / 800), 1), 5),
            # However short the run, a class that is not learnt before the first selection is lost.
            "select_from": min(max(epochs // 3, 1), 5) + 1,
        }


class PicoPlus(Pico):
    """PiCO for sets that may miss the true class: rows far from their prototype get no say."""

    name = "pico+"
    settings_type = PicoPlusSettings
    settings: PicoPlusSettings

    def initial_state(self) -> dict[str, Tensor]:
        return super().initial_state() | {
            "closeness": self.given.new_zeros(self.row_count),  # to the best candidate's prototype
            "reliable": self.candidates.new_ones(self.row_count),
            "queue_reliable": self.candidates.new_empty(0),
        }

    def phases(self, epoch: int) -> Iterator[Phase]:
        if epoch > self.settings.warmup_epochs and epoch >= self.settings.select_from:
            ranks = self.state["closeness"].argsort(descending=True, stable=True).argsort()
            self.state["reliable"] = ranks < int(self.settings.reliable_share * self.row_count)
        yield from super().phases(epoch)

    def _loss(self, epoch: int, batch: Batch) -> Tensor:
        settings, state = self.settings, self.state
        logits, queries, keys = self._encoded(batch)
        labels, candidates = state["labels"][batch.index], self.candidates[batch.index]
        within, reliable = (
            best_candidate(logits.detach(), candidates),
            state["reliable"][batch.index],
        )
        similarity = queries.detach() @ state["prototypes"].T
        self.remember("closeness", batch.index, (similarity * within).sum(dim=1))
        classes = torch.where(reliable, within.argmax(dim=1), logits.argmax(dim=1))
        if epoch <= settings.warmup_epochs:
            contrast = self._view_contrast(queries, keys)
            loss = cross_entropy(labels, logits) + settings.contrast_weight * contrast
        else:
            labels = best_candidate(similarity, candidates).lerp(
                labels, self._label_momentum(epoch)
            )
            self.remember("labels", batch.index, labels)
            guessed = (similarity / settings.contrast_temperature).softmax(dim=1)
            targets = torch.where(reliable[:, None], labels, guessed)
            losses = -(targets * logits.log_softmax(dim=1)).sum(dim=1)
            sure, unsure = (
                (losses * each).sum() / each.sum().clamp(min=1) for each in (reliable, ~reliable)
            )
            inputs, mixed = mix_mostly_own(settings.mix_concentration, batch.inputs, targets)
            loss = cross_entropy(mixed, self.network()(inputs)) + settings.reliable_weight * sure
            loss += settings.unreliable_weight * (
                unsure + self._class_contrast(queries, keys, classes)
            )
            loss += self._selected_contrast(epoch, queries, keys, classes, reliable)
        moving = within * reliable[:, None]
        self._advance(queries, moving, queue=keys, queue_classes=classes, queue_reliable=reliable)
        return loss

    def _selected_contrast(
        self, epoch: int, queries: Tensor, keys: Tensor, classes: Tensor, reliable: Tensor
    ) -> Tensor:
        """A reliable row seeks the reliable ones of its class, and another its nearest ones."""
        settings, state = self.settings, self.state
        pool = torch.cat([queries, keys, state["queue"]])
        alike = classes[:, None] == torch.cat([classes, classes, state["queue_classes"]])
        alike &= reliable[:, None] & torch.cat([reliable, reliable, state["queue_reliable"]])
        rows = torch.arange(len(queries), device=pool.device)
        alike |= rows[:, None] + len(rows) == torch.arange(len(pool), device=pool.device)
        if epoch < settings.neighbours_from:
            return supervised_contrast(pool, alike, settings.contrast_temperature)
        nearest = (queries @ pool.T).topk(min(settings.neighbours, len(pool))).indices
        alike |= torch.zeros_like(alike).scatter_(1, nearest, True) & ~reliable[:, None]
        weights = torch.where(reliable, settings.contrast_weight, settings.unreliable_weight)
        return supervised_contrast(pool, alike, settings.contrast_temperature, weights)
