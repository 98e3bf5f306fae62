"""Wrong label or hard row: how much to believe each reading, and when to lean towards noise.

Overlapping classes with right labels and separate classes with wrong ones can look exactly alike.
The likelihood decides where it can. Two kinds of data make it safe to go further.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor

from lnltk.posterior.config import CONFIG, ramp
from lnltk.posterior.readings import Case, Reading, counted, rivals

Beliefs = list[tuple[float, Reading]]


@dataclass(frozen=True)
class Picture:
    """The data as one reading has it."""

    rate: float  # the share of wrong labels
    overlap: float  # the share of rows whose true class the evidence would miss
    guessing: float  # the same for always guessing the commonest class
    informative: float  # 1 for flawless labels, and 0 at the rate where they say nothing

    @classmethod
    def of(cls, reading: Reading, case: Case) -> Self:
        probs = reading.logits(case.part).softmax(1)
        shares = probs.mean(0)
        rate = float(shares @ reading.blend.error_logits(shares).sigmoid())
        overlap, guessing = 1 - float(probs.amax(1).mean()), 1.001 - float(shares.max())
        return cls(rate, overlap, guessing, ramp(rate, (1 - 1 / len(shares), 0)))

    def separated(self, between: tuple[float, float]) -> float:
        """From 0 to 1. Near the highest rate, labels cannot show how sharp the classes are."""
        return ramp(1 - self.overlap / self.guessing, between) * min(2 * self.informative, 1) ** 2

    def evident(self, instability: float = 0.0) -> float:
        """Whether errors, more than anything else, make the labels differ from the evidence."""
        others = self.overlap * (1 - self.rate) + instability
        return ramp(self.rate / (self.rate + others + 1e-9), CONFIG.evident_between)


def weigh(
    case: Case, plain: Reading, measured: float, twins: tuple[Tensor, Tensor] | None
) -> Beliefs:
    """Each reading that is worth keeping, with its chance, and with the lean that it may take."""
    beliefs = _by_likelihood(case, rivals(case, plain), measured)
    if twins is not None and (trust := ramp(_kappa(*twins), CONFIG.twins_between)):
        instability = 2 * float((twins[0] != twins[1]).float().mean())
        beliefs = _for_embedding(case, beliefs, counted(case, plain), trust, instability)
    return [(chance, reading) for chance, reading in beliefs if chance > 0.01]


def _by_likelihood(case: Case, readings: list[Reading], measured: float) -> Beliefs:
    """Clear-cut classes count in a reading's favour, as far as measurements show them.

    A chance outcome drifts with a measurement, so a level floor on both sides of a sharp boundary
    is hard to come by without errors. Categories make such steps by themselves.
    """
    most_lean = min(CONFIG.separation_rows / float(case.weights.sum()), CONFIG.lean)
    nats, leaning = [], []
    for reading in readings:
        picture = Picture.of(reading, case)
        shown, clear_cut = measured * picture.evident(), picture.separated(CONFIG.clear_cut_between)
        bonus = CONFIG.separation_prior * shown * picture.separated(CONFIG.distinct_between)
        cost = reading.cost + reading.flows * CONFIG.overlap_cost * (1 - clear_cut)
        cost += CONFIG.category_cost * (1 - measured) * picture.rate
        nats.append(bonus - cost - reading.loss)
        leaning.append(reading.leaning(most_lean * shown * clear_cut))
    return list(zip(softmax(nats).tolist(), leaning, strict=True))


def _for_embedding(
    case: Case, beliefs: Beliefs, dense: Reading, trust: float, instability: float
) -> Beliefs:
    """A text or an image settles its class, so what a stable model doubts is likely mislabelled.

    People mislabel hard rows most, and a model fitted by likelihood learns to imitate them. Errors
    may take any direction only where they are evident; otherwise confusable classes would pass
    for them.
    """
    picture, even = Picture.of(dense, case), beliefs[1][1]
    evident = picture.evident(instability)
    earned = float(expit(even.loss - dense.loss - dense.cost))
    safe = trust * max(evident, picture.separated(CONFIG.distinct_between))
    for_dense = safe * max(evident, earned)
    lean = max(CONFIG.counted_lean, CONFIG.lean * evident) * picture.informative
    rest = [(chance * (1 - safe), reading) for chance, reading in beliefs]
    return [
        *rest,
        (safe - for_dense, even.leaning(CONFIG.even_lean)),
        (for_dense, dense.leaning(lean)),
    ]


def _kappa(first: Tensor, second: Tensor) -> float:
    count = int(torch.maximum(first, second).max()) + 1
    shares = [each.bincount(minlength=count) / len(each) for each in (first, second)]
    return 1 - float(((first != second).sum() + 1) / len(first) / (1.001 - shares[0] @ shares[1]))
