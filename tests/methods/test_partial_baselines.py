"""Each method against values worked from its formulas. The sets are {0, 1}, {1, 2} and all."""

from math import e, exp, sqrt
from math import log as ln

import torch
from torch.distributions import Dirichlet

from lnltk.labels.candidates import log_complement
from lnltk.methods.partial import pico, valen
from tests.methods.rig import SETS, batch, close, log, rigged, step, tensor, values

PROBS = [0.6, 0.2, 0.2]


def test_proden_weighs_candidates_by_the_last_prediction():
    method = rigged("proden", SETS)
    assert step(method, batch(log([PROBS]))) == close(-(ln(0.6) + ln(0.2)) / 2)
    assert step(method, batch(log([PROBS]))) == close(-0.75 * ln(0.6) - 0.25 * ln(0.2))


def test_cc_scores_the_whole_set():
    assert step(rigged("cc", SETS), batch(log([PROBS] * 3))) == close(-(ln(0.8) + ln(0.4)) / 3)


def test_lws_with_the_sigmoid_loss():
    method = rigged("lws", SETS, surrogate="sigmoid", leverage=2)
    assert step(method, batch(log([[3, 1, 4]]))) == close((1 / 4 + 1 / 2 + 2 * 4 / 5) / 3)
    assert step(method, batch(log([[3, 1, 4]]))) == close(0.75 / 4 + 0.25 / 2 + 2 * 4 / 5)


def test_lws_with_cross_entropy_and_a_set_of_every_class():
    method = rigged("lws", SETS, surrogate="cross_entropy")
    assert step(method, batch(log([PROBS]))) == close(-(ln(0.6) + ln(0.2) + ln(0.8)) / 3)
    step(method, batch(log([PROBS] * 3)))
    assert values(method.state["weights"][:3]) == close([[0.75, 0.25, 1], [1, 0.5, 0.5], PROBS])


def test_the_log_complement_survives_a_certain_prediction():
    logits = tensor([[200, 0, 0]]).requires_grad_()
    complement = log_complement(logits)
    complement.sum().backward()
    assert values(complement) == close([[ln(2) - 200, 0, 0]])
    assert values(logits.grad) == close([[-1, 0.5, 0.5]])


def test_cavl_picks_by_activation_value_and_only_among_candidates():
    method = rigged("cavl", SETS)
    # The values are (0.25, 0.09, 6) and (0, -6, -2).
    step(method, batch(tensor([[0.5, 0.9, 3], [0, -2, -1]])))
    assert method.state["labels"][:2].tolist() == [[1, 0, 0], [0, 0, 1]]
    assert step(method, batch(log([PROBS] * 2))) == close(-(ln(0.6) + ln(0.2)) / 2)


def test_plcr_loss_and_geometric_mean():
    method = rigged("plcr", SETS, ramp_epochs=4)
    views = log([[0.4, 0.1, 0.5]]), log([[0.4, 0.2, 0.4]]), log([[0.25, 0.25, 0.5]])
    divergences = 0.5 * ln(0.25 / 0.04) + 0.5 * ln(0.25 / 0.08) + ln(2)
    assert step(method, batch(*views), epoch=3) == close(ln(2) + 0.5 * divergences)
    assert values(method.state["labels"][0]) == close([2 / 3, 1 / 3, 0])


def test_pico_prototypes_move_row_by_row():
    queries, classes = tensor([[0, 1], [1, 0], [0, -1]]), tensor([[1, 0, 0], [0, 1, 0], [1, 0, 0]])
    moved = pico.move_prototypes(tensor([[1, 0], [0, 0], [0, 1]]), queries, classes, 0.5)
    # The first goes to (0.5, 0.5) and then to (0.25, -0.25).
    assert values(moved) == close([[sqrt(0.5), -sqrt(0.5)], [1, 0], [0, 1]])


