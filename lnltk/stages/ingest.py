"""`ingest`: a source becomes a dataset artifact."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from lnltk import limits
from lnltk.artifacts import Dataset, Provenance, Split, Tree
from lnltk.artifacts.container import is_artifact
from lnltk.artifacts.precision import in_half_precision
from lnltk.errors import InputError
from lnltk.files import PathLike, check_output, check_writable
from lnltk.public import public
from lnltk.seeds import generator
from lnltk.sources import SourceOptions
from lnltk.sources.column_roles import Role, described
from lnltk.sources.evidence import with_groups, with_probs
from lnltk.sources.fingerprints import input_hashes, row_fingerprints
from lnltk.sources.keywords import SourceKeywords
from lnltk.sources.kinds import is_table
from lnltk.sources.registry import read_inputs
from lnltk.sources.splits import draw_splits, torch_splits
from lnltk.stages.inspect import describe_dataset
from lnltk.wording import command, flag

if TYPE_CHECKING:
    from pandas import DataFrame

_LISTED_NUMBERS = 40


class IndexedRows(Protocol):
    """A torch or Hugging Face dataset."""

    def __getitem__(self, index: int, /) -> Any: ...


# A path, a set's name, a dataset, a data frame, or arrays under the `.npz` keys.
Data: TypeAlias = "PathLike | Dataset | Mapping[str, Any] | DataFrame | IndexedRows"


@public
def ingest(
    source: Data,
    out: PathLike,
    *,
    val_fraction: float = 0.0,
    test_fraction: float = 0.0,
    train_rows: int | None = None,
    link: bool = False,
    groups: ArrayLike | None = None,
    seed: int = 0,
    split_seed: int | None = None,
    split_by: Literal["lnltk", "torch"] = "lnltk",
    **options: Unpack[SourceKeywords],
) -> dict[str, Any]:
    """Read a source, and write it as the dataset artifact that the other stages take.

    Parameters
    ----------
    source : path, str, DataFrame or dict of arrays
        A table, a folder of images, an .npz or .mat file, a named set such as "digits", a data
        frame, a Hugging Face or torch dataset, or arrays under keys such as "x_train" and
        "y_train".
    out : path
        The dataset to write.
    val_fraction : float, default 0
        The fraction of the training rows to move to the validation split.
    test_fraction : float, default 0
        The fraction of the training rows to move to the test split.
    train_rows : int, optional
        Keep only this many of the remaining training rows, chosen at random.
    link : bool, default False
        If `source` is a dataset artifact, refer to its features or images, and do not copy them.
    groups : array-like of shape (N,), optional
        A value for each row, such as its patient. Rows that share one stay in the same split and
        fold. To name a column instead, use `group`.
    seed : int, default 0
        Seeds every random draw.
    split_seed : int, optional
        Seeds the split in place of `seed`, so that runs with different seeds can share one split.
    split_by : {"lnltk", "torch"}, default "lnltk"
        With "torch", the split is that of torch's ``random_split`` under the same seed, into
        training, validation and test rows in that order, with the last two sizes rounded down.
    **options
        How to read the source, such as ``label="variety"`` or ``id="sku"``. `SourceKeywords` has
        them all.

    Returns
    -------
    dict
        The number of rows in each split, the `classes`, and each table column's role under
        `columns`.

    Examples
    --------
    >>> import lnltk
    >>> summary = lnltk.ingest("digits", "digits.h5", train_rows=200)
    >>> summary["train_rows"]
    200
    """
    stated = SourceOptions(**options)
    check_output(out, source, *stated.files)
    how = source, stated, val_fraction, test_fraction, seed, groups
    dataset = read_dataset(*how, split_seed=split_seed, split_by=split_by)
    check_writable(out, *dataset.linked_files)
    if train_rows is not None:
        dataset = _subset(dataset, train_rows, seed)
    elif link:
        dataset = replace(dataset, link=link_to(source, dataset.provenance.inputs["source"], out))
    dataset.save(out)
    return describe_columns(dataset) | describe_dataset(dataset)


def open_dataset(data: Data, out: PathLike | None = None) -> Dataset:
    """A dataset artifact, or a source that needs no flags. `out` must not overwrite either."""
    if isinstance(data, Dataset):
        return data
    dataset = Dataset.load(data) if is_artifact(data) else read_dataset(data, SourceOptions())
    if out is not None:
        check_writable(out, data, *dataset.linked_files)
    return dataset


def require_single_classes(dataset: Dataset, what: str) -> None:
    if dataset.annotation.is_tags:
        raise InputError(
            f"{dataset.name} is multi-label, but {what} takes each row to have one true class. Use "
            f"{command('audit')}, or {command('train', method='posterior')}."
        )


def link_to(data: Data, content_hash: str, out: PathLike) -> dict[str, str]:
    """The `link` by which the dataset at `out` finds its inputs in `data`."""
    if not is_artifact(data):
        raise InputError(
            f"{flag('link', True)} needs a dataset artifact to refer to. Run {command('ingest')} "
            "first."
        )
    relative = os.path.relpath(Path(data).resolve(), Path(out).resolve().parent)
    return {"path": Path(relative).as_posix(), "content_hash": content_hash}


def read_dataset(
    source: Data,
    options: SourceOptions,
    val_fraction: float = 0.0,
    test_fraction: float = 0.0,
    seed: int = 0,
    groups: Any = None,
    *,
    split_seed: int | None = None,
    split_by: str = "lnltk",
    like: Tree | None = None,
    earlier_splits: Callable[[Dataset], np.ndarray] | None = None,
) -> Dataset:
    """`ingest` without the writing.

    A table is encoded by the preprocessing `like`, if that is given. `earlier_splits` gives the
    split that each row has had before, or UNKNOWN.
    """
    if not (val_fraction >= 0 and test_fraction >= 0 and val_fraction + test_fraction < 1):
        raise InputError(
            f"{flag('val_fraction')} and {flag('test_fraction')} must be 0 or more, and sum to "
            "under 1."
        )
    if split_by not in ("lnltk", "torch"):
        raise InputError(f"{flag('split_by', split_by)}: give lnltk or torch.")
    if split_seed is not None and not 0 <= split_seed < 2**63:
        raise InputError(f"{flag('split_seed', split_seed)}: give a whole number from 0 up.")
    how = {"split_seed": split_seed, "split_by": None if split_by == "lnltk" else split_by}
    how = {key: value for key, value in how.items() if value is not None}
    if how and not val_fraction + test_fraction:
        raise InputError(
            f"{flag(next(iter(how)))} has no split to draw. Add {flag('test_fraction')} or "
            f"{flag('val_fraction')}."
        )
    fractions = val_fraction, test_fraction, seed if split_seed is None else split_seed

    def complete(dataset: Dataset) -> Dataset:
        _check(dataset)
        dataset = dataset if groups is None else with_groups(dataset, groups)
        dataset = dataset if options.probs is None else with_probs(dataset, options)
        earlier = earlier_splits(dataset) if earlier_splits else None
        if split_by == "torch":
            return replace(dataset, splits=torch_splits(dataset, *fractions))
        return replace(dataset, splits=draw_splits(dataset, *fractions, earlier))

    if isinstance(source, Dataset) or is_artifact(source):
        options.allow_only("a dataset")
        dataset = open_dataset(source)
        source_hash = dataset.content_hash
        dataset = replace(complete(dataset), link=None)
    else:
        dataset = _in_half_precision(read_source(source, options, complete, like))
        source_hash = dataset.content_hash
    settings = options.settings() | how
    settings |= {"val_fraction": float(val_fraction), "test_fraction": float(test_fraction)}
    provenance = Provenance("ingest", settings, seed, {"source": source_hash})
    ingested = replace(dataset, provenance=provenance)
    ingested.training_hash = dataset.training_hash  # which would read all the inputs again
    return ingested


def read_source(
    source: Any,
    options: SourceOptions,
    complete: Callable[[Dataset], Dataset] = lambda rows: rows,
    like: Tree | None = None,
) -> Dataset:
    """`complete` gives the final splits. It comes before a table's encoding, which is fitted."""
    if not is_table(source):
        return complete(read_inputs(source, options))
    # These import pandas and pyarrow, which other sources need not wait for.
    from lnltk.features.tables import encode_batch, encode_table
    from lnltk.sources.tables.batches import read_batch_table
    from lnltk.sources.tables.reader import read_table

    rows = read_table(source, options) if like is None else read_batch_table(source, like, options)
    rows = replace(rows, dataset=complete(replace(rows.dataset, source_columns=rows.table.columns)))
    return (
        encode_table(rows, options.probs is not None) if like is None else encode_batch(rows, like)
    )


