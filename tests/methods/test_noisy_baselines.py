"""Each method against values worked from its formulas. Row i has the label i mod 3."""

from math import exp
from math import log as ln

import numpy as np
import pytest
import torch

from lnltk.labels.fmix import fmix_mask
from lnltk.methods.noisy import adacorr, forward, mixup, promix
from tests.data import blobs, trained
from tests.methods.rig import LABELS, batch, close, log, rigged, step, tensor, values

HALF = [0.5, 0.25, 0.25]


def test_mixup_blends_inputs_and_labels_alike(monkeypatch):
    method = rigged("mixup", LABELS)
    monkeypatch.setattr(mixup, "draw_beta", lambda concentration: tensor(0.25))
    monkeypatch.setattr(torch, "randperm", lambda count, device: torch.tensor([1, 0]))
    # The blends have odds of 2:1:1 and 8:1:1.
    expected = -(0.25 * ln(0.5) + 0.75 * ln(0.25) + 0.75 * ln(0.8) + 0.25 * ln(0.1)) / 2
    assert method.loss(batch(log([[16, 1, 1], [1, 1, 1]]))).item() == close(expected)


def test_coteaching_learns_from_the_peers_small_losses():
    method = rigged("coteaching", LABELS, noise_rate=0.5, ramp_epochs=2)
    method.network("second").head.weight.data.neg_()
    rows = batch(log([[2, 1, 1], [1, 1 / 4, 1]]))
    # The labels get 1/2 and 1/9 from the first network, and 1/5 and 2/3 from the second.
    assert step(method, rows, epoch=1) == close((ln(2) + ln(9) + ln(5) + ln(1.5)) / 2)
    assert step(method, rows, epoch=2) == close(ln(9) + ln(5))


def test_coteaching_ramps_up_to_the_rate():
    method = rigged("coteaching", LABELS, noise_rate=0.4, ramp_epochs=5)
    assert [method.drop_rate(epoch) for epoch in (1, 2, 5, 9)] == close([0, 0.1, 0.4, 0.4])


@pytest.mark.parametrize("noise", [0.0, 0.2, 0.4])
def test_coteaching_estimates_a_rate_that_it_is_not_told(noise):
    session = trained(blobs((200,) * 3, gap=6, noise=noise), "coteaching", epochs=3)
    assert session.history[-1]["drop_rate"] == pytest.approx(noise, abs=0.06)


def test_coteaching_does_not_take_whole_classes_for_one_way_noise():
    arrays = blobs((300,) * 6, gap=8)
    labels = arrays["y_train"]
    flipped = (labels < 3) & (np.random.default_rng(0).random(len(labels)) < 0.4)
    arrays["y_train"] = np.where(flipped, labels + 1, labels)
    session = trained(arrays, "coteaching", epochs=2)
    assert session.history[-1]["drop_rate"] == pytest.approx(flipped.mean(), abs=0.05)


def test_elr_uses_the_freshly_updated_target():
    method = rigged("elr", LABELS)
    # t = 0.3 p and then 0.51 p, where <p, p> = 0.375.
    assert step(method, batch(log([HALF]))) == close(ln(2) + 3 * ln(1 - 0.3 * 0.375))
    assert step(method, batch(log([HALF]))) == close(ln(2) + 3 * ln(1 - 0.51 * 0.375))
    assert values(method.state["main"][:2]) == close([[0.255, 0.1275, 0.1275], [0, 0, 0]])


@pytest.mark.parametrize(("refine_labels", "weight"), [(False, 3), (True, 3 * exp(-5))])
def test_elr_plus_takes_targets_from_the_peers_average(refine_labels, weight):
    method = rigged("elr+", LABELS, ramp_epochs=2, refine_labels=refine_labels)
    method.networks["second_average"].network.head.weight.data.neg_()
    own_average = method.networks["first_average"].network.head.weight
    own_average.data.zero_()
    # The peer's average predicts (0.2, 0.4, 0.4), and one row can only mix with itself.
    assert step(method, batch(log([HALF]))) == close(ln(2) + weight * ln(1 - 0.3 * 0.3))
    assert values(method.state["first"][0]) == close([0.06, 0.12, 0.12])
    assert own_average[0, 0].item() == close(1 - 0.997 * exp(-5 / 4))


