"""The figures of one case under one seed, all in percent."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from sklearn.metrics import average_precision_score

import lnltk
from benchmarks.common import f1
from benchmarks.reviewing import BATCH, review, with_other_draws
from benchmarks.runs import scored
from benchmarks.scorecard.cases import Case
from lnltk.artifacts import UNKNOWN, Mask

Figures = dict[str, float]
REVIEWS = 5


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
    result = lnltk.audit(case.dataset, seed=seed, batch=BATCH)
    starts = (with_other_draws(result, seed * REVIEWS + each) for each in range(REVIEWS))
    return mean(_after_checks(case, review(each, case.true_class)[-1]) for each in starts)


def _after_checks(case: Case, result: lnltk.Audit) -> Figures:
    opinion = Opinion(np.nan_to_num(result.p_wrong), result.flagged, result.probs.argmax(1))
    figures = score_classes(case, opinion)
    rate, wrong = result.noise_rate, figures["wrong"]
    return figures | {
        "rate's error": abs(100 * rate.estimate - wrong),
        "interval's width": 100 * (rate.high - rate.low),
        "covered": 100.0 * (100 * rate.low - 1e-6 <= wrong <= 100 * rate.high + 1e-6),
    }
