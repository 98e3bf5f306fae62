"""Xu et al., "Instance-Dependent Partial Label Learning", 2021."""

import math
from collections.abc import Iterator
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.distributions import Dirichlet, kl_divergence
from torch.nn import functional

from lnltk.labels.candidates import softmax_within
from lnltk.labels.losses import cross_entropy
from lnltk.labels.refinement import normalise, restrict
from lnltk.methods.partial.proden import Proden
from lnltk.methods.scaled import ScaledSettings
from lnltk.models.convolutional import pool_to
from lnltk.settings import Share, Size, Weight
from lnltk.similarity.index import NeighbourIndex
from lnltk.training.batches import Batch
from lnltk.training.loop import Phase

_DECODED_SIDE = 32
_LEAST_CONCENTRATION, _MOST_CONCENTRATION = 0.01, 30


class ValenSettings(ScaledSettings):
    warmup_epochs: Size = 10
    neighbours: Size = 3
    encoder_weight: Weight = 10.0  # gamma
    prior_weight: Weight = 0.1  # β
    decoder_weight: Weight = 0.01
    sample_share: Share = 0.2  # c

    epoch_shares: ClassVar = {"warmup_epochs": 10 / 500}


class Valen(Proden):
    """Infers each row's label distribution with a variational model, after a start as PRODEN.

    The decoder rebuilds an image at 32 x 32 pixels, whatever its size, and a text as the mean of
    its tokens' vectors.
    """

    name = "valen"
    settings_type = ValenSettings
    settings: ValenSettings

    def build_networks(self) -> dict[str, nn.Module]:
        format, hidden = self.run.inputs.format, self.settings.hidden
        width = format.shape[-1] * (_DECODED_SIDE**2 if format.is_images else 1)
        if format.text_model:
            width = self.run.inputs.sample(1).shape[-1]
        layers = nn.Linear(self.class_count, hidden), nn.ReLU(), nn.Linear(hidden, width)
        encoder = self.run.new_network(pretrained=False)
        return super().build_networks() | {"encoder": encoder, "decoder": nn.Sequential(*layers)}

    def initial_state(self) -> dict[str, Tensor]:
        # `labels` is the classifier's confidence, and `targets` what it is trained on.
        no_graph = self.given.new_empty(self.row_count, 0, dtype=torch.long)
        return super().initial_state() | {"targets": self.given, "neighbours": no_graph}

    def phases(self, epoch: int) -> Iterator[Phase]:
        if epoch <= self.settings.warmup_epochs:
            yield from super().phases(epoch)
            return
        if not self.state["neighbours"].numel():
            self.networks["encoder"].load_state_dict(self.network().state_dict())
            self.state["targets"] = self.state["labels"].clone()
            embedding = self.run.inputs.map(self.network().embed)
            self.state["neighbours"] = nearest_rows(embedding, self.settings.neighbours)
        yield self.phase(self._variational_loss, trains=list(self.networks))

    def _variational_loss(self, batch: Batch) -> Tensor:
        settings, index, inputs = self.settings, batch.index, batch.inputs
        candidates, confidence = self.candidates[index], self.state["labels"][index]
        logits, encoded = self.network()(inputs), self.networks["encoder"](inputs)
        concentration = softmax_within(encoded, candidates) + _LEAST_CONCENTRATION
        # Before torch 2.13, Apple's GPUs cannot draw from it.
        placed = concentration.cpu() if concentration.is_mps else concentration
        sample = Dirichlet(placed, validate_args=False).rsample().to(inputs.device)
        if inputs.ndim == 3:
            inputs = inputs.sum(1) / inputs[..., -1:].sum(1).clamp(min=1)
        elif inputs.ndim > 2:
            inputs = pool_to(inputs, _DECODED_SIDE).flatten(1)
        rebuilding = functional.mse_loss(self.networks["decoder"](sample), inputs)
        rebuilding = rebuilding + functional.binary_cross_entropy_with_logits(
            sample, candidates.float()
        )
        loss = (
            cross_entropy(self.state["targets"][index], logits)
            + settings.encoder_weight * cross_entropy(confidence, encoded)
            + settings.prior_weight * prior_divergence(encoded)
            + settings.decoder_weight * rebuilding
            + graph_loss(sample, index, self.state["neighbours"][index])
        )
        targets = confidence.lerp(restrict(sample.detach(), candidates), settings.sample_share)
        self.remember("targets", index, targets)
        self.remember("labels", index, softmax_within(logits.detach(), candidates))
        return loss


def nearest_rows(points: Tensor, count: int) -> Tensor:
    """(N, 1 + count): each point's closest points, itself among them."""
    return NeighbourIndex(points).nearest(points, count + 1)


def prior_divergence(encoded: Tensor) -> Tensor:
    """The mean KL divergence from the encoder's Dirichlet to the flat one."""
    # Clipping before the exponential keeps it from overflowing.
    limits = math.log(_LEAST_CONCENTRATION), math.log(_MOST_CONCENTRATION)
    concentration = (encoded / 4).clamp(*limits).exp()
    flat = Dirichlet(torch.ones_like(concentration), validate_args=False)
    return kl_divergence(Dirichlet(concentration, validate_args=False), flat).mean()


def graph_loss(sample: Tensor, index: Tensor, neighbours: Tensor) -> Tensor:
    """How far the likeness of the sampled distributions is from the batch's part of the graph."""
    linked = (neighbours[:, :, None] == index).any(dim=1)
    adjacency = normalise((linked | linked.T).float())
    return functional.mse_loss((sample @ sample.T).sigmoid().softmax(dim=1), adjacency)
