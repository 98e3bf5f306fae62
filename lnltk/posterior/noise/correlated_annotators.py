"""Weights for votes that are not independent.

Dawid and Skene's model multiplies the votes' likelihoods, so it counts a copied vote twice. That
happens when an annotator votes again on a row, or when several share a spreadsheet, a script or a
model's suggestions. Each vote's log likelihood is therefore divided by the number of votes on its
row that come from the same annotator or from a correlated one.
"""

import numpy as np

from lnltk.posterior.noise.vote_table import Votes

# Two people are correlated if they disagree less than this share of what independent ones would.
# Easy rows make everyone agree more than independence implies, so the bar has to be low.
MAX_DISAGREEMENT_RATIO = 0.35
# The annotators' agreement must also be likelier by so many nats if some of them are correlated.
LEAST_EVIDENCE = 4.5
# Two people need no such evidence if they disagree less than this share of what chance would give.
DUPLICATE_RATIO = 0.01
# Two labelling rules are versions of one if the Jaccard distance of their rows is under this.
MAX_RULE_DISTANCE = 0.15

_PRIOR_SKILL, _SKILL_ITERATIONS = 0.7, 20


def vote_weights(votes: Votes, is_rule: np.ndarray) -> np.ndarray:
    """(M,) from 0 to 1. `is_rule` (A,) marks the annotators that are labelling rules."""
    rows, annotators, count = votes.rows, votes.annotators, votes.annotator_count
    if len(np.unique(rows)) == len(rows):
        return np.ones(len(rows))
    from scipy.sparse import csr_array, eye_array

    # For each pair of annotators with a row in common: how many such rows, and how many agree.
    ones = np.ones(len(rows))
    row_classes = np.unique(rows * (votes.classes.max() + 1) + votes.classes, return_inverse=True)[
        1
    ]
    voted_on = csr_array((ones, (rows, annotators)), (rows.max() + 1, count))
    voted_for = csr_array((ones, (row_classes, annotators)), (row_classes.max() + 1, count))
    pairs = (voted_on.T @ voted_on).tocoo()
    first, second, compared = pairs.row, pairs.col, pairs.data
    agreed = (voted_for.T @ voted_for).tocsr()[first, second]

    correlation = np.zeros(len(first))
    people = (first != second) & ~is_rule[first] & ~is_rule[second]
    correlation[people] = _agree_too_often(
        votes, first[people], second[people], compared[people], agreed[people]
    )
    # Rules for one class never disagree. They differ only in the rows that they fire on.
    rules = (first != second) & is_rule[first] & is_rule[second]
    totals = np.bincount(annotators)
    distance = 1 - agreed / (totals[first] + totals[second] - compared).clip(min=1)
    correlation[rules] = (1 - distance[rules] / MAX_RULE_DISTANCE).clip(0, 1)

    correlated = csr_array((correlation, (first, second)), (count, count)) + eye_array(count)
    correlated.eliminate_zeros()
    return np.where(votes.is_anonymous, 1, 1 / (voted_on @ correlated)[rows, annotators])


def _agree_too_often(
    votes: Votes, first: np.ndarray, second: np.ndarray, compared: np.ndarray, agreed: np.ndarray
) -> np.ndarray:
    """For each pair of people, whether they disagree far less than their skills explain.

    Two experts also agree. For independent annotators, Cohen's kappa is the product of their
    skills, so each one's skill is fitted by least squares to their kappas with everyone else.
    """
    disagreed = compared - agreed
    # An upper bound, two standard errors up, so that a short run of agreement does not count.
    disagreement = (np.sqrt(disagreed) + 1) ** 2 / compared
    is_suspect = disagreement < disagreed.sum() / max(compared.sum(), 1) / 2
    chance_disagreement = 1 - np.square(votes.class_priors()).sum() + 1e-9
    kappas = 1 - disagreed / compared / chance_disagreement

    # The suspect pairs are left out of the fit, where they would pass for experts.
    count = votes.annotator_count
    skills, misfit = _fit_skills(first, second, kappas, compared * ~is_suspect, count)
    if_independent = chance_disagreement * (1 - skills[first] * skills[second])
    is_correlated = is_suspect & (disagreement < MAX_DISAGREEMENT_RATIO * if_independent)
    # Beside one other person, or people who guess, experts look just like copies of a poor
    # annotator, and the prior alone has set those skills. They are experts unless that fits worse.
    if _fit_skills(first, second, kappas, compared, count)[1] < misfit + LEAST_EVIDENCE:
        is_correlated &= 1 - kappas < DUPLICATE_RATIO
    return is_correlated


def _fit_skills(
    first: np.ndarray, second: np.ndarray, kappas: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, float]:
    """The (A,) skills whose products best match the pairs' kappas, and the misfit in nats.

    `weights` are the pairs' numbers of rows, which are about the inverse variances of their kappas.
    """
    skills = np.full(count, _PRIOR_SKILL)
    for _ in range(_SKILL_ITERATIONS):
        partners = weights * skills[second]
        products = np.bincount(first, partners * kappas, count) + _PRIOR_SKILL
        squares = np.bincount(first, partners * skills[second], count) + 1
        skills = (skills + (products / squares).clip(0, 1)) / 2
    # Half of the squared errors, of which each is listed twice.
    return skills, float(weights @ (kappas - skills[first] * skills[second]) ** 2) / 4
