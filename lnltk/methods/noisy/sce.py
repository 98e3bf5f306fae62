"""Wang et al., "Symmetric Cross Entropy for Robust Learning with Noisy Labels", 2019."""

import math
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from lnltk.labels.losses import cross_entropy
from lnltk.methods.base import SINGLE_LABELS, Method
from lnltk.settings import DataProfile, Settings, Weight
from lnltk.training.batches import Batch

_LOG_ZERO = math.log(1e-4)  # A, as the authors' code has it
_MANY_CLASSES = 50


class SceSettings(Settings):
    forward_weight: Weight = 0.1  # alpha
    reverse_weight: Weight = 1.0  # β

    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        # The reverse term learns too slowly among many classes. These are the CIFAR-100 values.
        weights = {"forward_weight": 6.0, "reverse_weight": 0.1}
        return super().defaults(data, chosen) | (weights if data.classes >= _MANY_CLASSES else {})


class Sce(Method):
    """Adds the cross-entropy of the label under the prediction, which is robust to noise."""

    name = "sce"
    kinds = SINGLE_LABELS
    settings_type = SceSettings
    settings: SceSettings

    def loss(self, batch: Batch) -> Tensor:
        logits, labels = self.network()(batch.inputs), self.given[batch.index]
        reverse = -_LOG_ZERO * (logits.softmax(dim=1) * (1 - labels)).sum(dim=1).mean()
        forward = cross_entropy(labels, logits)
        return self.settings.forward_weight * forward + self.settings.reverse_weight * reverse
