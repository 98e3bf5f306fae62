"""A finished audit, read back from its folder."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from lnltk.artifacts import Dataset, Mask
from lnltk.artifacts.container import damaged
from lnltk.artifacts.derived import require_same_dataset
from lnltk.artifacts.details import PosteriorDetails
from lnltk.auditing import folder as names
from lnltk.auditing.cells import read_cells, reasoning_columns
from lnltk.auditing.decisions.folder import REVIEW
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.auditing.migrations import missing_cells, missing_duplicates
from lnltk.auditing.record import read_audited_source
from lnltk.auditing.rows import AuditedRows
from lnltk.errors import InputError
from lnltk.posterior.config import EMBEDDING_COLUMNS
from lnltk.similarity.index import NeighbourIndex

_SHOWN_FEATURES, _SIMILAR_ROWS = 60, 4


@dataclass(frozen=True, eq=False)
class OpenedAudit:
    rows: AuditedRows
    masks: list[Mask]  # of the training rows and, if they were judged, of the held-out ones
    source: Path | None
    reasoning: dict[str, pa.Array]  # the labeller's, by column
    _similar: dict[int, list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Path, source: Path | None) -> Self:
        dataset = Dataset.load(folder / names.DATA)
        masks = [Mask.load(folder / names.MASK)]
        if not (folder / names.FEATURES).exists():
            require_same_dataset(masks[0], dataset)
        if not isinstance(masks[0].details, PosteriorDetails):
            raise InputError(f"{folder / names.MASK} is not an audit's. Run `lnltk audit` again.")
        if (folder / names.HELD_OUT_MASK).exists():
            masks.append(Mask.load(folder / names.HELD_OUT_MASK))
        has_cells = (folder / names.CELLS).exists()
        dataset.excerpt = read_cells(folder / names.CELLS) if has_cells else {}
        cells = dataset.excerpt
        reasoning = {name: cells.pop(name) for name in reasoning_columns(dataset) if name in cells}
        rows = AuditedRows(
            dataset, SourceRows.of(dataset), len(masks) > 1, _firsts(folder, dataset)
        )
        rows.previews  # noqa: B018 (as the audit wrote them, before the stand-ins below)
        dataset.excerpt = dataset.excerpt or missing_cells(dataset) or _features_as_cells(dataset)
        audited = read_audited_source(folder / REVIEW)
        source = source or (audited.path if audited else None)
        dataset.name = str(source or folder)  # for the report's title
        return cls(rows, masks, source, reasoning)

    def key(self, row: int) -> str:
        """How the page names a row: by its content too, in case an audit replaces the rows."""
        return f"{self.rows.source.fingerprints[row]}-{row}"

    def row_of(self, key: str, or_duplicate: bool = False) -> int | None:
        """None if the review has no such row. `or_duplicate` admits held-out duplicates."""
        place, rows = key.partition("-")[2], self.rows
        row = int(place) if place.isascii() and place.isdigit() and len(place) < 13 else -1
        if not 0 <= row < len(rows.firsts) or self.key(row) != key:
            return None
        return row if self.lists(row) or (or_duplicate and rows.duplicates.is_leaked[row]) else None

    def lists(self, row: int) -> bool:
        return row >= 0 and (self.rows.lists_held_out or not self.rows.is_held_out[row])

    def similar(self, row: int) -> list[int]:
        """The nearest other rows, among the training rows or the held-out ones as it is."""
        rows, points, index = self._places[int(self.rows.is_held_out[row])]
        if points.shape[1] and row not in self._similar:
            query = points[np.searchsorted(rows, [row])]
            nearest = rows[index.nearest(query, _SIMILAR_ROWS + 1)[0]]
            self._similar[row] = nearest[nearest != row][:_SIMILAR_ROWS].tolist()
        return self._similar.get(row, [])

    @cached_property
    def _places(self) -> list[tuple[np.ndarray, np.ndarray, NeighbourIndex[np.ndarray]]]:
        """For each mask: its rows, their positions, and an index of those."""
        parts = []
        for is_held_out, mask in enumerate(self.masks):
            rows = np.flatnonzero(self.rows.is_held_out == is_held_out)
            found = mask.details.positions if isinstance(mask.details, PosteriorDetails) else None
            points = np.zeros((len(rows), 0)) if found is None else found.astype(np.float32)
            if points.shape[1] >= EMBEDDING_COLUMNS:
                # In many dimensions, rows near the centre would be everyone's neighbours.
                points /= np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-9)
            parts.append((rows, points, NeighbourIndex(points)))
        return parts


def _firsts(folder: Path, dataset: Dataset) -> np.ndarray:
    if not (path := folder / names.DUPLICATES).exists():
        return missing_duplicates(folder, dataset)
    try:
        return np.arange(len(dataset.ids))[np.load(path)].reshape(len(dataset.ids))
    except (ValueError, IndexError, EOFError) as error:
        raise damaged(path) from error


def _features_as_cells(dataset: Dataset) -> dict[str, pa.Array]:
    """Arrays have no cells, so the page shows their features if those are few."""
    is_table = bool(dataset.preprocessing.get("columns"))
    if is_table or dataset.features is None or dataset.features.shape[1] > _SHOWN_FEATURES:
        return {}
    return {f"feature {at}": pa.array(each) for at, each in enumerate(dataset.features.T)}
