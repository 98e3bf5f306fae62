"""Small, clean, lopsided and senseless data, under default settings."""

import numpy as np
import pytest
import torch

from lnltk.artifacts import Checkpoint, Mask
from lnltk.methods.posterior import PosteriorSettings
from lnltk.settings import DataProfile
from tests.data import blobs, learned, start, stripes, trained, with_candidates

FOR_FEATURES = ["posterior", "ularef", "dividemix", "unbiased"]
METHODS = [*FOR_FEATURES, "relabel"]


def last(session, key="test_accuracy"):
    return session.history[-1][key]


@pytest.mark.parametrize("method", FOR_FEATURES)
def test_noisy_labels_are_learned_better_than_by_plain_training(method):
    arrays = blobs((100,) * 5, noise=0.4, columns=16, test_rows=100)
    plain, robust = (trained(arrays, name, epochs=60) for name in ("ce", method))
    assert last(robust) > last(plain) + 0.05
    assert last(robust, "label_accuracy") > 0.7  # the given labels have 0.6


@pytest.mark.parametrize("method", METHODS)
def test_a_clean_minority_of_one_in_twenty_survives(method):
    arrays = blobs((285, 15), gap=3.5, test_rows=100)
    plain, robust = (trained(arrays, name, epochs=30) for name in ("ce", method))
    key = "test_balanced_accuracy"
    assert last(robust, key) >= last(plain, key) - 0.05
    kept = robust.method.current_labels().argmax(dim=1).numpy()[arrays["true_train"] == 1]
    assert kept.sum() >= 14


@pytest.mark.parametrize("method", METHODS)
def test_separable_clean_classes_have_no_unreliable_rows(lnltk, method):
    np.savez("data.npz", **blobs(gap=10))
    lnltk(f"train data.npz --method {method} --epochs 10 -o model.h5")
    said = lnltk("detect data.npz --model model.h5 -o mask.h5").err
    assert ("No noise found" in said) == (method != "posterior")  # which gives no clean bill
    assert Mask.load("mask.h5").reliable.all()
    assert np.isfinite(Mask.load("mask.h5").scores).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("features", ["random", "constant"])
def test_labels_that_the_features_cannot_explain_train_without_nan(method, features):
    arrays = blobs((20,) * 3, gap=0)
    arrays["x_train"] *= features == "random"
    labels = trained(arrays, method, epochs=6).method.current_labels()
    assert labels.sum(dim=1).tolist() == pytest.approx([1] * 60, abs=1e-4)


@pytest.mark.parametrize("method", ["ularef", "unbiased"])
def test_an_empty_reliable_set_has_a_fallback(method, caplog):
    session = start(blobs(noise=0.2), method, epochs=4, warmup_epochs=1)
    session.train(1)
    mask = session.method.detect(2)
    mask.reliable.fill_(False)
    session.method.next_mask = mask
    session.train(2)
    assert np.isfinite(last(session, "loss"))
    assert "g_error" not in session.history[-1]
    assert ("no row is reliable" in caplog.text) == (method == "unbiased")


@pytest.mark.parametrize("method", ["ularef", "unbiased"])
@pytest.mark.parametrize("batch_size", [11, 64, 1])
def test_batches_of_one_row_work_with_batch_norm(method, batch_size):
    arrays = stripes(rows=12, noise=0.1)
    session = trained(arrays, method, epochs=3, batch_size=batch_size, lr=0.001)
    assert all(np.isfinite(row["loss"]) for row in session.history)


@pytest.mark.parametrize("method", METHODS)
def test_a_class_of_one_and_a_class_only_in_the_test_rows_keep_their_columns(method):
    arrays = blobs((30, 30, 1, 0))
    ids = np.array([1, 2, 5, 9])
    arrays |= {key: ids[arrays[key]] for key in ("y_train", "true_train", "y_test")}
    session = trained(arrays, method, epochs=5)
    assert session.dataset.classes == ("1", "2", "5", "9")
    assert session.method.current_labels().shape == (61, 4)


