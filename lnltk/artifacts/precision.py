"""Large embeddings in half precision, where that loses nothing that matters."""

import numpy as np

from lnltk.artifacts import spool
from lnltk.artifacts.container import Tree, blocks
from lnltk.artifacts.inputs import Column

# Narrower arrays are compared cell by cell, as tables are, and so need every digit.
_MOST_EXACT_COLUMNS = 128
_TOLERANCE = 0.01  # of a column's spread; a column that is centred on 0 loses about 0.0002
_SAMPLE_ROWS = 2000


def in_half_precision(features: np.ndarray, preprocessing: Tree) -> np.ndarray:
    """(N, D) float16 if the array is large and every column bears it. Otherwise the same array.

    A table's own columns always keep their digits.
    """
    is_embedding = features.shape[1] > _MOST_EXACT_COLUMNS and not Column.of_table(preprocessing)
    if features.dtype == np.float16 or not is_embedding or not spool.is_large(features.nbytes):
        return features
    sample = spool.gather(features, np.arange(0, len(features), len(features) // _SAMPLE_ROWS + 1))
    centre = np.median(sample, axis=0)
    with np.errstate(over="ignore"):
        errors = abs(sample.astype(np.float16) - sample)
        # Medians show finely spaced values even beside a few huge ones.
        usual = np.median(abs(sample - centre), axis=0)
        is_coarse = (usual > 0) & (np.median(errors, axis=0) > _TOLERANCE * usual)
        is_whole = (sample == sample.round()).all(0)  # counts and codes must stay exact
        if (is_coarse | (is_whole & errors.any(0))).any():
            return features
        halved = spool.converted(features, lambda block: block.astype(np.float16))
    lost, spread = np.zeros((2, features.shape[1]))
    for rows, block in blocks(features):
        lost += abs(halved[rows] - block).sum(0)
        spread += abs(block - centre).sum(0)
    # A constant column is rounded to another constant. An overflow loses infinitely much.
    is_kept = np.isfinite(lost) & ((lost <= _TOLERANCE * spread) | (spread == 0))
    return halved if is_kept.all() else features
