"""Rows of numbers or categories that are equal, differ in one cell, or differ by very little."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from lnltk.artifacts import spool
from lnltk.artifacts.container import release
from lnltk.artifacts.inputs import Column, RowInputs
from lnltk.labels.grouping import components
from lnltk.similarity.geometry import SAMPLE_ROWS
from lnltk.similarity.graph import neighbour_graph
from lnltk.similarity.hashing import row_hashes
from lnltk.similarity.index import NeighbourIndex

LEAST_COLUMNS, MOST_COLUMNS = 6, 128  # for rows that differ in one cell to be near-duplicates
# More rows than this that lie one cell apart do so by chance, as in a table of a few categories.
CROWD_ROWS = 3
CROWDED_SHARE = 0.1  # if more of the rows are in such crowds, even equal rows are no duplicates
CHANCE_PAIRS = 0.01  # how many unrelated pairs may be expected within the reach of a near-duplicate
MOST_REACH = 0.3  # as a share of the usual distance to the fourth neighbour
MOST_CELL_CHANGE = 0.2  # standard deviations; rows of a table that differ by more are only similar
_SEARCH_COLUMNS, _CANDIDATES, _QUERIED_ROWS = 24, 3, 128


def alike(features: np.ndarray, columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
    """(N,) a number that equal rows share, and (P, 2) pairs of rows that are nearly equal."""
    spans = _cells(features.shape[1], columns)
    has_cells = 0 < len(spans) <= MOST_COLUMNS
    hashes = row_hashes(features, [slice(None), *spans * has_cells])
    totals, rows, equal = np.unique(hashes[:, 0], return_index=True, return_inverse=True)
    pairs = np.empty((0, 2), int)
    if has_cells:
        pairs = _one_cell_apart(totals, (each[rows] for each in hashes.T[1:]))
        del hashes
        regions = components(len(rows), pairs[:, 0], pairs[:, 1], "weak")
        is_crowded = np.bincount(regions)[regions] > CROWD_ROWS
        if is_crowded[equal].mean() > CROWDED_SHARE or len(rows) < min(100, len(equal) / 4):
            return np.arange(len(equal)), pairs[:0]
        equal = np.where(is_crowded[equal], len(rows) + np.arange(len(equal)), equal)
        pairs = rows[pairs[~is_crowded[pairs[:, 0]] & (len(spans) >= LEAST_COLUMNS)]]
        rows = rows[~is_crowded]
    return equal, np.concatenate([pairs, _very_close(features, np.sort(rows), bool(spans))])


def _cells(width: int, columns: Sequence[Column]) -> list[slice]:
    """The features of each of a row's cells. Wide arrays, and embeddings, have no cells."""
    if columns and columns[-1].stop == width:
        return [slice(each.start, each.stop) for each in columns]
    return [slice(at, at + 1) for at in range(width)] if width <= MOST_COLUMNS else []


def _one_cell_apart(totals: np.ndarray, cells: Iterable[np.ndarray]) -> np.ndarray:
    """(P, 2) pairs of distinct rows whose hashes are equal once one cell's is taken out."""
    pairs = []
    for column in cells:
        release()
        order = np.argsort(rest := totals - column)
        places = np.flatnonzero(np.diff(rest[order]) == 0)
        pairs.append(np.column_stack([order[places], order[places + 1]]))
    return np.concatenate(pairs)


def _very_close(features: np.ndarray, rows: np.ndarray, is_table: bool) -> np.ndarray:
    """(P, 2) pairs of the distinct `rows` that are closer than chance would bring any."""
    if len(rows) < 30:
        return np.empty((0, 2), int)
    rng = np.random.default_rng(0)
    sample = spool.gather(features, np.sort(rng.permutation(rows)[:SAMPLE_ROWS]), np.float32)
    mean, deviation = sample.mean(0), sample.std(0)
    scale = np.where(deviation > 1e-4 * deviation.mean(), 1 / deviation.clip(min=1e-30), 0)
    reach = _reach(((sample - mean) * scale).astype(np.float32), len(rows))

    # A random projection finds the candidates cheaply, and all the features then confirm them.
    width = features.shape[1]
    basis = np.linalg.qr(rng.normal(size=(width, min(width, _SEARCH_COLUMNS))))[0]
    projection = (scale[:, None] * basis).astype(np.float32)
    points, reader = np.empty((len(rows), basis.shape[1]), np.float32), RowInputs(rows, features)
    done = 0
    for block in reader.blocks():
        points[done : done + len(block)] = (block - mean) @ projection
        done += len(block)
    generator = torch.Generator().manual_seed(0)
    squares, found = neighbour_graph(torch.from_numpy(points), _CANDIDATES, generator)
    # The projection shrinks a distance by about the square root of the share of columns kept.
    is_candidate = squares.numpy() < reach**2 * min(2 * basis.shape[1] / width, 1)
    pairs = rows[np.column_stack([is_candidate.nonzero()[0], found.numpy()[is_candidate]])]
    is_close = []
    for block in np.array_split(pairs, len(pairs) // 4096 + 1):
        first, second = (spool.gather(features, each, np.float32) for each in block.T)
        changes = abs(first - second) * scale
        is_slight = not is_table or changes.max(1, initial=0) < MOST_CELL_CHANGE
        is_close.append((np.linalg.norm(changes, axis=1) < reach) & is_slight)
    return pairs[np.concatenate(is_close)]


def _reach(sample: np.ndarray, row_count: int) -> float:
    """The distance within which `row_count` unrelated rows like `sample` would have no pair."""
    points = torch.from_numpy(sample)
    queries = points[:: len(points) // _QUERIED_ROWS + 1]
    distances = NeighbourIndex(points).search(queries, 13)[0].sqrt() + 1e-9
    fourth, twelfth = distances[:, 4], distances[:, 12]  # the first is the query itself
    # In d dimensions, the distance to the k-th neighbour grows as the d-th root of k.
    dimension = math.log(3) / max(float((twelfth / fourth).log().median()), 1e-3)
    by_chance = (CHANCE_PAIRS * len(sample) / 4 / row_count**2) ** (1 / dimension)
    return min(by_chance, MOST_REACH) * float(fourth.quantile(0.25))
