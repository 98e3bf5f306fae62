"""Learning from checks, drawing rows, and the intervals, on arrays alone."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from lnltk.posterior.checks.estimates import Sample, wrong_rows
from lnltk.posterior.checks.inputs import UncheckedPosterior
from lnltk.posterior.checks.learning import Checks, learn
from lnltk.posterior.checks.measuring import measure
from lnltk.posterior.checks.outcomes import OneClass, TagSet
from lnltk.posterior.checks.recalibration import Design, loss_and_gradient
from lnltk.posterior.checks.refitting import ViewRidges
from lnltk.posterior.checks.sampling import draw

CLASSES = np.eye(3, dtype=bool)


def imitated(rows=900, seed=0):
    """A corner of class 0 is labelled 1 throughout, so the unchecked posterior suspects nothing."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 3, rows)
    positions = rng.normal(size=(rows, 4)) + 5 * np.eye(4)[truth]
    labels = np.where((truth == 0) & (positions[:, 3] > 0), 1, truth)
    probs = (0.985 * CLASSES[labels] + 0.005).astype(np.float32)
    unchecked = UncheckedPosterior(probs, np.log(probs), CLASSES[labels], positions, OneClass())
    return unchecked, labels, truth


def learnt(unchecked, rows, answers, weights=None, passed=None):
    rows = np.asarray(rows, int)
    weights = np.zeros(len(rows)) if weights is None else weights
    passed = np.zeros(len(rows), bool) if passed is None else passed
    checks = Checks(rows, answers, passed, 1 + np.arange(len(rows)), weights)
    everyone = np.ones(len(unchecked.probs), bool)
    found = learn(unchecked, checks, everyone[:, None], 0)
    return SimpleNamespace(**vars(found), measured=measure(unchecked, checks, found, everyone))


def drawn(unchecked, count, seed=0):
    doubt = unchecked.outcome.doubt(unchecked.probs)
    return draw(doubt, np.ones(len(doubt), bool), count, np.random.default_rng(seed))


def test_checks_find_a_consistent_mistake_on_unchecked_rows():
    unchecked, labels, truth = imitated()
    rows, weights = drawn(unchecked, 80)
    found = learnt(unchecked, rows, CLASSES[truth[rows]], weights)
    rate, wrong = found.measured.noise_rate, labels != truth
    assert (found.ruling.suggested == truth).mean() > 0.97 > 0.86 > 1 - wrong.mean()
    assert rate.low < wrong.mean() < rate.high
    assert found.measured.by_class[1].low > found.measured.by_class[2].estimate
    assert found.measured.precision.high > 0.9


def test_marking_only_wrong_labels_does_not_condemn_the_rest():
    unchecked, labels, _ = imitated()
    rows = np.random.default_rng(1).choice(len(labels), 60, replace=False)
    found = learnt(unchecked, rows, CLASSES[(labels[rows] + 1) % 3])
    assert found.ruling.flagged.sum() == 60
    assert found.measured is None


def test_rows_that_were_passed_over_widen_the_interval_to_either_answer():
    unchecked, labels, truth = imitated()
    rows, weights = drawn(unchecked, 60)
    is_right = labels[rows] == truth[rows]
    rate = learnt(unchecked, rows, CLASSES[truth[rows]], weights, is_right).measured.noise_rate
    assert rate.low < (labels != truth).mean() < 0.9 < rate.high


def test_a_candidate_set_that_is_kept_still_holds_the_truth():
    unchecked, _, _ = imitated(30)
    unchecked.claimed[0] = True, True, False
    unchecked.probs[0] = 0.2, 0.1, 0.7
    found = learnt(unchecked, [0], unchecked.claimed[:1])
    assert (found.ruling.p_wrong[0], found.ruling.suggested[0]) == (0, 0)


@given(st.integers(2, 40), st.integers(0, 40), st.integers(0, 99))
def test_any_few_checks_give_a_distribution_and_an_ordered_interval(rows, count, seed):
    unchecked, labels, _ = imitated(rows, seed)
    answers = np.random.default_rng(seed).integers(0, 3, rows)
    picked, weights = drawn(unchecked, count, seed)
    found = learnt(unchecked, picked, CLASSES[answers[picked]], weights)
    assert found.probs.sum(1) == pytest.approx(1, abs=1e-5)
    assert (found.ruling.flagged[picked] == (answers != labels)[picked]).all()
    if count:
        rate, wrong = found.measured.noise_rate, (answers != labels)[picked].sum()
        most = wrong + rows - len(picked)
        assert wrong - 1e-6 <= rows * rate.low <= rows * rate.estimate <= rows * rate.high
        assert rows * rate.high <= most + 1e-6


def test_a_weight_is_one_over_the_chance_at_that_turn():
    p_wrong, is_open = np.array([0.5, 0.1, 0.0, 0.9, 0.3]), np.arange(5) < 4
    rng, totals = np.random.default_rng(0), np.zeros((2, 5))
    for _ in range(6000):
        rows, weights = draw(p_wrong, is_open, 2, rng, np.arange(50) < 9)
        totals[[0, 1], rows] += weights
        totals[1, rows[0]] += 1
    assert totals / 6000 == pytest.approx(np.tile(1.0 * is_open, (2, 1)), abs=0.12)


