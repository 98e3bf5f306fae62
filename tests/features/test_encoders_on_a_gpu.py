"""The encoders' path for a GPU. Where there is none, the CPU stands in as far as it can."""

import numpy as np
import pytest
import timm
import torch

from lnltk.features import image_runner, text_encoder
from lnltk.features.devices import on_a_gpu
from lnltk.features.encoders import load_text_encoder
from lnltk.features.image_runner import planned_image_encoder
from tests.encoders import texts_about

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
TEXTS = texts_about(np.arange(60) % 5, np.random.default_rng(0))


def assert_close(ours, theirs, share):
    assert ours.dtype == np.float32
    assert np.linalg.norm(ours - theirs, axis=1).max() < share * np.linalg.norm(theirs[0])


def test_a_batch_that_overflows_half_precision_is_done_again():
    def run(is_half):
        return torch.full((1,), 1e5).to(torch.half if is_half else torch.float).numpy()

    assert on_a_gpu(run, exact=False) == 1e5


@on_each_device
def test_texts_get_the_same_embedding_however_they_are_batched(
    device, tiny_text_encoder, monkeypatch
):
    reference = load_text_encoder(tiny_text_encoder, "cpu", exact=True).encode(TEXTS)
    monkeypatch.setattr(text_encoder, "_CHARACTERS_AHEAD", 500)
    monkeypatch.setitem(text_encoder._BATCH_TOKENS, device, 64)
    for exact, share in ((True, 1e-5), (False, 2e-2)):
        encoder = load_text_encoder(tiny_text_encoder, device, exact=exact)
        assert_close(encoder.encode(TEXTS), reference, share)


@needs_gpu
def test_a_text_encoder_that_overflows_half_precision_still_works(tiny_text_encoder):
    weights = {"encoder.layer.0.intermediate.dense.bias": np.full(64, 1e5, np.float32)}
    ours, theirs = (
        load_text_encoder(tiny_text_encoder, device, weights, exact=device == "cpu").encode(TEXTS)
        for device in ("cuda", "cpu")
    )
    assert_close(ours, theirs, 1e-3)


@on_each_device
@pytest.mark.parametrize("name", ["test_vit", "test_resnet"])
def test_images_get_the_same_embedding_however_they_are_batched(device, name, monkeypatch):
    create = timm.create_model

    def untrained(name, pretrained, **options):
        torch.manual_seed(0)
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", untrained)
    images = np.random.default_rng(0).integers(256, size=(11, 9, 9, 3), dtype=np.uint8)
    plan, rows = {"encoder": name, "size": 32}, range(len(images))
    reference = planned_image_encoder(plan, "cpu", exact=True).encode(images, rows)
    monkeypatch.setitem(image_runner._BATCH_PIXELS, device, 4 * 32**2)
    for exact, share in ((True, 2e-5), (False, 3e-2)):
        encoder = planned_image_encoder(plan, device, exact=exact)
        assert_close(encoder.encode(images, rows), reference, share)