def test_adacorr_corrects_only_beyond_the_ratio():
    probs = tensor([[0.4, 0.47, 0.13], [0.4, 0.49, 0.11]])
    corrected = adacorr.correct(tensor([[1, 0, 0]] * 2), probs, 1.2)
    assert corrected.tolist() == [[1, 0, 0], [0, 1, 0]]


def test_adacorr_averages_its_window_and_stays_anchored():
    settings = {"anchor_from": 2, "anchor_refresh": 3, "correct_from": 2, "ratio_growth": 0.1}
    method = rigged("adacorr", LABELS, prediction_window=2, **settings)

    def epoch(number, probs):
        (loss,) = [phase.loss(batch(log([probs]))).item() for phase in method.phases(number)]
        return loss, method.state["labels"][0].argmax().item()

    assert epoch(1, [0.8, 0.1, 0.1]) == close([-ln(0.8), 0])
    assert epoch(2, [0.4, 0.5, 0.1]) == close([-1.9 * ln(0.4), 0])
    assert epoch(3, [0.35, 0.5, 0.15]) == close([-1.9 * ln(0.35), 0])  # 1.33 is under 1.4
    assert epoch(4, [0.2, 0.5, 0.3]) == close([-1.9 * ln(0.2), 1])  # 1.82 is over 1.5
    assert epoch(4, [0.2, 0.5, 0.3])[0] == close(-ln(0.5) - 0.9 * ln(0.2))
    assert epoch(5, [0.2, 0.5, 0.3])[0] == close(-1.9 * ln(0.5))


def test_sop_loss_and_the_step_of_its_noise_terms():
    plain = {"consistency_weight": 0, "balance_weight": 0}
    method = rigged("sop", LABELS, excess_lr=0.1, deficit_lr=0.5, **plain)
    method.state["noise"][0] = tensor([0.5, 0.9, 0.4, 0])
    # U = 0.25 and V = (0, 0.16, 0), so p + U - V = (0.45, 0.44, 0.2), which sums to 1.09.
    expected = -ln(0.45 / 1.09) + 0.75**2 + 0.84**2
    assert step(method, batch(log([[0.2, 0.6, 0.2]]))) == close(expected)
    u = 0.5 - 0.1 * (2 * 0.5) * (1 / 1.09 - 1 / 0.45 - 2 * 0.75)
    v = 0.4 + 0.5 * (2 * 0.4) * (2 * 0.84)
    assert values(method.state["noise"][0]) == close([u, 0.9, v, 0])


def test_sop_plus_adds_consistency_and_balance():
    method = rigged("sop", LABELS, noise_start=1e-8, class_shares="uniform")
    consistency, balance = 0.25 * ln(2), 5 / 3 * ln(2)
    loss = step(method, batch(log([HALF]), log([[0.25, 0.5, 0.25]])))
    assert loss == close(ln(2) + 0.9 * consistency + 0.1 * balance)


def test_promix_trusts_the_lowest_losses_of_each_class():
    losses, labels = tensor([5, 1, 9, 3, 8, 7]), torch.tensor([0, 0, 2, 0, 2, 2])
    picked = promix.lowest_by_class(losses, labels, tensor([2, 2, 1]))
    assert picked.nonzero()[:, 0].tolist() == [1, 3, 5]


def test_promix_admits_agreed_rows_up_to_nine_tenths_of_a_batch():
    first = tensor([0.5] * 5 + [0.92, 0.99, 0.6, 0.01, 0.95])
    second = tensor([0.5] * 5 + [0.92, 0.99, 0.99, 0.99, 0.95])
    probs = torch.stack([torch.stack([each, 1 - each], dim=1) for each in (first, second)])
    few = torch.arange(10) < 5
    assert (promix.admit_agreed(few, probs, 0.9) & ~few).nonzero()[:, 0].tolist() == [5, 6, 9]
    many = few | (torch.arange(10) == 7) | (torch.arange(10) == 8)
    assert (promix.admit_agreed(many, probs, 0.9) & ~many).nonzero()[:, 0].tolist() == [6, 9]


