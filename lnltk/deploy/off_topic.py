"""How far a new row lies from the training rows, judged without keeping any of them.

The standardised training rows are clustered by k-means, and only the centres are stored. A row's
distance to the nearest centre is compared with those of training rows that were left out of it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lnltk.artifacts import Dataset, Tree
from lnltk.artifacts.spool import gather
from lnltk.seeds import generator

_LEAST_ROWS, _SAMPLED_ROWS, _SAMPLED_VALUES = 50, 5000, 2**23
_ROWS_PER_CLUSTER, _MOST_CLUSTERS, _ITERATIONS = 20, 200, 8
_LEAST_MEMBERS = 5  # the centre of fewer different rows would say too much about each
_FALSE_ALARMS = 0.02
LEAST_DISTANCE = 1e-3  # squared
_TYPICAL_LOGIT = -4.0  # of the median row's score


@dataclass(frozen=True, eq=False)
class Clusters:
    """A row's off-topic score is the sigmoid of `slope * (log squared distance - threshold)`."""

    centres: np.ndarray  # (C, D) float32, standardised
    threshold: float
    slope: float

    @classmethod
    def fit(cls, rows: np.ndarray) -> Self | None:
        """`rows` are from `sampled_rows`. None if they are too few."""
        if len(rows) < _LEAST_ROWS:
            return None
        left_out, fitted = np.split(rows, [max(len(rows) // 5, 20)])
        centres = fitted[: min(len(fitted) // _ROWS_PER_CLUSTER, _MOST_CLUSTERS)]
        for _ in range(_ITERATIONS):
            members = nearest(fitted, centres)[0] == np.arange(len(centres))[:, None]
            members = members[members.sum(axis=1) >= _LEAST_MEMBERS].astype(np.float32)
            centres = members @ fitted / members.sum(axis=1, keepdims=True)
        distances = nearest(left_out, centres)[1]
        median, decile, high = np.quantile(distances, [0.5, 0.9, 1 - _FALSE_ALARMS]).tolist()
        # Few rows show little of the tail, so it is taken to reach as far as a normal one would.
        threshold = max(high, median + 1.6 * (decile - median), median + 0.01)
        return cls(centres, threshold, _TYPICAL_LOGIT / (median - threshold))

    def scores(self, standardised: np.ndarray) -> np.ndarray:
        """(N,) from 0 to 1. About one in fifty rows like the training rows gets over a half."""
        logits = self.slope * (nearest(standardised, self.centres)[1] - self.threshold)
        return (1 + np.tanh(logits / 2)) / 2


def stored_clusters(dataset: Dataset, input_format: Tree) -> Tree | None:
    """For the checkpoint of a model that is trained on this dataset."""
    if dataset.features is None:
        return None
    found = Clusters.fit(sampled_rows(dataset.features, dataset.train_rows, input_format))
    return None if found is None else dict(vars(found))


def sampled_rows(features: np.ndarray, rows: np.ndarray, input_format: Tree) -> np.ndarray:
    """Distinct rows from among these, standardised and in random order."""
    rng = generator(0, "clusters")
    count = min(_SAMPLED_ROWS, max(_SAMPLED_VALUES // features.shape[1], 4 * _LEAST_ROWS))
    sample = gather(features, np.sort(rng.choice(rows, min(count, len(rows)), replace=False)))
    firsts = list({row.tobytes(): place for place, row in enumerate(sample)}.values())
    return (sample[rng.permutation(firsts)] - input_format["mean"]) / input_format["deviation"]


def nearest(rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N,) each row's nearest centre, and (N,) the log of its squared distance."""
    gaps = np.square(centres).sum(axis=1) - 2 * rows @ centres.T
    squared = gaps.min(axis=1) + np.square(rows).sum(axis=1)
    return gaps.argmin(axis=1), np.log(squared.clip(LEAST_DISTANCE))
