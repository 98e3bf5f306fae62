"""The default method for features. docs/posterior.md describes the estimate."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from lnltk.labels.detection import Detection
from lnltk.methods.ce import CrossEntropy
from lnltk.models import Network
from lnltk.settings import DataProfile, Settings
from lnltk.training.loop import Phase

_MANY_ROWS = 30_000


class PosteriorSettings(Settings):
    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        plain = super().defaults(data, chosen)
        if data.is_images or data.rows < _MANY_ROWS:
            return plain
        # With the noise gone from the targets, large steps are safe and few passes are enough.
        return plain | {"epochs": 6, "lr": min(3 * plain["lr"], 3e-3), "hidden": 1024}


class PosteriorTraining(CrossEntropy):
    """Estimates every row's true class once, out of fold, and then trains on that estimate."""

    name = "posterior"
    settings_type = PosteriorSettings
    _has_estimate = False

    def start_from(self, labels: Tensor | None, mask: Detection | None) -> None:
        if labels is None and mask is not None and mask.score == "posterior":
            self._adopt(mask)
        else:
            self._adopt(self.estimate_posterior())
            super().start_from(labels, mask)

    def phases(self, epoch: int) -> Iterator[Phase]:
        if epoch == 1 and not self._has_estimate:
            self._adopt(self.estimate_posterior())
        yield from super().phases(epoch)

    def detect(self, epoch: int, score: str | None = None) -> Detection:
        return super().detect(epoch, score) if score else self.estimate_posterior()

    def refine(
        self, epoch: int, mask: Detection | None, enhanced: Network | None, debias: bool = False
    ) -> Tensor:
        if debias or (mask is not None and mask.score != "posterior"):
            return super().refine(epoch, mask, enhanced, debias)
        return self.state["labels"].clone()

    def _adopt(self, mask: Detection) -> None:
        self.state["labels"] = torch.tensor(mask.details["probs"], device=self.run.device)
        self._has_estimate = True