def test_promix_s_warm_up_rewards_entropy_with_negative_logits_as_zero():
    rows = batch(tensor([[ln(2), 0, -ln(2)]]))
    plain, penalised = (
        step(rigged("promix", LABELS, confidence_penalty=each), rows) for each in (False, True)
    )
    # The prediction is 4:2:1, and the penalty sees 2:1:1.
    assert plain == close(-2 * ln(4 / 7))
    assert plain - penalised == close(2 * 1.5 * ln(2))


def test_promix_loss_and_marginals():
    settings = {"ramp_epochs": 4, "untrusted_until": 4, "bias_strength": 1, "bias_momentum": 0.5}
    method = rigged("promix", LABELS, relabel_from=9, **settings)
    method.state["marginals"][:] = tensor([HALF, [0.6, 0.2, 0.2]])
    rows = batch(log([HALF, [0.6, 0.2, 0.2]]), log([[0.25, 0.5, 0.25], [1, 3, 3]]))
    picked = (torch.arange(6) == 0).repeat(2, 1)
    loss = method._loss(2, picked, torch.full((3,), 1 / 3), rows)
    # Shifted by its marginal, the trusted row's label gets 2/3, or 2/5 in the strong view. The
    # row mixes with itself. The other row's guess is even, against 9:1:1 and an even strong view.
    trusted = -ln(2 / 3) - 0.5 * (ln(2 / 5) + 2 * ln(2 / 3))
    untrusted = -(ln(9 / 11) + 2 * ln(1 / 11)) / 3 + 0.5 * ln(3)
    assert loss.item() == close(2 * (2 * trusted + 0.05 * untrusted))

    # A label above the confidence is trusted too, and a set with no rows keeps its marginal.
    sure = log([HALF, [0.002, 0.996, 0.002]])
    method._loss(2, picked, torch.full((3,), 1 / 3), batch(sure, sure))
    expected = [[0.3755, 0.4365, 0.188], [0.6, 0.2, 0.2]]
    assert values(method.state["marginals"][0]) == close(expected)


def test_fmix_masks_cover_their_share_in_smooth_blobs():
    torch.manual_seed(0)
    mask = fmix_mask(torch.Size([3, 32, 24]), 0.25)
    assert mask.shape == (32, 24)
    assert mask.sum() == 192
    assert (mask[1:] != mask[:-1]).float().mean() < 0.1  # 0.375 for independent pixels
    assert fmix_mask(torch.Size([20]), 0.3).sum() == 6


def test_gce_and_sce():
    rows = batch(log([HALF, HALF]))
    assert step(rigged("gce", LABELS, q=0.5), rows) == close((1 - 0.5**0.5) + (1 - 0.5))
    expected = 0.1 * 1.5 * ln(2) + ln(1e4) * (0.5 + 0.75) / 2
    assert step(rigged("sce", LABELS), rows) == close(expected)


def test_forward_correction_and_its_anchors():
    method = rigged("forward", LABELS)
    assert step(method, batch(log([HALF]))) == close(ln(2))
    method.state["transition"] = tensor([[0.6, 0.4, 0], [0, 1, 0], [0.2, 0, 0.8]])
    assert step(method, batch(log([HALF, HALF]))) == close(-(ln(0.35) + ln(0.45)) / 2)
    probs = tensor([[0.99, 0.01], [0.8, 0.2], [0.5, 0.5], [0.3, 0.7], [0.1, 0.9]])
    assert values(forward.at_anchors(probs, 0.97)) == close([[0.8, 0.2], [0.3, 0.7]])
    assert values(forward.at_anchors(probs, 1)) == close([[0.99, 0.01], [0.1, 0.9]])


def test_a_small_class_has_an_anchor_of_its_own():
    classes = torch.arange(40).repeat(25)  # each has under the 3% that the quantile passes over
    noise = torch.rand(1000, 40, generator=torch.Generator().manual_seed(0))
    probs = (4 * torch.eye(40)[classes] + noise).softmax(dim=1)
    assert forward.at_anchors(probs, 0.97).argmax(dim=1).tolist() == list(range(40))


def test_forward_correction_needs_a_warm_up(refused):
    line = "train digits -o model.h5 --method forward --set warmup_epochs=0"
    assert "warmup_epochs" in refused(line)
