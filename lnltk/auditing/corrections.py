"""Writing a corrected copy of a source. The source itself is only ever read."""

import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from lnltk.artifacts import Annotation, Dataset, Split
from lnltk.errors import InputError, RunError
from lnltk.files import check_output, replacing, require_file
from lnltk.sources.fingerprints import row_fingerprints
from lnltk.sources.folder import Layout, read_folder, walk
from lnltk.sources.in_memory import stored_labels
from lnltk.sources.kinds import has_suffix, is_frame, is_table
from lnltk.sources.npz import load_arrays, read_npz
from lnltk.sources.options import SourceOptions
from lnltk.sources.spelling import fold
from lnltk.sources.tables.formats import copy_suffixes, write_copy
from lnltk.sources.tables.labelled import Labelled, read_labelled
from lnltk.sources.tables.table import Edits
from lnltk.sources.tables.typed import edit_frame

Changes = Mapping[int, str | None]  # a row's new label, or None to drop it

# Votes record what people said, so a verdict goes beside them and not over them.
FINAL_LABEL = "final_label"


@dataclass(frozen=True)
class Correctable:
    name: str
    ids: np.ndarray
    classes: tuple[str, ...]
    annotation: Annotation
    fingerprints: np.ndarray
    write: Callable[[Changes], Any]  # returns the copy, if it goes to no file


def open_for_correction(source: Any, out: Path | None, options: SourceOptions) -> Correctable:
    """Check that `out` suits the source, and read what a review file is matched against."""
    if out is None and not is_frame(source):
        raise InputError("Only a data frame is corrected in memory. Name the copy with out=.")
    if out is None or is_table(source):
        if out is not None:
            _check_file_output(out, copy_suffixes(source), source, options.votes)
        labelled = read_labelled(source, options)
        labelled.table.findings.stop_if_problems()
        write = partial(_write_table, source, out, labelled, options)
        rows = labelled.ids, labelled.classes, labelled.annotation, labelled.fingerprints()
        return Correctable(labelled.table.findings.name, *rows, write)
    if has_suffix(source, ".npz"):
        _check_file_output(out, (".npz",), source)
        # Labels alone will do: any probabilities that the audit had are not needed again.
        dataset = read_npz(require_file(source), replace(options, probs=np.empty(0)))
        write = partial(_write_npz, Path(source), out, dataset, options)
    elif isinstance(source, str | os.PathLike) and Path(source).is_dir():
        _check_folder_output(out, Path(source))
        dataset = read_folder(Path(source), options, quiet=True)
        write = partial(_write_folder, Path(source), out, dataset)
    else:
        name = source if isinstance(source, str | os.PathLike) else "this source"
        raise InputError(
            f"{name} is not a table, an image folder or an .npz file, which are what `apply` "
            "corrects. Give the source that was audited."
        )
    rows = dataset.ids, dataset.classes, dataset.annotation, row_fingerprints(dataset)
    return Correctable(dataset.name, *rows, write)


def _check_file_output(out: Path, suffixes: tuple[str, ...], *inputs: object) -> None:
    check_output(out, *inputs)
    if out.suffix.lower() not in suffixes:
        raise InputError(
            f"{out}: the copy keeps the source's format. End its name in {suffixes[0]}."
        )


