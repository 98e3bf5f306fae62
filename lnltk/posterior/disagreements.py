"""Labels that a good supplied model plainly contradicts, more often than its own mistakes explain.

People and language models confuse the same classes that a model does. One row at a time, such an
error cannot be told from the model's own, and a stacker takes the model for overconfident. But a
model also says how many mistakes to expect of it. If it plainly contradicts far more labels than
that, most of those labels are wrong.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

PLAIN_RATIO = 20  # the model finds another class so many times as likely as the label
LEAST_KAPPA = 0.6  # of the model's predictions and the labels
LEAST_ERROR_RATE = 0.03  # however sure it is, a model is expected to make so many mistakes
_LEAST_ROWS, _CONFIDENCE_MARGIN = 10, 0.1


def with_plain_disagreements(
    probs: np.ndarray, supplied: np.ndarray, labels: np.ndarray
) -> np.ndarray | None:
    """The (n, K) posterior with those labels made less likely; None if they are too few."""
    rows, class_count = np.arange(len(labels)), supplied.shape[1]
    predicted, confidence = supplied.argmax(1), supplied.max(1)
    is_plain = PLAIN_RATIO * supplied[rows, labels] < confidence
    found = int(is_plain.sum())
    expected = max(float((1 - confidence).sum()), LEAST_ERROR_RATE * len(rows))
    is_good = _agrees_well(predicted, labels, class_count)
    if not is_good or found <= expected + max(expected, 3 * np.sqrt(expected)):
        return None

    # Their odds are all raised alike, so that they keep their order.
    rows, labels = rows[is_plain], labels[is_plain]
    log_odds = logit((1 - probs[rows, labels].astype(np.float64)).clip(1e-3, 1 - 1e-9))
    if expit(log_odds).sum() >= found - expected:
        return None
    shift = brentq(lambda each: expit(log_odds + each).sum() - (found - expected), 0, 50)
    p_wrong, others = expit(log_odds + shift), supplied[rows] + 1e-12
    others[np.arange(found), labels] = 0
    changed = probs.copy()
    changed[rows] = p_wrong[:, None] * others / others.sum(1, keepdims=True)
    changed[rows, labels] = 1 - p_wrong
    return changed


def with_fallback_labels(
    probs: np.ndarray, supplied: np.ndarray, labels: np.ndarray
) -> np.ndarray | None:
    """The (n, K) posterior, if a labeller gave one class to rows of all kinds; else None.

    That is what a failed request or a default answer leaves. A class that the model has hardly
    learnt differs: its rows are taken for one similar class, or the model is unsure of them.
    """
    class_count, predicted, confidence = supplied.shape[1], supplied.argmax(1), supplied.max(1)
    sizes, denied, changed = np.bincount(labels), np.bincount(labels, predicted != labels), None
    has_enough = np.minimum(sizes, len(labels) - sizes) >= _LEAST_ROWS
    for each in np.flatnonzero(has_enough & (3 * denied > sizes)):
        is_given = labels == each
        is_denied = is_given & (predicted != each)
        usual, own = (_top_share(predicted[rows]) for rows in (predicted != each, is_denied))
        is_spread = own < (1 + usual) / 2
        is_sure = confidence[is_denied].mean() > confidence[~is_given].mean() - _CONFIDENCE_MARGIN
        is_good = _agrees_well(predicted[~is_given], labels[~is_given], class_count)
        if not (is_spread and is_sure and is_good):
            continue
        # A row of any other class gets this label with the same probability.
        found = supplied[is_given] * is_denied.sum() / (predicted != each).sum()
        found[:, each] = supplied[is_given, each]
        found /= found.sum(1, keepdims=True)
        changed = probs.copy() if changed is None else changed
        is_likelier_wrong = found[:, [each]] < probs[is_given][:, [each]]
        changed[is_given] = np.where(is_likelier_wrong, found, probs[is_given])
    return changed


def _top_share(classes: np.ndarray) -> float:
    return float(np.bincount(classes).max() / len(classes))


def _agrees_well(predicted: np.ndarray, labels: np.ndarray, class_count: int) -> bool:
    ours, theirs = (np.bincount(each, minlength=class_count) for each in (predicted, labels))
    by_chance = ours @ theirs / len(labels) ** 2
    return bool((predicted != labels).mean() <= (1 - LEAST_KAPPA) * (1 - by_chance))
