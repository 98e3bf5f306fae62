"""How new rows differ from those that a model learnt from, where that makes it unreliable."""

from collections.abc import Iterator, Mapping

import numpy as np

from lnltk.artifacts import Tree
from lnltk.features.redaction import category_places
from lnltk.sources.findings import some
from lnltk.sources.spelling import fold
from lnltk.sources.tables.cells import Values
from lnltk.sources.tables.table import distinct

_ENOUGH_ROWS = 20  # to judge a spread
_SHRUNK, _FAR = 20, 8  # times the training rows' spread


def unlike_columns(
    values: Mapping[str, Values],
    encodings: list[Tree],
    features: np.ndarray,
    is_text_embedded: bool,
) -> Iterator[str]:
    """A sentence for each way in which some of a table's columns differ."""
    by_fault: dict[str, list[str]] = {}
    start = 0
    for each in encodings:
        own, start = features[:, start : start + each["width"]], start + each["width"]
        if is_text_embedded and each["role"] == "text":
            own = np.ones((len(features), 1))
        if each["width"] and (fault := _fault(values[each["name"]], each, own)):
            by_fault.setdefault(fault, []).append(repr(each["name"]))
    for fault, names in by_fault.items():
        yield f"Unlike in the training rows, column {some(names, 10)} {fault}."


def unlike_features(features: np.ndarray, input_format: Tree) -> Iterator[str]:
    sample = features[:: len(features) // 2000 + 1].astype(np.float32)
    scores = (sample - input_format["mean"]) / input_format["deviation"]
    is_odd = np.median(np.abs(scores), axis=0) > _FAR
    if (
        len(sample) >= _ENOUGH_ROWS
        and np.median(scores.std(0)) < 1 / _SHRUNK < np.abs(scores).mean()
    ):
        is_odd[:] = True
    if is_odd.any():
        odd = some(np.flatnonzero(is_odd).tolist(), 10)
        yield f"Unlike in the training rows, feature {odd} is on another scale."


def _fault(values: Values, fitted: Tree, features: np.ndarray) -> str | None:
    if fitted["role"] in ("number", "date"):
        return _of_numbers(values, fitted.get("trend", fitted), fitted["role"] == "date")
    spellings, codes = distinct(values)
    is_blank = np.array([not fold(each) for each in spellings])[codes]
    if is_blank.all():
        had_blanks = fitted["role"] == "category" and category_places([""], fitted)[0] >= 0
        return None if had_blanks and len(codes) < _ENOUGH_ROWS else "is all blank"
    if (~features[~is_blank].any(1)).mean() > 0.5:
        return f"holds mostly {'words' if fitted['role'] == 'text' else 'values'} that are new"
    return None


def _of_numbers(values: np.ndarray, fitted: Tree, are_dates: bool) -> str | None:
    known = values[~np.isnan(values)]
    if not len(known):
        return None if fitted["marks_gaps"] and len(values) < _ENOUGH_ROWS else "is all blank"
    low, high = fitted["range"]
    if low == high:  # the training rows had one value, so the model uses only the gaps
        return None
    if ((known < low) | (known > high)).mean() > 0.5:
        return "lies far outside their span" if are_dates else "is on another scale"
    if are_dates or len(known) < _ENOUGH_ROWS:
        return None
    first, median, third = np.percentile(known, [25, 50, 75])
    distance, spread = abs(median - fitted["median"]), fitted["spread"]
    is_shrunk = 0 < third - first < spread / _SHRUNK and distance > third - first
    return "is on another scale" if is_shrunk or distance > _FAR * spread else None
