"""Fine-tuning the audit's encoder on the posterior. docs/model.md describes the steps.

The result is the dataset as the tuned encoder embeds it, with the weights in its embedding's plan.
The model's usual head is then trained on those features, as it is on frozen ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lnltk.artifacts import Dataset, Tree
from lnltk.artifacts.inputs import Column
from lnltk.auditing.model.cross_fitting import CrossFit
from lnltk.auditing.model.tuned_parts import Part, parts_of, permitted_encoders
from lnltk.auditing.model.tuning_rows import PROBE_ROWS, TuningRows, is_lower, read
from lnltk.errors import DivergedError
from lnltk.features.embedding import replay_embedding, second_text_plan
from lnltk.features.encoders import SECOND_TEXT_ENCODER
from lnltk.progress import log
from lnltk.seeds import derive_seed
from lnltk.stages.tuning import TuningPass, Weights
from lnltk.training.devices import choose_device

_LEAST_ROWS = 50
_MOST_PASSES = 3
_WORTH_ANOTHER_PASS = 0.15  # the share of the validation error that the last pass removed
_LOWER_RATE = 3
_MOST_ROWS_ON_A_CPU = 20_000  # in one pass


@dataclass(frozen=True, eq=False)
class TunedEncoder:
    embedded: Dataset  # as the best encoder embeds it, which may be the frozen one
    # The same, as it was before the encoder learnt the rows in `is_hidden` or their answers.
    for_measuring: Dataset
    is_hidden: np.ndarray  # (N,)
    accuracy: float = 0.0  # on the validation rows, as the posterior expects it


@dataclass(frozen=True, eq=False)
class _Stage:
    """The encoder at the start, or after a pass."""

    embedded: Dataset
    for_measuring: Dataset
    errors: np.ndarray  # of the validation rows
    accuracy: float


@dataclass(frozen=True, eq=False)
class FineTuning:
    fit: CrossFit
    probs: np.ndarray  # (N, K) the posterior, with every check
    measures: bool  # whether the checks are enough to measure the model's accuracy
    folder: Path | None  # for unfinished work

    def run(self) -> TunedEncoder:
        frozen, rows = self.fit.unchecked.embedded, self._rows
        everything = np.ones(len(self.probs), bool)
        plan = frozen.preprocessing["embedding"]
        if rows.is_free.sum() < _LEAST_ROWS or not (plan["encoder"] or plan["text_encoder"]):
            log.warning("note: fine-tuning needs an encoder and about 80 rows, so it is left out.")
            return TunedEncoder(frozen, frozen, everything)
        with permitted_encoders(plan):
            start = self._stage(self._better_start(frozen), None)
            best = self._best_pass(start)
        # Tuning helps a linear probe even where the real head already does as well without it.
        by_head = (rows.head_errors(each.embedded, self.probs) for each in (best, start))
        if not (
            is_lower(best.errors, start.errors, 1) and is_lower(next(by_head), next(by_head), 1)
        ):
            return TunedEncoder(start.embedded, start.embedded, everything, start.accuracy)
        return TunedEncoder(best.embedded, best.for_measuring, rows.is_hidden, best.accuracy)

    def _stage(self, embedded: Dataset, for_measuring: Dataset | None) -> _Stage:
        rows, targets = self._rows, self.probs[self._rows.validation]
        logits = rows.validation_logits(embedded, self.probs)
        scores = rows.errors(logits, targets), rows.expected_accuracy(logits, targets)
        return _Stage(embedded, for_measuring or embedded, *scores)

    def _better_start(self, frozen: Dataset) -> Dataset:
        """The default English encoder is the better at topics, and its rival at tone and form."""
        if (view := frozen.views.get(SECOND_TEXT_ENCODER)) is None:
            return frozen
        assert frozen.features is not None
        features = frozen.features.copy()
        start = sum(each.stop - each.start for each in Column.of_table(frozen.preprocessing))
        features[:, start : start + view.shape[1]] = view  # the two are equally wide
        preprocessing = _planned(frozen, second_text_plan())
        rival = replace(frozen, features=features, preprocessing=preprocessing)
        errors = (
            self._rows.frozen_errors(each, self.probs, slice(None)) for each in (rival, frozen)
        )
        return rival if is_lower(next(errors), next(errors), 2) else frozen

    def _best_pass(self, start: _Stage) -> _Stage:
        """Each pass goes on from the best stage so far."""
        rows, best, rate = self._rows, start, 1.0
        part = min(
            parts_of(self.fit.unchecked.rows.dataset, start.embedded),
            key=lambda each: rows.frozen_errors(start.embedded, self.probs, each.columns).sum(),
        )
        log.info(f"Fine-tuning {part.arch} on {self._device.type}.")
        for number in range(_MOST_PASSES):
            is_blind = number == 0 and rows.is_hidden.any()
            is_allowed = rows.is_free & ~(rows.is_hidden & is_blind)
            if is_allowed.sum() < _LEAST_ROWS:
                continue
            probs = self.fit.posterior_without(rows.is_hidden) if is_blind else self.probs
            weights, gain = self._tuned(best.embedded, part, is_allowed, probs, rate, number), 0.0
            if weights is None:
                rate /= _LOWER_RATE
            else:
                # A pass may learn its own targets well, and yet contradict the checks.
                embedded = self._embedded(start.embedded, {part.key: weights})
                knows_checks = self.measures and not is_blind
                stage = self._stage(embedded, best.for_measuring if knows_checks else None)
                gain = 1 - stage.errors.sum() / max(best.errors.sum(), 1e-9)
                best = stage if gain > 0 else best
            outcome = f"{gain:.0%} lower" if gain > 0 else "no lower, so the pass is undone"
            log.info(f"Pass {number + 1}: the validation error is {outcome}.")
            if number > 0 and gain < _WORTH_ANOTHER_PASS:
                break
        return best

    def _tuned(
        self,
        current: Dataset,
        part: Part,
        is_allowed: np.ndarray,
        probs: np.ndarray,
        rate: float,
        number: int,
    ) -> Weights | None:
        """The weights after one more pass; None if it has not learnt even its own targets."""
        rows, on_cpu = self._rows, self._device.type == "cpu"
        sample = rows.sample(is_allowed, PROBE_ROWS)
        probe = rows.probe(read(current, sample)[:, part.columns], probs[sample])
        tuning = TuningPass(
            part.dataset,
            part.settings(rate, on_cpu),
            self._pass_rows(is_allowed, number),
            probs,
            current.preprocessing["embedding"].get(part.key, {}),
            probe,
            derive_seed(self.fit.seed, "pass", number),
        )
        try:
            weights, head = tuning.run(self.fit.unchecked.device, self.folder)
        except DivergedError:
            return None
        # Embedded as new rows will be, which for a long text is more than training has seen of it.
        raw = self.fit.unchecked.rows.dataset
        validation = raw.take(raw.train_rows[rows.validation])
        tuned = self._replayed(validation, _planned(current, {part.key: weights}))
        before, after = (
            rows.errors(
                each.logits(torch.tensor(features[:, part.columns])), probs[rows.validation]
            )
            for each, features in ((probe, read(current, rows.validation)), (head, tuned))
        )
        return weights if after.sum() < before.sum() else None

    def _pass_rows(self, is_allowed: np.ndarray, number: int) -> np.ndarray:
        """Every row, except that a CPU takes a large set's in turn, with the checks each time."""
        if self._device.type != "cpu":
            return np.flatnonzero(is_allowed)
        order = np.roll(self._rows.order, -number * _MOST_ROWS_ON_A_CPU)
        order = order[np.argsort(~np.isin(order, self.fit.checks.rows), kind="stable")]
        return np.sort(order[is_allowed[order]][:_MOST_ROWS_ON_A_CPU])

    def _embedded(self, like: Dataset, changes: Tree) -> Dataset:
        preprocessing = _planned(like, changes)
        features = self._replayed(self.fit.unchecked.rows.dataset, preprocessing)
        return replace(like, features=features, preprocessing=preprocessing)

    def _replayed(self, raw: Dataset, preprocessing: Tree) -> Any:
        if self.folder:
            self.folder.mkdir(exist_ok=True)
        beside = self.folder and self.folder / "features"
        return replay_embedding(raw, preprocessing, self.fit.unchecked.device, beside).features

    @cached_property
    def _rows(self) -> TuningRows:
        return TuningRows.of(self.fit, self.measures)

    @cached_property
    def _device(self) -> torch.device:
        return choose_device(self.fit.unchecked.device)


def _planned(embedded: Dataset, changes: Tree) -> Tree:
    return embedded.preprocessing | {"embedding": embedded.preprocessing["embedding"] | changes}