@pytest.mark.parametrize("method", ["proden", "ularef"])
def test_per_row_state_follows_the_row_past_a_validation_split(lnltk, method):
    np.savez("data.npz", **with_candidates(blobs(gap=8)))
    lnltk("ingest data.npz --val-fraction 0.3 -o data.h5")
    lnltk(f"train data.h5 --method {method} --epochs 15 -o model.h5")
    assert lnltk("evaluate data.h5 model.h5").json["label_accuracy"] > 0.97


@pytest.mark.parametrize(
    "arch", ["linear", "mlp", "cnn", "fastnet", "preact-resnet18", "resnet32", "test_resnet"]
)
def test_ularef_runs_on_every_architecture(arch):
    session = start(stripes(rows=12), "ularef", arch=arch, epochs=3, lr=0.001)
    weights = [each for each in session.method.network().parameters() if each.requires_grad]
    before = [each.clone() for each in weights]
    session.train()
    assert not any(map(torch.equal, before, weights))


@pytest.mark.parametrize(
    ("arch", "count"), [("preact-resnet18", 11_172_170), ("resnet32", 464_154)]
)
def test_the_papers_networks_have_their_known_size(arch, count):
    network = start(stripes(rows=12), "ce", arch=arch).method.network()
    ten_class_head = 10 * (network.width + 1)
    assert sum(each.numel() for each in network.body.parameters()) + ten_class_head == count


@pytest.mark.parametrize(("noise", "least_gain"), [(0, -0.02), (0.45, 0.05)])
def test_the_image_default_beats_plain_training_on_noise_and_matches_it_without(noise, least_gain):
    arrays = blobs((200,) * 4, gap=0, noise=noise, test_rows=100)
    rng = np.random.default_rng(0)
    for inputs, labels in (("x_train", "true_train"), ("x_test", "y_test")):
        band = np.arange(12) // 3 == arrays[labels][:, None]
        pixels = rng.integers(0, 160, (len(band), 12, 12, 1)) + 60 * band[:, :, None, None]
        arrays[inputs] = pixels.astype(np.uint8)
    plain, robust = (trained(arrays, name, epochs=20) for name in ("ce", "relabel"))
    assert last(robust) >= last(plain) + least_gain


def test_images_are_relabelled_by_default_and_refine_writes_the_next_targets(lnltk):
    np.savez("data.npz", **stripes())
    lnltk("train data.npz --epochs 5 --until 2 -o two.h5")
    lnltk("refine data.npz --model two.h5 -o labels.h5")
    lnltk("train data.npz --from two.h5 --labels labels.h5 -o chained.h5")
    lnltk("train data.npz --epochs 5 -o whole.h5")
    assert Checkpoint.load("whole.h5").method == "relabel"
    assert learned("chained.h5") == learned("whole.h5")


def test_a_large_embedding_gets_a_narrower_network_unless_the_schedule_is_chosen():
    def network(rows, columns, **chosen):
        settings = PosteriorSettings.resolve(DataProfile(rows, 10, columns, False), chosen)
        return settings.hidden, settings.dropout

    assert network(50_000, 384) == (256, 0)
    others = network(50_000, 20), network(500_000, 384), network(50_000, 384, epochs=50)
    assert set(others) == {(512, 0.3)}


def test_ularef_corrects_noise_between_two_classes_but_leaves_their_overlap():
    arrays = blobs((150,) * 4, gap=6, test_rows=100)
    arrays["y_train"] = arrays["true_train"].copy()
    arrays["y_train"][np.flatnonzero(arrays["true_train"] == 0)[:60]] = 1
    assert last(trained(arrays, "ularef", epochs=15), "label_accuracy") > 0.95  # from 0.9
    overlapping = blobs((150,) * 4, gap=1.5)
    default, soft = (
        trained(overlapping, "ularef", epochs=8, **chosen)
        for chosen in ({}, {"restriction": "soft"})
    )
    assert torch.equal(default.method.current_labels(), soft.method.current_labels())
