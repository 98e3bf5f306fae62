"""Labels that a good supplied model plainly contradicts, more often than its own mistakes explain.

People and language models confuse the same classes that a model does. One row at a time, such an
error cannot be told from the model's own, and a stacker takes the model for overconfident. But a
model also says how many mistakes to expect of it. If it plainly contradicts far more labels than
that, most of those labels are wrong.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax

PLAIN_RATIO = 20  # the model finds another class so many times as likely as the label
LEAST_KAPPA = 0.6  # of the model's predictions and the labels
LEAST_ERROR_RATE = 0.03  # however sure it is, a model is expected to make so many mistakes
_LEAST_ROWS, _CONFIDENCE_MARGIN = 10, 0.1

# For a default answer among two classes.
_MOSTLY = 0.8  # the share of the other rows that one class must have
LEAST_DENIED = 1 / 6  # of all the rows; fewer may be a sure model's false alarms for a rare class
LEAST_RECALL = 0.4  # of that class's labels, on a scale from chance to 1
_DEFAULT_PRIOR, _DEFAULT_RATES = 0.1, np.r_[0, np.linspace(0.1, 0.95, 18)]
# How the model's log odds may be miscalibrated, and the share of labels that are flipped.
_SLOPES, _SHIFTS, _SHIFT_SD = np.geomspace(0.15, 1.5, 7), np.linspace(-5, 5, 21), 1.0
_FLOORS = np.array([0.003, 0.03, 0.1, 0.2])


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
    predicted, changed = supplied.argmax(1), None
    sizes, denied = np.bincount(labels), np.bincount(labels, predicted != labels)
    for each in np.flatnonzero((sizes >= _LEAST_ROWS) & (sizes < len(labels)) & (denied > 0)):
        is_given, is_spread = labels == each, _top_share(predicted[predicted != each]) < _MOSTLY
        rule = _wrong_among_many if is_spread else _wrong_among_two
        if (p_wrong := rule(supplied, labels, int(each))) is None:
            continue
        found = np.where(np.arange(supplied.shape[1]) == each, 0, supplied[is_given] + 1e-12)
        found *= (p_wrong / found.sum(1))[:, None]
        found[:, each] = 1 - p_wrong
        changed = probs.copy() if changed is None else changed
        is_likelier_wrong = found[:, [each]] < probs[is_given][:, [each]]
        changed[is_given] = np.where(is_likelier_wrong, found, probs[is_given])
    return changed


def _wrong_among_many(supplied: np.ndarray, labels: np.ndarray, label: int) -> np.ndarray | None:
    """`p_wrong` of the rows with this label, if the model surely puts many in various classes."""
    predicted, is_given = supplied.argmax(1), labels == label
    is_denied = is_given & (predicted != label)
    if 3 * is_denied.sum() <= is_given.sum() or (~is_given).sum() < _LEAST_ROWS:
        return None
    usual, own = (_top_share(predicted[rows]) for rows in (predicted != label, is_denied))
    confidence = supplied.max(1)
    is_sure = confidence[is_denied].mean() > confidence[~is_given].mean() - _CONFIDENCE_MARGIN
    is_good = _agrees_well(predicted[~is_given], labels[~is_given], supplied.shape[1])
    if not (own < (1 + usual) / 2 and is_sure and is_good):
        return None
    # A row of any other class gets this label with the same probability.
    right = supplied[is_given, label]
    wrong = (1 - right).clip(min=0) * is_denied.sum() / (predicted != label).sum()
    return wrong / (wrong + right)


def _wrong_among_two(supplied: np.ndarray, labels: np.ndarray, label: int) -> np.ndarray | None:
    """The same where the rows have only one other class, so that they cannot be spread.

    A default answer falls on that class's plain rows as often as on its doubtful ones, while a
    miscalibrated model errs on the doubtful. The two are weighed on a grid.
    """
    is_given, is_other = labels == label, supplied.argmax(1) != label
    if (is_given & is_other).mean() < LEAST_DENIED:
        return None
    if is_other[~is_given].mean() < 1 - (1 - LEAST_RECALL) * (~is_other).mean() or is_other.all():
        return None
    log_odds = -logit(supplied[:, label].astype(np.float64).clip(1e-6, 1 - 1e-6))
    levels, places = np.unique(np.round(4 * log_odds) / 4, return_inverse=True)
    given, kept = (np.bincount(places, each) for each in (is_given, ~is_given))
    slope, shift, floor, rate = (
        each[..., None] for each in np.ix_(_SLOPES, _SHIFTS, _FLOORS, _DEFAULT_RATES)
    )
    other = floor + (1 - 2 * floor) * expit(slope * levels + shift)  # a usual label's probability
    joint = np.log((1 - rate) * other) @ kept + np.log1p((rate - 1) * other) @ given
    priors = np.where(rate, _DEFAULT_PRIOR / (len(_DEFAULT_RATES) - 1), 1 - _DEFAULT_PRIOR)
    weights = softmax(joint + (np.log(priors) - (shift / _SHIFT_SD) ** 2 / 2)[..., 0])
    if weights[..., 0].sum() > 0.5:
        return None
    p_wrong: np.ndarray = np.tensordot(weights, rate * other / (1 + (rate - 1) * other), 4)
    return p_wrong[places[is_given]]


def _top_share(classes: np.ndarray) -> float:
    return float(np.bincount(classes).max() / len(classes))


def _agrees_well(predicted: np.ndarray, labels: np.ndarray, class_count: int) -> bool:
    ours, theirs = (np.bincount(each, minlength=class_count) for each in (predicted, labels))
    by_chance = ours @ theirs / len(labels) ** 2
    return bool((predicted != labels).mean() <= (1 - LEAST_KAPPA) * (1 - by_chance))
