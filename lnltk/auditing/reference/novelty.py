"""A batch's rows on a topic that its reference does not have.

Such rows resemble each other, so the posterior does not take them for outliers. Here they are
compared with the reference's rows alone.
"""

import numpy as np
import torch
from scipy.special import bdtrc

from lnltk.artifacts.inputs import Column
from lnltk.auditing.reference.joining import Joined
from lnltk.labels.grouping import joined as joined_groups
from lnltk.seeds import generator
from lnltk.similarity.geometry import BLOCK_ROWS, SAMPLE_ROWS, squared_distances

NEIGHBOUR = 3  # a row's distance is that to its third nearest row of the reference
FAR_QUANTILE, FAR_QUANTILE_OF_CLASS = 0.98, 0.9  # of the reference's own distances
# Far rows count once they are clearly more than this share of the batch.
USUAL_SHARE, SIGNIFICANCE = 0.1, 0.01
_LEAST_ROWS, _LEAST_CLASS_ROWS, _MOST_CELLS = 30, 5, 2**23


def novel_rows(joined: Joined, seed: int) -> np.ndarray:
    """(n,) for the batch: all false, unless many of its rows are far from all the reference's."""
    dataset, start = joined.dataset, joined.start
    none = np.zeros(len(dataset.ids) - start, bool)
    if dataset.features is None or start < _LEAST_ROWS:
        return none
    most = min(SAMPLE_ROWS, max(_MOST_CELLS // dataset.features.shape[1], 10 * _LEAST_ROWS))
    sample = np.sort(generator(seed, "novelty").permutation(start)[:most])
    usual, own = _distances(joined, sample)
    if not np.isfinite(usual).all():
        return none
    # Some classes are more scattered than others, and a batch may hold only those.
    labels, limits = (
        dataset.annotation.labels(),
        np.full(len(own), np.quantile(usual, FAR_QUANTILE)),
    )
    for each in np.unique(labels[start:]):
        if len(theirs := usual[labels[sample] == each]) >= _LEAST_CLASS_ROWS:
            is_given = labels[start:] == each
            limits[is_given] = limits[is_given].clip(np.quantile(theirs, FAR_QUANTILE_OF_CLASS))
    is_far = own > 1.02 * limits + 1e-3  # discrete features give ties, up to rounding
    is_many = bdtrc(is_far.sum() - 1, len(own), USUAL_SHARE) < SIGNIFICANCE
    return is_far if is_many else none


def _distances(joined: Joined, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared, to the sampled rows: from each of those, without its group; and from the batch's."""
    dataset, features = joined.dataset, joined.dataset.features
    assert features is not None
    points = features[sample].astype(np.float32)
    deviation, is_binary = points.std(0), np.isin(points, (0, 1)).all(0)
    # Unit variance would let a rare category outweigh every other column.
    scale = np.where(is_binary | (deviation == 0), 1, 1 / deviation.clip(1e-30))
    for column in Column.of_table(dataset.preprocessing):
        if column.role == "date":  # every batch is later than its reference
            scale[column.start : column.stop] = 0
    mean, groups = points.mean(0), joined.items
    for each in (dataset.duplicates, dataset.groups):
        groups = groups if each is None else joined_groups(groups, each)

    def scaled(rows: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(((features[rows] - mean) * scale).clip(-1e6, 1e6)).float()

    def reach(rows: np.ndarray, without_own: bool) -> np.ndarray:
        found = []
        for block in np.array_split(rows, 4 * len(rows) // BLOCK_ROWS + 1):
            distances = squared_distances(scaled(block), others)
            if without_own:
                distances[torch.from_numpy(groups[block, None] == groups[sample])] = torch.inf
            found.append(distances.topk(NEIGHBOUR, largest=False).values[:, -1])
        return torch.cat(found).numpy()

    others = scaled(sample)
    return reach(sample, True), reach(np.arange(joined.start, len(features)), False)
