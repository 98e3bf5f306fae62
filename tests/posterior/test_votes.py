import numpy as np
import pytest

from lnltk.artifacts import Annotation
from lnltk.artifacts.inputs import RowInputs
from lnltk.posterior.noise.correlated_annotators import vote_weights
from lnltk.posterior.noise.vote_table import Votes
from lnltk.posterior.pipeline import estimate
from tests.data import blobs
from tests.posterior.estimates import CPU, posterior

TRUTH = np.arange(900) % 3


def cast(*skills, seed=0):
    rng, shape = np.random.default_rng(seed), (len(TRUTH), len(skills))
    return (TRUTH[:, None] + (rng.random(shape) > skills) * rng.integers(1, 3, shape)) % 3


def accuracy(votes):
    return (posterior({"votes_train": votes}).suggested.numpy() == TRUTH).mean()


def majority(votes):
    return (Annotation.from_votes(votes, 3).labels() == TRUTH).mean()


def test_annotators_are_ranked_and_the_votes_outdone():
    arrays, rng = blobs((150,) * 3, gap=2.5), np.random.default_rng(0)
    truth, skills = arrays.pop("y_train"), np.array([0.95, 0.7, 0.4])
    slips = (rng.random((450, 3)) > skills) * rng.integers(1, 3, (450, 3))
    found = posterior(arrays | {"votes_train": (truth[:, None] + slips) % 3})
    np.testing.assert_allclose(found.annotator_quality, skills, atol=0.06)
    assert (found.suggested.numpy() == truth).mean() > 0.96


def test_votes_alone_show_each_annotator_s_quality():
    skills = [0.5, 0.55, 0.6, 0.7, 0.95]
    votes = cast(*skills)
    found = posterior({"votes_train": votes})
    np.testing.assert_allclose(found.annotator_quality, skills, atol=0.05)
    assert accuracy(votes) > majority(votes) + 0.05


@pytest.mark.parametrize("copied", [1, 0.9])
def test_annotators_who_err_together_do_not_outvote_the_rest(copied):
    votes, rng = cast(0.6, 0.8, 0.8, 0.8), np.random.default_rng(1)
    copies = np.where(rng.random((900, 4)) < copied, votes[:, :1], cast(*[0.6] * 4, seed=2))
    crowded = np.c_[votes, copies]
    assert majority(crowded) < 0.75
    assert accuracy(crowded) > accuracy(votes) - 0.04


@pytest.mark.parametrize("skills", [(0.97, 0.95, 0.95, 0.53), (0.96, 0.96, 0.96, 0.4, 0.4)])
def test_careful_annotators_beside_careless_ones_are_not_taken_for_copies(skills):
    found = posterior({"votes_train": cast(*skills)})
    np.testing.assert_allclose(found.annotator_quality, skills, atol=0.04)
    assert (found.suggested.numpy() == TRUTH).mean() > 0.985


def test_a_repeated_column_has_one_voice_beside_a_single_other_annotator():
    votes = Votes.of(Annotation.from_votes(cast(0.7, 0.7)[:, [0, 0, 1]], 3))
    weights = vote_weights(votes, np.zeros(votes.annotator_count, bool))
    assert weights.sum() == 2 * len(TRUTH)


def test_an_annotator_who_votes_twice_has_one_voice():
    once = Annotation.from_votes(cast(0.6, 0.8, 0.8), 3)
    times = np.where(once.annotators == 0, 4, 1)
    marks = (np.repeat(each, times) for each in (once.rows, once.classes, once.annotators))
    again = Annotation.from_entries(900, 3, *marks, once.annotator_names)
    found = [estimate(RowInputs(np.arange(900)), each, 0, CPU).suggested for each in (once, again)]
    assert (found[0] == found[1]).float().mean() > 0.97


def test_a_rule_s_silence_counts_against_its_class():
    rng, own = np.random.default_rng(0), np.arange(9) % 3
    fires = rng.random((900, 9)) < np.where(TRUTH[:, None] == own, [0.9, 0.4, 0.4] * 3, 0.08)
    votes = np.where(fires, own, -1)
    assert accuracy(votes) > majority(votes) + 0.03


def test_lone_votes_cannot_judge_each_other():
    votes = np.where(np.arange(900)[:, None] % 4 == np.arange(4), cast(*[0.8] * 4), -1)
    found = posterior({"votes_train": votes})
    assert not found.trustworthy
    assert not found.flagged.any()


def test_versions_of_one_rule_count_once():
    rng, own = np.random.default_rng(0), np.arange(9) % 3
    fires = rng.random((900, 9)) < np.where(TRUTH[:, None] == own, [0.9, 0.4, 0.4] * 3, 0.08)
    votes, poor = np.where(fires, own, -1), rng.random(900) < np.where(TRUTH == 0, 0.5, 0.25)
    versions = np.where(poor[:, None] & (rng.random((900, 4)) > 0.02), 0, -1)
    assert accuracy(np.c_[votes, versions]) > accuracy(votes) - 0.03


def errors_among_many(skills, classes, seed):
    """Of the majority, and once the flags are accepted, with three votes on each of 3,000 rows."""
    rng = np.random.default_rng(seed)
    truth, rows = rng.integers(0, classes, 3000), np.repeat(np.arange(3000), 3)
    annotators = rng.integers(0, len(skills), len(rows))
    slips = (rng.random(len(rows)) > skills[annotators]) * rng.integers(1, classes, len(rows))
    names = [str(each) for each in range(len(skills))]
    votes = (truth[rows] + slips) % classes
    annotation = Annotation.from_entries(3000, classes, rows, votes, annotators, names)
    found, given = estimate(RowInputs(np.arange(3000)), annotation, 0, CPU), annotation.labels()
    return (given != truth).sum(), (np.where(found.flagged, found.suggested, given) != truth).sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spread", [0, 0.15])
def test_many_annotators_with_few_votes_each_do_no_worse_than_the_majority(spread, seed):
    before, after = errors_among_many(np.linspace(0.8 - spread, 0.8 + spread, 5000), 3, seed)
    assert after <= before


def test_few_votes_each_are_enough_to_discount_those_who_guess():
    before, after = errors_among_many(np.tile([0.2, 0.9, 0.9, 0.9], 400), 5, seed=0)
    assert after < 0.9 * before


def test_features_that_predict_nothing_do_not_break_ties():
    votes, noise = cast(0.7, 0.7, 0.7), np.random.default_rng(0).normal(size=(900, 8))
    alone = posterior({"votes_train": votes})
    beside = posterior({"votes_train": votes, "x_train": noise})
    np.testing.assert_allclose(beside.probs, alone.probs, atol=1e-5)
