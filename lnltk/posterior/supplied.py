"""Judging a few rows by the user's own model alone.

The stacker learns how far to believe each predictor, which takes many rows of each class. With few
it believes none. The supplied probabilities are then read as they are, up to a temperature, beside
symmetric noise. That has two parameters, which are averaged over their posterior on a grid.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit, gammaln, logsumexp, softmax

from lnltk.artifacts.annotation import Annotation, Kind
from lnltk.artifacts.inputs import RowInputs
from lnltk.posterior.config import LEAST_SIGNAL
from lnltk.posterior.decide import ruled
from lnltk.posterior.disagreements import with_fallback_labels, with_plain_disagreements
from lnltk.posterior.result import Posterior
from lnltk.posterior.ruling import claims

# The stacker is left to itself if it has this many rows, and this many of each class.
ENOUGH_ROWS, ENOUGH_CLASS_ROWS = 100, 20
SHARPNESS = {1.5: 0.15, 1.0: 0.5, 0.7: 0.2, 0.45: 0.1, 0.25: 0.05}  # with its prior probability
NOISE_RATES = np.geomspace(0.005, 0.5, 20)  # all equally likely

# The share of a random guess's mistakes that the model expects to avoid. A weaker model's mistakes
# would pass for wrong labels.
LEAST_SKILL = 0.6
# So few rows cannot show that a model is good. It is believed unless they speak against it.
_FEW_ROWS, _BENEFIT_OF_DOUBT = 20, 3.0
# A class with this many labels, of which the model confirms under this share, is one that it
# does not know. Flagging those labels would erase the class.
_ERASED_ROWS, _ERASED_SHARE = 10, 0.1
_MOST_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class _Fit:
    evidence: np.ndarray  # (n, K) the true class, without the label
    probs: np.ndarray  # (n, K) with it
    log_likelihood: float  # of all the labels
    noise_rate: float

    @classmethod
    def of(cls, supplied: np.ndarray, labels: np.ndarray) -> Self:
        rows, others = np.arange(len(labels)), supplied.shape[1] - 1
        log_probs = np.log(supplied.clip(min=0) + 1e-6)
        right, wrong = 1 - NOISE_RATES[:, None], NOISE_RATES[:, None] / others
        own = np.stack([softmax(each * log_probs, axis=1)[rows, labels] for each in SHARPNESS])
        likelihood = right * own[:, None] + wrong * (1 - own[:, None])  # (sharpness, rate, row)
        priors = np.array([*SHARPNESS.values()])[:, None] / len(NOISE_RATES)
        joint = np.log(likelihood).sum(2) + np.log(priors)
        weights = softmax(joint)
        evidence, probs = np.zeros(supplied.shape), np.zeros(supplied.shape)
        for at, sharpness in enumerate(SHARPNESS):
            tempered = softmax(sharpness * log_probs, axis=1)
            evidence += weights[at].sum() * tempered
            part = tempered * (weights[at] @ (wrong / likelihood[at]))[:, None]
            part[rows, labels] = own[at] * (weights[at] @ (right / likelihood[at]))
            probs += part
        return cls(evidence, probs, float(logsumexp(joint)), float(weights.sum(0) @ NOISE_RATES))


def with_supplied(posterior: Posterior, inputs: RowInputs, annotation: Annotation) -> Posterior:
    """The posterior, with labels judged by any supplied model where the stacker could not."""
    if inputs.probs is None:
        return posterior
    supplied = inputs.probs[inputs.rows[-len(annotation) :]]
    rows = np.flatnonzero((annotation.kinds == Kind.LABEL) & ~np.isnan(supplied).any(1))
    labels, class_count = annotation.labels()[rows], annotation.class_count
    sizes = np.bincount(labels, minlength=class_count)
    confirmed = np.bincount(labels, supplied.argmax(1)[rows] == labels, class_count)
    is_unknown = (sizes >= _ERASED_ROWS) & (confirmed < _ERASED_SHARE * sizes)
    is_on_topic = posterior.off_topic.cpu().numpy()[rows] <= 0.5
    is_open = ~is_unknown[labels] & is_on_topic
    if not is_open.any():
        return posterior
    is_few = len(rows) < max(ENOUGH_ROWS, ENOUGH_CLASS_ROWS * class_count)
    if is_few and len(rows) * class_count <= _MOST_CELLS:
        posterior = _read_directly(posterior, annotation, supplied, rows, is_open)
    if not posterior.trustworthy:
        return posterior
    is_open &= ~posterior.too_few.cpu().numpy()[labels]
    for rule, is_used in ((with_plain_disagreements, is_open), (with_fallback_labels, is_on_topic)):
        probs, used = posterior.probs.cpu().numpy().copy(), rows[is_used]
        raised = rule(probs[used], supplied[used], labels[is_used]) if len(used) else None
        if raised is not None:
            probs[used] = raised
            posterior = _with_probs(posterior, annotation, probs)
    return posterior


def _read_directly(
    posterior: Posterior,
    annotation: Annotation,
    supplied: np.ndarray,
    rows: np.ndarray,
    is_open: np.ndarray,
) -> Posterior:
    """`rows` have a single label and probabilities, and those that are `is_open` may change."""
    labels, class_count = annotation.labels()[rows], annotation.class_count
    fit = _Fit.of(supplied[rows].astype(np.float64), labels)
    if not _is_good(fit, labels):
        return posterior
    probs, evidence, too_few, transition = (
        getattr(posterior, name).cpu().numpy().copy()
        for name in ("probs", "evidence", "too_few", "transition")
    )
    evidence, share = np.exp(evidence.astype(np.float32)), 1.0
    is_blank = annotation.kinds == Kind.BLANK
    if posterior.trustworthy:
        # The stacker has fitted many parameters to these labels, so it has to be clearly better.
        by_stacker = np.log((evidence[rows] * transition.T[labels]).sum(1) + 1e-30).sum()
        share = float(expit(fit.log_likelihood - by_stacker + LEAST_SIGNAL + class_count / 2))
    else:
        blanks = is_blank & ~np.isnan(supplied).any(1)
        probs[blanks] = evidence[blanks] = supplied[blanks]
    shares = (np.where(too_few[labels], 1.0, share) * is_open)[:, None]
    probs[rows] += shares * (fit.probs - probs[rows])
    evidence[rows] += shares * (fit.evidence - evidence[rows])
    rate, is_own = fit.noise_rate, np.eye(class_count, dtype=bool)
    transition += share * (np.where(is_own, 1 - rate, rate / (class_count - 1)) - transition)
    predicted = evidence.argmax(1)
    agreement = float(claims(annotation)[~is_blank, predicted[~is_blank]].mean())
    return _with_probs(
        replace(posterior, trustworthy=True, agreement=agreement),
        annotation,
        probs,
        predicted=predicted,
        evidence=np.log(evidence.clip(min=1e-30)).astype(np.float16),
        transition=transition,
        too_few=too_few & (len(rows) < (~is_blank).sum()),
    )


def _with_probs(
    posterior: Posterior, annotation: Annotation, probs: np.ndarray, **others: np.ndarray
) -> Posterior:
    fields: dict[str, Any] = {
        name: torch.from_numpy(each).to(posterior.probs.device) for name, each in others.items()
    }
    return replace(
        posterior, **fields | ruled(probs, claims(annotation), posterior.off_topic, False)
    )


def _is_good(fit: _Fit, labels: np.ndarray) -> bool:
    """Whether the model commits itself, and explains the labels better than their frequencies."""
    rows, class_count = fit.probs.shape
    # The Dirichlet-multinomial likelihood, under a uniform prior on the frequencies.
    by_frequency = gammaln(np.bincount(labels) + 1).sum()
    by_frequency += gammaln(class_count) - gammaln(rows + class_count)
    skill = (fit.evidence.max(1).mean() - 1 / class_count) / (1 - 1 / class_count)
    # Nor can rows that all have one class, which their frequency explains as well as any model.
    is_untested = rows < _FEW_ROWS or (skill > 0.9 and len(np.unique(labels)) == 1)
    gain = fit.log_likelihood - by_frequency
    needed = -_BENEFIT_OF_DOUBT if is_untested else _BENEFIT_OF_DOUBT
    return bool(gain > needed and skill > LEAST_SKILL)
