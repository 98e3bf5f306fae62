"""Correct the posterior of every row from a person's answers on a few.

The correction is a Bayesian logistic regression for the truth, with the unchecked posterior's
logits as its offset:

    logits = offset + a * offset + b * evidence + c * claimed + d * (not claimed)
             + (a weight for each of any opinions, and for the labeller's confidence)
             + (a weight for each view's predictions, which `correction` supplies)
             + (weights for how often a class is given, and how alike it is to the given one)
             + (an effect of each given class on each true class)
             + (a Gaussian process over the row's position, for each true class)

The first line recalibrates. The others learn mistakes that were made consistently, which the
unchecked posterior cannot see. All coefficients have normal priors around 0, and the fit is the
posterior mode.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.optimize import minimize

from lnltk.posterior.checks.inputs import ClassTraits, NystroemKernel, UncheckedPosterior
from lnltk.posterior.checks.outcomes import Outcome

# The priors' standard deviations, in log odds.
SLOPE_SD = 0.75  # of a and b
ANNOTATION_SD = 2.0  # of c and d
CLASS_PAIR_SD = 0.7
POSITION_SD = 4.0

# Many people mark only the labels that they change. If they kept less than this share of the rows
# that they chose themselves, those rows are taken to be selected for being wrong.
MIN_KEPT_SHARE = 0.2

# To bound the time.
MAX_ANSWERS = 1500
MAX_LANDMARKS = 256  # answered rows, on which the Gaussian process is approximated (Nyström)

_FLAT_PRIOR_SD = 30.0
_BLOCK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Answers:
    """A person's answers on n distinct rows."""

    rows: np.ndarray  # (n,)
    allowed: np.ndarray  # (n, K) bool; or each answer's likelihood, if it may be a slip
    is_drawn: np.ndarray  # (n,) otherwise the person chose the row

    def take(self, index: np.ndarray) -> Self:
        return type(self)(self.rows[index], self.allowed[index], self.is_drawn[index])


@dataclass(frozen=True, eq=False)
class Design:
    """The regression's inputs for n rows.

    Each is scaled by its prior's standard deviation, so every coefficient has a standard normal
    prior. The coefficients are one vector: the H shared ones, and then a (D, K) matrix.
    """

    offset: np.ndarray  # (n, K)
    shared: np.ndarray  # (H, n, K) inputs with one coefficient for all classes
    per_class: np.ndarray  # (n, D) inputs with a coefficient for each class

    @property
    def coefficient_count(self) -> int:
        return len(self.shared) + self.per_class.shape[1] * self.offset.shape[1]

    def extended(self, shared: np.ndarray) -> Self:
        return replace(self, shared=np.concatenate([self.shared, shared]))

    def take(self, index: np.ndarray) -> Self:
        shared = np.ascontiguousarray(self.shared[:, index])
        return type(self)(self.offset[index], shared, self.per_class[index])

    def logits(self, coefficients: np.ndarray) -> np.ndarray:
        shared, per_class = coefficients[: len(self.shared)], coefficients[len(self.shared) :]
        matrix = per_class.reshape(-1, self.offset.shape[1])
        return self.offset + np.tensordot(shared, self.shared, 1) + self.per_class @ matrix