@pytest.mark.parametrize("model", ["right", "blind", "backwards"])
def test_the_interval_covers_whatever_the_model_believes(model):
    rng, covered, errors = np.random.default_rng(0), [], []
    for _ in range(300):
        chances = rng.beta(0.4, 1.6, 400)
        wrong = (rng.random(400) < chances).astype(float)
        believed = {"right": chances, "blind": chances / 50, "backwards": chances[::-1]}[model]
        # Some wrong ones were picked out by hand first.
        chosen = np.flatnonzero(wrong)[:20]
        rows, weights = draw(believed, ~np.isin(np.arange(400), chosen), 80, rng, np.ones(20))
        turns, rows = np.r_[np.ones(20), 1 + np.arange(80)], np.r_[chosen, rows]
        sample = Sample(rows, turns, np.r_[np.zeros(20), weights], wrong[rows])
        found, left = (
            wrong_rows(sample, believed, np.ones(400, bool)),
            wrong.sum() - wrong[rows].sum(),
        )
        covered.append(found.low <= left <= found.high)
        errors.append(found.estimate - left)
    assert np.mean(covered) >= (0.9 if model == "backwards" else 0.95)
    assert abs(np.mean(errors)) < 4


@pytest.mark.parametrize("seed", range(5))
def test_a_hundred_checks_that_find_no_error_bound_the_rate_under_five_percent(seed):
    unchecked, labels, _ = imitated(3000, seed)
    # As on real data, the posterior suspects a few of the right labels.
    unchecked.probs[:150] = 0.5 * CLASSES[labels[:150]] + 0.5 / 3
    rows, weights = drawn(unchecked, 100, seed)
    rate = learnt(unchecked, rows, CLASSES[labels[rows]], weights).measured.noise_rate
    assert 0.03 < rate.high < 0.05


@pytest.mark.parametrize("errors", range(4))
def test_three_checks_leave_a_wide_interval(errors):
    unchecked, labels, _ = imitated()
    rows, weights = drawn(unchecked, 3)
    answers = (labels[rows] + (np.arange(3) < errors)) % 3
    rate = learnt(unchecked, rows, CLASSES[answers], weights).measured.noise_rate
    assert rate.high - rate.low > 0.4


@pytest.mark.parametrize("outcome", [OneClass(), TagSet()])
def test_the_gradient_is_that_of_the_loss(outcome):
    rng = np.random.default_rng(0)
    design = Design(rng.normal(size=(8, 3)), rng.normal(size=(2, 8, 3)), rng.normal(size=(8, 4)))
    answers = CLASSES[rng.integers(0, 3, 8)] | CLASSES[rng.integers(0, 3, 8)]
    point = rng.normal(size=design.coefficient_count) / 2
    numerical = approx_fprime(point, lambda at: loss_and_gradient(design, outcome, answers, at)[0])
    gradient = loss_and_gradient(design, outcome, answers, point)[1]
    assert gradient == pytest.approx(numerical, abs=1e-4)


def test_draws_favour_the_suspects_again_once_an_error_is_found():
    p_wrong, is_open = np.r_[np.full(60, 0.5), np.full(940, 0.001)], np.ones(1000, bool)
    before, after = (
        np.mean(draw(p_wrong, is_open, 40, np.random.default_rng(0), found_wrong)[0] < 60)
        for found_wrong in (np.arange(75) < 0, np.arange(75) < 1)
    )
    assert before < 0.15 < 0.3 < after


def test_refitting_on_a_further_view_corrects_more_than_recalibrating():
    """The labeller follows a rule that the first view shows, and the truth is in the second."""
    rng, classes = np.random.default_rng(0), np.eye(2, dtype=bool)
    truth = rng.integers(0, 2, 6000)  # more rows than self-training takes
    labels = np.where(rng.random(6000) < 0.3, 1 - truth, truth)
    views = [rng.normal(size=(6000, 80)) + 0.5 * each[:, None] for each in (labels, truth)]
    views = [(view - view.mean(0)).astype(np.float16) for view in views]
    probs = (0.98 * classes[labels] + 0.01).astype(np.float32)
    plain = UncheckedPosterior(probs, np.log(probs), classes[labels], views[0], OneClass())
    rows, weights = drawn(plain, 60)
    without, found = (
        learnt(each, rows, classes[truth[rows]], weights)
        for each in (plain, replace(plain, views=views))
    )
    assert (without.ruling.suggested == truth).mean() < 0.72
    assert (found.ruling.suggested == truth).mean() > 0.95
    narrow, wide = found.measured.noise_rate, without.measured.noise_rate
    assert narrow.low < (labels != truth).mean() < narrow.high
    assert narrow.high - narrow.low < 0.75 * (wide.high - wide.low)


def test_no_row_is_predicted_from_its_own_target():
    rng = np.random.default_rng(0)
    targets = np.eye(2, dtype=np.float32)[rng.integers(0, 2, 200)]
    ridges = ViewRidges([rng.normal(size=(200, 150))], np.arange(200))
    log_probs = ridges.log_probs(ridges.fit(targets), np.arange(200))[0]
    assert (log_probs.argmax(1) == targets.argmax(1)).mean() < 0.62


def test_answers_on_some_overused_classes_speak_for_the_others():
    """Most rows of each odd class are given the even class that looks like it."""
    rng, classes = np.random.default_rng(0), np.eye(200, dtype=bool)
    truth = np.arange(4000) % 200
    labels = np.where(rng.random(4000) < 0.7, truth - truth % 2, truth)
    probs = (0.98 * classes[labels] + 0.0001).astype(np.float32)
    evidence = np.log(0.8 * classes[labels] + 0.18 * classes[labels ^ 1] + 0.0001)
    unchecked = UncheckedPosterior(
        probs, evidence, classes[labels], np.zeros((4000, 0)), OneClass()
    )
    rows, weights = drawn(unchecked, 50)
    p_wrong = learnt(unchecked, rows, classes[truth[rows]], weights).ruling.p_wrong
    is_unseen = ~np.isin(labels // 2, labels[rows] // 2)
    assert p_wrong[is_unseen & (labels % 2 == 1)].mean() < 0.15
    assert p_wrong[is_unseen & (labels % 2 == 0)].mean() > 0.3
