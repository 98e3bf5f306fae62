"""`ingest`: a source becomes a dataset artifact."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lnltk import limits
from lnltk.artifacts import Dataset, Provenance, Split
from lnltk.artifacts.container import is_hdf5
from lnltk.errors import InputError
from lnltk.files import PathLike, check_output, require_file
from lnltk.seeds import generator
from lnltk.sources import SourceOptions, read_source
from lnltk.stages.inspect import describe_dataset

Data = PathLike | Dataset


def ingest(
    source: Data,
    out: PathLike,
    *,
    val_fraction: float = 0.0,
    test_fraction: float = 0.0,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """Read a source, take the fractions from its training rows, and write the dataset.

    `options` are the fields of `SourceOptions`.
    """
    check_output(out, source)
    dataset = _ingest(source, SourceOptions(**options), val_fraction, test_fraction, seed)
    check_output(out, *dataset.linked_files)
    dataset.save(out)
    return describe_dataset(dataset)


def open_dataset(data: Data, out: PathLike | None = None) -> Dataset:
    """A dataset artifact, or a source that needs no flags. `out` must not overwrite either."""
    if isinstance(data, Dataset):
        return data
    dataset = Dataset.load(data) if is_artifact(data) else _ingest(data, SourceOptions())
    if out is not None:
        check_output(out, data, *dataset.linked_files)
    return dataset


def is_artifact(data: PathLike) -> bool:
    path = Path(data)
    return path.suffix in (".h5", ".hdf5") or (path.is_file() and is_hdf5(require_file(path)))


def _ingest(
    source: Data,
    options: SourceOptions,
    val_fraction: float = 0.0,
    test_fraction: float = 0.0,
    seed: int = 0,
) -> Dataset:
    if not (val_fraction >= 0 and test_fraction >= 0 and val_fraction + test_fraction < 1):
        raise InputError(
            "--val-fraction and --test-fraction must be 0 or more, and sum to under 1."
        )
    if isinstance(source, Dataset) or is_artifact(source):
        options.allow_only("a dataset")
        dataset = open_dataset(source)
    else:
        dataset = read_source(source, options)
    _check(dataset)
    # Paths stay out, so that the same data gives the same bytes wherever it lies.
    settings = {key: value for key, value in options.given().items() if not isinstance(value, Path)}
    settings |= {"val_fraction": float(val_fraction), "test_fraction": float(test_fraction)}
    return replace(
        dataset,
        splits=_split(dataset, val_fraction, test_fraction, seed),
        link=None,
        provenance=Provenance("ingest", settings, seed, {"source": dataset.content_hash}),
    )


def _check(dataset: Dataset) -> None:
    name, rows, classes = dataset.name, len(dataset.ids), len(dataset.classes)
    limits.ROWS.check(rows, name)
    limits.CLASSES.check(classes, name, "Is the label column the right one?")
    limits.LABEL_CELLS.check(rows * classes, name)
    if not len(dataset.train_annotation.rows):
        raise InputError(f"{name} has no labelled training rows.")
    if classes < 2:
        raise InputError(f"{name} has one class, {dataset.classes[0]!r}. At least two are needed.")
    limits.NAME_LENGTH.check(max(map(len, dataset.classes)), name)


def _split(dataset: Dataset, val_fraction: float, test_fraction: float, seed: int) -> np.ndarray:
    """Move random labelled training rows to the test and validation splits.

    The draw ignores the labels' values, so one seed gives one split under any noise.
    """
    labelled = dataset.train_rows[np.unique(dataset.train_annotation.rows)]
    order = generator(seed, "split").permutation(labelled)
    test, val = (
        max(round(fraction * len(order)), fraction > 0)
        for fraction in (test_fraction, val_fraction)
    )
    if test + val >= len(order):
        raise InputError(f"{dataset.name}: the fractions leave no training rows. Lower them.")
    splits = dataset.splits.copy()
    splits[order[:test]] = Split.TEST
    splits[order[test : test + val]] = Split.VAL
    return splits
