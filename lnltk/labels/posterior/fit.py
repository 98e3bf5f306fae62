"""Alternate between predicting the true classes and estimating the noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lnltk.artifacts.annotation import Annotation, Kind
from lnltk.labels.posterior.blend import Blend, evidence
from lnltk.labels.posterior.diagnostics import doubt_is_noise
from lnltk.labels.posterior.geometry import draw
from lnltk.labels.posterior.heads import Head, Ridge
from lnltk.labels.posterior.noise import Marks, NoiseModel

ROUNDS = 3
AMBIGUOUS_ROUNDS = 3
REFITS = 2
START_RATE = 0.2
BLEND_CELLS = 150_000
BLEND_ROWS = (5000, 20_000)
TIE_BREAK = 0.02
TIE_BREAK_NATS = 20.0
DOUBT_PENALTY = 0.45


@dataclass(frozen=True)
class Fit:
    predictions: Tensor  # (N, K)
    probs: Tensor  # (N, K)
    noise: NoiseModel


def fit(
    heads: Sequence[Head],
    scores: Tensor,
    annotation: Annotation,
    shares: Tensor,
    generator: torch.Generator,
    advance: Callable[[float], None],
) -> Fit:
    """Expectation-maximisation, starting from the heads' `scores` on the marks as given."""
    device = scores.device
    marks = Marks.of(annotation, device)
    # The blend has few parameters, so a sample of the annotated rows fixes them.
    sample = torch.from_numpy(annotation.kinds != Kind.BLANK).nonzero()[:, 0]
    limit = min(max(BLEND_CELLS // len(shares), BLEND_ROWS[0]), BLEND_ROWS[1])
    sample = sample[draw(len(sample), limit, generator, sample.device)]
    sample_marks = Marks.of(annotation.take(sample.numpy()), device)

    linear = next(head for head in heads if isinstance(head, Ridge))
    blend = Blend.even(shares, len(scores))
    noise = NoiseModel.uniform(marks, START_RATE)
    probs = (blend.logits(scores) + noise.log_likelihood(marks)).softmax(1)
    # Errors that all go one way look like overlap until the noise model knows that way.
    noise = noise.with_directions_of(NoiseModel.fit(marks, probs))

    # Where the likelihood cannot tell noise from overlap, lean a little towards noise.
    doubt_penalty = min(TIE_BREAK, TIE_BREAK_NATS / len(sample))
    ambiguous = 1 - len(marks.rows.unique()) / len(annotation)
    rounds = ROUNDS + round(AMBIGUOUS_ROUNDS * ambiguous)
    for done in range(rounds):
        if done:
            scores = evidence(heads, probs)
        sample_scores = scores[:, sample.to(device)]
        for _ in range(REFITS):
            blend, shift = blend.refit(sample_scores, sample_marks, noise, doubt_penalty)
            logits = blend.logits(scores)
            probs = (logits + noise.log_likelihood(marks, shift)).softmax(1)
            noise = NoiseModel.fit(marks, probs)
        if not done:
            # Judged once, on the plain fit: sharpened predictions would confirm themselves.
            doubt_penalty += DOUBT_PENALTY * doubt_is_noise(linear, logits, float(noise.rate))
        advance(1 / rounds)
    return Fit(logits.softmax(1), probs, noise)
