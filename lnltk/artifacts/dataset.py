"""The dataset artifact: every row's inputs, annotation and split."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from lnltk.artifacts.annotation import UNKNOWN, Annotation
from lnltk.artifacts.base import Artifact
from lnltk.artifacts.blobs import Blobs
from lnltk.artifacts.container import Tree, tree_hash
from lnltk.artifacts.inputs import Column, RowInputs
from lnltk.errors import InputError
from lnltk.wording import command

_INPUTS = ("features", "images", "texts")
_EVIDENCE = ("groups", "duplicates", "probs", "opinions", "confidence")


class Split(IntEnum):
    TRAIN = 0
    VAL = 1
    TEST = 2


@dataclass(kw_only=True, eq=False)
class Dataset(Artifact):
    """N rows in the source's order, whatever their split."""

    kind = "dataset"

    splits: np.ndarray  # (N,) uint8, a Split per row
    annotation: Annotation
    true_labels: np.ndarray | None = None  # (N,) UNKNOWN where not known; or NO_CLASS
    features: np.ndarray | None = None  # (N, D) float32; float16 for a large embedding
    images: np.ndarray | Blobs | None = None  # (N, H, W, C) uint8, or N image files
    texts: list[Blobs] = field(default_factory=list)  # UTF-8 columns, kept for `embed`
    # (N, D) float16 each: other features of the same texts, which only the posterior reads.
    views: dict[str, np.ndarray] = field(default_factory=dict)
    groups: np.ndarray | None = None  # (N,) rows that share a number stay in one fold
    # (N,) a number that near-duplicates share, as `embed` found them from the pixels or the words.
    duplicates: np.ndarray | None = None
    probs: np.ndarray | None = None  # (N, K) float32 from the user's own model; NaN if not given
    opinions: np.ndarray | None = None  # (N, M) other labellers' classes; UNKNOWN for a gap
    confidence: np.ndarray | None = None  # (N,) the labeller's own; NaN for a gap
    # How raw rows became these inputs, so that `predict` can do the same to new ones.
    preprocessing: Tree = field(default_factory=dict)
    fingerprints: np.ndarray | None = None  # (N,) text; each changes when its source row does
    # The relative `path` and `content_hash` of the dataset that stores the inputs for this one.
    link: dict[str, str] | None = None
    linked_files: tuple[Path, ...] = field(default=(), metadata={"stored": False})
    # A few of a table's columns as they were written, for the audit to quote.
    excerpt: dict[str, Any] = field(default_factory=dict, metadata={"stored": False})
    # All of them, by which an audit follows its rows when the table changes.
    source_columns: dict[str, Any] = field(default_factory=dict, metadata={"stored": False})
    # (N,) uint64 of each row's inputs as the source has them, if `features` were rounded since.
    input_hashes: np.ndarray | None = field(default=None, metadata={"stored": False})

    def rows(self, split: Split) -> np.ndarray:
        return np.flatnonzero(self.splits == split)

    @property
    def has_inputs(self) -> bool:
        """Votes, and labels beside probabilities, can be judged without any."""
        return self.features is not None or self.images is not None

    def inputs(self, rows: np.ndarray) -> RowInputs:
        columns = Column.of_table(self.preprocessing)
        said = self.probs, self.opinions, self.confidence
        views = tuple(self.views[name] for name in sorted(self.views))
        return RowInputs(rows, self.features, columns, self.groups, *said, views=views)

    def take(self, rows: np.ndarray) -> Self:
        """The given distinct rows, with a copy of their inputs."""

        def part(column: Any) -> Any:
            if isinstance(column, Blobs):
                return Blobs.pack(column[row] for row in rows)
            return None if column is None else column[rows]

        by_row = ("ids", "splits", "true_labels", "features", "images", "fingerprints")
        columns = {
            name: part(getattr(self, name)) for name in (*by_row, *_EVIDENCE, "input_hashes")
        }
        columns["views"] = {name: view[rows] for name, view in self.views.items()}
        texts, annotation = list(map(part, self.texts)), self.annotation.take(rows)
        return replace(self, **columns, texts=texts, annotation=annotation, link=None, excerpt={})

    @cached_property
    def train_rows(self) -> np.ndarray:
        return self.rows(Split.TRAIN)

    @cached_property
    def train_annotation(self) -> Annotation:
        return self.annotation.take(self.train_rows)

    @property
    def train_truth(self) -> np.ndarray | None:
        """The training rows' true labels, or None if none of them is known."""
        if self.true_labels is None or (self.true_labels[self.train_rows] == UNKNOWN).all():
            return None
        return self.true_labels[self.train_rows]

    def reference_labels(self) -> np.ndarray:
        """(N,) the true label where it is known, else the given one, else UNKNOWN."""
        given = self.annotation.labels()
        if self.true_labels is None:
            return given
        return np.where(self.true_labels == UNKNOWN, given, self.true_labels)

    @cached_property
    def training_hash(self) -> str:
        """Names what training sees: datasets that differ only in truth or history share it."""
        seen = {
            name: _plain(getattr(self, name)) for name in ("ids", "classes", "splits", *_INPUTS)
        }
        seen |= {name: each for name in _EVIDENCE if (each := getattr(self, name)) is not None}
        seen |= {"views": self.views} if self.views else {}
        return tree_hash(seen | {"annotation": _plain(self.train_annotation)})

    def to_tree(self) -> Tree:
        tree = {name: _plain(value) for name, value in super().to_tree().items()}
        tree["training_hash"] = self.training_hash
        if not self.views:
            del tree["views"]  # so that an earlier file keeps its hash
        return {name: value for name, value in tree.items() if not self.link or name not in _INPUTS}

    @classmethod
    def from_tree(cls, tree: Tree, path: Path) -> Self:
        training_hash = tree.pop("training_hash")
        fields = tree["annotation"]
        tree["annotation"] = Annotation(
            **fields | {"annotator_names": tuple(fields["annotator_names"])}
        )
        if tree["link"]:
            tree |= _linked_inputs(path, tree["link"])
        else:
            tree["texts"] = [Blobs(**column) for column in tree["texts"]]
            if isinstance(tree["images"], dict):
                tree["images"] = Blobs(**tree["images"])
        dataset = super().from_tree(tree, path)
        dataset.training_hash = training_hash
        return dataset


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return dict(vars(value)) if isinstance(value, Annotation | Blobs) else value


def _linked_inputs(path: Path, link: dict[str, str]) -> Tree:
    parent_path = path.resolve().parent / link["path"]
    remedy = f"Restore that file, or run {command('corrupt')} again."
    if not parent_path.is_file():
        raise InputError(f"{path} keeps its inputs in {link['path']}, which is missing. {remedy}")
    parent = None if parent_path.samefile(path) else Dataset.load(parent_path)
    if parent is None or parent.content_hash != link["content_hash"]:
        raise InputError(f"{path} keeps its inputs in {link['path']}, which has changed. {remedy}")
    inputs = {name: getattr(parent, name) for name in _INPUTS}
    return inputs | {"linked_files": (parent_path, *parent.linked_files)}
