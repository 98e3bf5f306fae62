"""Predict each checked row with a model that learnt neither the row nor its answer.

An answer reaches the model in two ways: as its row's target, and through the posterior of the rows
like it. So each fold has its own posterior, which is made from the other folds' answers alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lnltk.artifacts import Dataset
from lnltk.artifacts.details import PosteriorDetails
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.findings.checks import answered_rows, checked_mask
from lnltk.auditing.unchecked import UncheckedAudit
from lnltk.posterior.checks.learning import Checks
from lnltk.posterior.checks.outcomes import Outcome, outcome_of
from lnltk.progress import progress_bar
from lnltk.seeds import generator
from lnltk.stages.cross_fitting import logits_without

_FOLDS, _FOLDS_IF_LARGE, _LARGE = 5, 3, 30_000
_LARGEST_GROUP = 0.75  # as a share of the rows


@dataclass(frozen=True, eq=False)
class CrossFit:
    """Arrays run over the N training rows, and `rows` are places among those."""

    unchecked: UncheckedAudit
    state: ReviewState

    @cached_property
    def outcome(self) -> Outcome:
        return outcome_of(self._dataset.train_annotation)

    @cached_property
    def checks(self) -> Checks:
        return answered_rows(self._dataset, self.state, self.unchecked.rows.source.names).checks

    @cached_property
    def folds(self) -> np.ndarray:
        """(N,) every row's fold. Related rows share one, and the checks are spread evenly."""
        count = _FOLDS if len(self.units) < _LARGE else _FOLDS_IF_LARGE
        order = generator(self.seed, "model folds").permutation(self.units.max() + 1)
        order = order[np.argsort(~np.isin(order, self.units[self.checks.rows]), kind="stable")]
        return (np.argsort(order) % count)[self.units]

    @property
    def seed(self) -> int:
        return self.unchecked.masks[0].provenance.seed or 0

    def with_related(self, rows: np.ndarray) -> np.ndarray:
        """(N,) the rows, their duplicates and the rest of their groups."""
        is_related = np.isin(self.units, self.units[rows])
        return np.isin(self._firsts, self._firsts[is_related])

    def posterior_without(self, is_left_out: np.ndarray) -> np.ndarray:
        """(N, K) the posterior if these rows had been neither drawn nor checked."""
        state, gone = self.state, set(self._dataset.train_rows[is_left_out].tolist())
        state = replace(
            state,
            decisions={row: each for row, each in state.decisions.items() if row not in gone},
            draws={row: each for row, each in state.draws.items() if row not in gone},
        )
        names = self.unchecked.rows.source.names
        details = checked_mask(self.unchecked.masks[0], self._dataset, state, names)[0].details
        assert isinstance(details, PosteriorDetails)
        return details.probs

    @cached_property
    def posteriors(self) -> dict[int, np.ndarray]:
        """For each fold that has checks, the posterior without them."""
        folds = np.unique(self.folds[self.checks.rows]).tolist()
        left_out = (self.with_related(np.flatnonzero(self.folds == fold)) for fold in folds)
        return dict(zip(folds, map(self.posterior_without, left_out), strict=True))

    def logits(self, embedded: Dataset) -> np.ndarray:
        """(n, K) for the checks, from models on these features."""
        rows = self.checks.rows
        logits = np.zeros((len(rows), len(embedded.classes)), np.float32)
        with progress_bar("Measuring the model", len(self.posteriors)) as advance:
            for fold, probs in self.posteriors.items():
                is_own = self.folds[rows] == fold
                left_out = self.with_related(rows[is_own])
                logits[is_own] = logits_without(
                    embedded, probs, left_out, rows[is_own], self.seed, self.unchecked.device
                )
                advance()
        return logits

    def is_wrong(self, logits: np.ndarray) -> np.ndarray:
        """(n,) whether each check contradicts the prediction."""
        predicted = self.outcome.likeliest(self.outcome.to_probs(logits))
        return self.outcome.is_wrong(predicted, self.checks.allowed)

    @property
    def _dataset(self) -> Dataset:
        return self.unchecked.rows.dataset

    @property
    def _firsts(self) -> np.ndarray:
        return self.unchecked.rows.firsts[self._dataset.train_rows]

    @cached_property
    def units(self) -> np.ndarray:
        """(N,) a number from 0 that a group shares or, if one has most rows, duplicates do.

        Without such a group, too few rows would be left for a model like the real one.
        """
        groups, rows = self._dataset.groups, self._dataset.train_rows
        has_groups = groups is not None and np.unique_counts(
            groups[rows]
        ).counts.max() <= _LARGEST_GROUP * len(rows)
        units = groups[rows] if groups is not None and has_groups else self._firsts
        return np.unique(units, return_inverse=True)[1]
