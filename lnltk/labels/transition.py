"""Combining predictions with annotations, under a transition matrix that is fitted to both.

Predictions and `given`, the annotation as a distribution over the classes, are (N, K). A transition
matrix is (K, K), and holds P(given label | true class) with a row for each true class.
"""

import torch
from torch import Tensor

from lnltk.labels.debiasing import debias
from lnltk.labels.refinement import normalise

_LEAST_LOG = -50
_BALANCE_ROUNDS = 5
_EM_ROUNDS = 20
_PRIOR_ROWS_PER_CELL = 2
_INVERSE_TEMPERATURES = [2 ** (step / 4) for step in range(-8, 11)]


def label_posterior(
    logits: Tensor, given: Tensor, priors: Tensor, sharpening: float
) -> tuple[Tensor, float]:
    """Each row's posterior over its true class, and the noise rate that the matrix implies.

    Wrong labels make a network's predictions uncertain, so the matrix is fitted to sharpened ones.
    The predictions are then calibrated, with the temperature that best explains the labels.
    """
    annotated = given.any(dim=1)
    sharpened = balance(logits.log_softmax(dim=1).clamp(min=_LEAST_LOG) / sharpening, priors)
    transition = fit_transition_matrix(sharpened[annotated].softmax(dim=1), given[annotated])
    likelihood = torch.where(annotated[:, None], given @ transition.T, 1)
    logits = sharpening * sharpened
    logits = balance(
        _fit_inverse_temperature(logits[annotated], likelihood[annotated]) * logits, priors
    )
    return (logits + likelihood.log()).softmax(dim=1), 1 - (priors @ transition.diagonal()).item()


def balance(logits: Tensor, priors: Tensor) -> Tensor:
    """Shift the logits towards the class `priors`, so that sharpening favours no class."""
    for _ in range(_BALANCE_ROUNDS):
        logits = debias(logits, logits.softmax(dim=1).mean(dim=0), priors)
    return logits


def fit_transition_matrix(probs: Tensor, given: Tensor) -> Tensor:
    """The matrix under which the labels are likeliest, by expectation-maximisation."""
    classes = given.shape[1]
    transition = (torch.eye(classes, device=given.device) + 1 / classes) / 2
    for _ in range(_EM_ROUNDS):
        likelihood = ((probs @ transition) * given).sum(dim=1, keepdim=True)
        transition = _smoothed(transition * (probs.T @ (given / likelihood)))
    return transition


def _smoothed(counts: Tensor) -> Tensor:
    """Counts as probabilities. A small class is shrunk towards the overall symmetric noise."""
    classes, right = len(counts), (counts.trace() + 1) / (counts.sum() + 2)
    is_right = torch.eye(classes, dtype=torch.bool, device=counts.device)
    symmetric = torch.where(is_right, right, (1 - right) / (classes - 1))
    return normalise(counts + _PRIOR_ROWS_PER_CELL * classes * symmetric)


def _fit_inverse_temperature(logits: Tensor, likelihood: Tensor) -> float:
    fits = [
        ((each * logits).softmax(dim=1) * likelihood).sum(dim=1).log().mean()
        for each in _INVERSE_TEMPERATURES
    ]
    return _INVERSE_TEMPERATURES[int(torch.stack(fits).argmax())]