def _check_folder_output(out: Path, source: Path) -> None:
    if out.resolve().is_relative_to(source.resolve()):
        raise InputError(
            f"{out} lies inside {source}, which must not change. Give -o another place."
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists. Give -o the name of a new folder.")
    check_output(out / "image")


def _write_table(
    source: Any, out: Path | None, labelled: Labelled, options: SourceOptions, changes: Changes
) -> Any:
    table, column = labelled.table, labelled.column("label")
    if column is None:
        names = (FINAL_LABEL + (f"_{number}" if number > 1 else "") for number in count(1))
        column = next(name for name in names if table.find(name) is None)
        majority = [*labelled.classes, ""]  # UNKNOWN is -1
        votes = labelled.annotation.labels().tolist()
        changes = {**{row: majority[label] for row, label in enumerate(votes)}, **changes}
    places = zip(table.places.tolist(), labelled.item_of_row.tolist(), strict=True)
    by_place = {place: changes[item] for place, item in places if item in changes}
    labels = {place: label for place, label in by_place.items() if label is not None}
    edits = Edits(column, labels, frozenset(by_place.keys() - labels))
    if out is None:
        return edit_frame(source, table, edits)
    write_copy(source, out, table, edits, options)
    return None


def _write_npz(
    source: Path, out: Path, dataset: Dataset, options: SourceOptions, changes: Changes
) -> None:
    arrays = load_arrays(source)
    if new := set(changes.values()) - {*dataset.classes, None}:
        name = min(map(str, new))
        raise InputError(f"{source} has a fixed list of classes, so {name!r} cannot be added.")
    stored = stored_labels(arrays, options, len(dataset.classes))
    if "votes_train" in arrays:
        arrays[FINAL_LABEL] = np.array([stored[each] for each in dataset.train_annotation.labels()])
    for split in Split:
        rows = dataset.rows(split)
        own = {row - rows[0]: new for row, new in changes.items() if dataset.splits[row] == split}
        classes = {row: dataset.classes.index(new) for row, new in own.items() if new is not None}
        if classes:
            _relabel(arrays, split, classes, stored)
        if dropped := list(own.keys() - classes.keys()):
            for key, array in arrays.items():
                if array.shape[:1] == rows.shape and _split_of(key) == split:
                    arrays[key] = np.delete(array, dropped, axis=0)
    with np.load(source) as archive:
        spelled = {key.lower(): key for key in archive.files}
    with replacing(out) as draft, draft.open("wb") as file:
        named: dict[str, Any] = {spelled.get(key, key): array for key, array in arrays.items()}
        np.savez(file, **named)


def _split_of(key: str) -> Split | None:
    """An array of the user's own goes with the training rows, if it is as long."""
    named = (each for each in Split if key.endswith(f"_{each.name.lower()}"))
    return None if key == "classes" else next(named, Split.TRAIN)


def _relabel(
    arrays: dict[str, np.ndarray], split: Split, classes: Mapping[int, int], stored: list[Any]
) -> None:
    rows, key = list(classes), f"y_{split.name.lower()}"
    if key not in arrays and "candidates_train" in arrays:
        arrays["candidates_train"][rows] = 0
        arrays["candidates_train"][rows, list(classes.values())] = 1
        return
    key = key if key in arrays else FINAL_LABEL
    values = np.array([stored[each] for each in classes.values()])
    # A name may be longer than any that the array holds.
    if arrays[key].dtype.kind in "SU":
        values = np.strings.encode(values) if arrays[key].dtype.kind == "S" else values
        arrays[key] = arrays[key].astype(np.result_type(arrays[key], values))
    arrays[key][rows] = values.reshape(-1, *arrays[key].shape[1:])


def _write_folder(source: Path, out: Path, dataset: Dataset, changes: Changes) -> None:
    targets = _folder_targets(source, dataset, changes)
    out = out.resolve()
    draft = out.with_name(f".{out.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        draft.mkdir(parents=True)
        for file, target in targets.items():
            (draft / file).parent.mkdir(parents=True, exist_ok=True)
            if target is not None:
                (draft / target).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source / file, draft / target)
        if out.exists():
            out.rmdir()
        draft.rename(out)
    except OSError as error:
        raise RunError(f"{out}: copying failed ({error}). Nothing was written.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _folder_targets(source: Path, dataset: Dataset, changes: Changes) -> dict[str, str | None]:
    """Where each file goes in the copy; None for one that is dropped."""
    files = [file for file in walk(source) if (source / file).is_file()]
    targets: dict[str, str | None] = {file: file for file in files}
    taken = set(map(str.casefold, files))  # some file systems ignore case
    ids = dataset.ids.tolist()
    depth = Layout.of(ids).depth
    folders = {
        tuple(map(fold, parts)): parts for parts in (id.split("/")[: depth + 1] for id in ids)
    }
    for row, label in changes.items():
        if label is None:
            targets[ids[row]] = None
            continue
        if label.startswith(".") or set(label) & set("/\\\0"):
            raise InputError(f"{label!r} cannot be a folder's name. Choose another label.")
        parts = ids[row].split("/")
        folder = [*parts[:depth], label]
        target = PurePosixPath(*folders.get(tuple(map(fold, folder)), folder), *parts[depth + 1 :])
        names = (target.with_stem(target.stem + f" ({n})" * (n > 1)) for n in count(1))
        targets[ids[row]] = free = next(str(n) for n in names if str(n).casefold() not in taken)
        taken.add(free.casefold())
    return targets
