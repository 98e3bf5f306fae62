"""What a method works with: the training rows, their annotation, and the machinery."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lnltk.artifacts import Annotation, Dataset
from lnltk.artifacts.inputs import RowInputs
from lnltk.errors import InputError
from lnltk.labels.refinement import normalise
from lnltk.models import Network, build_network
from lnltk.models.fastnet import FastNet
from lnltk.models.pretrained import PretrainedBody, Probe
from lnltk.settings import Settings
from lnltk.similarity.duplicates.finding import inputs_with_duplicates
from lnltk.training.augment import View
from lnltk.training.batches import Batches, balancing_weights, shuffled, weighted
from lnltk.training.devices import arithmetic, place, seeded
from lnltk.training.input_format import InputFormat
from lnltk.training.inputs import Inputs
from lnltk.training.observer import Observer
from lnltk.training.stepping import Stepping
from lnltk.training.text_inputs import open_inputs
from lnltk.training.world import World

_WHITENING_VALUES = 2**21

_LARGEST_REPEATED_BATCH = 2**16


@dataclass(frozen=True)
class Run:
    settings: Settings
    seed: int
    world: World
    inputs: Inputs
    annotation: Annotation
    row_inputs: Callable[[], RowInputs]  # only the posterior needs them, and they take time
    observer: Observer
    is_new: bool  # false when a checkpoint is about to supply the weights

    @classmethod
    def on(
        cls,
        dataset: Dataset,
        settings: Settings,
        seed: int,
        world: World,
        stored_format: InputFormat | None = None,
        scores_held_out: bool = True,
    ) -> Self:
        format = stored_format or InputFormat.fit(dataset, settings)
        inputs = open_inputs(dataset, dataset.train_rows, format, world)
        observer = Observer(dataset, format, world, scores_held_out)
        annotation = dataset.train_annotation
        row_inputs = partial(inputs_with_duplicates, dataset, dataset.train_rows)
        return cls(
            settings, seed, world, inputs, annotation, row_inputs, observer, not stored_format
        )

    @property
    def device(self) -> torch.device:
        return self.world.device

    @cached_property
    def stepping(self) -> Stepping:
        precision = arithmetic(self.settings, self.device)["precision"]
        return Stepping(self.world, is_float16=precision == "float16")

    def seeded(self, stage: str, epoch: int) -> AbstractContextManager[None]:
        return seeded(self.device, self.seed, stage, epoch, self.world.rank)

    def new_network(self, *, pretrained: bool = True) -> Network:
        network = build_network(
            self.settings,
            self.inputs.format.shape,
            self.annotation.class_count,
            pretrained=pretrained and self.is_new and self.settings.pretrained,
        )
        if self.is_new and isinstance(network.body, FastNet):
            network.body.whiten(self.inputs.sample(_WHITENING_VALUES))
        place(network, self.settings, self.device)
        if pretrained and self.is_new and isinstance(network.body, PretrainedBody):
            self._start_from_probe(network)
        return network

    def _start_from_probe(self, network: Network) -> None:
        labelled = torch.from_numpy(np.unique(self.annotation.rows))
        if (count := min(self.settings.probe_rows, len(labelled))) < 2:
            return
        rows, is_tags = self.draw(labelled, count), self.annotation.is_tags
        targets = torch.from_numpy(self.annotation.take(rows.numpy()).matrix())
        targets = targets if is_tags else normalise(targets)
        if self.settings.batch_statistics:
            # The probe must see the features that training will.
            self.inputs.map(network.train().embed, rows[: len(rows) // 2 * 2], 32)
            self.world.average_buffers(network)
        Probe.fit(self.inputs.map(network.eval().embed, rows), targets, is_tags).start(network)

    def draw(self, rows: Tensor, count: int) -> Tensor:
        """A random order of the rows, cut or repeated to `count`, that all processes share."""
        return self.world.agree(shuffled(rows.cpu(), count))

    def batches(
        self,
        rows: Tensor | None = None,
        *,
        views: Sequence[View] | None = None,
        size: int | None = None,
        steps: int | None = None,
    ) -> Batches:
        """One shuffled pass over the rows or, given `steps`, that many full batches of them."""
        rows = torch.arange(len(self.inputs)) if rows is None else rows
        size = size or self.settings.batch_size
        if steps is not None and size > max(len(self.inputs), _LARGEST_REPEATED_BATCH):
            raise InputError(
                f"batch_size={self.settings.batch_size} is far more than the {len(self.inputs):,} "
                "training rows, and this method repeats rows to fill a batch. Lower it."
            )
        count = len(rows) if steps is None else steps * size
        if self.settings.balanced_sampling:
            rows = weighted(rows.cpu(), balancing_weights(self.annotation), count)
        steps = steps or -(-len(rows) // size)
        return self.ordered(self.inputs.arranged(self.draw(rows, count), steps), steps, views)

    def ordered(self, order: Tensor, steps: int, views: Sequence[View] | None = None) -> Batches:
        views = views or (self.settings.augment,)
        return Batches(self.inputs, self.settings, order.cpu(), steps, views)
