"""A hash of each row of numbers, for finding the rows, or the cells, that are equal."""

from collections.abc import Sequence

import numpy as np

from lnltk.artifacts import spool
from lnltk.artifacts.container import blocks

_CACHED_BYTES = 2**22


def row_hashes(features: np.ndarray, spans: Sequence[slice] = (slice(None),)) -> np.ndarray:
    """(N, spans) 64 bits that rows share if they are equal within a span of the (N, D) floats.

    The hashes of several spans add up to the hash of those spans together.
    """
    factors = np.random.default_rng(0).integers(2**62, size=(features.shape[1],)) | 1
    found = spool.zeros((len(spans), len(features)), np.int64).T  # each span lies together
    for rows, block in blocks(features, _CACHED_BYTES):
        bits = (block + np.float32(0)).view(np.int32)  # adding zero turns -0.0 into 0.0
        bits ^= bits >> 16  # round numbers differ only in their high bits
        for at, span in enumerate(spans):
            found[rows, at] = np.einsum("ij,j->i", bits[:, span], factors[span])
    return found
