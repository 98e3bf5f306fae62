"""Which of the N training rows fine-tuning keeps aside, and what it measures on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from lnltk.artifacts import Dataset, Kind
from lnltk.auditing.model.cross_fitting import CrossFit
from lnltk.models.pretrained import Probe
from lnltk.seeds import generator
from lnltk.stages.cross_fitting import logits_without

_VALIDATION_SHARE, _VALIDATION_ROWS = 0.12, (30, 1000)
# Beyond these, draws that the first pass goes without would cost it more than they measure.
_MEASURED_DRAWS, _MEASURED_SHARE = 100, 0.2
PROBE_ROWS = 4000
_TEMPERATURES = np.geomspace(0.5, 4, 10).tolist()


@dataclass(frozen=True, eq=False)
class TuningRows:
    fit: CrossFit
    order: np.ndarray  # all rows, at random
    validation: np.ndarray  # no pass learns these, nor the rows related to them
    is_free: np.ndarray  # (N,) the others
    is_measured: np.ndarray  # (n,) the checks on which the model's accuracy is measured
    is_hidden: np.ndarray  # (N,) their rows and related ones, which the first pass does not learn

    @classmethod
    def of(cls, fit: CrossFit, measures: bool) -> Self:
        checks, count = fit.checks, len(fit.units)
        turns = np.sort(checks.turns[checks.weights > 0])
        most = max(_MEASURED_DRAWS, int(_MEASURED_SHARE * count))
        end = turns[most] if len(turns) > most else np.inf
        is_measured = measures & (checks.turns + 0.5 * (checks.weights > 0) <= end)
        is_hidden = fit.with_related(checks.rows[is_measured])

        rng = generator(fit.seed, "validation rows")
        labelled = np.flatnonzero(fit.unchecked.embedded.train_annotation.kinds != Kind.BLANK)
        # Whole groups, and checked rows only if no others are left, as those teach the most.
        places = rng.permutation(fit.units.max() + 1)[fit.units[labelled]]
        ranked = labelled[np.lexsort((places, fit.with_related(checks.rows)[labelled]))]
        wanted = np.clip(round(_VALIDATION_SHARE * len(labelled)), *_VALIDATION_ROWS)
        validation = np.sort(ranked[:wanted])
        is_free = ~fit.with_related(validation)
        return cls(fit, rng.permutation(count), validation, is_free, is_measured, is_hidden)

    def sample(self, is_allowed: np.ndarray, most: int) -> np.ndarray:
        return np.sort(self.order[is_allowed[self.order]][:most])

    def probe(self, features: np.ndarray, probs: np.ndarray) -> Probe:
        is_tags = self.fit.unchecked.embedded.annotation.is_tags
        return Probe.fit(torch.tensor(features), torch.tensor(probs), is_tags)

    def errors(self, logits: torch.Tensor, probs: np.ndarray) -> np.ndarray:
        """Each row's Brier score against the posterior, at the temperature that suits the logits.

        Tuning makes a model surer of itself, which is no reason to prefer it or to reject it.
        """
        predicted = (self.fit.outcome.to_probs(logits.numpy() / each) for each in _TEMPERATURES)
        return min((np.square(each - probs).sum(1) for each in predicted), key=np.sum)

    def frozen_errors(self, embedded: Dataset, probs: np.ndarray, part: slice) -> np.ndarray:
        """Of a probe on features that no row has tuned, so that each can be left out in turn."""
        rows = self.sample(np.ones(len(probs), bool), PROBE_ROWS)
        features = _standardised(read(embedded, rows)[:, part])
        return self.errors(self.probe(features, probs[rows]).held_out, probs[rows])

    def head_logits(self, embedded: Dataset, probs: np.ndarray) -> torch.Tensor:
        """Of the validation rows, from the model's own kind of head."""
        how = self.fit.seed, self.fit.unchecked.device
        return torch.tensor(logits_without(embedded, probs, ~self.is_free, self.validation, *how))

    def expected_accuracy(self, logits: torch.Tensor, probs: np.ndarray) -> float:
        """How often the posterior expects these logits' predictions to be right."""
        outcome = self.fit.outcome
        predicted = outcome.likeliest(outcome.to_probs(logits.numpy()))
        return float(np.exp(outcome.log_likelihood(probs, predicted)).mean())


def read(embedded: Dataset, rows: np.ndarray) -> np.ndarray:
    return embedded.inputs(embedded.train_rows).read(rows)


def is_lower(errors: np.ndarray, others: np.ndarray, standard_errors: float) -> bool:
    """Whether `errors` are lower than those of the same rows by that margin."""
    gains = others.astype(float) - errors
    return bool(gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))


def _standardised(features: np.ndarray) -> np.ndarray:
    return (features - features.mean(0)) / features.std(0).clip(min=1e-6)
