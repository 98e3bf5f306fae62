"""The default method for features. docs/posterior.md describes the estimate."""

from collections.abc import Iterator

import torch
from torch import Tensor

from lnltk.labels.detection import Detection
from lnltk.methods.base import ANY_KIND
from lnltk.methods.ce import CrossEntropy
from lnltk.models import Network
from lnltk.training.loop import Phase


class PosteriorTraining(CrossEntropy):
    """Estimates every row's true class once, out of fold, and then trains on that estimate."""

    name = "posterior"
    kinds = ANY_KIND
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
