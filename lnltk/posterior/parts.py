"""Very many rows, judged in random parts, so that the memory needed does not grow with them.

A part has at least 100,000 rows, and a hundred for each class. More would hardly improve its
predictors, except for rare classes, so each part also learns from the other parts' rows of those.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from lnltk.artifacts.annotation import UNKNOWN, Annotation
from lnltk.artifacts.inputs import RowInputs
from lnltk.artifacts.spool import give_back_memory, scatter, zeros
from lnltk.posterior.config import SMALL_ROWS
from lnltk.posterior.pipeline import estimate
from lnltk.posterior.result import Posterior
from lnltk.posterior.space import NARROW_COLUMNS
from lnltk.posterior.views import common_views

PART_BYTES = 1_600_000_000  # of working memory
LEAST_ROWS, LEAST_ROWS_PER_CLASS = 100_000, 100
_MOST_KEPT_TOGETHER = 1000  # more duplicates than this would unbalance their part
_FEW_CLASSES = 100
_BY_ROW = ("probs", "p_wrong", "flagged", "suggested", "predicted", "evidence", "off_topic")
_AVERAGED = ("noise_rate", "agreement", "chance_agreement", "entropy_penalty")


def estimate_in_parts(
    inputs: RowInputs,
    annotation: Annotation,
    seed: int,
    device: torch.device,
    *,
    estimator: Any = None,
    settled: np.ndarray | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Posterior:
    """As `estimate`, which gets all the rows at once if they are few enough."""
    most, least = _part_sizes(inputs, annotation.class_count)
    count = max(min(math.ceil(len(annotation) / most), len(annotation) // least), 1)
    first, room = len(inputs.rows) - len(annotation), max(most - len(annotation) // count, least)
    device = _suitable(device, len(inputs.rows), annotation.class_count)
    if count == 1 and first <= room:
        extras = {"estimator": estimator, "settled": settled, "advance": advance}
        return estimate(inputs, annotation, seed, device, **extras)
    rng, judged = np.random.default_rng(seed), inputs.rows[first:]
    whole = _Whole(annotation)
    give_back_memory()
    for rows, borrowed in _parts(inputs, annotation, count, rng):
        known = annotation.take(borrowed).matrix()
        known /= 1 if annotation.is_tags else known.sum(1, keepdims=True)
        earlier = rows[:0] if settled is None else _some_settled(settled, room, rng)
        known = known if settled is None else np.concatenate([settled[earlier], known])
        seen = np.concatenate([inputs.rows[earlier], judged[borrowed], judged[rows]])
        own = annotation.take(rows)
        part = estimate(
            replace(inputs, rows=seen),
            own,
            int(rng.integers(2**62)),
            device,
            estimator=estimator,
            settled=known if len(known) else None,
            advance=lambda share: advance(share / count),
        )
        whole.add(rows, own, part)
        del part
        give_back_memory()
    return whole.posterior(*common_views(replace(inputs, rows=judged), whole.has_views, seed))


def _suitable(device: torch.device, rows: int, classes: int) -> torch.device:
    """On little data a GPU would only be waited for, and Apple's lack the float64 that it needs."""
    is_small = rows * max(classes, _FEW_CLASSES) <= SMALL_ROWS * _FEW_CLASSES
    return torch.device("cpu") if is_small or device.type == "mps" else device


