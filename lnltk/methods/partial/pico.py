"""Wang et al., "PiCO: Contrastive Label Disambiguation for Partial Label Learning", 2022."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from lnltk.labels.candidates import best_candidate
from lnltk.labels.losses import cross_entropy
from lnltk.methods.base import CANDIDATE_SETS, Method
from lnltk.methods.scaled import ScaledSettings
from lnltk.models.average import WeightAverage
from lnltk.settings import Count, DataProfile, Momentum, Scale, Share, Size, Weight
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase

_EMBEDDING_WIDTH = 128


class PicoSettings(ScaledSettings):
    warmup_epochs: Count = 1  # before the prototypes have a say
    contrast_weight: Weight = 0.5
    contrast_temperature: Scale = 0.07
    queue_size: Size = 8192
    key_momentum: Momentum = 0.999
    prototype_momentum: Momentum = 0.99
    label_momentum_start: Share = 0.95  # φ
    label_momentum_end: Share = 0.8

    memory_shares: ClassVar = {"key_momentum": 0.0064}

    @classmethod
    def defaults(cls, data: DataProfile, chosen: Mapping[str, Any]) -> dict[str, Any]:
        # A prototype that remembers more rows than its class shows in an epoch lags the network.
        remembered = min(max(data.rows / data.classes / 5, 2), 100)
        return super().defaults(data, chosen) | {
            "queue_size": min(-(-data.rows // 6), 8192),
            "prototype_momentum": 1 - 1 / remembered,
        }


class Pico(Method):
    """Clusters rows by contrastive learning, and moves each label to the nearest class prototype.

    The queue starts empty, not random, and the keys' BatchNorm is not shuffled across devices.
    """

    name = "pico"
    kinds = CANDIDATE_SETS
    settings_type = PicoSettings
    settings: PicoSettings

    def build_networks(self) -> dict[str, nn.Module]:
        main, copy = self.run.new_network(), self.run.new_network(pretrained=False)
        projector = _projector(main.width)
        return {
            "main": main,
            "projector": projector,
            "key": WeightAverage(main, copy),
            "key_projector": WeightAverage(projector, _projector(main.width)),
        }

    def initial_state(self) -> dict[str, Tensor]:
        return {
            "labels": self.given.clone(),
            "prototypes": self.given.new_zeros(self.class_count, _EMBEDDING_WIDTH),
            "queue": self.given.new_empty(0, _EMBEDDING_WIDTH),
            "queue_classes": self.given.new_empty(0, dtype=torch.long),
        }

    def phases(self, epoch: int) -> Iterator[Phase]:
        loss, batches = partial(self._loss, epoch), self.batches_of("weak", "strong")
        yield self.phase(loss, batches, trains=list(self.networks))

    def _loss(self, epoch: int, batch: Batch) -> Tensor:
        settings, state = self.settings, self.state
        logits, queries, keys = self._encoded(batch)
        labels, candidates = state["labels"][batch.index], self.candidates[batch.index]
        predicted = best_candidate(logits.detach(), candidates)
        classes = predicted.argmax(dim=1)
        if epoch > settings.warmup_epochs:
            nearest = best_candidate(queries.detach() @ state["prototypes"].T, candidates)
            labels = nearest.lerp(labels, self._label_momentum(epoch))
            self.remember("labels", batch.index, labels)
            contrast = self._class_contrast(queries, keys, classes)
        else:
            contrast = self._view_contrast(queries, keys)
        self._advance(queries, predicted, queue=keys, queue_classes=classes)
        return cross_entropy(labels, logits) + settings.contrast_weight * contrast

    def _encoded(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The weak view's logits and queries, and the strong view's keys."""
        embedding = self.network().embed(batch.inputs)
        logits, keys = self.network().classify(embedding), self._keys(batch.views[1])
        return logits, functional.normalize(self.networks["projector"](embedding)), keys

    def _label_momentum(self, epoch: int) -> float:
        start, end = self.settings.label_momentum_start, self.settings.label_momentum_end
        return start + (end - start) * (epoch - 1) / self.settings.epochs

    def _view_contrast(self, queries: Tensor, keys: Tensor) -> Tensor:
        temperature = self.settings.contrast_temperature
        return instance_contrast(queries, keys, self.state["queue"], temperature)

    def _class_contrast(self, queries: Tensor, keys: Tensor, classes: Tensor) -> Tensor:
        pool = torch.cat([queries, keys, self.state["queue"]])
        alike = classes[:, None] == torch.cat([classes, classes, self.state["queue_classes"]])
        return supervised_contrast(pool, alike, self.settings.contrast_temperature)

    def _advance(self, queries: Tensor, predicted: Tensor, **queued: Tensor) -> None:
        """Move the prototypes of the one-hot `predicted` classes, and add to the queues."""
        settings, state, gather = self.settings, self.state, self.run.world.gather
        state["prototypes"] = move_prototypes(
            state["prototypes"],
            gather(queries.detach()),
            gather(predicted),
            settings.prototype_momentum,
        )
        for key, latest in queued.items():
            state[key] = torch.cat([state[key], gather(latest)])[-settings.queue_size :]

    @torch.no_grad()
    def _keys(self, inputs: Tensor) -> Tensor:
        key, projector = self.networks["key"], self.networks["key_projector"]
        assert isinstance(key, WeightAverage) and isinstance(projector, WeightAverage)
        key.follow(self.networks["main"], self.settings.key_momentum)
        projector.follow(self.networks["projector"], self.settings.key_momentum)
        return functional.normalize(projector(key.network.embed(inputs)))


def supervised_contrast(
    pool: Tensor, alike: Tensor, temperature: float, weights: Tensor | float = 1.0
) -> Tensor:
    """Each of the pool's first B rows seeks the others that `alike` (B, P) marks for it."""
    itself = torch.eye(*alike.shape, dtype=torch.bool, device=pool.device)
    similarity = pool[: len(alike)] @ pool.T / temperature
    positives = alike & ~itself
    attraction = (similarity * positives).sum(dim=1) / positives.sum(dim=1)
    repulsion = similarity.masked_fill(itself, -torch.inf).logsumexp(dim=1)
    return (weights * (repulsion - attraction)).mean()


def instance_contrast(queries: Tensor, keys: Tensor, queue: Tensor, temperature: float) -> Tensor:
    """Each query seeks its own key among the queue's."""
    similarity = torch.cat([(queries * keys).sum(dim=1, keepdim=True), queries @ queue.T], dim=1)
    return -(similarity / temperature).log_softmax(dim=1)[:, 0].mean()


def move_prototypes(
    prototypes: Tensor, queries: Tensor, classes: Tensor, momentum: float
) -> Tensor:
    """One moving-average step per row, in order, for one-hot `classes` (B, K); all at once."""
    counts = classes.sum(dim=0)
    weights = classes * (1 - momentum) * momentum ** (counts - classes.cumsum(dim=0))
    return functional.normalize(prototypes * momentum ** counts[:, None] + weights.T @ queries)


def _projector(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, _EMBEDDING_WIDTH))
