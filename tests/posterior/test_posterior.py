from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lnltk.artifacts import Annotation, Checkpoint, Mask
from lnltk.posterior import observations
from lnltk.posterior.model import Model
from lnltk.posterior.noise import symmetric
from lnltk.posterior.noise.counting import even_directions
from lnltk.posterior.noise.labels import Labels
from lnltk.posterior.predictors import ensemble, ridge
from lnltk.posterior.stacker import Stacker
from tests.data import blobs, learned, with_blanks, with_candidates
from tests.posterior.estimates import CPU, f1, posterior


def likelihood():
    """Of a label, two votes, a set and a blank."""
    entries = [0, 1, 1, 2, 2], [0, 0, 1, 0, 1], [-1, 0, 1, -1, -1]
    annotation = Annotation.from_entries(4, 3, *entries, ["a", "b"])
    return Labels.of(annotation, CPU).likelihood(even_directions(3, CPU))


def test_the_likelihood_of_a_label_votes_a_set_and_a_blank():
    expected = [[0.8, 0.1, 0.1], [0.08, 0.08, 0.01], [0.4, 0.4, 0.2], [1, 1, 1]]
    found = likelihood().at(torch.full((3,), 0.2).logit()).exp()
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("noise", [0.1, 0.3, 0.5])
def test_flips_and_their_rate_are_found(noise):
    arrays = blobs((200,) * 3, noise=noise)
    found, wrong = posterior(arrays), arrays["y_train"] != arrays["true_train"]
    assert (found.flagged.numpy() != wrong).mean() < max(0.02, noise / 10)
    assert found.noise_rate == pytest.approx(noise, abs=max(0.02, noise / 10))


def test_a_tiny_class_does_not_hide_the_errors_between_the_others():
    arrays = blobs((700, 700, 8))
    truth = arrays["true_train"]
    arrays["y_train"] = truth ^ ((np.random.default_rng(1).random(len(truth)) < 0.09) & (truth < 2))
    assert f1(posterior(arrays), arrays) > 0.95


@pytest.mark.parametrize(
    ("columns", "offset", "are_categories"),
    [(8, -1, False), (8, -3, False), (3, 0, True), (80, 0, False)],
)
def test_outcomes_that_are_partly_chance_are_not_taken_for_noise(columns, offset, are_categories):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, columns))
    features = np.sign(features) if are_categories else features
    labels = 1 * (rng.logistic(size=2000) < offset + features[:, :3] @ [1.2, -0.5, 0.3])
    assert posterior({"x_train": features, "y_train": labels}).flagged.sum() <= 20


def test_p_wrong_is_calibrated_where_classes_overlap():
    arrays = blobs((1000,) * 3, gap=1.8, noise=0.25)
    p_wrong, wrong = posterior(arrays).p_wrong.numpy(), arrays["y_train"] != arrays["true_train"]
    for low, high in ((0, 0.2), (0.2, 0.8), (0.8, 1)):
        band = (low <= p_wrong) & (p_wrong <= high)
        # Where errors could be overlap, it errs on the side of the labels.
        assert -0.05 < wrong[band].mean() - p_wrong[band].mean() < 0.2


