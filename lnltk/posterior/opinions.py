"""Other labellers' opinions and the labeller's own confidence, as evidence about each true class.

Neither is a feature, since the model must work on rows that have neither. They update the posterior
by Bayes' rule. Without checks, their weight comes from how well they agree with the rest of the
data, so a useless one has none. Checks then correct that weight, and may reverse its sign.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from lnltk.artifacts.annotation import UNKNOWN

LEAST_Z = 3.0  # standard errors from chance, for an opinion to count at all
MAX_KAPPA = 0.95  # no opinion is taken to be infallible
# The posterior cannot see consistent mistakes, so however sure it is, this much is left to dispute.
UNSEEN_ERRORS = 0.003
# The standard deviations, in log odds, of the priors on the weights that checks add.
OPINION_SD, MEAN_OPINION_SD, CONFIDENCE_SD = 1.0, 2.0, 0.5


@dataclass(frozen=True, eq=False)
class Opinions:
    """About N rows. A gap says nothing."""

    answers: np.ndarray  # (N, M) each opinion's class, or UNKNOWN
    confidence: np.ndarray | None  # (N,) its rank among rows of the same label, standardised

    @classmethod
    def of(
        cls,
        answers: np.ndarray | None,
        confidence: np.ndarray | None,
        rows: np.ndarray,
        claimed: np.ndarray,
        checked: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Self | None:
        """`rows` picks N of a dataset's rows, and `claimed` (N, K) has their labels.

        `checked` has the places of n rows, and the (n, K) answers that a person gave on them.
        """
        answers = np.empty((len(rows), 0), int) if answers is None else answers[rows]
        answers = answers[:, [not _is_useless(each, claimed, checked) for each in answers.T]]
        if not answers.size and confidence is None:
            return None
        return cls(
            answers, None if confidence is None else _standardised_ranks(confidence[rows], claimed)
        )

    def updated(self, probs: np.ndarray, claimed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """(N, K) from the posterior, and from `predicted` (N,), which used no row's own label."""
        log_ratios = np.zeros(probs.shape)
        for answers in self.answers.T:
            rows = np.flatnonzero(answers != UNKNOWN)
            ratios = _log_likelihood_ratios(probs[rows], answers[rows])[answers[rows]]
            # Labellers make the same mistakes, so M of them are worth fewer independent ones.
            log_ratios[rows, answers[rows]] += ratios / np.sqrt(self.answers.shape[1])
        if self.confidence is not None:
            is_predicted = claimed[np.arange(len(claimed)), predicted]
            slope = _logistic_slope(self.confidence, is_predicted)
            log_ratios += slope * self.confidence[:, None] * claimed
        weighted = (probs + UNSEEN_ERRORS / probs.shape[1]) * np.exp(log_ratios)
        return (weighted / weighted.sum(1, keepdims=True)).astype(probs.dtype)

    def inputs(self, rows: np.ndarray, claimed: np.ndarray) -> list[np.ndarray]:
        """(n, K) inputs for the regression on checks, scaled by their priors' deviations.

        Each opinion has a weight of its own, and all share one more.
        """
        named = (self.answers[rows].T[..., None] == np.arange(claimed.shape[1])).astype(
            claimed.dtype
        )
        terms = [*(OPINION_SD * named), MEAN_OPINION_SD * named.mean(0)] if len(named) else []
        if self.confidence is not None:
            terms.append(CONFIDENCE_SD * self.confidence[rows, None] * claimed)
        return terms


def _is_useless(
    answers: np.ndarray, claimed: np.ndarray, checked: tuple[np.ndarray, np.ndarray] | None
) -> bool:
    """Whether it agrees with the labels, and with any checks, just as often as chance would.

    A weight that is fitted to such an opinion is only noise. One that was asked about a few suspect
    rows may disagree with their labels for good reason, so it stays.
    """
    if np.mean(answers != UNKNOWN) < 0.5 or _differs_from_chance(answers, claimed):
        return False
    return checked is None or not _differs_from_chance(answers[checked[0]], checked[1])


def _differs_from_chance(answers: np.ndarray, others: np.ndarray) -> bool:
    """A two-sided test of how often the answers are among the classes in `others` (n, K)."""
    others, answers = others[answers != UNKNOWN], answers[answers != UNKNOWN]
    if not len(answers):
        return False
    chances = others.mean(0)[answers]
    excess = others[np.arange(len(answers)), answers].sum() - chances.sum()
    return bool(abs(excess) > LEAST_Z * np.sqrt(chances @ (1 - chances)) + 0.5)


def _log_likelihood_ratios(probs: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """(K,) how much an answer says for the class that it names, against any other.

    The labeller knows the class with probability kappa, and otherwise guesses from its own usual
    answers. That kappa is Cohen's, between the answers and the posterior.
    """
    rows, class_count = probs.shape
    usual = (np.bincount(answers, minlength=class_count) + 1) / (rows + class_count)
    agreement = probs[np.arange(rows), answers].sum() / max(rows, 1)
    chance = probs.sum(0) @ usual / max(rows, 1)
    kappa = np.clip((agreement - chance) / (1 - chance + 1e-9), 0, MAX_KAPPA)
    return np.log1p(kappa / ((1 - kappa) * usual))


def _standardised_ranks(confidence: np.ndarray, claimed: np.ndarray) -> np.ndarray:
    """Ranks suit any rising scale, and a labeller is surer of some classes than of others."""
    labels = np.where(np.isnan(confidence) | ~claimed.any(1), UNKNOWN, claimed.argmax(1))
    from scipy.stats import rankdata  # slow to import

    scores = np.zeros(len(labels), np.float32)
    for label in np.unique(labels[labels != UNKNOWN]):
        rows = np.flatnonzero(labels == label)
        scores[rows] = np.sqrt(12) * ((rankdata(confidence[rows]) - 0.5) / len(rows) - 0.5)
    return scores


def _logistic_slope(scores: np.ndarray, outcomes: np.ndarray) -> float:
    """At least 0, and with a standard normal prior."""
    signs = 2.0 * outcomes - 1

    def loss(line: np.ndarray) -> float:
        return float(line[1] ** 2 / 2 - log_expit(signs * (line[0] + line[1] * scores)).sum())

    return float(minimize(loss, np.zeros(2), bounds=[(-20, 20), (0, None)]).x[1])
