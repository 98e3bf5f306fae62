"""The rows of an audit, and all that is known of them that no check changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lnltk.artifacts import Dataset, Split
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.auditing.previews import previews
from lnltk.similarity.duplicates.view import Duplicates


@dataclass(frozen=True, eq=False)
class AuditedRows:
    """Arrays run over all the source's rows."""

    dataset: Dataset  # before any embedding
    source: SourceRows
    lists_held_out: bool  # whether the validation and test rows are judged too
    firsts: np.ndarray  # the first row of each row's group of duplicates

    @cached_property
    def is_held_out(self) -> np.ndarray:
        return self.dataset.splits != Split.TRAIN

    @cached_property
    def duplicates(self) -> Duplicates:
        return Duplicates(self.firsts, self.is_held_out)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each as a decision would name it."""
        return self.source.labels.mapped(self.source.names.spell)

    @cached_property
    def previews(self) -> Callable[[np.ndarray], np.ndarray]:
        """Gives those of some rows, from the cells that the dataset has now."""
        return partial(previews, self.dataset, self.dataset.excerpt)