def describe_columns(dataset: Dataset) -> dict[str, Any]:
    """Each table column's role, under `columns`. A wide table's numbers are only counted."""
    roles = {name: described(role) for name, role in dataset.preprocessing.get("roles", ())}
    numbers = [name for name, role in roles.items() if role == Role.NUMBER]
    if len(numbers) > _LISTED_NUMBERS:
        roles = {name: role for name, role in roles.items() if role != Role.NUMBER}
        roles[f"{numbers[0]} ... {numbers[-1]} ({len(numbers):,} columns)"] = "number"
    return {"columns": roles} if roles else {}


def _in_half_precision(dataset: Dataset) -> Dataset:
    """Rows are still known by the source's own numbers."""
    if dataset.features is None:
        return dataset
    if (features := in_half_precision(dataset.features, dataset.preprocessing)) is dataset.features:
        return dataset
    prints, hashes = row_fingerprints(dataset), input_hashes(dataset)
    return replace(dataset, features=features, fingerprints=prints, input_hashes=hashes)


def _check(dataset: Dataset) -> None:
    name, rows, classes = dataset.name, len(dataset.ids), len(dataset.classes)
    limits.ROWS.check(rows, name)
    limits.CLASSES.check(classes, name, "Is the label column the right one?")
    limits.LABEL_CELLS.check(rows * classes, name)
    if rows and not len(dataset.train_rows):
        raise InputError(
            f"{name} has validation and test rows, but no training rows. To use one of its splits "
            "by itself, give just that one."
        )
    if not len(dataset.train_annotation.rows):
        raise InputError(f"{name} has no labelled training rows.")
    if classes < 2:
        raise InputError(f"{name} has one class, {dataset.classes[0]!r}. At least two are needed.")
    limits.NAME_LENGTH.check(max(map(len, dataset.classes)), name)


def _subset(dataset: Dataset, count: int, seed: int) -> Dataset:
    """Drop all but `count` training rows. One seed keeps the same ones, whatever their labels."""
    if not 0 < count <= (available := len(dataset.train_rows)):
        raise InputError(
            f"{flag('train_rows', count)}: give 1 to {available}, as {dataset.name} has."
        )
    kept = dataset.splits != Split.TRAIN
    kept[generator(seed, "subset").permutation(dataset.train_rows)[:count]] = True
    made = replace(dataset.provenance, settings=dataset.provenance.settings | {"train_rows": count})
    subset = replace(dataset.take(np.flatnonzero(kept)), provenance=made)
    _check(subset)
    return subset
