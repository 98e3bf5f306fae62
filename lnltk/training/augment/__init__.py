"""Views of a block of rows: as they are, weakly augmented or strongly augmented."""

from typing import Literal

import torch
from torch import Tensor

from lnltk.models.noise import jitter
from lnltk.settings import Settings
from lnltk.training.augment.autoaugment import autoaugment
from lnltk.training.augment.operations import crop, cutout
from lnltk.training.augment.text import text_view
from lnltk.training.inputs import Inputs
from lnltk.training.text_inputs import TextInputs

View = Literal["none", "weak", "strong"]


def make_view(rows: Tensor, view: View, inputs: Inputs, settings: Settings) -> Tensor:
    """Turn rows, as `inputs` loads them, into what a network takes."""
    if view == "none":
        return inputs.finish(rows)
    if isinstance(inputs, TextInputs):
        dropout = settings.token_dropout * (3 if view == "strong" else 1)
        return inputs.finish(text_view(rows, inputs.window, dropout))
    if not inputs.format.is_images:
        # Features are standardised, so the jitter is in standard deviations.
        std = settings.jitter * (2 if view == "strong" else 1)
        return jitter(rows, std) if std else rows

    def draw(low: int, high: int) -> Tensor:
        return torch.randint(low, high + 1, (len(rows),), device=rows.device)

    height, width, _ = inputs.format.shape
    padding = round(settings.crop_padding * min(height, width))
    top = draw(-padding, rows.shape[1] - height + padding)
    left = draw(-padding, rows.shape[2] - width + padding)
    images = crop(rows, (height, width), top, left, flip=draw(0, int(settings.mirror)) == 1)
    if view == "strong":
        side = round(settings.cutout * min(height, width))
        top, left = draw(0, height - 1) - side // 2, draw(0, width - 1) - side // 2
        images = cutout(autoaugment(images), top, left, side, inputs.mean.round().to(torch.uint8))
    return inputs.finish(images)
