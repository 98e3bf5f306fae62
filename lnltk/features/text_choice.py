"""Which encoder a dataset's text gets. One that does not know the language maps it to noise."""

import re

import numpy as np

from lnltk.artifacts import Dataset
from lnltk.errors import InputError
from lnltk.features import encoders
from lnltk.features.plan import word_features
from lnltk.progress import log
from lnltk.wording import flag

_SAMPLED_ROWS, _LEAST_ROWS = 2000, 20
# Other languages have many of the shorter ones too.
_ENGLISH = frozenset(
    [
        "the",
        "and",
        "that",
        "this",
        "with",
        "for",
        "from",
        "have",
        "has",
        "are",
        "was",
        "were",
        "you",
        "your",
        "not",
        "but",
        "what",
        "how",
        "will",
        "would",
        "they",
        "their",
        "its",
        "about",
        "which",
        "been",
        "there",
        "when",
        "can",
    ]
)
_ENGLISH_SHARE = 0.06


def choose_text_encoder(dataset: Dataset, device: str) -> str | None:
    """English prose gets the English one. Other text gets whatever predicts its labels best.

    None keeps the word features, which an encoder has to beat clearly.
    """
    annotation = dataset.train_annotation
    places = np.random.default_rng(0).permutation(np.unique(annotation.rows))[:_SAMPLED_ROWS]
    rows = dataset.train_rows[places]
    columns = [[texts[row].decode() for row in rows] for texts in dataset.texts]
    words = [re.findall(r"[^\W\d_]+", " ".join(texts).lower()) for texts in columns]
    if all(sum(map(_ENGLISH.__contains__, each)) >= _ENGLISH_SHARE * len(each) for each in words):
        return encoders.DEFAULT_TEXT_ENCODER
    is_ascii = np.mean([word.isascii() for each in words for word in each]) > 0.97
    candidates = [*[encoders.DEFAULT_TEXT_ENCODER] * bool(is_ascii), encoders.MULTILINGUAL_ENCODER]
    if len(rows) < _LEAST_ROWS or not (own := word_features(dataset, rows)).size:
        return candidates[0]
    counts = annotation.take(places).matrix()
    errors = _held_out_errors(own, counts)
    for name in candidates:
        try:
            model = encoders.load_text_encoder(name, device)
        except InputError as error:
            log.warning(f"note: {error}")
            continue
        embedded = np.hstack([model.encode(texts) for texts in columns])
        gains = errors - _held_out_errors(embedded, counts)
        if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)):
            return name
    log.warning(
        "note: text keeps its word features, as no default encoder predicts its labels clearly "
        f"better. {flag('text_encoder')} names one to use anyway."
    )
    return None


def _held_out_errors(features: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(N,) ridge regression's squared errors, with each row left out in turn."""
    centred = features - features.mean(0)
    targets = counts / counts.sum(1, keepdims=True)
    targets -= targets.mean(0)
    left, strengths, _ = np.linalg.svd(centred.astype(np.float64), full_matrices=False)
    errors = []
    for penalty in np.square(strengths).mean() * np.logspace(-2, 2, 9) + 1e-12:
        kept = left * (strengths**2 / (strengths**2 + penalty))
        leverage = (kept * left).sum(1, keepdims=True) + 1 / len(left)
        errors.append(np.square((targets - kept @ (left.T @ targets)) / (1 - leverage)).sum(1))
    return min(errors, key=np.mean)
