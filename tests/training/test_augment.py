"""The batched operations against torchvision's, image by image."""

import pytest
import torch
from pytest import approx
from torchvision.transforms import AutoAugment, AutoAugmentPolicy
from torchvision.transforms import functional as reference
from torchvision.transforms.autoaugment import _apply_op

from lnltk.models.noise import Dropout, jitter
from lnltk.training.augment import make_view, operations
from lnltk.training.augment.autoaugment import OPERATIONS, _policy, autoaugment
from tests.data import start, stripes


def images(count, channels=3, height=32, width=32):
    draws = torch.manual_seed(0)
    pixels = torch.rand(count, height, width, channels, generator=draws) ** 2 * 200 + 20
    pixels[0] = 77
    return pixels.to(torch.uint8)


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 28, 20)])
def test_each_operation_at_each_level(name, shape):
    batch, operation = images(20, *shape), OPERATIONS[name]
    levels, signed = AutoAugment()._augmentation_space(10, shape[1:])[name]
    assert operation.signed == signed
    level, sign = torch.arange(20) % 10, torch.tensor([1] * 10 + [-1 if signed else 1] * 10)
    ours = operation.apply(batch, sign * level * operation.strongest / 9)
    for image, result, step, direction in zip(batch, ours, level, sign, strict=True):
        magnitude = float(levels[step] * direction) if levels.ndim else 0.0
        nearest = reference.InterpolationMode.NEAREST
        theirs = _apply_op(image.permute(2, 0, 1), name, magnitude, nearest, None).permute(1, 2, 0)
        # Rounding may differ by one grey level, and a tie between two pixels may go either way.
        unlike = ((result.int() - theirs.int()).abs() > 1).float().mean()
        assert unlike <= (0.11 if name.startswith("Shear") and step in (2, 6) else 0.002)


def test_the_policy_changes_images_as_often_as_torchvisions():
    image, torchvisions = images(2)[1], AutoAugment(AutoAugmentPolicy.CIFAR10)
    torch.manual_seed(0)
    ours = autoaugment(image.expand(1500, -1, -1, -1))
    theirs = torch.stack(
        [torchvisions(image.permute(2, 0, 1)).permute(1, 2, 0) for _ in range(1500)]
    )
    for statistic in (lambda x: (x == image).flatten(1).all(1), lambda x: x / 255):
        assert abs(statistic(ours).float().mean() - statistic(theirs).float().mean()) < 0.035
    assert _policy().shape == (25, 2, 3)


def test_crop_and_flip():
    batch, top, left = images(4), torch.tensor([-4, 0, 4, 2]), torch.tensor([4, -3, 0, -4])
    flip = torch.tensor([False, True, True, False])
    for row, ours in enumerate(operations.crop(batch, (32, 32), top, left, flip)):
        padded = reference.pad(batch[row].permute(2, 0, 1), 4)
        theirs = reference.crop(padded, int(top[row]) + 4, int(left[row]) + 4, 32, 32)
        assert torch.equal(ours.permute(2, 0, 1), reference.hflip(theirs) if flip[row] else theirs)


def test_cutout_is_clipped_at_the_edge():
    batch, fill = images(2), torch.zeros(3, dtype=torch.uint8)
    ours = operations.cutout(batch, torch.tensor([-5, 20]), torch.tensor([3, 8]), 16, fill)
    for row, box in enumerate([(0, 3, 11, 16), (20, 8, 12, 16)]):
        theirs = reference.erase(batch[row].permute(2, 0, 1), *box, torch.tensor(0))
        assert torch.equal(ours[row].permute(2, 0, 1), theirs)


@pytest.mark.parametrize(("mirror", "distinct"), [({}, 9), ({"mirror": True}, 18)])
def test_each_image_gets_its_own_draw_and_only_a_setting_mirrors(mirror, distinct):
    run = start(stripes(side=16), "ce", **mirror).method.run
    copies = next(run.inputs.load([torch.zeros(400, dtype=torch.long)]))
    torch.manual_seed(0)
    view = make_view(copies, "weak", run.inputs, run.settings)
    assert len(view.flatten(1).unique(dim=0)) == distinct
    assert view.is_contiguous(memory_format=torch.channels_last)


def test_jitter_and_dropout_have_their_stated_strength():
    torch.manual_seed(0)
    noise, kept = jitter(torch.zeros(999, 101), 0.3), Dropout(0.25)(torch.ones(999, 101))
    assert (noise.mean(), noise.std()) == approx((0, 0.3), abs=0.005)
    assert ((kept == 0).float().mean(), kept.mean()) == approx((0.25, 1), abs=0.01)
    assert kept.max() == approx(4 / 3)
