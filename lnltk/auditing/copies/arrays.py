"""`.npz` files."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from lnltk.artifacts import Dataset, Split, spool
from lnltk.artifacts.container import blocks
from lnltk.auditing.copies.edits import Changes, Correctable, Written, differing
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.errors import InputError
from lnltk.progress import progress_bar
from lnltk.sources.column_roles import FINAL_LABEL
from lnltk.sources.in_memory import stored_labels
from lnltk.sources.npz import load_arrays, read_npz
from lnltk.sources.options import SourceOptions
from lnltk.sources.shapes import is_one_hot


def open_npz(source: Path, options: SourceOptions) -> Correctable:
    # Labels alone will do: any probabilities that the audit had are not needed again.
    dataset = read_npz(source, replace(options, probs=np.empty(0)))
    final_labels = {}
    with np.load(source) as archive:
        if FINAL_LABEL in archive and dataset.annotation.annotator_names:
            stored = stored_labels(load_arrays(source), options, len(dataset.classes))
            names = dict(zip(stored, dataset.classes, strict=False))
            said = enumerate(archive[FINAL_LABEL].tolist())
            final_labels = {row: names[value] for row, value in said if value in names}
    write = partial(_write, source, dataset, options)
    return Correctable(dataset.name, SourceRows.of(dataset), write, final_labels)


def _write(
    source: Path, dataset: Dataset, options: SourceOptions, changes: Changes, out: Path
) -> Written:
    arrays = load_arrays(source)
    if new := {name for names in changes.values() for name in names or ()} - {*dataset.classes}:
        raise InputError(f"{source} has a fixed list of classes, so {min(new)!r} cannot be added.")
    stored = [] if options.multi_label else stored_labels(arrays, options, len(dataset.classes))
    if "votes_train" in arrays and FINAL_LABEL not in arrays:
        arrays[FINAL_LABEL] = np.array([stored[each] for each in dataset.train_annotation.labels()])
    index = {name: place for place, name in enumerate(dataset.classes)}
    for split in Split:
        rows = dataset.rows(split)
        own = {row - rows[0]: new for row, new in changes.items() if dataset.splits[row] == split}
        classes = {
            row: [index[name] for name in new] for row, new in own.items() if new is not None
        }
        if classes:
            _relabel(arrays, split, classes, stored)
        if dropped := list(own.keys() - classes.keys()):
            for key, array in arrays.items():
                if array.shape[:1] == rows.shape and _split_of(key) == split:
                    arrays[key] = _without(array, dropped)
    _store(arrays, out, source)
    return Written()


def _without(array: np.ndarray, rows: list[int]) -> np.ndarray:
    if not spool.is_large(array.nbytes):
        return np.delete(array, rows, axis=0)
    is_kept = np.ones(len(array), bool)
    is_kept[rows] = False
    runs = (block[is_kept[span]] for span, block in blocks(array))
    return spool.joined(runs, (int(is_kept.sum()), *array.shape[1:]), array.dtype)


def _split_of(key: str) -> Split | None:
    """An array of the user's own goes with the training rows, if it is as long."""
    named = (each for each in Split if key.endswith(f"_{each.name.lower()}"))
    return None if key == "classes" else next(named, Split.TRAIN)


def _relabel(
    arrays: dict[str, np.ndarray], split: Split, classes: Mapping[int, list[int]], stored: list[Any]
) -> None:
    rows, keys = list(classes), (f"y_{split.name.lower()}", "candidates_train", FINAL_LABEL)
    key = next(each for each in keys if each in arrays)
    if is_one_hot(arrays[key]):
        for row, marked in classes.items():
            arrays[key][row] = np.isin(np.arange(arrays[key].shape[1]), marked)
        return
    values = np.array([stored[each] for (each,) in classes.values()])
    # A name may be longer than any that the array holds.
    if arrays[key].dtype.kind in "SU":
        values = np.strings.encode(values) if arrays[key].dtype.kind == "S" else values
        arrays[key] = arrays[key].astype(np.result_type(arrays[key], values))
    arrays[key][rows] = values.reshape(-1, *arrays[key].shape[1:])


def _store(arrays: dict[str, np.ndarray], out: Path, source: Path) -> None:
    with zipfile.ZipFile(source) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        is_packed = any(item.compress_type != zipfile.ZIP_STORED for item in archive.infolist())
    spelled = {name.lower(): name for name in names}
    named: dict[str, Any] = {spelled.get(key, key): array for key, array in arrays.items()}
    packing = zipfile.ZIP_DEFLATED if is_packed else zipfile.ZIP_STORED
    with zipfile.ZipFile(out, "w", packing) as archive:
        for key, array in named.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as file:
                _write_array(file, array)
    found = load_arrays(out)
    for key, array in named.items():
        if not _are_equal(found[key.lower()], array):
            raise differing(source, f"in {key}")


def _write_array(file: IO[bytes], array: np.ndarray) -> None:
    """As `np.savez` does, but a large array passes through memory a block at a time."""
    if not spool.is_large(array.nbytes) or not array.flags.c_contiguous:
        np.lib.format.write_array(file, array, allow_pickle=False)
        return
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    with progress_bar("Writing the copy", len(array)) as advance:
        for _, block in blocks(array):
            file.write(block.tobytes())
            advance(len(block))


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    first, second = np.atleast_1d(first, second)
    return all(block.tobytes() == second[rows].tobytes() for rows, block in blocks(first))
