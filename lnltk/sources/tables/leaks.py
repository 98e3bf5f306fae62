"""Columns that would hide wrong labels if they were features: groups, and the order of an export.

Only the cells count here. What a column is called makes no difference.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lnltk.artifacts import UNKNOWN, Split
from lnltk.labels.leaks import chance_of_differing, determines_label, has_many_groups, sorts_labels
from lnltk.sources.arrays import group_numbers
from lnltk.sources.column_roles import Role
from lnltk.sources.spelling import fold
from lnltk.sources.tables.cells import Values
from lnltk.sources.tables.labelled import Labelled
from lnltk.sources.tables.sampling import were_sampled_together
from lnltk.sources.tables.table import Table


def leaking_columns(
    labelled: Labelled, roles: Mapping[str, Role], values: Mapping[str, Values]
) -> dict[str, Role]:
    """New roles for those of the `roles` that leak the label.

    A column of many codes that each have one label is either a group, such as a patient who was
    labelled once, or the label's cause, such as a vendor. It becomes the group if its rows were
    sampled together. Otherwise it stays as a category, and the posterior reports both results.
    """
    labels = np.where(labelled.splits == Split.TRAIN, labelled.annotation.labels(), UNKNOWN)
    found = {
        name: Role.IN_LABEL_ORDER
        for name, role in roles.items()
        if (role == Role.DATE or (role == Role.NUMBER and _is_sorted(values[name])))
        and (sorts_labels(values[name], labels) or determines_label(values[name], labels))
    }
    numbers = {name: each for name, each in values.items() if isinstance(each, np.ndarray)}
    codes = {}
    for name, role in roles.items():
        if name in found or name not in labelled.items.columns:  # an entry of a packed cell
            continue
        if role in (Role.CATEGORY, Role.UNUSED_ID) or (
            role == Role.NUMBER and _are_codes(name, numbers, labels)
        ):
            groups = read_groups(labelled.items, name)
            if has_many_groups(groups, labels) and determines_label(groups, labels):
                codes[name] = groups
    if labelled.column(Role.GROUP) is not None:
        return found

    measurements = [each for name, each in numbers.items() if name not in found | codes]
    # Patients come before their visits, since keeping patients whole keeps the visits whole too.
    for name in sorted(codes, key=lambda name: (name in numbers, len(np.unique(codes[name])))):
        if were_sampled_together(codes[name], labels, measurements):
            return found | {name: Role.GROUP}
    return found | dict.fromkeys(codes, Role.CATEGORY)


def read_groups(table: Table, column: str) -> np.ndarray:
    """(N,) the first row that has the same value in `column`. A blank is a group by itself."""
    encoded = table.text(column).dictionary_encode()
    names, codes = _folded(encoded.dictionary), encoded.indices.to_numpy()
    is_blank = pc.equal(names, "").to_numpy(zero_copy_only=False)
    keys = np.where(is_blank, -1, names.dictionary_encode().indices.to_numpy())
    return group_numbers(keys[codes], np.arange(len(codes)), len(codes), column)


def _folded(cells: pa.Array) -> pa.Array:
    """`fold` of each. Most ids need only their case changed, and there may be millions."""
    is_odd = pc.match_substring_regex(cells, "[^!-~]|[.,]0$")
    others = pa.array([fold(each) for each in cells.filter(is_odd).to_pylist()], cells.type)
    return pc.replace_with_mask(pc.ascii_lower(cells), is_odd, others)


def _are_codes(name: str, numbers: Mapping[str, np.ndarray], labels: np.ndarray) -> bool:
    """Whether a column of whole numbers names things, and does not measure them."""
    column = numbers[name]
    if (column % 1 > 0).any() or not determines_label(column, labels):
        return False
    rows = np.flatnonzero((labels != UNKNOWN) & ~np.isnan(column))
    _, firsts, places = np.unique(column[rows], return_index=True, return_inverse=True)
    # A measurement that sets the label gives neighbouring values the same one.
    in_order = labels[rows[firsts]]
    if np.mean(in_order[1:] != in_order[:-1]) < chance_of_differing(in_order) / 4:
        return False
    # Where whole rows are repeated, every measurement recurs with its label.
    others = [each[rows] for key, each in numbers.items() if key != name]
    return not others or any(
        np.mean(abs(each - each[firsts][places]) > 0) > 0.25 for each in others
    )


def _is_sorted(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).mean() > 0.99 or (steps < 0).mean() > 0.99) if len(steps) else False
