"""Arrays under the `.npz` keys, from a file or from Python, checked and made a dataset."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lnltk import limits
from lnltk.artifacts import UNKNOWN, Annotation, Dataset, Split, spool
from lnltk.artifacts.container import blocks
from lnltk.errors import InputError
from lnltk.progress import log
from lnltk.sources.class_list import ClassList, under_stated_classes
from lnltk.sources.findings import Findings
from lnltk.sources.options import SourceOptions
from lnltk.sources.probabilities import from_matrix
from lnltk.sources.shapes import are_pictures, from_one_hot, is_one_hot
from lnltk.sources.stated_classes import description_entry, read_classes
from lnltk.wording import flag

_ANNOTATIONS = ("y_train", "candidates_train", "votes_train")
KEYS = (
    *("x_train", *_ANNOTATIONS, "true_train", "groups_train", "probs_train", "classes"),
    *("x_val", "y_val", "x_test", "y_test"),
)
LABEL_KEYS = ("y_train", "votes_train", "true_train", "y_val", "y_test")


def from_arrays(
    arrays: Mapping[str, Any], name: str, options: SourceOptions | None = None
) -> Dataset:
    options = options or SourceOptions()
    arrays = {
        key: (label_array if key in (*LABEL_KEYS, "classes") else plain_array)(value, key)
        for key, value in arrays.items()
    }
    key = _annotation_key(arrays, name, options.probs is not None)
    if allowed := read_classes(options.classes):
        arrays = under_stated_classes(arrays, LABEL_KEYS, list(allowed), findings := Findings(name))
        findings.log_notes()
        dataset = from_arrays(arrays, name, replace(options, classes=None))
        return replace(dataset, preprocessing=description_entry(allowed))
    if options.multi_label:
        return _with_tags(arrays, name, options)
    arrays = without_one_hot(arrays, name)
    splits = [Split.TRAIN, *(s for s in (Split.VAL, Split.TEST) if f"x_{s.name.lower()}" in arrays)]
    parts = [split.name.lower() for split in splits]
    inputs = np.empty(0)
    if "x_train" in arrays:
        inputs = stack_inputs(
            {f"x_{part}": arrays[f"x_{part}"] for part in parts}, name, options.arrays
        )
    _check_shapes(arrays, name, "x_train" if "x_train" in arrays else key)

    labels = {each: arrays[each] for each in LABEL_KEYS if each in arrays}
    labels = {each: y if each == "votes_train" else y.reshape(-1) for each, y in labels.items()}
    width = arrays[key].shape[1] if key == "candidates_train" else None
    classes = ClassList.of(labels, arrays.get("classes"), width, name, options.minus_one)
    indices = {each: classes.indices(y, f"{name}, {each}") for each, y in labels.items()}

    count = len(classes.names)
    if key == "candidates_train":
        train = candidate_sets(arrays[key], f"{name}, {key}")
    elif key == "votes_train":
        train = Annotation.from_votes(indices[key], count)
    else:
        train = Annotation.from_labels(indices[key], count)
    held_out = [Annotation.from_labels(indices[f"y_{part}"], count) for part in parts[1:]]
    annotation = Annotation.concatenate([train, *held_out])

    true_labels = None
    if "true_train" in indices:
        true_labels = np.full(len(annotation), UNKNOWN)
        true_labels[: len(train)] = indices["true_train"]
    rows, groups = np.arange(len(train)), arrays.get("groups_train")
    if groups is not None:
        groups = group_numbers(groups, rows, len(annotation), f"{name}, groups_train")
    dataset = Dataset(
        ids=row_numbers(len(annotation)),
        classes=classes.names,
        splits=np.repeat(np.array(splits, np.uint8), [len(train), *map(len, held_out)]),
        annotation=annotation,
        true_labels=true_labels,
        features=inputs if inputs.ndim == 2 else None,
        images=inputs if inputs.ndim == 4 else None,
        groups=groups,
        name=name,
    )
    if "probs_train" in arrays:
        dataset.probs = from_matrix(dataset, rows, arrays["probs_train"], f"{name}, probs_train")
    return dataset


def _with_tags(arrays: Mapping[str, np.ndarray], name: str, options: SourceOptions) -> Dataset:
    """The labels are N x K of 0 and 1. All else is read as it is beside single labels."""
    keys = [key for key in ("y_train", "y_val", "y_test") if key in arrays]
    shapes = {arrays[key].shape[1:] for key in keys}
    is_sound = all(is_one_hot(arrays[key]) and np.isin(arrays[key], (0, 1)).all() for key in keys)
    if keys[:1] != ["y_train"] or len(shapes) > 1 or not is_sound or "true_train" in arrays:
        raise InputError(
            f"{name}: under {flag('multi_label', True)}, y_train and any y_val and y_test are N x "
            "K of 0 and 1, and there is no true_train."
        )
    matrix = np.concatenate([arrays[key] for key in keys])
    blanks = {key: np.zeros_like(arrays[key]) for key in keys}
    plain = {key: each for key, each in {**arrays, **blanks}.items() if key != "probs_train"}
    probs = arrays.get("probs_train", options.probs)
    dataset = from_arrays(plain, name, replace(options, multi_label=False, probs=probs))
    dataset = replace(dataset, annotation=Annotation.from_candidates(matrix).as_tags())
    if "probs_train" in arrays:
        dataset.probs = from_matrix(dataset, dataset.train_rows, probs, f"{name}, probs_train")
    return dataset


def without_one_hot(arrays: Mapping[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    """One-hot labels as the classes that their columns stand for."""
    plain = dict(arrays)
    for key in arrays.keys() & set(LABEL_KEYS) - {"votes_train"}:
        if is_one_hot(matrix := arrays[key]):
            classes = plain.setdefault("classes", np.arange(matrix.shape[1])).ravel()
            if len(classes) != matrix.shape[1]:
                raise InputError(
                    f"{name}: {key} needs a column for each of {len(classes)} classes."
                )
            none = np.zeros(1, classes.dtype) if classes.dtype.kind in "SU" else [UNKNOWN]
            plain[key] = np.concatenate([classes, none])[from_one_hot(matrix, f"{name}, {key}")]
    return plain


def group_numbers(groups: np.ndarray, rows: np.ndarray, count: int, name: str) -> np.ndarray:
    """(count,) a number for each group. Blanks, and all but the given `rows`, are each alone."""
    groups = label_array(groups, name)
    if groups.shape not in ((len(rows),), (len(rows), 1)):
        raise InputError(f"{name} is shaped {groups.shape}, but needs one value for each row.")
    groups, numbers = groups.ravel(), np.arange(count)
    is_known = groups != ("" if groups.dtype.kind == "U" else UNKNOWN)
    _, firsts, places = np.unique(groups[is_known], return_index=True, return_inverse=True)
    numbers[rows[is_known]] = rows[is_known][firsts][places]
    return numbers


def plain_array(values: Any, name: str) -> np.ndarray:
    """A list, a pandas object, a sparse matrix or a tensor as a NumPy array."""
    if hasattr(values, "toarray"):
        values = values.toarray()
    elif hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name}: the rows differ in length. Give them all one shape.") from error


def label_array(values: Any, name: str) -> np.ndarray:
    """Numbers or names, with -1 or "" in the place of None and NaN."""
    labels = plain_array(np.array(values, object) if isinstance(values, list) else values, name)
    if labels.dtype.kind == "f":
        return np.where(np.isnan(labels), UNKNOWN, labels)
    if labels.dtype.kind != "O":
        return labels
    import pandas as pd

    is_blank = pd.isna(labels)
    has_names = any(isinstance(each, str) for each in labels[~is_blank])
    return plain_array(np.where(is_blank, "" if has_names else UNKNOWN, labels).tolist(), name)


def row_numbers(count: int) -> np.ndarray:
    return np.arange(count).astype(f"U{len(str(count))}")


def stack_inputs(parts: Mapping[str, np.ndarray], name: str, kind: str | None = None) -> np.ndarray:
    """Join the parts as (N, D) float32 features or (N, H, W, C) uint8 images, as `kind` says."""
    first, *_ = parts
    for key, part in parts.items():
        if part.dtype.kind not in "biuf" or not part.ndim or 0 in part.shape[1:]:
            raise InputError(
                f"{name}, {key}: expected N rows of numbers, such as N x D features or "
                f"N x H x W x C images, but found {part.dtype} shaped {part.shape}."
            )
        if part.shape[1:] != parts[first].shape[1:]:
            raise InputError(
                f"{name}: rows of {key} are shaped {part.shape[1:]}, but rows of {first} are "
                f"shaped {parts[first].shape[1:]}. Prepare them in the same way."
            )
    shape = parts[first].shape
    if kind == "features" or len(shape) not in (3, 4) or not (kind or are_pictures(parts[first])):
        if len(shape) > 2 and kind is None:
            log.warning(
                f"note: rows shaped {shape[1:]} were read as {math.prod(shape[1:]):,} features. If "
                f"they are pictures, give {flag('arrays', 'images')}."
            )
        width = math.prod(shape[1:])
        return _features({key: part.reshape(len(part), width) for key, part in parts.items()}, name)
    converted = [_images(part, f"{name}, {key}") for key, part in parts.items()]
    return converted[0] if len(converted) == 1 else np.concatenate(converted)


def candidate_sets(matrix: np.ndarray, where: str) -> Annotation:
    if matrix.dtype.kind not in "biuf" or not np.isin(matrix, (0, 1)).all():
        raise InputError(f"{where}: a candidate matrix may hold only 0 and 1.")
    if len(empty := np.flatnonzero(~matrix.any(axis=1))):
        raise InputError(
            f"{where}, row {empty[0]}: the candidate set is empty ({len(empty)} in all). "
            "Mark at least one class; mark every class if nothing is known."
        )
    return Annotation.from_candidates(matrix)


def _features(parts: Mapping[str, np.ndarray], name: str) -> np.ndarray:
    first, *others = parts.values()
    limits.COLUMNS.check(first.shape[1], name)
    shape = sum(map(len, parts.values())), first.shape[1]
    with np.errstate(over="ignore"):
        if not others and first.dtype == np.float32 and first.flags.c_contiguous:
            features = first
        else:
            runs = (block for part in parts.values() for _, block in blocks(part))
            features = spool.joined(runs, shape, np.float32)
    faults = [(rows, ~np.isfinite(each)) for rows, each in blocks(features) if not _is_finite(each)]
    if not faults:
        return features
    rows, is_fault = faults[0]
    row, column = np.argwhere(is_fault)[0] + (rows.start, 0)
    starts = np.cumsum([0, *map(len, parts.values())])
    place = np.searchsorted(starts, row, side="right") - 1
    key, row, count = list(parts)[place], row - starts[place], sum(each.sum() for _, each in faults)
    raise InputError(
        f"{name}, {key}, row {row}, column {column}: {parts[key][row, column]} is not a finite "
        f"32-bit number ({count} such in all). Fill in or remove those values."
    )


def _is_finite(values: np.ndarray) -> bool:
    """The extremes show any NaN or infinity."""
    return bool(np.isfinite([values.min(initial=0), values.max(initial=0)]).all())


def _images(array: np.ndarray, where: str) -> np.ndarray:
    if array.ndim == 3:
        array = array[..., None]
    elif array.shape[3] not in (1, 3) and array.shape[1] in (1, 3):
        array = array.transpose(0, 2, 3, 1)
    if array.shape[3] not in (1, 3):
        raise InputError(f"{where}: images need 1 or 3 channels, but the shape is {array.shape}.")
    limits.PIXELS.check(array.shape[1] * array.shape[2], where)
    if array.dtype == np.uint8 or not len(array):
        return array.astype(np.uint8, copy=False)
    low, high = array.min(), array.max()
    if not (low >= 0 and high <= 255):
        raise InputError(
            f"{where}: pixels run from {low} to {high}. Store them as 0 to 255, or as 0 to 1, "
            f"without normalising. If they are no pictures, give {flag('arrays', 'features')}."
        )
    return np.rint(array * np.float32(255 if high <= 1 else 1)).astype(np.uint8)


def _annotation_key(arrays: Mapping[str, np.ndarray], name: str, has_probs: bool) -> str:
    present = [key for key in _ANNOTATIONS if key in arrays]
    is_bare = has_probs or bool({"probs_train", "votes_train"} & arrays.keys())
    is_bare &= not {"x_val", "x_test"} & arrays.keys()
    if not ("x_train" in arrays or is_bare) or len(present) != 1:
        raise InputError(
            f"{name} needs x_train and exactly one of {', '.join(_ANNOTATIONS)}. Votes, or labels "
            f"with probs_train, need no x_train. It holds: {', '.join(arrays) or 'nothing'}."
        )
    for part in ("val", "test"):
        if (f"x_{part}" in arrays) != (f"y_{part}" in arrays):
            raise InputError(f"{name} needs both x_{part} and y_{part}, or neither.")
    return present[0]


def _check_shapes(arrays: Mapping[str, np.ndarray], name: str, training: str) -> None:
    """`training` is the key that sets the number of training rows."""
    for key in {*_ANNOTATIONS, *LABEL_KEYS} & arrays.keys():
        inputs = training if key.endswith("_train") else "x_" + key.rpartition("_")[2]
        rows, shape = len(np.atleast_1d(arrays[inputs])), arrays[key].shape
        is_matrix = key in ("candidates_train", "votes_train")
        fits = len(shape) == 2 and shape[0] == rows if is_matrix else shape in ((rows,), (rows, 1))
        if not fits:
            needed = "one row" if is_matrix else "one label"
            raise InputError(
                f"{name}: {key} is shaped {shape}, but needs {needed} for each of the {rows} rows "
                f"of {inputs}."
            )