def test_one_way_errors_show_in_the_transition_matrix():
    arrays = blobs((300,) * 3)
    arrays["y_train"][np.flatnonzero(arrays["true_train"] == 0)[:105]] = 1
    expected = [[0.65, 0.35, 0], [0, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(posterior(arrays).transition, expected, atol=0.04)


def test_one_way_errors_in_several_classes_are_all_found():
    arrays = blobs((150,) * 6, gap=6)
    for source in (0, 2, 4):
        arrays["y_train"][np.flatnonzero(arrays["true_train"] == source)[:45]] = source + 1
    assert f1(posterior(arrays), arrays) > 0.95


@pytest.mark.parametrize(("sizes", "gap"), [((100,) * 3, 4), ((285, 15), 3.5), ((500, 500), 1.2)])
def test_clean_labels_get_next_to_no_flags(sizes, gap):
    assert posterior(blobs(sizes, gap)).flagged.sum() <= sum(sizes) / 100


@pytest.mark.parametrize("columns", [4, 30, 300, 1000])
def test_random_features_are_not_trusted(columns):
    found = posterior(blobs(gap=0, columns=columns))
    assert not found.trustworthy
    assert not found.flagged.any()


@pytest.mark.parametrize("seed", range(3))
def test_a_few_plain_flips_are_all_found(seed):
    arrays = blobs((40,) * 6, gap=7, noise=3 / 240, seed=seed)
    assert f1(posterior(arrays, seed), arrays) == 1


def test_two_columns_that_decide_only_together_are_found_among_many():
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (1500, 30))
    truth = 1 * (features[:, 3] * features[:, 17] > 0)
    arrays = {"x_train": features, "y_train": truth ^ (rng.random(1500) < 0.1), "true_train": truth}
    assert f1(posterior(arrays), arrays) > 0.85


def test_flags_hardly_depend_on_the_seed():
    arrays = blobs((200,) * 3, gap=3, noise=0.15)
    first, second = (posterior(arrays, seed).flagged for seed in range(2))
    assert first.sum() > 50
    assert (first != second).float().mean() <= 0.02


def test_rows_are_ranked_even_if_hardly_any_is_flagged():
    arrays = blobs((300, 300), gap=1, noise=0.05)
    found, wrong = posterior(arrays), arrays["y_train"] != arrays["true_train"]
    assert found.flagged.sum() < 6
    assert len(found.p_wrong.unique()) > 590
    assert found.p_wrong[wrong].median() > found.p_wrong[~wrong].quantile(0.7)


def test_errors_on_an_embedding_s_hard_rows_are_found_though_a_model_can_learn_them():
    rng, truth = np.random.default_rng(0), np.arange(3000) % 2
    clarity = rng.normal(3, 1, 3000)
    features = np.outer(clarity * (2 * truth - 1), rng.normal(size=80)) + rng.normal(
        size=(3000, 80)
    )
    slips = rng.random(3000) < 0.5 / (1 + np.exp(1.5 * (clarity - 1)))
    found = posterior({"x_train": features, "y_train": truth ^ slips})
    assert found.entropy_penalty > 0.1
    assert (found.suggested.numpy() == truth).mean() > 1 - slips.mean() / 2


@pytest.mark.parametrize("change", [with_blanks, with_candidates])
def test_blanks_and_sets_get_the_right_class_and_no_flag(change):
    arrays = blobs(gap=6)
    found = posterior(change(arrays))
    assert (found.suggested.numpy() == arrays["true_train"]).mean() > 0.98
    assert not found.flagged.any()


def test_a_class_too_small_to_judge_keeps_its_labels():
    arrays = blobs((60, 60, 2))
    found = posterior(arrays)
    assert found.too_few.tolist() == [False, False, True]
    assert (found.probs[arrays["y_train"] == 2, 2] == 1).all()


@settings(max_examples=20)
@given(st.lists(st.integers(1, 25), min_size=2, max_size=4), st.integers(1, 5), st.integers(0, 99))
def test_any_small_table_gives_distributions(sizes, columns, seed):
    found = posterior(blobs(sizes, noise=0.2, columns=columns, seed=seed), seed)
    np.testing.assert_allclose(found.probs.sum(dim=1), 1, atol=1e-4)
    assert ((found.p_wrong >= 0) & (found.p_wrong <= 1)).all()
    # A flag says that the suggestion is likelier than the label.
    assert (found.probs.amax(dim=1) > 1 - found.p_wrong)[found.flagged].all()


def test_detect_then_train_equals_train_alone(lnltk):
    np.savez("data.npz", **blobs(noise=0.3))
    assert "given label" in lnltk("detect data.npz --score posterior -o mask.h5").out
    assert Mask.load("mask.h5").details.trustworthy
    lnltk("train data.npz --method posterior --mask mask.h5 --epochs 3 -o chained.h5")
    assert "posterior" in lnltk("train data.npz --epochs 3 -o alone.h5").out
    assert learned("chained.h5", history=False) == learned("alone.h5", history=False)


def test_labels_given_for_one_epoch_do_not_replace_the_estimate(lnltk):
    np.savez("data.npz", **blobs(noise=0.3))
    lnltk("train data.npz --epochs 4 --until 2 -o half.h5")
    lnltk("refine data.npz --model half.h5 --debias -o labels.h5")
    lnltk("train data.npz --from half.h5 --labels labels.h5 -o model.h5")
    assert np.array_equal(*(Checkpoint.load(f).state["labels"] for f in ("half.h5", "model.h5")))


@pytest.mark.parametrize(("right", "rows"), [(0.6, 5000), (0.15, 10_000), (0.02, 20_000)])
def test_the_stacker_takes_more_rows_where_few_labels_say_anything(right, rows):
    labels = np.arange(21_000) % 50
    annotation = Annotation.from_labels(labels, 50)
    given = torch.from_numpy(annotation.matrix())
    term = torch.where(
        torch.arange(21_000)[:, None] < (right + 0.02) * 21_000, given, given.roll(1, 1)
    )
    sampled = observations.sample_rows(
        [term], given, given.any(1), torch.Generator().manual_seed(0)
    )
    assert len(sampled) == pytest.approx(rows, rel=0.1)


def test_errors_are_found_among_very_many_small_classes():
    rng, classes = np.random.default_rng(0), 510
    truth = np.repeat(np.arange(classes), 7)
    flips = (rng.random(len(truth)) < 0.1) * rng.integers(1, classes, len(truth))
    features = rng.normal(0, 6, (classes, 8))[truth] + rng.normal(size=(len(truth), 8))
    arrays = {"x_train": features, "y_train": (truth + flips) % classes, "true_train": truth}
    assert f1(posterior(arrays), arrays) > 0.95


def test_a_shortlist_of_the_classes_gives_the_same_fit_as_all_of_them(monkeypatch):
    generator, classes = torch.Generator().manual_seed(0), 200
    score = torch.randn(2000, classes, generator=generator)
    given = torch.multinomial((1.5 * score).softmax(1), 1, generator=generator)[:, 0]
    labels = Labels.of(Annotation.from_labels(given.numpy(), classes), CPU)
    start = Model(Stacker.initial(1, classes), symmetric.fixed(classes, CPU))

    def fitted():
        arguments = labels, labels.single.sum(0), torch.ones(2000), torch.arange(2000)
        sample = observations.Observations([score], *arguments).sample
        return len(sample.classes), float(start.fit(sample).stacker.weights)

    kept, weight = fitted()
    monkeypatch.setattr(observations, "SHORTLIST", classes)
    assert kept < classes / 5
    assert fitted() == (classes, pytest.approx(weight, rel=0.02))


@pytest.mark.parametrize(("columns", "noise"), [(8, 0), (8, 0.1), (80, 0), (80, 0.1)])
def test_a_class_that_the_features_do_not_predict_is_not_erased(columns, noise):
    arrays = blobs((300,) * 3, gap=8, noise=noise, columns=columns)
    is_rare = np.arange(900) % 30 == 0
    arrays["y_train"][is_rare] = arrays["true_train"][is_rare] = 3
    found = posterior(arrays)
    assert not found.flagged[is_rare].any()
    assert (found.suggested[is_rare] == 3).all()
    assert f1(found, arrays) > 0.95 if noise else found.noise_rate < 0.01


def test_wrong_labels_of_a_rare_class_are_found_if_the_features_predict_it():
    arrays = blobs((400, 400, 15), gap=8, noise=0.1)
    found, is_labelled_rare = posterior(arrays), arrays["y_train"] == 2
    assert found.flagged[is_labelled_rare].float().mean() > 0.6
    assert f1(found, arrays) > 0.95


@pytest.mark.parametrize("rates", [(0.3, 0.7), (0.02, 0.6)])
def test_a_step_in_a_chance_outcome_at_a_category_is_not_taken_for_noise(rates):
    rng = np.random.default_rng(0)
    features = np.c_[rng.integers(2, size=(1000, 3)), rng.normal(size=(1000, 2))]
    labels = 1 * (rng.random(1000) < np.where(features[:, 0], rates[1], rates[0]))
    assert not posterior({"x_train": features, "y_train": labels}).flagged.any()


def test_the_manual_s_new_predictor_finds_errors_beside_ridge_regression_alone(monkeypatch):
    page = (Path(__file__).parents[2] / "docs/posterior.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], module := {})
    monkeypatch.setattr(ensemble, "BUILDERS", (ridge.build, module["build"]))
    # The classes differ only in their spread, which a linear model cannot see.
    arrays = blobs((150, 150), gap=0, noise=0.1)
    arrays["x_train"] *= 1 + 5 * arrays["true_train"][:, None]
    assert f1(posterior(arrays), arrays) > 0.8
