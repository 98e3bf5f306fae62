"""The artifacts that are derived from a dataset's N training rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from lnltk.artifacts.base import Artifact
from lnltk.artifacts.container import Tree, damaged
from lnltk.artifacts.dataset import Dataset
from lnltk.artifacts.details import Details, MixtureDetails, PosteriorDetails
from lnltk.artifacts.migrations import was_plug_in
from lnltk.errors import InputError, is_out_of_memory


@dataclass(kw_only=True, eq=False)
class Checkpoint(Artifact):
    """A run after `epoch` epochs. Its settings and seed are in its provenance."""

    kind = "checkpoint"

    training_hash: str
    method: str
    epoch: int
    input_format: Tree  # the shape and scaling that the networks expect
    preprocessing: Tree
    networks: dict[str, dict[str, np.ndarray]]
    predictors: list[str]  # the networks whose mean logits are the model's prediction
    optimisers: Tree = field(default_factory=dict)
    state: dict[str, np.ndarray] = field(default_factory=dict)
    state_version: int = 1
    is_plug_in: bool = False  # a user's own method may have a built-in one's name
    history: list[dict[str, Any]] = field(default_factory=list)
    selected: Tree | None = None  # the `epoch`, `score` and `networks` that validation chose
    diagnostics: dict[str, Any] = field(default_factory=dict)
    calibration: Tree | None = None  # the expected `accuracy`, and the logits' `temperature`
    clusters: Tree | None = None  # of the training rows' features, for the off-topic score

    def to_tree(self) -> Tree:
        """Without the optional fields that it lacks, so that an earlier file keeps its hash."""
        absent = [name for name in ("calibration", "clusters") if getattr(self, name) is None]
        absent += ["is_plug_in"] * (self.is_plug_in == was_plug_in(self.method))
        return {name: each for name, each in super().to_tree().items() if name not in absent}

    @classmethod
    def from_tree(cls, tree: Tree, path: Path) -> Self:
        tree.setdefault("is_plug_in", was_plug_in(tree["method"]))
        return super().from_tree(tree, path)

    @contextmanager
    def unpacking(self) -> Iterator[None]:
        """Refuse a checkpoint whose parts do not fit what its own settings describe."""
        try:
            yield
        except (KeyError, TypeError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise
            raise damaged(self.name) from error

    @property
    def temperature(self) -> float:
        return float((self.calibration or {}).get("temperature", 1.0))

    @property
    def is_enhanced(self) -> bool:
        return self.provenance.stage == "enhance"

    @property
    def predicting_weights(self) -> list[dict[str, np.ndarray]]:
        networks = self.selected["networks"] if self.selected else self.networks
        return [networks[name] for name in self.predictors]


@dataclass(kw_only=True, eq=False)
class Mask(Artifact):
    """Which rows are reliable, as judged by each of M networks."""

    kind = "mask"

    training_hash: str
    epoch: int
    question: str  # "prediction": is the prediction right? "label": is the given label right?
    score: str
    networks: list[str]
    scores: np.ndarray  # (M, N)
    probability: np.ndarray  # (M, N) the probability that the row is reliable
    reliable: np.ndarray  # (M, N) bool
    predictions: np.ndarray  # (M, N) class indices
    details: Details | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict)
    given: np.ndarray | None = None  # these two are as `known_labels` gives them
    true_labels: np.ndarray | None = None

    def to_tree(self) -> Tree:
        details = self.details.to_tree() if self.details else {}
        return _without_unknown_labels(super().to_tree()) | {"details": details}

    @classmethod
    def from_tree(cls, tree: Tree, path: Path) -> Self:
        if tree["score"] == "posterior":
            tree["details"] = PosteriorDetails.from_tree(tree["details"])
        else:
            tree["details"] = MixtureDetails.from_tree(tree["details"]) if tree["details"] else None
        return super().from_tree(tree, path)


@dataclass(kw_only=True, eq=False)
class Labels(Artifact):
    """A distribution over the classes for each row."""

    kind = "labels"

    training_hash: str
    epoch: int
    probs: np.ndarray  # (N, K)
    diagnostics: dict[str, Any] = field(default_factory=dict)
    given: np.ndarray | None = None  # these two are as `known_labels` gives them
    true_labels: np.ndarray | None = None

    def to_tree(self) -> Tree:
        return _without_unknown_labels(super().to_tree())


def known_labels(dataset: Dataset, rows: np.ndarray | None = None) -> dict[str, Any]:
    """For exports alone: the annotation's (2, M) rows and classes, and any (N,) true classes."""
    annotation = dataset.train_annotation if rows is None else dataset.annotation.take(rows)
    truth = dataset.train_truth
    if rows is not None:
        truth = None if dataset.true_labels is None else dataset.true_labels[rows]
    given = np.stack([annotation.rows, annotation.classes], dtype=np.int32, casting="same_kind")
    return {"given": given, "true_labels": truth}


def _without_unknown_labels(tree: Tree) -> Tree:
    """So that an earlier file keeps its hash."""
    absent = [name for name in ("given", "true_labels") if tree[name] is None]
    return {name: each for name, each in tree.items() if name not in absent}


def require_same_dataset(artifact: Checkpoint | Mask | Labels, dataset: Dataset) -> None:
    if artifact.training_hash != dataset.training_hash:
        raise InputError(
            f"{artifact.name} was made from another dataset than {dataset.name}: their rows, "
            "split or given labels differ. Give the dataset that it was made from."
        )


def require_made_from(artifact: Artifact, role: str, source: Artifact) -> None:
    if artifact.provenance.inputs.get(role) != source.content_hash:
        raise InputError(
            f"{artifact.name} was not made from the {source.kind} {source.name}. "
            f"Run `lnltk {artifact.provenance.stage}` again with it."
        )
