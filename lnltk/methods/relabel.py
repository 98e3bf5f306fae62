"""The default method for images. docs/relabel.md describes it."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor
from torch.nn import functional

from lnltk.labels import transition
from lnltk.labels.detection import Detection
from lnltk.methods.base import ANY_KIND, Method
from lnltk.models import Network
from lnltk.settings import DataProfile, Momentum, Scale, Settings, Size
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase


class RelabelSettings(Settings):
    warmup_epochs: Size = 1
    sharpening: Scale = 2 / 3
    memory: Momentum = 0.5  # the weight of earlier epochs in a row's running prediction
    label_smoothing: Momentum = 0.0

    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        warmup = cls.default_lengths(data, chosen)[1]
        return super().defaults(data, chosen) | {"warmup_epochs": warmup}


class Relabel(Method):
    """Trains on a posterior from its own predictions and a fitted transition matrix."""

    name = "relabel"
    kinds = ANY_KIND
    settings_type = RelabelSettings
    accepted_artifacts = frozenset({"labels"})
    settings: RelabelSettings

    def initial_state(self) -> dict[str, Tensor]:
        return {"labels": self.given, "running": self.given.new_zeros(self.given.shape)}

    def phases(self, epoch: int) -> Iterator[Phase]:
        if self.next_labels is not None:
            self.state["labels"] = self.next_labels
        elif epoch > self.settings.warmup_epochs:
            self.state["labels"] = self._posterior()
        yield self.phase(self.loss)

    def loss(self, batch: Batch) -> Tensor:
        settings, logits = self.settings, self.network()(batch.inputs)
        # These cost no extra pass, and an augmented view shows less of what has been memorised.
        latest = logits.detach().log_softmax(dim=1)
        running = latest.lerp(self.state["running"][batch.index], settings.memory)
        self.remember("running", batch.index, running)
        labels = self.state["labels"][batch.index]
        return functional.cross_entropy(logits, labels, label_smoothing=settings.label_smoothing)

    def refine(
        self, epoch: int, mask: Detection | None, enhanced: Network | None, debias: bool = False
    ) -> Tensor:
        if debias or mask is not None:
            return super().refine(epoch, mask, enhanced, debias)
        return self._posterior() if epoch > self.settings.warmup_epochs else self.state["labels"]

    def _posterior(self) -> Tensor:
        running = self.state["running"]
        priors = self.class_priors(running.softmax(dim=1))
        labels, rate = transition.label_posterior(
            running, self.given, priors, self.settings.sharpening
        )
        self.run.observer.note(estimated_noise_rate=rate)
        return labels