def _part_sizes(inputs: RowInputs, classes: int) -> tuple[int, int]:
    """How many rows fit in a part's memory, and how many it must have even so."""
    row_bytes = 200 + 80 * classes
    if inputs.features is not None:
        row_bytes += 2800 + 4 * sum(each.shape[1] for each in (inputs.features, *inputs.views))
        # Tables have further predictors.
        row_bytes += 3000 * bool(inputs.columns or inputs.features.shape[1] <= NARROW_COLUMNS)
    return max(PART_BYTES // row_bytes, 1), max(LEAST_ROWS, LEAST_ROWS_PER_CLASS * classes)


def _some_settled(settled: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """About `count` of the rows, and further ones of the classes that would have too few."""
    classes = settled.argmax(1)
    chances = np.maximum(count / len(settled), LEAST_ROWS_PER_CLASS / np.bincount(classes)[classes])
    return np.flatnonzero(rng.random(len(settled)) < chances)


def _parts(
    inputs: RowInputs, annotation: Annotation, count: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each part's rows, with its share of every class; and the rows that it borrows."""
    labels, items = annotation.labels(), np.arange(len(annotation))
    if inputs.duplicates is not None:  # so that equal rows get equal scores
        groups = inputs.duplicates[inputs.rows[-len(annotation) :]]
        _, firsts, places, sizes = np.unique(groups, True, True, True)
        items = np.where(sizes[places] <= _MOST_KEPT_TOGETHER, firsts[places], items)
        del groups, firsts, places, sizes
    order = rng.permutation(np.flatnonzero(items == np.arange(len(items))))
    parts = np.empty(len(items), np.int32)
    parts[order[np.argsort(labels[order], kind="stable")]] = np.arange(len(order)) % count
    parts = parts[items]
    del labels, items, order

    sizes = np.bincount(annotation.classes, minlength=annotation.class_count)
    is_rare = (sizes < count * LEAST_ROWS_PER_CLASS)[annotation.classes]
    rare_rows, rare_classes = annotation.rows[is_rare], annotation.classes[is_rare]
    # The chance with which a row of another part tops its class up to the least number.
    chances = (LEAST_ROWS_PER_CLASS / sizes[rare_classes] - 1 / count) * count / max(count - 1, 1)
    for part in range(count):
        is_borrowed = (parts[rare_rows] != part) & (rng.random(len(chances)) < chances)
        yield np.flatnonzero(parts == part), np.unique(rare_rows[is_borrowed])


class _Whole:
    """The parts' results, put together as they come. What is large is on disk."""

    def __init__(self, annotation: Annotation) -> None:
        self._annotation = annotation
        self._by_row: dict[str, np.ndarray] = {}
        self._copies = np.empty(len(annotation), np.int64)
        self._done = 0
        # Each part's figures, with its number of rows, and its votes from each annotator.
        self._parts: list[tuple[dict[str, Any], int, np.ndarray]] = []
        self.has_views = False

    def add(self, rows: np.ndarray, annotation: Annotation, part: Posterior) -> None:
        for name in _BY_ROW:
            values = getattr(part, name).cpu().numpy()
            if name not in self._by_row:
                shape = len(self._annotation), *values.shape[1:]
                self._by_row[name] = zeros(shape, values.dtype)
            scatter(self._by_row[name], rows, values)
        self._copies[rows] = self._done + part.duplicate_groups.cpu().numpy()
        self._done += len(rows)
        self.has_views |= bool(part.views)
        voters = annotation.annotators[annotation.annotators != UNKNOWN]
        votes = np.bincount(voters, minlength=len(part.annotator_quality))
        large = (*_BY_ROW, "positions", "views", "duplicate_groups")
        figures = {name: each for name, each in vars(part).items() if name not in large}
        self._parts.append((figures, len(rows), votes))

    def posterior(self, positions: np.ndarray, views: list[np.ndarray]) -> Posterior:
        parts, sizes, votes = zip(*self._parts, strict=True)

        def each(name: str) -> list[Any]:
            return [part[name] for part in parts]

        def stacked(name: str) -> torch.Tensor:
            return torch.stack(each(name)).cpu()

        weights = torch.tensor(np.array(votes)) + 1e-9
        quality = (stacked("annotator_quality") * weights).sum(0) / weights.sum(0)
        fields: dict[str, Any] = {name: torch.from_numpy(v) for name, v in self._by_row.items()}
        fields |= {name: float(np.average(each(name), weights=sizes)) for name in _AVERAGED}
        return Posterior(
            **fields,
            positions=torch.from_numpy(positions),
            views=tuple(map(torch.from_numpy, views)),
            transition=stacked("transition").mean(0),
            annotator_quality=quality.float(),
            trustworthy=any(each("trustworthy")),
            signal=math.hypot(*each("signal")),
            too_few=stacked("too_few").all(0),
            duplicate_groups=torch.from_numpy(self._copies),
            near_copies=sum(each("near_copies")),
            leaking_columns=tuple(dict.fromkeys(sum(each("leaking_columns"), ()))),
            flagged_without=sum(each("flagged_without")),
        )
