"""Reading a few rows whose classes are known from elsewhere: an earlier audit, or a model.

Such rows may have only some of those classes, and may have others. All of them are stated as the
option `classes`, so that whatever reads the source again with its options gets the same list.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lnltk.errors import InputError
from lnltk.files import require_file
from lnltk.sources.arrays import LABEL_KEYS, label_array, without_one_hot
from lnltk.sources.class_list import ClassList
from lnltk.sources.evidence import predicted_classes
from lnltk.sources.findings import some
from lnltk.sources.folder import folder_classes
from lnltk.sources.in_memory import as_source
from lnltk.sources.kinds import has_suffix, is_folder, is_table
from lnltk.sources.label_meanings import are_positions
from lnltk.sources.npz import load_arrays
from lnltk.sources.options import SourceOptions
from lnltk.sources.registry import is_named
from lnltk.sources.spelling import fold
from lnltk.wording import flag


def as_source_with_classes(
    rows: Any, y: Any, stated: Mapping[str, Any], known: Sequence[str], owner: str
) -> tuple[Any, dict[str, Any]]:
    """As `as_source`. `owner` names what has the `known` classes. Stated classes stand."""
    source, options = as_source(rows, y, stated)
    if options.get("classes") is not None:
        return source, options
    if (found := _own_classes(source, SourceOptions(**options), known, y is not None)) is None:
        return source, options
    keys = set(map(fold, known))
    new = [name for name in found if fold(name) not in keys]
    if new and len(new) == len(found):
        raise InputError(
            f"None of the labels is a class of {owner}. They are {some(new)}, and its classes are "
            f"{some(known)}. Check {flag('label')}, name numbered labels with {flag('classes')}, "
            "or list the new classes there beside the others."
        )
    return as_source(rows, y, {**stated, "classes": [*known, *new]})


def as_source_with_model_classes(
    rows: Any, y: Any, stated: Mapping[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """As `as_source`. If `probs` is what `predict` wrote, the model's classes are all allowed."""
    if known := predicted_classes(SourceOptions(**stated)):
        return as_source_with_classes(rows, y, stated, known, f"the model behind {flag('probs')}")
    return as_source(rows, y, stated)


def _own_classes(
    source: Any, options: SourceOptions, known: Sequence[str], is_from_y: bool
) -> list[str] | None:
    """The classes that the labels name. None if the source has a list that cannot be replaced."""
    if is_table(source):
        from lnltk.sources.tables.labelled import read_labelled  # imports pandas

        labelled = read_labelled(source, options, known)
        return [labelled.classes[each] for each in sorted({*labelled.annotation.classes.tolist()})]
    if is_folder(source) and not is_named(source):
        return folder_classes(Path(source), options)
    arrays = load_arrays(require_file(source)) if has_suffix(source, ".npz") else source
    if not isinstance(arrays, Mapping) or ("classes" in arrays and not is_from_y):
        return None
    if options.multi_label or "candidates_train" in arrays:
        found = list(map(str, arrays.get("classes", ())))
    else:
        labels = {key: label_array(arrays[key], key) for key in LABEL_KEYS if key in arrays}
        labels = without_one_hot(labels, "y")
        labels.pop("classes", None)
        found = list(ClassList.of(labels, None, None, "y", options.minus_one).names)
    # Beside a list of names, an array's numbers are places in it.
    is_placed = are_positions(found, known) and not any(map(str.isdecimal, known))
    return [] if is_placed else found
