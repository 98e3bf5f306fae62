"""The figures of one case under one seed, all in percent."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.common import f1
from benchmarks.runs import scored
from benchmarks.scorecard.cases import Case
from lnltk.artifacts import UNKNOWN, Mask
from lnltk.posterior.checks.inputs import UncheckedPosterior
from lnltk.posterior.checks.learning import Checks, learn
from lnltk.posterior.checks.outcomes import OneClass
from lnltk.posterior.checks.sampling import draw
from lnltk.posterior.ruling import claims, unjudged

Figures = dict[str, float]
REVIEWS, BATCHES, BATCH_ROWS = 5, 4, 25


@dataclass(frozen=True, eq=False)
class Opinion:
    """What a tool says about each row."""

    p_wrong: np.ndarray
    flagged: np.ndarray
    suggested: np.ndarray  # (N,) classes, or (N, K) bool for tags

    @classmethod
    def of(cls, mask: Mask) -> Self:
        return cls(mask.scores[0], ~mask.reliable[0], mask.predictions[0])


def mean(rows: Iterable[Figures]) -> Figures:
    """Each figure's mean over the rows that have it."""
    rows = list(rows)
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: float(np.mean([row[key] for row in rows if key in row])) for key in keys}


def score(opinion: Opinion, is_wrong: np.ndarray, is_suggestion_right: np.ndarray) -> Figures:
    """`right` is the share of right labels once every flag is accepted, and `gain` its rise."""
    figures = {
        "wrong": 100 * is_wrong.mean(),
        "p_wrong": 100 * opinion.p_wrong.mean(),
        "flagged": 100 * opinion.flagged.mean(),
    }
    if not is_wrong.any():
        return figures
    right = 100 * np.where(opinion.flagged, is_suggestion_right, ~is_wrong).mean()
    return figures | {
        "right": right,
        "gain": right - 100 * (~is_wrong).mean(),
        "AP": 100 * average_precision_score(is_wrong, opinion.p_wrong),
        "F1": f1(opinion.flagged, is_wrong),
    }


def score_classes(case: Case, opinion: Opinion) -> Figures:
    """Only the annotated rows whose true class is known count."""
    annotation = case.dataset.train_annotation
    rows = (case.truth != UNKNOWN) & annotation.matrix().any(axis=1)
    known = Opinion(opinion.p_wrong[rows], opinion.flagged[rows], opinion.suggested[rows])
    return score(known, ~annotation.agrees(case.truth)[rows], known.suggested == case.truth[rows])


def score_tags(case: Case, opinion: Opinion) -> Figures:
    is_wrong = ((case.dataset.annotation.matrix() > 0) != case.truth).any(axis=1)
    return score(opinion, is_wrong, (opinion.suggested == case.truth).all(axis=1))


def labels(case: Case, seed: int) -> Figures:
    return score_classes(case, Opinion.of(case.mask(seed)))


def labels_and_model(case: Case, seed: int) -> Figures:
    """Also the test accuracy of the model that an audit would train."""
    with tempfile.TemporaryDirectory() as folder:
        case.mask(seed).save(mask := Path(folder, "mask.h5"))
        metrics = scored(case.dataset, method="posterior", mask=mask, seed=seed)
    return labels(case, seed) | {"test accuracy": 100 * metrics["test_accuracy"]}


def confirmed_errors(case: Case, seed: int) -> Figures:
    """Without the errors' true classes, there is no gain to measure."""
    return {key: each for key, each in labels(case, seed).items() if key not in ("right", "gain")}


def candidates(case: Case, seed: int) -> Figures:
    """`right` is the share of rows whose likeliest class is the true one."""
    opinion = Opinion.of(case.mask(seed))
    return score_classes(case, opinion) | {"right": 100 * (opinion.suggested == case.truth).mean()}


def tags(case: Case, seed: int) -> Figures:
    mask = case.mask(seed)
    return score_tags(case, Opinion(mask.scores[0], ~mask.reliable[0], mask.details.probs > 0.5))


def checks(case: Case, seed: int) -> Figures:
    """The figures depend much on which rows are drawn, so they are a mean of several reviews."""
    return mean(_review(case, seed, np.random.default_rng([seed, each])) for each in range(REVIEWS))


def _review(case: Case, seed: int, rng: np.random.Generator) -> Figures:
    """Draw four batches of rows, answer them from the truth, and learn from each in turn."""
    mask, truth = case.mask(seed), case.truth
    details, claimed = mask.details, claims(case.dataset.train_annotation)
    unchecked = UncheckedPosterior(
        details.probs, details.evidence, claimed, details.positions, OneClass(), None, details.views
    )
    is_judged = ~unjudged(claimed, details.too_few) & ~details.is_off_topic
    is_judged = is_judged[:, None] & details.trustworthy
    probs, rows, weights = details.probs, np.empty(0, int), np.empty(0)
    for _ in range(BATCHES):
        is_open = ~np.isin(np.arange(len(truth)), rows)
        found_wrong = claimed[rows].argmax(1) != truth[rows]
        new_rows, new_weights = draw(OneClass().doubt(probs), is_open, BATCH_ROWS, rng, found_wrong)
        rows, weights = np.r_[rows, new_rows], np.r_[weights, new_weights]
        answers = truth[rows, None] == np.arange(claimed.shape[1])
        made = Checks(rows, answers, np.zeros(len(rows), bool), 1 + np.arange(len(rows)), weights)
        learnt = learn(unchecked, made, is_judged, claimed.any(axis=1), seed)
        probs = learnt.probs
    figures = score_classes(case, Opinion(**vars(learnt.ruling)))
    rate, wrong = learnt.measured.noise_rate, figures["wrong"]
    return figures | {
        "rate's error": abs(100 * rate.estimate - wrong),
        "interval's width": 100 * (rate.high - rate.low),
        "covered": 100.0 * (100 * rate.low - 1e-6 <= wrong <= 100 * rate.high + 1e-6),
    }