def rigged_pico(name="pico", **more):
    settings = {"epochs": 2, "queue_size": 2, "contrast_temperature": 0.5}
    method = rigged(name, SETS, **settings, **more)
    axes = torch.eye(3, 128)
    method.state |= {
        "prototypes": axes[[1, 0, 0]],
        "queue": axes[[0, 2]],
        "queue_classes": torch.tensor([0, 2]),
    }
    # The query lies along the first axis and predicts class 0; the key lies along the second.
    return method, batch(log([[2, 1, 1]]), log([[1, 2, 1]]))


def test_pico_first_contrasts_views_and_keeps_its_labels():
    method, rows = rigged_pico()
    assert step(method, rows, epoch=1) == close(1.5 * ln(2) + 0.5 * ln(2 + e**2))
    assert method.state["labels"][0].tolist() == [0.5, 0.5, 0]
    assert method.state["queue"].argmax(dim=1).tolist() == [2, 1]
    assert method.state["queue_classes"].tolist() == [2, 0]


def test_pico_then_contrasts_classes_and_follows_the_nearest_prototype():
    method, rows = rigged_pico()
    # φ = 0.875 halfway. The positives are the key and the queue's first, at 0 and 2.
    expected = 0.4375 * ln(2) + 0.5625 * ln(4) + 0.5 * (ln(2 + e**2) - 1)
    assert step(method, rows, epoch=2) == close(expected)
    assert values(method.state["labels"][0]) == close([0.4375, 0.5625, 0])


def test_alim_lets_a_class_outside_the_set_win():
    method, rows = rigged_pico("alim", noise_rate=0.4)
    method.state |= {"prototypes": torch.eye(3, 128)[[1, 2, 0]], "outside": tensor([0.4])}
    # The prototypes give odds of 1 : 1 : e², and 0.4 e² > 1. Mixup of one row repeats the loss.
    labels = [0.4375, 0.4375, 0.125]
    expected = 2 * (0.4375 * ln(2) + 0.5625 * ln(4)) + 0.5 * (ln(2 + e**2) - 1)
    assert step(method, rows, epoch=2) == close(expected)
    assert values(method.state["labels"][0]) == close(labels)
    assert method.state["ratios"][0].item() == close(e**-2)
    method.state["ratios"] = tensor([5, 0.1, 0.3, 0.2, 4, 3])
    list(method.phases(2))
    assert method.state["outside"].item() == close(0.3)


def test_pico_plus_trusts_a_set_only_near_its_prototype():
    def loss(closeness, **settings):
        method, rows = rigged_pico("pico+", **{"warmup_epochs": 1, "select_from": 2} | settings)
        method.state["closeness"][0] = closeness
        method.state["queue_reliable"] = torch.tensor([True, True])
        return step(method, rows, epoch=2)

    # The contrast with the key alone, and with the queue's first entry too.
    alone, by_class = ln(2 + e**2), ln(2 + e**2) - 1
    labelled = 0.4375 * ln(2) + 0.5625 * ln(4)
    assert loss(1, neighbours_from=3) == close(3 * labelled + 1.1 * by_class)
    assert loss(-1, neighbours_from=3, select_from=3) == close(3 * labelled + 1.1 * by_class)
    guessed = (ln(2) + 2 * e**2 * ln(4)) / (1 + 2 * e**2)
    assert loss(-1, neighbours_from=3) == close(1.1 * guessed + 0.1 * by_class + alone)
    assert loss(-1, neighbours_from=2, neighbours=2) == close(1.1 * guessed + 0.2 * by_class)


def test_pop_averages_three_views_and_removes_a_candidate_for_good():
    method = rigged("pop", SETS, purify_from=1, purify_every=1, threshold=0.4)
    views = log([PROBS]), log([[0.25, 0.25, 0.5]]), log([[0.5, 0.25, 0.25]])
    assert step(method, batch(*views)) == close(-ln(0.12 / 16 / 8) / 6)
    assert values(method.state["labels"][0]) == close([0.75, 0.25, 0])
    list(method.phases(1))
    assert method.state["remaining"][:2].tolist() == [[True, False, False], [False, True, True]]
    step(method, batch(*[log([[0.1, 0.8, 0.1]])] * 3))
    assert values(method.state["labels"][0]) == close([1, 0, 0])