def loss_and_gradient(
    design: Design, outcome: Outcome, answers: np.ndarray, coefficients: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative log posterior.

    Its gradient is that of any logistic regression: the inputs times the residuals. It is written
    out because autograd would make the review page load torch.
    """
    probs = outcome.to_probs(design.logits(coefficients))
    loss = coefficients @ coefficients / 2 - outcome.log_likelihood(probs, answers).sum()
    residuals = probs - outcome.conditioned(probs, answers)
    by_shared = np.tensordot(design.shared, residuals, 2)
    by_class = design.per_class.T @ residuals
    return float(loss), coefficients + np.concatenate([by_shared, by_class.ravel()])


class Recalibration:
    """Fits the correction to these answers, or to a part of them."""

    def __init__(
        self, unchecked: UncheckedPosterior, answers: Answers, rng: np.random.Generator
    ) -> None:
        self._unchecked = unchecked
        # The answers are shuffled. If there are too many, the drawn ones are kept first.
        order = rng.permutation(len(answers.rows))
        order = order[np.argsort(~answers.is_drawn[order], kind="stable")]
        self.answers = answers.take(order[:MAX_ANSWERS])

        chosen = answers.take(~answers.is_drawn)
        is_kept = ~unchecked.outcome.is_wrong(unchecked.claimed[chosen.rows], chosen.allowed > 0)
        self.is_selected = ~self.answers.is_drawn & (is_kept.sum() < MIN_KEPT_SHARE * len(is_kept))

        self._given_classes = np.flatnonzero(unchecked.claimed[self.answers.rows].any(0))
        self._kernel = NystroemKernel(unchecked, self.answers.rows[:MAX_LANDMARKS])
        self._classes = ClassTraits(unchecked)
        self._of_answers = self._design(self.answers.rows, self.is_selected, np.float64)

    def fit(self, is_used: np.ndarray, inputs: np.ndarray, is_local: bool = True) -> np.ndarray:
        """The most probable coefficients, given those of `self.answers` that are used.

        `inputs` (H, n, K) are further ones for all of the answers. Unless `is_local`, the Gaussian
        process is left out.
        """
        answers = self.answers.take(is_used)
        design = self._of_answers.extended(inputs * ~self.is_selected[:, None]).take(is_used)
        count = design.coefficient_count
        if not is_local:
            design = replace(design, per_class=design.per_class[:, : len(self._given_classes)])
        best = minimize(
            partial(loss_and_gradient, design, self._unchecked.outcome, answers.allowed),
            np.zeros(design.coefficient_count),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": 80, "ftol": 1e-6},
        )
        return np.pad(best.x, (0, count - len(best.x))).astype(np.float32)

    def predict(
        self, fits: list[np.ndarray], rows: np.ndarray, inputs: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """(len(fits), len(rows), K) the rows' probabilities under each fit."""
        design = self.design(rows).extended(inputs(rows))
        return np.stack([self._unchecked.outcome.to_probs(design.logits(each)) for each in fits])

    def blocks(self) -> list[np.ndarray]:
        """All the rows, in runs that are short enough to predict at once."""
        row_count, class_count = self._unchecked.probs.shape
        cells = row_count * (class_count + MAX_LANDMARKS)
        return np.array_split(np.arange(row_count), cells // _BLOCK_CELLS + 1)

    def design(self, rows: np.ndarray) -> Design:
        """For predicting these rows."""
        return self._design(rows, np.zeros(len(rows), bool), np.float32)

    def _design(self, rows: np.ndarray, is_selected: np.ndarray, dtype: type) -> Design:
        unchecked, outcome = self._unchecked, self._unchecked.outcome
        offset = outcome.to_logits(unchecked.probs[rows].astype(dtype))
        evidence = outcome.to_logits(np.exp(unchecked.evidence[rows].astype(dtype)))
        claimed: np.ndarray = unchecked.claimed[rows].astype(dtype)
        sides = np.stack([claimed, 1 - claimed])
        # Rows selected for being wrong cannot show how often labels are wrong, only where.
        # They have no say in the slopes, and get their own intercepts, as in a case-control study.
        shared = [
            SLOPE_SD * np.stack([offset, evidence]) * ~is_selected[:, None],
            self._classes.inputs(claimed) * ~is_selected[:, None],
            ANNOTATION_SD * sides,
            _FLAT_PRIOR_SD * sides * is_selected[:, None],
        ]
        if unchecked.opinions:
            shared.append(np.stack(unchecked.opinions.inputs(rows, claimed)))
        given = claimed[:, self._given_classes] / claimed.sum(1, keepdims=True).clip(min=1)
        nearness = self._kernel.features(rows)
        per_class = np.hstack([CLASS_PAIR_SD * given, POSITION_SD * nearness])
        return Design(offset, np.concatenate(shared), per_class)
