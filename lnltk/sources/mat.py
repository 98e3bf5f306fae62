"""The partial-label community's MATLAB files: `data`, `partial_target` and `target`."""

import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from lnltk import limits
from lnltk.artifacts import Dataset
from lnltk.errors import InputError
from lnltk.sources.arrays import candidate_sets, from_arrays, stack_inputs
from lnltk.sources.options import SourceOptions

_KEYS = ("data", "partial_target", "target")


def read_mat(path: Path, options: SourceOptions) -> Dataset:
    options.allow_only(path)
    matrices = load_matrices(path)
    if missing := [key for key in _KEYS[:2] if key not in matrices]:
        raise InputError(f"{path} has no {' or '.join(missing)}. It needs data and partial_target.")
    data, candidates = _rows_first(matrices["data"], matrices["partial_target"], path)
    # Some files mark a non-candidate with -1.
    candidates = np.where(candidates == -1, 0, candidates)
    candidate_sets(candidates, f"{path}, partial_target")
    arrays = {"x_train": stack_inputs({"data": data}, str(path)), "candidates_train": candidates}
    if "target" in matrices:
        arrays["true_train"] = _true_labels(matrices["target"], candidates.shape, path)
    return from_arrays(arrays, str(path))


def load_matrices(path: Path) -> dict[str, np.ndarray]:
    try:
        shapes = {name: shape for name, shape, _ in io.whosmat(path) if name in _KEYS}
        limits.UNPACKED_BYTES.check(8 * sum(map(math.prod, shapes.values())), path)
        stored = io.loadmat(path, variable_names=list(shapes))
        return {key: _dense(stored[key], f"{path}, {key}") for key in shapes}
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"{path} is a MATLAB 7.3 file. Save it with `save -v7`.") from error
    except (
        io.matlab.MatReadError,
        zlib.error,
        OSError,
        ValueError,
        TypeError,
        LookupError,
    ) as error:
        raise InputError(f"{path} is cut short or is not a MATLAB file. Save it again.") from error


def _dense(matrix: Any, where: str) -> np.ndarray:
    if sparse.issparse(matrix):
        matrix.check_format(full_check=True)
        matrix = matrix.toarray()
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{where} is not a matrix of numbers.")
    return matrix


def _rows_first(data: np.ndarray, sets: np.ndarray, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Turn both matrices so that their shared side, the longer if both are, counts the rows."""
    shared = set(data.shape) & set(sets.shape)
    if not shared:
        raise InputError(
            f"{path}: data is shaped {data.shape} and partial_target {sets.shape}, so they "
            "cannot describe the same rows."
        )
    rows = max(shared)
    # A square matrix is read the community's way: data is N x D and the targets are K x N.
    return data if len(data) == rows else data.T, sets.T if sets.shape[1] == rows else sets


def _true_labels(target: np.ndarray, shape: tuple[int, ...], path: Path) -> np.ndarray:
    if shape not in (target.shape, target.T.shape):
        raise InputError(f"{path}: target is shaped {target.shape}; shape it like partial_target.")
    marked = (target.T if target.T.shape == shape else target) > 0
    if len(wrong := np.flatnonzero(marked.sum(axis=1) != 1)):
        raise InputError(f"{path}, target, row {wrong[0]}: mark exactly one true class.")
    return marked.argmax(axis=1)
