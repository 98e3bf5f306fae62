"""The model's accuracy on new rows like the labelled ones, from drawn checks.

A prediction is treated as one more label, so the noise rate's estimator counts the wrong ones.
"""

from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import binomtest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lnltk.artifacts import Dataset
from lnltk.auditing.findings.checks import answered_rows
from lnltk.auditing.model.cross_fitting import CrossFit
from lnltk.posterior.checks.estimates import Interval, Sample, wrong_rows
from lnltk.posterior.checks.measuring import MIN_DRAWS
from lnltk.posterior.checks.strata import is_unmeasured
from lnltk.posterior.ruling import claims
from lnltk.seeds import generator

_RIDGE_ROWS, _RIDGE_PENALTY = 4000, 0.3  # the penalty is for each row
_BLOCK_ROWS = 2**14
# The estimator takes the predictions as fixed, but each fold's model depends on the other folds'
# answers, and differs a little from the real model. This is an allowance for both.
_WIDER = 1.1


@dataclass(frozen=True, eq=False)
class ModelAccuracy:
    overall: Interval
    by_class: dict[str, Interval]  # among the rows that truly have the class
    expected: float = 0.0  # by the posterior, of a ridge regression that learnt it; 0 if unknown

    @classmethod
    def of(cls, fit: CrossFit, logits: np.ndarray, is_measured: np.ndarray | bool = True) -> Self:
        """`logits` (n, K) are cross-fitted, for the checks.

        Only the draws in `is_measured` (n,), which must be the earliest, stand for other rows.
        """
        dataset, checks, outcome = fit.unchecked.rows.dataset, fit.checks, fit.outcome
        answered = answered_rows(dataset, fit.state, fit.unchecked.rows.source.names)
        wrong = np.where(checks.is_passed, np.nan, fit.is_wrong(logits))
        strata = np.zeros(len(fit.folds), int) if checks.strata is None else checks.strata
        sample = Sample(
            checks.rows, checks.turns, checks.weights, wrong, checks.dropped, strata[checks.rows]
        )
        sample = _earliest(sample, np.broadcast_to(is_measured, len(wrong)))
        drawn = sample.rows[(sample.weights > 0) & ~np.isnan(sample.wrong)]
        is_counted = answered.is_counted & ~is_unmeasured(strata, drawn)

        # In a corrected copy the checked rows' labels are their answers. A guess from those labels
        # would be better on the sample than elsewhere, and that would bias the estimate.
        is_corrected = (answered.claimed != claims(dataset.train_annotation)).any()
        guess = np.zeros(len(fit.folds)) if is_corrected else _guessed_errors(fit)
        overall = _share_right(sample, _tuned(guess, sample), is_counted, True)

        believed = outcome.likeliest(next(iter(fit.posteriors.values())))
        believed[checks.rows[~checks.is_passed]] = checks.allowed[~checks.is_passed]
        constant = np.full(len(guess), 1 - overall.estimate)
        by_class = {
            dataset.classes[each]: _share_right(
                sample, constant, believed[:, each] & is_counted, False
            )
            for each in np.flatnonzero(believed[drawn].sum(0) >= MIN_DRAWS)
        }
        expected = 0.0 if is_corrected or not is_counted.any() else 1 - guess[is_counted].mean()
        return cls(overall, by_class, float(expected))


def _earliest(sample: Sample, is_measured: np.ndarray) -> Sample:
    """The sample as it was before the first draw that is not measured."""
    end = sample.turns[(sample.weights > 0) & ~is_measured].min(initial=np.iinfo(np.int64).max)
    is_kept = (sample.turns < end) | ((sample.turns == end) & (sample.weights == 0))
    is_early = sample.dropped.turns < end
    dropped = {name: each[is_early] for name, each in vars(sample.dropped).items()}
    rows = {name: getattr(sample, name)[is_kept] for name in vars(sample) if name != "dropped"}
    return replace(sample, **rows, dropped=replace(sample.dropped, **dropped))


def _guessed_errors(fit: CrossFit) -> np.ndarray:
    """(N,) a guess of how likely a model is to get each row wrong, had it not learnt the row.

    Ridge regression stands in for the model, since it is cheap to cross-validate on every row, and
    the posterior says how likely its prediction is. The guess only narrows the interval.
    """
    embedded: Dataset = fit.unchecked.embedded
    inputs, outcome = embedded.inputs(embedded.train_rows), fit.outcome
    order = generator(fit.seed, "ridge rows").permutation(len(fit.folds))
    guess = np.zeros(len(order))
    for fold in np.unique(fit.folds).tolist():
        probs = fit.posteriors.get(fold, next(iter(fit.posteriors.values())))
        own, others = np.flatnonzero(fit.folds == fold), order[fit.folds[order] != fold]
        if not len(others := np.sort(others[:_RIDGE_ROWS])):
            continue
        ridge = make_pipeline(StandardScaler(), Ridge(_RIDGE_PENALTY * len(others)))
        ridge.fit(inputs.read(others), probs[others])
        for rows in np.array_split(own, len(own) // _BLOCK_ROWS + 1):
            predicted = outcome.likeliest(ridge.predict(inputs.read(rows)).reshape(len(rows), -1))
            guess[rows] = -np.expm1(outcome.log_likelihood(probs[rows], predicted))
    return guess.clip(0, 1)


def _tuned(guess: np.ndarray, sample: Sample) -> np.ndarray:
    """The guess, shrunk to the mean as far as the draws show it to be uninformative."""
    is_answer = (sample.weights > 0) & ~np.isnan(sample.wrong)
    guessed, wrong = guess[sample.rows[is_answer]], sample.wrong[is_answer]
    weights = sample.weights[is_answer]
    # The estimate's variance is a sum over the draws with these weights squared.
    covariance = np.cov(guessed, wrong, aweights=np.square(weights), bias=True)
    slope = np.clip(covariance[0, 1] / max(covariance[0, 0], 1e-9), 0, 1)
    return slope * guess + (1 - slope) * np.average(wrong, weights=weights)


def _share_right(
    sample: Sample, p_wrong: np.ndarray, is_included: np.ndarray, with_dropped: bool
) -> Interval:
    total = max(int(is_included.sum()), 1)
    known = np.nansum(sample.wrong[is_included[sample.rows]])
    unknown = np.array(astuple(wrong_rows(sample, p_wrong, is_included, with_dropped)))
    right, high, low = (1 - (known + unknown) / total).clip(0, 1).tolist()
    # The rows are themselves a sample of those that the model will meet, so even a check of every
    # row leaves Wilson's interval. The two independent errors add in squares.
    wilson = binomtest(round(right * total), total).proportion_ci(method="wilson")
    return Interval(
        right,
        max(right - _WIDER * float(np.hypot(right - low, right - wilson.low)), 0.0),
        min(right + _WIDER * float(np.hypot(high - right, wilson.high - right)), 1.0),
    )
