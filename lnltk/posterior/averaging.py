"""One weighted average over the noise models.

    P(true class | features, label) = Σ over models of weight x the model's own posterior
    weight ∝ the model's likelihood x its prior

The likelihood is often about level between "noisy labels" and "overlapping classes". The prior then
decides, and it sides with the labels unless the classes are well separated. A model that finds
only slight noise also gives most of its weight to the noise-free model.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from lnltk.posterior.model import FIRST_STEPS, LATER_STEPS, Model
from lnltk.posterior.noise import class_conditional, pair_flips, proportional, symmetric
from lnltk.posterior.noise.base import disagreement
from lnltk.posterior.observations import Observations
from lnltk.posterior.separation import Separation

# The terms of the log prior, in nats. `_log_prior` says when each applies.
RATE_COST = 8.0
SEPARATION_BONUS = 10.0
HELD_RATE_COST = 4.0
PAIR_COST = 10.0
PROPORTIONAL_COST = 10.0
NOISE_FREE_COST, NOISE_FREE_COST_IN_EMBEDDING = 2.0, 8.0

# Entropy penalties. `_entropy_penalty` says when each applies.
FULL_PENALTY, SYMMETRIC_PENALTY, LIGHT_PENALTY, SHARPENING_PENALTY = 0.5, 0.3, 0.12, 0.05
PRIOR_ROWS = 150  # the belief in separated classes weighs as much as this many rows

SLIGHT_NOISE_DISCOUNT = 0.9  # see `_share_for_noise_free`
LEAST_WEIGHT = 0.001  # a model with less is not worth computing


@dataclass(frozen=True)
class FeatureTraits:
    """What kind of features there are, which decides how far separation can be believed."""

    # The share of the features' importance that is in continuous ones. A chance outcome drifts
    # along a measurement, so a level error rate on both sides of a sharp boundary is a sign of
    # noise. Categories give such steps even when every label is right.
    continuous: float
    # From 0 to 1 for an embedding, and 0 otherwise. A text or an image determines its class, so
    # where the predictions are stable, labels that contradict them are probably wrong.
    stability: float


@dataclass(frozen=True, eq=False)
class Average:
    members: list[tuple[float, Model]]  # each model with its weight

    @classmethod
    def fit(cls, observations: Observations, noise_free: Model, traits: FeatureTraits) -> Self:
        models = [noise_free, *_noisy_models(observations, noise_free, traits)]
        row_count = float(observations.weights.sum())
        log_weights, given_up, penalised = [], [], []
        for model in models:
            separation = Separation.of(model, observations.sample)
            log_weights.append(_log_prior(model, separation, traits) - model.loss)
            given_up.append(_share_for_noise_free(separation, traits))
            penalty = _entropy_penalty(model, separation, traits, row_count)
            penalised.append(replace(model, entropy_penalty=penalty))
        weights = softmax(log_weights) * (1 - np.array(given_up))
        weights[0] += 1 - weights.sum()
        members = zip(weights.tolist(), penalised, strict=True)
        return cls([(weight, model) for weight, model in members if weight > LEAST_WEIGHT])

    @property
    def likeliest(self) -> Model:
        return max(self.members, key=lambda member: member[0])[1]

    @property
    def entropy_penalty(self) -> float:
        return sum(weight * model.entropy_penalty for weight, model in self.members)

    def refit(self, observations: Observations) -> Self:
        """Fit each model again, to new scores and with its entropy penalty. The weights stay."""
        return type(self)([(weight, model.refit(observations)) for weight, model in self.members])

    def posterior(self, observations: Observations, tempered: bool = False) -> Tensor:
        """(N, K). An entropy penalty makes a model overconfident, and tempering undoes that."""
        total = torch.zeros_like(observations.labels.single)
        for rows, block in observations.blocks():
            for weight, model in self.members:
                temperature = 1 + model.entropy_penalty / FULL_PENALTY if tempered else 1
                total[rows].add_(model.posterior(block, temperature), alpha=weight)
        return total.div_(total.sum(1, keepdim=True))


def _noisy_models(
    observations: Observations, noise_free: Model, traits: FeatureTraits
) -> list[Model]:
    """Fit each noise model that suits the data. To add a noise model, list it here."""
    sample = observations.sample
    predicted, single = noise_free.logits(observations).argmax(1), observations.labels.single
    confusion = single.new_zeros(sample.class_count, sample.class_count)
    confusion.index_add_(0, predicted, single)  # the labels' counts, by predicted class
    # A vague stacker imitates noise, and a fit that starts from one tends to stay there. So all
    # start from a sharp one, fitted as if every disagreement were an error. That is a model too.
    sharpened = replace(noise_free.stacker, weights=2 * noise_free.stacker.weights)
    all_errors = symmetric.fixed(len(confusion), confusion.device, disagreement(confusion))
    start = Model(sharpened, all_errors).fit(sample, FIRST_STEPS // 2)

    noises = [symmetric.slight(confusion), symmetric.build(confusion), *pair_flips.build(confusion)]
    noises += proportional.build(confusion)
    models = [start, *(Model(start.stacker, noise).fit(sample) for noise in noises)]
    if traits.stability:
        full = Model(start.stacker, class_conditional.build(confusion))
        models.append(full.fit(sample, LATER_STEPS).refit(observations).refit(observations))
    return models


def _log_prior(model: Model, separation: Separation, traits: FeatureTraits) -> float:
    """Up to a constant. It depends on what the fitted model says about the data."""
    noise, separated = model.noise, separation.separated
    # Less noise is likelier than more, and classes are seldom separated by coincidence.
    nats = -RATE_COST * separation.relative_rate - noise.cost
    nats += SEPARATION_BONUS * traits.continuous * separated
    if noise.is_noise_free:
        # Where the classes hardly overlap, a label that contradicts them is probably a slip.
        slips = NOISE_FREE_COST * traits.continuous * separated
        return nats - slips - NOISE_FREE_COST_IN_EMBEDDING * traits.stability * separation.distinct
    if noise.is_rate_held:
        # A rate that is held high makes any classes look fairly well separated.
        nats -= HELD_RATE_COST * (1 - separated)
    if isinstance(noise, symmetric.Slight):
        # Only a weak stacker needs this excuse. Elsewhere the rate should be free.
        nats += math.log(separation.weak * (1 - separation.evident) + 1e-9)
    if isinstance(noise, pair_flips.PairFlips):
        # Overlap can be one-sided too, as when a tight class lies within a wide one.
        nats -= PAIR_COST * noise.pairs * (1 - separated)
    if isinstance(noise, proportional.Proportional):
        nats -= PROPORTIONAL_COST * (1 - separated)
    if isinstance(noise, class_conditional.ClassConditional):
        plausible = traits.stability * max(separation.distinct, separation.evident)
        nats += math.log(plausible) if plausible else -math.inf
    return nats


def _share_for_noise_free(separation: Separation, traits: FeatureTraits) -> float:
    """A little noise beside much overlap is probably just the overlap's tail.

    The likelihood cannot tell, since a little noise also excuses the stacker's own worst mistakes.
    Such a model therefore gives most of its weight to the noise-free one. It still ranks the rows.
    """
    credible = max(separation.evident, traits.stability * separation.distinct)
    return SLIGHT_NOISE_DISCOUNT * (1 - credible)


def _entropy_penalty(
    model: Model, separation: Separation, traits: FeatureTraits, row_count: float
) -> float:
    """How strongly the model should favour confident predictions when it is fitted again."""
    if model.noise.is_noise_free:
        return 0.0
    # A few rows cannot show how sharp a boundary is, so the prior's belief in it counts for more.
    belief = traits.continuous * separation.evident * separation.separated
    on_few_rows = belief * min(PRIOR_ROWS / row_count, FULL_PENALTY)

    # People mislabel hard rows most, and the likelihood alone teaches a model to imitate them.
    if model.noise.is_symmetric:
        # Evident symmetric noise is random. It cannot be imitated, and only blurs the predictions.
        on_embedding = SYMMETRIC_PENALTY * separation.distinct * (1 - separation.evident)
        on_embedding += SHARPENING_PENALTY * separation.evident * (1 - separation.relative_rate)
    else:
        # This model can turn any overlap into noise, so it is pushed hard only for evident noise.
        on_embedding = max(LIGHT_PENALTY * separation.distinct, FULL_PENALTY * separation.evident)
        on_embedding *= 1 - separation.relative_rate
    return max(on_few_rows, traits.stability * on_embedding)
