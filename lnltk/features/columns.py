"""Columns to features. Each column's encoding is fitted on training rows and kept as plain data."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from lnltk.artifacts import Tree, spool
from lnltk.artifacts.container import release
from lnltk.features.redaction import category_places
from lnltk.progress import tracked
from lnltk.sources.spelling import fold
from lnltk.sources.tables.cells import Values
from lnltk.sources.tables.table import distinct

_HEAVY_TAIL = 6  # spreads from the median; a million normal draws stay within four
_MOST_ONE_HOT = 100
_CODE_BITS = 32
_BLOCK_VALUES = 2**24
_MOST_TEXT_FEATURES = 128
_MOST_TERMS = 20_000
_TEXTS_FITTED = 20_000
_PERIODS = {"year": 365.2425, "week": 7.0, "day": 1.0}
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts read a character at a time


def fit(values: Mapping[str, Values], roles: Mapping[str, str], rows: np.ndarray) -> list[Tree]:
    """An encoding per column, each with the `name`, the `role` and the `width` in features."""
    fitters = {
        "number": _fit_number,
        "date": _fit_date,
        "category": _fit_category,
        "text": _fit_text,
    }
    encodings = []
    for name in sorted(values, key=fold):  # so that the order of a file's columns changes nothing
        fitted = fitters[roles[name]](values[name].take(rows))
        encodings.append({"name": name, "role": str(roles[name]), **fitted})
        release()
    return encodings


def encode(values: Mapping[str, Values], encodings: list[Tree], row_count: int) -> np.ndarray:
    """(N, D) float32, unstandardised; on disk if that is large."""
    width = sum(each["width"] for each in encodings)
    step = max(_BLOCK_VALUES // max(width, 1), 1)

    def block(first: int) -> np.ndarray:
        release()
        return encode_rows(values, encodings, first, min(first + step, row_count))

    firsts = tracked("Encoding the columns", range(0, row_count, step))
    return spool.joined(map(block, firsts), (row_count, width), np.float32)


def encode_rows(
    values: Mapping[str, Values], encodings: list[Tree], first: int, stop: int
) -> np.ndarray:
    """Some of those rows, in memory. An export carries this function and all that it uses."""
    encoders = {"number": _number, "date": _date, "category": _category, "text": _text}
    width = sum(each["width"] for each in encodings)
    features, start = np.empty((stop - first, width), np.float32), 0
    for each in encodings:
        if each["width"]:
            cells = values[each["name"]][first:stop]
            features[:, start : start + each["width"]] = encoders[each["role"]](cells, each)
        start += each["width"]
    return features


def _fit_number(values: np.ndarray) -> Tree:
    known = values[~np.isnan(values)].clip(-1e150, 1e150)
    if not len(known):
        return {"width": 0}
    low, first, median, third, high = np.percentile(known, [0, 25, 50, 75, 100]).tolist()
    departures = np.abs(known[known != median] - median)
    spread = third - first or (float(np.median(departures)) if len(departures) else 1.0)
    # Missing values get an indicator feature, unless they are so few that it would say nothing and
    # make their rows stand out once it is standardised.
    has_indicator = len(values) - len(known) >= max(20, 0.05 * len(values))
    return {
        "width": int(high > low or has_indicator) + has_indicator,
        "median": median,
        "spread": spread,
        "range": [low - (high - low), high + (high - low)],
        "compressed": max(high - median, median - low) > _HEAVY_TAIL * spread,
        "marks_gaps": has_indicator,
    }


def _number(values: np.ndarray, fitted: Tree) -> np.ndarray:
    gaps = np.isnan(values)
    with np.errstate(over="ignore"):
        scaled = (values.clip(*fitted["range"]) - fitted["median"]) / fitted["spread"]
    scaled = np.where(gaps, 0, scaled.clip(-1e30, 1e30))
    scaled = np.arcsinh(scaled) if fitted["compressed"] else scaled
    return np.column_stack([scaled, gaps] if fitted["marks_gaps"] else [scaled])


def _fit_date(days: np.ndarray) -> Tree:
    trend = _fit_number(days)
    known = days[~np.isnan(days)]
    # A cycle is worth features only if the dates go round it, and fall at different points of it.
    periods = [
        period
        for period in _PERIODS.values()
        if len(known) and np.ptp(known) > period and np.ptp(known % period) > 0
    ]
    return {"width": trend["width"] + 2 * len(periods), "trend": trend, "periods": periods}


def _date(days: np.ndarray, fitted: Tree) -> np.ndarray:
    angles = 2 * np.pi * days[:, None] / np.array(fitted["periods"], float)
    cycles = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
    return np.hstack([_number(days, fitted["trend"]), cycles])


def _fit_category(cells: pa.Array) -> Tree:
    spellings, codes = distinct(cells)
    counts: Counter[str] = Counter()
    for spelling, count in zip(spellings, np.bincount(codes).tolist(), strict=True):
        counts[fold(spelling)] += count
    kept = sorted(key for key, count in counts.items() if 1 < count < len(cells))
    return {"width": len(kept) if len(kept) <= _MOST_ONE_HOT else _CODE_BITS, "categories": kept}


def _category(cells: pa.Array, fitted: Tree) -> np.ndarray:
    """One-hot or, among very many, a code of random bits. One that did not recur is all zeros."""
    count, width = (
        len(fitted["categories" if "categories" in fitted else "hashes"]),
        fitted["width"],
    )
    spellings, codes = distinct(cells)
    keys = [fold(each) for each in spellings]
    places = category_places(keys, fitted)
    if width == count:
        return places[codes, None] == np.arange(count)
    digests = b"".join(hashlib.shake_128(key.encode()).digest(width // 8) for key in keys)
    bits = np.unpackbits(np.frombuffer(digests, np.uint8)).reshape(-1, width)
    return (bits * (places >= 0)[:, None])[codes]


def _fit_text(cells: pa.Array) -> Tree:
    """Latent semantic analysis: TF-IDF of hashed words and word pairs, on its main directions."""
    from sklearn.utils.extmath import randomized_svd

    chosen = np.random.default_rng(0).permutation(len(cells))[:_TEXTS_FITTED]
    texts = cells.take(np.sort(chosen)).to_pylist()
    letters = "".join(text[:200] for text in texts[:200])
    # Python takes a vowel sign for the end of a word, which cuts such scripts to crumbs.
    signs = sum(
        unicodedata.category(each) in ("Mn", "Mc")
        for each in unicodedata.normalize("NFKC", letters)
    )
    kind: Tree = {"by_characters": True} if signs > len(letters) / 20 else {}
    counts = _term_counts(texts, kind)
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    commonest = np.argsort(-holders, kind="stable")[:_MOST_TERMS]
    terms = np.sort(commonest[holders[commonest] > 1])
    width = min(max(8, len(chosen) // 15), _MOST_TEXT_FEATURES, len(terms), len(chosen))
    if not width:
        return {"width": 0}
    fitted = kind | {"terms": terms, "idf": np.float32(1 + np.log(len(chosen) / holders[terms]))}
    _, strengths, directions = randomized_svd(_tf_idf(counts, fitted), width, random_state=0)
    # Standardising would blow a direction of mere rounding error up to the size of the others.
    directions = directions[strengths > 1e-3 * strengths[0]]
    return fitted | {"width": len(directions), "directions": directions.T.astype(np.float16)}


def _text(cells: pa.Array, fitted: Tree) -> np.ndarray:
    texts, codes = distinct(cells)
    directions = fitted["directions"].astype(np.float32)
    blocks = (texts[start : start + _TEXTS_FITTED] for start in range(0, len(texts), _TEXTS_FITTED))
    return np.vstack([_tf_idf(_term_counts(each, fitted), fitted) @ directions for each in blocks])[
        codes
    ]


def _term_counts(texts: list[str], fitted: Tree) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    word = f"[^\\W{_UNSPACED}]+|[{_UNSPACED}\u2600-\u27bf\U0001f300-\U0001faff]"
    terms: Tree = {"token_pattern": word, "ngram_range": (1, 2)}
    if fitted.get("by_characters"):
        terms = {"analyzer": "char_wb", "ngram_range": (2, 4)}
    return HashingVectorizer(
        **terms,
        preprocessor=lambda text: unicodedata.normalize("NFKC", text).casefold(),
        n_features=2**20,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    ).transform(texts)


def _tf_idf(counts: Any, fitted: Tree) -> Any:
    from sklearn.preprocessing import normalize

    weights = counts[:, fitted["terms"]]
    weights.data = (1 + np.log(weights.data)) * fitted["idf"][weights.indices]
    return normalize(weights)
