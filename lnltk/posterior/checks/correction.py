"""The posterior after a person's answers: recalibrated and, on an embedding, self-trained.

A few answers show how the labeller errs, which corrects many other labels a little. Predictors that
are fitted to those corrected labels are better than before, and so correct more.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from lnltk.posterior.checks.inputs import UncheckedPosterior
from lnltk.posterior.checks.recalibration import Answers, Recalibration
from lnltk.posterior.checks.refitting import Refit, ViewRidges

ROUNDS = 2  # of self-training
# The priors' standard deviations of each view's weight, before and after it is fitted again.
VIEW_SD, REFITTED_VIEW_SD = 0.5, 1.0
# Self-training takes a sample of large data, and is left out if that has few rows of each class.
MOST_ROWS, MOST_CELLS, LEAST_ROWS_PER_CLASS = 5000, 2**19, 10

_FOLDS = 4
_LOG_PRIORS = np.log([0.5, 0.1, 0.4])  # of no correction, one without local effects, and one with

Inputs = Callable[[np.ndarray], np.ndarray]  # from n rows to (H, n, K) inputs for the regression


@dataclass(frozen=True, eq=False)
class Corrected:
    """(N, K) each, and not yet conditioned on a row's own answer."""

    probs: np.ndarray  # from all the answers
    cross_fitted: np.ndarray  # from all but those of each row's own fold
    before_recent: np.ndarray  # from all but the recent ones


def correct(
    unchecked: UncheckedPosterior, answers: Answers, recent: np.ndarray, seed: int
) -> Corrected:
    """Each result averages the unchecked posterior and corrections with and without local effects.

    They are weighted by how well they predict held-out answers. A part that predicts them no better
    has only fitted noise.
    """
    rng, outcome = np.random.default_rng(seed), unchecked.outcome
    model = Recalibration(unchecked, answers, rng)
    rows, allowed = model.answers.rows, model.answers.allowed
    folds = np.arange(len(rows)) % _FOLDS
    inputs = _view_inputs(unchecked, model, folds, rng)
    own = inputs(rows)

    def fits(is_used: np.ndarray) -> list[np.ndarray]:
        return [model.fit(is_used, own, is_local) for is_local in (False, True)]

    held_out = np.stack([outcome.to_probs(outcome.to_logits(unchecked.probs[rows]))] * 3)
    for fold in np.unique(folds):
        is_own = folds == fold
        held_out[1:, is_own] = model.predict(fits(~is_own), rows[is_own], inputs)
    scores = [outcome.log_likelihood(each, allowed)[~model.is_selected].sum() for each in held_out]
    weights = softmax(np.array(scores, np.float64) + _LOG_PRIORS).astype(np.float32)
    held_out[0] = unchecked.probs[rows]

    both = fits(folds >= 0), fits(~np.isin(rows, recent))
    probs, before_recent = (weights[0] * unchecked.probs for _ in both)
    for block in model.blocks():
        predicted = model.predict([*both[0], *both[1]], block, inputs)
        probs[block] += np.tensordot(weights[1:], predicted[:2], 1)
        before_recent[block] += np.tensordot(weights[1:], predicted[2:], 1)
    cross_fitted = probs.copy()
    cross_fitted[rows] = np.tensordot(weights, held_out, 1)
    return Corrected(probs, cross_fitted, before_recent)


def _view_inputs(
    unchecked: UncheckedPosterior, model: Recalibration, folds: np.ndarray, rng: np.random.Generator
) -> Inputs:
    """Each view's predictions, from the unchecked posterior and after self-training.

    An answer moves the targets of the rows like it, and through them its own row's prediction. So
    each fold is self-trained without its answers, or the predictions would look too good.
    """
    (row_count, class_count), answers = unchecked.probs.shape, model.answers
    count = min(row_count, MOST_ROWS, MOST_CELLS // class_count)
    if not unchecked.views or count < LEAST_ROWS_PER_CLASS * class_count:
        return lambda rows: np.empty((0, len(rows), class_count), np.float32)
    sample = np.union1d(rng.permutation(row_count)[:count], answers.rows)
    ridges, answered = ViewRidges(unchecked.views, sample), np.searchsorted(sample, answers.rows)
    first = ridges.fit(unchecked.probs[sample])
    design, before = model.design(sample), VIEW_SD * ridges.log_probs(first, sample)

    def self_trained(is_used: np.ndarray) -> Refit:
        inputs, known = before, answered[is_used]
        for finished in range(1, ROUNDS + 1):
            coefficients = model.fit(is_used, inputs[:, answered])
            targets = unchecked.outcome.to_probs(design.extended(inputs).logits(coefficients))
            targets[known] = unchecked.outcome.conditioned(targets[known], answers.allowed[is_used])
            fit = ridges.fit(targets)
            if finished < ROUNDS:
                inputs = np.concatenate([before, REFITTED_VIEW_SD * ridges.log_probs(fit, sample)])
        return fit

    by_fold = [self_trained(folds != fold) for fold in np.unique(folds)]
    last = Refit.mean(by_fold)
    for fold, fit in enumerate(by_fold):
        last.held_out[:, answered[folds == fold]] = fit.held_out[:, answered[folds == fold]]
    return lambda rows: np.concatenate(
        [VIEW_SD * ridges.log_probs(first, rows), REFITTED_VIEW_SD * ridges.log_probs(last, rows)]
    )
