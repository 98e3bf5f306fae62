"""The default method for features. docs/posterior.md describes the estimate."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from lnltk.artifacts import Kind
from lnltk.artifacts.details import PosteriorDetails
from lnltk.hub_names import is_hub_name
from lnltk.labels.detection import Detection
from lnltk.labels.refinement import disambiguate
from lnltk.methods.ce import CrossEntropy
from lnltk.models import Network
from lnltk.settings import Count, DataProfile, Settings, Share
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase

_FEW_ROWS, _MANY_ROWS, _VERY_MANY_ROWS = 512, 30_000, 100_000
_ENOUGH_ROWS_SEEN = 3_000_000
_MANY_CLASSES = 50
_VERY_MANY_CLASSES = 300


class PosteriorSettings(Settings):
    # These govern candidate sets alone, which the network goes on to narrow down.
    warmup_epochs: Count = 3
    refine_rate: Share = 0.9
    class_balance: Share = 0.5

    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        plain = super().defaults(data, chosen)
        if data.is_images or is_hub_name(chosen.get("arch", "")):
            return plain
        is_plain = data.has_candidates or data.has_tags or {"epochs", "arch"} & chosen.keys()
        if data.rows < _MANY_ROWS:
            # A step's cost grows with the classes, and the extra passes for small sets gain little.
            affordable = round(plain["epochs"] * _VERY_MANY_CLASSES / data.classes)
            if data.rows >= _FEW_ROWS and not is_plain:
                plain |= _shorter_schedule(plain, data.is_wide)
            return plain | {"epochs": min(plain["epochs"], max(affordable, 15))}
        # With the noise gone from the targets, large steps are safe and few passes are enough.
        passes = max(min(round(_ENOUGH_ROWS_SEEN / data.rows), 5), 2)
        if data.classes >= _MANY_CLASSES:
            return plain | {"epochs": passes + 1, "lr": min(3 * plain["lr"], 3e-3), "hidden": 1024}
        large = plain | {"epochs": passes, "lr": min(4 * plain["lr"], 3e-3), "batch_size": 512}
        if data.is_wide and data.rows < _VERY_MANY_ROWS and not is_plain:
            # In so few steps, half the width without dropout learns as much.
            large |= {"hidden": 256, "dropout": 0.0, "lr": min(round(6 * plain["lr"], 4), 4e-3)}
        return large


def _shorter_schedule(plain: Mapping[str, Any], is_wide: bool) -> dict[str, Any]:
    """A third of the steps, each three times as large, ends as well on targets without noise."""
    shorter = {"epochs": round(plain["epochs"] / 3), "lr": round(3 * plain["lr"], 4)}
    if is_wide:
        return shorter
    # A narrow table's boundaries are curved, and would need the longer schedule under dropout.
    return shorter | {"dropout": 0.0, "jitter": 0.25, "precision": "float32"}


class PosteriorTraining(CrossEntropy):
    """Estimates every row's true class once, out of fold, and then trains on that estimate."""

    name = "posterior"
    kinds = frozenset(Kind)
    settings_type = PosteriorSettings
    settings: PosteriorSettings
    _has_estimate = False

    def start_from(self, labels: Tensor | None, mask: Detection | None) -> None:
        if labels is None and mask is not None and mask.score == "posterior":
            self._adopt(mask)
        else:
            self._adopt(self.estimate_posterior())
            super().start_from(labels, mask)

    def adopt(self, probs: Tensor) -> None:
        """Train on this (N, K) posterior."""
        self.state["labels"], self._has_estimate = probs.to(self.run.device), True

    def phases(self, epoch: int) -> Iterator[Phase]:
        if epoch == 1 and not self._has_estimate:
            self._adopt(self.estimate_posterior())
        self.state["labels"] = self._narrowed(epoch)
        if self.run.annotation.is_tags:
            yield self.phase(self._tag_loss)
        else:
            yield from super().phases(epoch)

    def detect(self, epoch: int, score: str | None = None) -> Detection:
        return super().detect(epoch, score) if score else self.estimate_posterior()

    def refine(
        self, epoch: int, mask: Detection | None, enhanced: Network | None, debias: bool = False
    ) -> Tensor:
        if debias or (mask is not None and mask.score != "posterior"):
            return super().refine(epoch, mask, enhanced, debias)
        return self._narrowed(epoch).clone()

    def _tag_loss(self, batch: Batch) -> Tensor:
        targets, logits = self.state["labels"][batch.index], self.network()(batch.inputs)
        return binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(targets)

    def _narrowed(self, epoch: int) -> Tensor:
        labels, settings = self.state["labels"], self.settings
        is_set = torch.tensor(self.run.annotation.kinds == Kind.CANDIDATES, device=labels.device)
        if epoch <= settings.warmup_epochs or not is_set.any():
            return labels
        # Without this, a large class draws in the rows of every small one that it is listed with.
        shares = labels.mean(dim=0).clamp(min=1 / len(labels))
        predicted = self.mean_probs() / shares**settings.class_balance
        narrowed = disambiguate(labels, predicted, self.candidates, settings.refine_rate)
        return torch.where(is_set[:, None], narrowed, labels)

    def _adopt(self, mask: Detection) -> None:
        assert isinstance(mask.details, PosteriorDetails)
        self.adopt(torch.tensor(mask.details.probs))
        # The out-of-fold predictions stand in for the network's own on new rows.
        kinds, details = self.run.annotation.kinds, mask.details
        rows = np.flatnonzero((kinds == Kind.LABEL) | (kinds == Kind.VOTES))
        if len(rows):
            self.expected_accuracy = float(details.probs[rows, details.predicted[rows]].mean())
