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


def with_plain_disagreements(
    probs: np.ndarray, supplied: np.ndarray, labels: np.ndarray
) -> np.ndarray | None:
    """The (n, K) posterior with those labels made less likely; None if they are too few."""
    rows, class_count = np.arange(len(labels)), supplied.shape[1]
    predicted, confidence = supplied.argmax(1), supplied.max(1)
    is_plain = PLAIN_RATIO * supplied[rows, labels] < confidence
    found = int(is_plain.sum())
    expected = max(float((1 - confidence).sum()), LEAST_ERROR_RATE * len(rows))
    shares = [np.bincount(each, minlength=class_count) / len(rows) for each in (predicted, labels)]
    is_good = (predicted != labels).mean() <= (1 - LEAST_KAPPA) * (1 - shares[0] @ shares[1])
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
