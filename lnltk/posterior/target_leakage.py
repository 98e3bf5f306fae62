"""Target leakage: columns that fix the label by themselves.

Such a column may be the label's cause, it may have been made from the label, or it may name groups
that were each labelled once. The data cannot say which, so the rows are judged both with it and
without it.
"""

from dataclasses import replace

import numpy as np
from torch import Tensor

from lnltk.artifacts.inputs import Column, RowInputs
from lnltk.labels.grouping import joined
from lnltk.labels.leaks import determines_label, has_many_groups, sorts_labels
from lnltk.posterior.groups import Groups
from lnltk.posterior.result import Posterior
from lnltk.posterior.space import Space, first_rows
from lnltk.similarity.hashing import row_hashes

# The weight of the result without the columns. It is under a half, so it never flags a row.
WEIGHT_WITHOUT = 0.4
_MOST_TESTED_ROWS = 50_000


def find_leaking_columns(
    inputs: RowInputs, space: Space, groups: Groups, labels: Tensor
) -> tuple[Column, ...]:
    """The columns whose values each have one label, or whose order puts the labels in runs."""
    columns = inputs.columns
    if not columns and space.is_narrow:
        places = range(space.points.shape[1])
        columns = tuple(Column(f"feature {each}", "number", each, each + 1) for each in places)
    # A group's rows share their label and many of their values anyway, so only one of them counts.
    rows = first_rows(groups.numbers)
    rows = rows[:: len(rows) // _MOST_TESTED_ROWS + 1]
    known = labels[rows].cpu().numpy()

    def leaks(column: Column) -> bool:
        values = space.categories.get(column, space.points[:, column.start])[rows].cpu().numpy()
        is_ordered = column.role != "category"
        return determines_label(values, known) or (is_ordered and sorts_labels(values, known))

    return tuple(each for each in columns if each.role != "text" and leaks(each))


def without_columns(inputs: RowInputs, columns: tuple[Column, ...], labels: Tensor) -> RowInputs:
    """The inputs with these columns hidden. One with many categories becomes the rows' groups.

    Otherwise the predictors could still recognise a group, and its label, by its other features.
    """
    assert inputs.features is not None
    groups = np.arange(len(inputs.features)) if inputs.groups is None else inputs.groups
    for column in (each for each in columns if each.role == "category"):
        codes = row_hashes(inputs.features, [slice(column.start, column.stop)])[:, 0]
        # A value that occurs only once is encoded as zeros.
        codes = np.where(codes != 0, codes, np.arange(len(codes)))
        if has_many_groups(codes[inputs.rows], labels.cpu().numpy()):
            return replace(inputs.without(columns), groups=joined(groups, codes))
    return inputs.without(columns)


def with_second_opinion(
    posterior: Posterior, columns: tuple[Column, ...], without: Posterior
) -> Posterior:
    """Rank high, but do not flag, the rows that look wrong only `without` the `columns`."""
    is_hidden = without.flagged & ~posterior.flagged
    weights = WEIGHT_WITHOUT * is_hidden.to(posterior.p_wrong)
    # The noise rate stays as it is: it counts what can be seen, not what may be hidden.
    return replace(
        posterior,
        probs=posterior.probs.lerp(without.probs, weights[:, None]),
        p_wrong=posterior.p_wrong.lerp(without.p_wrong, weights),
        leaking_columns=tuple(each.name for each in columns),
        flagged_without=int(without.flagged.sum()),
    )