def test_valen_graph():
    neighbours = valen.nearest_rows(tensor([[0], [1], [3], [10]]), 1)
    assert neighbours.tolist() == [[0, 1], [1, 0], [2, 1], [3, 2]]
    own = 1 / (1 + exp(0.5 - 1 / (1 + 1 / e)))  # the softmax of sigmoid(1) and sigmoid(0)
    for rows, target in (([1, 2], 0.5), ([0, 3], 1)):
        loss = valen.graph_loss(torch.eye(2), torch.tensor(rows), neighbours[rows])
        assert loss.item() == close((own - target) ** 2)


def test_valen_loss_and_targets(monkeypatch):
    method = rigged("valen", SETS, warmup_epochs=1, sample_share=0.2)
    drawn_from = []

    def sample(self):
        drawn_from.append(self.concentration)
        return tensor([[1, 0, 0]])

    monkeypatch.setattr(Dirichlet, "rsample", sample)
    loss = step(method, batch(log([[16, 1, 1]])), epoch=2)
    fit = -(ln(16 / 18) + ln(1 / 18)) / 2
    prior = ln(3) - 5 / 6  # from Dirichlet(2, 1, 1)
    rebuilding = (ln(16) - 1) ** 2 / 3 + (ln(1 + 1 / e) + 2 * ln(2)) / 3
    assert loss == close(11 * fit + 0.1 * prior + 0.01 * rebuilding)
    assert values(drawn_from[0]) == close([[16 / 17 + 0.01, 1 / 17 + 0.01, 0.01]])
    assert values(method.state["targets"][0]) == close([0.6, 0.4, 0])
    assert values(method.state["labels"][0]) == close([16 / 17, 1 / 17, 0])


def test_idgp_warm_up_and_full_loss():
    weights = {"label_weight": 2, "generation_weight": 3, "candidate_weight": 5, "set_weight": 7}
    temperatures = {"classifier_temperature": 2, "candidate_temperature": 2}
    method = rigged("idgp", SETS, warmup_epochs=1, ramp_epochs=4, **weights, **temperatures)
    rows = batch(*[log([[9, 4, 1]])] * 3)  # f = (1/2, 1/3, 1/6) and g = (3/4, 2/3, 1/2)
    of_the_set = -ln(3 / 4) - ln(2 / 3) - ln(1 / 2)
    assert step(method, rows, epoch=1) == close(3 * (ln(6) / 2 + of_the_set))
    assert values(method.state["labels"][0]) == close([0.6, 0.4, 0])
    assert values(method.state["inclusion"][0]) == close([3 / 4, 2 / 3, 0])

    label = 0.6 * ln(2) + 0.4 * ln(3)
    generation = 6 / 7 * ln(2) + 1 / 7 * ln(3)  # odds of 3 and 1/2
    candidate = 3 / 4 * ln(4 / 3) + 1 / 4 * ln(4) + 2 / 3 * ln(3 / 2) + 1 / 3 * ln(3) + ln(2)
    not_generated = 0.6 * ln(4) + 0.4 * ln(3)
    consistency = 0.6 * ln(0.6 * 14 / 9) + 0.4 * ln(0.4 * 14 / 4)
    consistency += 3 / 4 * ln(3 / 4 / 0.9) + 2 / 3 * ln(2 / 3 / 0.8)
    expected = 2 * label + 3 * generation + 5 * candidate + 7 * (of_the_set + not_generated)
    assert step(method, rows, epoch=2) == close(3 * (expected + 0.5 * consistency))


def test_idgp_candidate_model_has_its_own_rate():
    optimisers = rigged("idgp", SETS, lr=0.5, candidate_lr=0.01).optimisers
    rates = {name: each.param_groups[0]["lr"] for name, each in optimisers.items()}
    assert rates == {"main": 0.5, "candidates": 0.01}
