"""Fine-tuning the audit's encoder on the posterior. docs/model.md describes the steps.

The result is the dataset as the tuned encoder embeds it, with the weights in its embedding's plan.
The model's usual head is then trained on those features, as it is on frozen ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lnltk.artifacts import Dataset, Tree
from lnltk.auditing.model.cross_fitting import CrossFit
from lnltk.auditing.model.tuned_parts import Part, parts_of, permitted_encoders
from lnltk.auditing.model.tuning_rows import PROBE_ROWS, TuningRows, is_lower, read
from lnltk.errors import DivergedError, InputError
from lnltk.features import encoders
from lnltk.features.embedding import replay_embedding
from lnltk.hub_names import expected_prefix
from lnltk.progress import log
from lnltk.seeds import derive_seed
from lnltk.stages.tuning import TuningPass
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
            start = self._better_start(frozen)
            stages = list(self._passes(start))
        targets = self.probs[rows.validation]
        logits = [rows.validation_logits(each, self.probs) for each, _ in stages]
        errors = [rows.errors(each, targets) for each in logits]
        best = int(np.argmin([each.mean() for each in errors]))
        if not is_lower(errors[best], errors[0], 1):
            return TunedEncoder(
                start, start, everything, rows.expected_accuracy(logits[0], targets)
            )
        for_measuring = [each for each, knows in stages[: best + 1] if not knows][-1]
        accuracy = rows.expected_accuracy(logits[best], targets)
        return TunedEncoder(stages[best][0], for_measuring, rows.is_hidden, accuracy)

    def _better_start(self, frozen: Dataset) -> Dataset:
        """The default English encoder is the better at topics, and its rival at tone and form."""
        plan, asked = frozen.preprocessing["embedding"], self.fit.unchecked.encoders
        is_named = asked and (asked.text_encoder or (asked.encoder and not plan["encoder"]))
        if is_named or plan["text_encoder"] != encoders.DEFAULT_TEXT_ENCODER:
            return frozen
        name = encoders.SECOND_TEXT_ENCODER
        changes = {"text_encoder": name, "text_prefix": expected_prefix(name)}
        try:
            rival = self._embedded(frozen, changes)
        except InputError as error:
            log.warning(f"note: {error}")
            return frozen
        errors = (
            self._rows.frozen_errors(each, self.probs, slice(None)) for each in (rival, frozen)
        )
        return rival if is_lower(next(errors), next(errors), 2) else frozen

    def _passes(self, start: Dataset) -> Iterator[tuple[Dataset, bool]]:
        """The start and each pass that helped, and whether it has learnt the measured checks."""
        rows, current, rate, knows = self._rows, start, 1.0, False
        yield start, knows
        parts = parts_of(self.fit.unchecked.rows.dataset, start)
        part = min(
            parts, key=lambda each: rows.frozen_errors(start, self.probs, each.columns).sum()
        )
        log.info(f"Fine-tuning {part.arch} on {self._device.type}.")
        for number in range(_MOST_PASSES):
            is_blind = number == 0 and rows.is_hidden.any()
            is_allowed = rows.is_free & ~(rows.is_hidden & is_blind)
            if is_allowed.sum() < _LEAST_ROWS:
                continue
            probs = self.fit.posterior_without(rows.is_hidden) if is_blind else self.probs
            weights, gain = self._tuned(current, part, is_allowed, probs, rate, number)
            outcome = f"{gain:.0%} lower" if gain > 0 else "no lower, so the pass is undone"
            log.info(f"Pass {number + 1}: the validation error is {outcome}.")
            if gain > 0:
                current, knows = self._embedded(start, {part.key: weights}), knows or not is_blind
                yield current, knows and self.measures
            else:
                rate /= _LOWER_RATE
            if number > 0 and gain < _WORTH_ANOTHER_PASS:
                return

    def _tuned(
        self,
        current: Dataset,
        part: Part,
        is_allowed: np.ndarray,
        probs: np.ndarray,
        rate: float,
        number: int,
    ) -> tuple[dict[str, np.ndarray], float]:
        """The weights after one more pass, and the share of the validation error it removed."""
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
            return {}, 0.0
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
        return weights, float(1 - after.sum() / max(before.sum(), 1e-9))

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
