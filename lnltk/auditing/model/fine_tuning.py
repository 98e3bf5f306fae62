"""Fine-tuning the audit's encoder on the posterior. docs/model.md describes the steps.

The result is the dataset as the tuned encoder embeds it, with the weights in its embedding's plan.
The model's usual head is then trained on those features, as it is on frozen ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from lnltk.artifacts import Dataset, Tree
from lnltk.artifacts.inputs import Column
from lnltk.auditing.model.cross_fitting import CrossFit
from lnltk.auditing.model.tuned_parts import Part, parts_of, permitted_encoders
from lnltk.auditing.model.tuning_rows import PROBE_ROWS, TuningRows, is_lower, read
from lnltk.errors import DivergedError
from lnltk.features.embedding import replay_embedding, second_text_plan, text_plan
from lnltk.features.encoders import SECOND_TEXT_ENCODER
from lnltk.progress import log
from lnltk.seeds import derive_seed
from lnltk.stages.tuning import TuningPass
from lnltk.training.devices import choose_device

_LEAST_ROWS = 50
_MOST_PASSES = 3
_NEGLIGIBLE = 5e-4  # as a Brier score
_WORTH_ANOTHER_PASS = 0.15  # the share of the validation error that the last pass removed
_SIGN_OF_A_HIGH_RATE, _LOWER_RATE = 0.5, 3  # a pass that adds this share of the error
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
        if best.errors.mean() > start.errors.mean() - _NEGLIGIBLE:
            return TunedEncoder(start.embedded, start.embedded, everything, start.accuracy)
        return TunedEncoder(best.embedded, best.for_measuring, rows.is_hidden, best.accuracy)

    def _stage(self, embedded: Dataset, for_measuring: Dataset | None) -> _Stage:
        rows, targets = self._rows, self.probs[self._rows.validation]
        logits = rows.head_logits(embedded, self.probs)
        scores = rows.errors(logits, targets), rows.expected_accuracy(logits, targets)
        return _Stage(embedded, for_measuring or embedded, *scores)

    def _better_start(self, frozen: Dataset) -> Dataset:
        """The default English encoder is the better at topics, and its rival at tone and form."""
        if (view := frozen.views.get(SECOND_TEXT_ENCODER)) is None:
            return frozen
        assert frozen.features is not None
        features = frozen.features.astype(np.float32)
        start = sum(each.stop - each.start for each in Column.of_table(frozen.preprocessing))
        features[:, start : start + view.shape[1]] = view  # the two are equally wide
        plan = frozen.preprocessing["embedding"] | second_text_plan()
        preprocessing = frozen.preprocessing | {"embedding": plan}
        rival = replace(frozen, features=features, preprocessing=preprocessing)
        errors = (
            self._rows.frozen_errors(each, self.probs, slice(None)) for each in (rival, frozen)
        )
        return rival if is_lower(next(errors), next(errors), 2) else frozen

    def _best_pass(self, start: _Stage) -> _Stage:
        """Each pass goes on from the last one that did no harm."""
        rows, best, rate = self._rows, start, 1.0
        part, *others = parts_of(self.fit.unchecked.rows.dataset, start.embedded)
        if others:
            errors_of = partial(rows.frozen_errors, start.embedded, self.probs)
            part = min(part, *others, key=lambda each: errors_of(each.columns).sum())
        log.info(f"Fine-tuning {part.arch} on {self._device.type}.")
        for number in range(_MOST_PASSES):
            is_blind = number == 0 and rows.is_hidden.any()
            is_allowed = rows.is_free & ~(rows.is_hidden & is_blind)
            if is_allowed.sum() < _LEAST_ROWS:
                continue
            probs = self.fit.posterior_without(rows.is_hidden) if is_blind else self.probs
            tuning = self._pass(best.embedded, part, is_allowed, probs, rate, number)
            try:
                weights = tuning.run(self.fit.unchecked.device, self.folder)
            except DivergedError:
                log.info(f"Pass {number + 1} diverged, and is undone.")
                rate /= _LOWER_RATE
                continue
            embedded = self._embedded(start.embedded, {part.key: weights})
            knows_checks = self.measures and not is_blind
            stage = self._stage(embedded, best.for_measuring if knows_checks else None)
            before, after = best.errors.mean(), stage.errors.mean()
            change = (after - before) / (before + _NEGLIGIBLE)
            # The posterior comes from frozen features, so it understates what tuning gains.
            is_undone = is_lower(best.errors, stage.errors, 1)
            best = best if is_undone else stage
            outcome = f"from {before:.3f} to {after:.3f}" + ", so it is undone" * is_undone
            log.info(f"Pass {number + 1} took the validation error {outcome}.")
            if change > _SIGN_OF_A_HIGH_RATE:
                rate /= _LOWER_RATE
            elif number > 0 and -change < _WORTH_ANOTHER_PASS:
                break
        return best

    def _pass(
        self,
        current: Dataset,
        part: Part,
        is_allowed: np.ndarray,
        probs: np.ndarray,
        rate: float,
        number: int,
    ) -> TuningPass:
        rows, on_cpu = self._rows, self._device.type == "cpu"
        sample = rows.sample(is_allowed, PROBE_ROWS)
        probe = rows.probe(read(current, sample)[:, part.columns], probs[sample])
        learnt, checks = self._pass_rows(is_allowed, number), self.fit.checks
        return TuningPass(
            part.dataset,
            part.settings(rate, on_cpu),
            learnt,
            np.isin(learnt, checks.rows[~checks.is_passed]),
            probs,
            current.preprocessing["embedding"].get(part.key, {}),
            probe,
            derive_seed(self.fit.seed, "pass", number),
        )

    def _pass_rows(self, is_allowed: np.ndarray, number: int) -> np.ndarray:
        """Every row, except that a CPU takes a large set's in turn, with the checks each time."""
        if self._device.type != "cpu":
            return np.flatnonzero(is_allowed)
        order = np.roll(self._rows.order, -number * _MOST_ROWS_ON_A_CPU)
        order = order[np.argsort(~np.isin(order, self.fit.checks.rows), kind="stable")]
        return np.sort(order[is_allowed[order]][:_MOST_ROWS_ON_A_CPU])

    def _embedded(self, like: Dataset, weights: Tree) -> Dataset:
        preprocessing = _with_weights(like, weights)
        if self.folder:
            self.folder.mkdir(exist_ok=True)
        unchecked, beside = self.fit.unchecked, self.folder and self.folder / "features"
        replayed = replay_embedding(unchecked.rows.dataset, preprocessing, unchecked.device, beside)
        return replace(like, features=replayed.features, preprocessing=preprocessing)

    @cached_property
    def _rows(self) -> TuningRows:
        return TuningRows.of(self.fit, self.measures)

    @cached_property
    def _device(self) -> torch.device:
        return choose_device(self.fit.unchecked.device)


def _with_weights(embedded: Dataset, weights: Tree) -> Tree:
    """A tuned encoder reads the whole text, though as a view it read only the two ends."""
    plan = embedded.preprocessing["embedding"] | weights
    if plan.pop("text_width", None):
        plan |= text_plan(plan["text_encoder"])
    return embedded.preprocessing | {"embedding": plan}
