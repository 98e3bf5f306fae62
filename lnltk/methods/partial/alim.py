"""Xu et al., "ALIM: Adjusting Label Importance Mechanism for Noisy Partial Label Learning"."""

from collections.abc import Iterator
from typing import ClassVar, Literal

import torch
from torch import Tensor

from lnltk.labels.losses import at_maximum, cross_entropy, mix_mostly_own
from lnltk.labels.refinement import normalise
from lnltk.methods.partial.pico import Pico, PicoSettings
from lnltk.settings import Scale, Share, Size
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase

_FIRST_LABEL_MOMENTUM = 0.99


class AlimSettings(PicoSettings):
    adjust_from: Size = 80  # E_0
    outside_weight: Share = 0.4  # λ, unless `noise_rate` is given
    noise_rate: Share | None = None  # η: the share of the sets that miss the true class
    target: Literal["onehot", "scale"] = "onehot"
    mix_concentration: Scale = 4.0

    epoch_shares: ClassVar = {"adjust_from": 80 / 1000}


class Alim(Pico):
    """PiCO for sets that may miss the true class: other classes count too, at a lower weight."""

    name = "alim"
    settings_type = AlimSettings
    settings: AlimSettings

    def initial_state(self) -> dict[str, Tensor]:
        ratios = self.given.new_ones(self.row_count)
        return super().initial_state() | {"outside": self.given.new_zeros(1), "ratios": ratios}

    def phases(self, epoch: int) -> Iterator[Phase]:
        yield from super().phases(epoch)
        settings, ratios = self.settings, self.state["ratios"]
        if epoch < settings.adjust_from or settings.noise_rate == 0:
            return
        if settings.noise_rate is None:
            self.state["outside"] = ratios.new_full((1,), settings.outside_weight)
        else:
            place = min(int(settings.noise_rate * len(ratios)), len(ratios) - 1)
            self.state["outside"] = ratios.sort().values[place, None].clamp(max=1)

    def _loss(self, epoch: int, batch: Batch) -> Tensor:
        settings, state = self.settings, self.state
        logits, queries, keys = self._encoded(batch)
        candidates = self.candidates[batch.index]
        allowed = torch.where(candidates, 1.0, state["outside"])
        predicted = at_maximum(logits.detach() + allowed.log())
        similarity = queries.detach() @ state["prototypes"].T
        near = (similarity / settings.contrast_temperature).softmax(dim=1)
        inside, outside = ((near * each).amax(dim=1) for each in (candidates, ~candidates))
        self.remember("ratios", batch.index, inside / (outside + 1e-9))
        target = (at_maximum if settings.target == "onehot" else normalise)(allowed * near)
        momentum = _FIRST_LABEL_MOMENTUM if epoch == 1 else self._label_momentum(epoch)
        labels = target.lerp(state["labels"][batch.index], momentum)
        self.remember("labels", batch.index, labels)

        classes = predicted.argmax(dim=1)
        contrast = self._class_contrast(queries, keys, classes)
        self._advance(queries, predicted, queue=keys, queue_classes=classes)
        inputs, mixed = mix_mostly_own(settings.mix_concentration, batch.inputs, labels)
        mixup = cross_entropy(mixed, self.network()(inputs))
        return cross_entropy(labels, logits) + settings.contrast_weight * contrast + mixup
