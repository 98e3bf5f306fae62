"""Rows to predict, from any source and with or without labels, made like a model's own."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from lnltk.artifacts import Checkpoint, Dataset, Tree
from lnltk.artifacts.container import is_artifact, tree_hash
from lnltk.errors import InputError
from lnltk.features.redaction import redacted
from lnltk.files import require_file
from lnltk.sources.arrays import plain_array, row_numbers, stack_inputs
from lnltk.sources.column_roles import FEATURE_ROLES
from lnltk.sources.findings import some
from lnltk.sources.folder import read_new_images
from lnltk.sources.in_memory import as_frame
from lnltk.sources.kinds import IMAGES, has_suffix, is_folder, is_frame, is_table
from lnltk.sources.npz import load_arrays
from lnltk.sources.options import SourceOptions
from lnltk.sources.registry import is_named, read_inputs
from lnltk.sources.unlabelled import unlabelled


def open_new_rows(source: Any, checkpoint: Checkpoint, options: SourceOptions) -> Dataset:
    """A raw source's rows, or a dataset whose features were made as the model's were."""
    trained = checkpoint.preprocessing
    if not isinstance(source, Dataset) and not is_artifact(source):
        return read_new_rows(source, trained, options, len(checkpoint.input_format["shape"]) > 1)
    options.allow_only("a dataset")
    dataset = source if isinstance(source, Dataset) else Dataset.load(source)
    if not _made_alike(dataset.preprocessing, trained):
        raise InputError(
            f"The features of {dataset.name} were made otherwise than those of "
            f"{checkpoint.name}. Give `predict` the raw table or images instead."
        )
    return dataset


def _made_alike(ours: Tree, theirs: Tree) -> bool:
    """Each table is scaled by its own training rows, so equal widths prove nothing."""
    if "embedding" in ours and "embedding" in theirs:
        # A text's first window and the mean of all its windows lie in the same space.
        usual = {"text_prefix": ""}
        plans = (usual | each["embedding"] | {"text_windows": 0} for each in (ours, theirs))
        if len(set(map(tree_hash, plans))) > 1:
            return False
    encodings = ({"columns": redacted(each).get("columns", [])} for each in (ours, theirs))
    return len(set(map(tree_hash, encodings))) == 1


def read_new_rows(
    source: Any, preprocessing: Tree, options: SourceOptions, takes_images: bool = False
) -> Dataset:
    """`preprocessing` is that of the dataset on which the model was trained."""
    is_images = has_suffix(source, *IMAGES) or (is_folder(source) and not is_named(source))
    kind = "images" if takes_images or "embedding" in preprocessing else "features"
    if preprocessing.get("source") == "table":
        from lnltk.features.tables import replay_encoding
        from lnltk.sources.tables.reader import read_new_table

        is_numbered = all(
            name.isdigit() for name, role in preprocessing["roles"] if role in FEATURE_ROLES
        )
        if (
            is_numbered
            and not isinstance(source, str | os.PathLike | Mapping)
            and not is_table(source)
        ):
            source = as_frame(source)
        if is_table(source):
            return replay_encoding(read_new_table(source, preprocessing, options), preprocessing)
        if columns := [each["name"] for each in preprocessing["columns"]]:
            raise InputError(
                "The model was trained on a table, so give it a table or a data frame with the "
                f"columns {some(columns, 20)}."
            )
    if is_images:
        return read_new_images(Path(source) if is_folder(source) else require_file(source), options)
    if is_table(source) and not is_frame(source):
        raise InputError(
            f"{source} is a table, but the model was not trained on one. Give it "
            f"{'images' if preprocessing else 'an .npz file'} like those that it was trained on."
        )
    if has_suffix(source, ".npz"):
        options.allow_only(source)
        return _from_arrays(load_arrays(require_file(source)), str(source), kind)
    if isinstance(source, str | os.PathLike):
        return read_inputs(source, options)
    options.allow_only("arrays")
    return _from_arrays(
        source if isinstance(source, Mapping) else {"x": source}, "the arrays", kind
    )


def _from_arrays(arrays: Mapping[str, Any], name: str, kind: str) -> Dataset:
    keys = [key for key in ("x_train", "x_val", "x_test") if key in arrays]
    keys = keys or (list(arrays) if len(arrays) == 1 else ["x"] * ("x" in arrays))
    if not keys:
        raise InputError(
            f"{name} needs x, or x_train, x_val or x_test. It holds: {some([*arrays])}."
        )
    inputs = stack_inputs({key: plain_array(arrays[key], name) for key in keys}, name, kind)
    if not len(inputs):
        raise InputError(f"{name} has no rows.")
    return replace(
        unlabelled(row_numbers(len(inputs)), name),
        features=inputs if inputs.ndim == 2 else None,
        images=inputs if inputs.ndim == 4 else None,
    )
