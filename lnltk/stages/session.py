"""A method at work on a dataset: begun afresh or from a checkpoint, and saved as one."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import torch

from lnltk.artifacts import Checkpoint, Dataset, Kind, Labels, Mask, Provenance, Split, Tree
from lnltk.artifacts.derived import require_made_from, require_same_dataset
from lnltk.deploy.calibration import calibrated
from lnltk.deploy.off_topic import stored_clusters
from lnltk.errors import InputError
from lnltk.features.redaction import redacted
from lnltk.files import PathLike
from lnltk.hub_names import full_name
from lnltk.labels.detection import TENSORS, Detection
from lnltk.labels.metrics import SELECTION_METRICS
from lnltk.methods import find_method, is_built_in, method_of
from lnltk.methods.base import Method
from lnltk.models import check_architecture, warn_of_unused_settings
from lnltk.models.weights import load_weights, weights_of
from lnltk.progress import log, progress_bar
from lnltk.settings import DataProfile
from lnltk.sources.arrays import row_numbers
from lnltk.sources.fingerprints import digest
from lnltk.stages.suitability import require_suitable
from lnltk.training.devices import arithmetic, choose_device
from lnltk.training.input_format import InputFormat
from lnltk.training.loop import train_epoch
from lnltk.training.network_signature import require_same_network, signature
from lnltk.training.optimisers import optimiser_state, restore_optimiser
from lnltk.training.run import Run
from lnltk.training.tensorboard import HistoryWriter
from lnltk.training.world import World
from lnltk.wording import command, flag

_FIXED_BY_WEIGHTS = (
    "arch",
    "hidden",
    "widths",
    "pretrained",
    "backbone_lr_factor",
    "frozen_share",
    "max_tokens",
    "optimiser",
    "image_size",
    "resize_to",
    "select",
)
_SECONDS_BETWEEN_LOG_LINES = 30


@dataclass
class Session:
    dataset: Dataset
    method: Method
    parent: Checkpoint | None = None
    epoch: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    selected: Tree | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    history_writer: HistoryWriter | None = None

    @classmethod
    def start(
        cls, dataset: Dataset, method: str, chosen: Mapping[str, Any], seed: int, device: str
    ) -> Self:
        session = cls.unrecorded(dataset, method, chosen, seed, device, scores=True)
        session.inputs["dataset"] = dataset.content_hash
        return session

    @classmethod
    def unrecorded(
        cls,
        dataset: Dataset,
        method: str,
        chosen: Mapping[str, Any],
        seed: int,
        device: str,
        scores: bool = False,
    ) -> Self:
        """For a model that is used and thrown away, so that nothing need be hashed or scored."""
        method_type = find_method(method)
        require_suitable(dataset, method_type)
        profile = data_profile(dataset)
        settings = method_type.settings_type.resolve(profile, chosen)
        check_architecture(settings, profile.is_images)
        warn_of_unused_settings(settings)
        if settings.select != "last" and not len(dataset.rows(Split.VAL)):
            raise _cannot_select(settings.select, dataset)
        run = Run.on(
            dataset, settings, seed, World.join(choose_device(device)), scores_held_out=scores
        )
        return cls(dataset, method_type(run))

    @classmethod
    def restore(
        cls,
        dataset: Dataset,
        checkpoint: Checkpoint,
        device: str,
        changes: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> Self:
        require_same_dataset(checkpoint, dataset)
        if checkpoint.is_enhanced:
            raise InputError(
                f"{checkpoint.name} is an enhanced model, which only {command('refine')} takes, "
                f"as {flag('enhanced')}. Give the checkpoint that it was made from."
            )
        method_type, made = method_of(checkpoint), checkpoint.provenance
        require_same_network(checkpoint)
        if checkpoint.state_version != method_type.state_version:
            raise InputError(
                f"{checkpoint.name} holds version {checkpoint.state_version} of the state of "
                f"{checkpoint.method}, and this lnltk reads version {method_type.state_version}."
            )
        settings = method_type.settings_type.checked(made.settings | dict(changes or {}))
        stored = method_type.settings_type.checked(made.settings)
        if len({full_name(each.arch, only_images=True) for each in (settings, stored)}) == 1:
            settings = settings.model_copy(update={"arch": stored.arch})
        for key in _FIXED_BY_WEIGHTS:
            if (fixed := getattr(stored, key)) != getattr(settings, key):
                raise InputError(f"{key} is fixed at {fixed} by {checkpoint.name}.")
        world = World.join(choose_device(device))
        with checkpoint.unpacking():
            stored_format = InputFormat.from_tree(checkpoint.input_format)
        seed = (made.seed or 0) if seed is None else seed
        inputs = {"dataset": dataset.content_hash, "model": checkpoint.content_hash}
        method = method_type(Run.on(dataset, settings, seed, world, stored_format))
        session = cls(dataset, method, checkpoint, inputs=inputs)
        session.load(checkpoint)
        return session

    def load(self, checkpoint: Checkpoint) -> None:
        method = self.method
        with checkpoint.unpacking():
            for name, network in method.networks.items():
                load_weights(network, checkpoint.networks[name])
            for name, optimiser in method.optimisers.items():
                restore_optimiser(optimiser, checkpoint.optimisers[name])
            absent = method.optional_state - checkpoint.state.keys()
            method.state = {
                key: initial if key in absent else self.tensor(checkpoint.state[key])
                for key, initial in method.state.items()
            }
        method.weights_changed()
        # A guide for an earlier epoch is spent, and so is what it brought for the history.
        method.next_labels = method.next_mask = None
        method.run.observer.take()
        self.epoch, self.history = checkpoint.epoch, list(checkpoint.history)
        self.selected = checkpoint.selected
        method.expected_accuracy = (checkpoint.calibration or {}).get("accuracy")

    def tensor(self, array: Any) -> torch.Tensor:
        return torch.tensor(array, device=self.method.run.device)

    def take_mask(self, source: PathLike | Mask) -> Detection:
        mask = source if isinstance(source, Mask) else Mask.load(source)
        self._take("mask", mask)
        tensors = [self.tensor(getattr(mask, name)) for name in TENSORS]
        return Detection(mask.score, mask.networks, *tensors, mask.details)  # type: ignore[arg-type, call-arg]

    def take_labels(self, path: PathLike) -> torch.Tensor:
        labels = Labels.load(path)
        self._take("labels", labels)
        return self.tensor(labels.probs)

    def train(
        self, until: int | None = None, after_epoch: Callable[[], None] | None = None
    ) -> None:
        method, last_line = self.method, time.monotonic()
        until = method.settings.epochs if until is None else until
        with progress_bar(method.name, until - self.epoch) as advance:
            while self.epoch < until:
                self.history.append(train_epoch(method, self.epoch + 1))
                self.epoch += 1
                method.next_labels = method.next_mask = None
                self._select()
                note = f"loss {self.history[-1]['loss']:.4f}"
                advance(note=note)
                if time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
                    log.info(f"Epoch {self.epoch} of {until}: {note}")
                    last_line = time.monotonic()
                if self.history_writer:
                    self.history_writer(self.history)
                if after_epoch:
                    after_epoch()

    def header(self, stage: str, **extra_settings: Any) -> dict[str, Any]:
        """The fields that every artifact derived from this session starts with."""
        settings = self.method.settings.model_dump(mode="json") | extra_settings
        return {
            "ids": self.dataset.ids[self.dataset.train_rows],
            "classes": self.dataset.classes,
            "training_hash": self.dataset.training_hash,
            "epoch": self.epoch,
            "provenance": Provenance(stage, settings, self.method.run.seed, dict(self.inputs)),
        }

    def model_header(self, stage: str) -> dict[str, Any]:
        """The fields that a checkpoint starts with, which hold no cell of the training rows."""
        return self.header(stage) | self._redacted

    @cached_property
    def _redacted(self) -> dict[str, Any]:
        preprocessing = redacted(self.dataset.preprocessing)
        if self.dataset.annotation.is_tags:
            preprocessing["multi_label"] = True
        numbers = row_numbers(len(self.dataset.ids))[self.dataset.train_rows]
        return {"ids": numbers, "preprocessing": preprocessing}

    @cached_property
    def _clusters(self) -> Tree | None:
        format = self.method.run.inputs.format
        return None if format.text_model else stored_clusters(self.dataset, vars(format))

    @cached_property
    def _rows_digest(self) -> Tree:
        """By which `evaluate` knows the model's own source."""
        found = self.dataset.fingerprints
        return {} if found is None else {"rows_digest": digest(found[self.dataset.train_rows])}

    def checkpoint(self, stage: str) -> Checkpoint:
        method = self.method
        network = method.network(method.predictors[0])
        state = method.state | {"labels": method.current_labels()}
        accuracy = method.expected_accuracy
        checkpoint = Checkpoint(
            **self.model_header(stage),
            method=method.name,
            input_format=method.run.inputs.format.to_tree(),
            networks={name: weights_of(each) for name, each in method.networks.items()},
            predictors=list(method.predictors),
            optimisers={name: optimiser_state(each) for name, each in method.optimisers.items()},
            state={key: value.cpu().numpy().copy() for key, value in state.items()},
            is_plug_in=not is_built_in(type(method)),
            state_version=method.state_version,
            history=list(self.history),
            selected=self.selected,
            diagnostics=dict(arithmetic(method.settings, method.run.device))
            | signature(network, method.settings.arch, method.run.inputs.format.shape)
            | self._rows_digest,
            calibration=None if accuracy is None else {"accuracy": accuracy},
            clusters=self._clusters,
        )
        if accuracy is None or self.epoch < method.settings.epochs:
            return checkpoint
        return calibrated(checkpoint, self.dataset, accuracy)

    def _take(self, role: str, artifact: Mask | Labels) -> None:
        require_same_dataset(artifact, self.dataset)
        if self.parent is not None:
            # A posterior mask needs no model, so it suits any.
            if "model" in artifact.provenance.inputs:
                require_made_from(artifact, "model", self.parent)
            self.method.run.observer.note(**artifact.diagnostics)
        self.inputs[role] = artifact.content_hash

    def _select(self) -> None:
        method = self.method
        if (key := SELECTION_METRICS.get(method.settings.select)) is None:
            return
        if key not in self.history[-1]:
            raise _cannot_select(method.settings.select, self.dataset)
        if self.selected is None or self.history[-1][key] >= self.selected["score"]:
            networks = {name: weights_of(method.networks[name]) for name in method.predictors}
            self.selected = {
                "epoch": self.epoch,
                "score": self.history[-1][key],
                "networks": networks,
            }


def data_profile(dataset: Dataset) -> DataProfile:
    return DataProfile(
        rows=len(dataset.train_rows),
        classes=len(dataset.classes),
        columns=0 if dataset.features is None else dataset.features.shape[1],
        has_candidates=Kind.CANDIDATES in dataset.train_annotation.present_kinds(),
        has_tags=dataset.annotation.is_tags,
        has_texts=bool(dataset.texts),
    )


def _cannot_select(select: str, dataset: Dataset) -> InputError:
    return InputError(
        f"select={select} needs validation rows with such labels, and {dataset.name} has none. "
        f"Ingest it with {flag('val_fraction')}."
    )
