"""The audit's model, on frozen or fine-tuned features, with its accuracy."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lnltk.artifacts import Checkpoint, Dataset, Mask
from lnltk.artifacts.details import PosteriorDetails
from lnltk.auditing.model.accuracy import ModelAccuracy
from lnltk.auditing.model.cross_fitting import CrossFit
from lnltk.auditing.model.tuning_rows import is_lower
from lnltk.deploy.calibration import calibrated, with_measured

if TYPE_CHECKING:
    from lnltk.auditing.model.fine_tuning import TunedEncoder

_CLEARLY_WORSE = 1.64  # standard errors, which is a one-sided test at 5%


@dataclass(eq=False)
class TrainedModel:
    """Each part is computed when it is first asked for."""

    fit: CrossFit
    mask: Mask  # of the training rows, with the checks
    measures: bool  # whether there are enough drawn checks
    encoder: "TunedEncoder | None" = None

    def tune(self, folder: Path | None = None) -> None:
        """Fine-tune the encoder, if that was asked for. Unfinished work is kept in `folder`."""
        tuned, key = self.fit.unchecked.tuned_encoders, self.mask.content_hash
        if self.encoder is not None or not self.fit.unchecked.fine_tunes:
            return
        if key not in tuned:
            from lnltk.auditing.model.fine_tuning import FineTuning

            assert isinstance(self.mask.details, PosteriorDetails)
            tuned.clear()
            tuned[key] = FineTuning(self.fit, self.mask.details.probs, self.measures, folder).run()
        self.encoder = tuned[key]

    @property
    def embedded(self) -> Dataset:
        """The rows as the model's head takes them."""
        return self._chosen[0]

    @cached_property
    def checkpoint(self) -> Checkpoint | None:
        unchecked, embedded = self.fit.unchecked, self.embedded
        if embedded is unchecked.embedded:
            model = unchecked.model(self.mask)
            if model is None or model.calibration is None or self.accuracy is None:
                return model
            # The model has learnt from the checks, which the audit's own predictors had not.
            expected = max(model.calibration["accuracy"], self.accuracy.expected)
            accuracy = with_measured(expected, *astuple(self.accuracy.overall))
            return calibrated(model, embedded, accuracy, len(self.fit.checks.answered_draws))
        model = unchecked.model(replace(self.mask, training_hash=embedded.training_hash), embedded)
        if model is None or model.calibration is None or self.encoder is None:
            return model
        # The posterior's own expectation is that of a frozen model. These two err independently.
        measured = [self.accuracy.overall.estimate] if self.accuracy else []
        return calibrated(model, embedded, float(np.mean([self.encoder.accuracy, *measured])))

    @cached_property
    def accuracy(self) -> ModelAccuracy | None:
        if not self.measures:
            return None
        _, logits, is_measured = self._chosen
        checks = self.fit.checks
        if not (is_measured & (checks.weights > 0) & ~checks.is_passed).any():
            return None  # every draw was answered while the encoder was being tuned
        logits = self._frozen_logits if logits is None else logits
        return ModelAccuracy.of(self.fit, logits, is_measured)

    def figures(self) -> dict[str, Any]:
        """For the summary of an audit that was asked to fine-tune."""
        if not self.fit.unchecked.fine_tunes:
            return {}
        plan = self.embedded.preprocessing["embedding"]
        is_tuned = "image_weights" in plan or "text_weights" in plan
        name = plan["text_encoder"] if "text_weights" in plan else plan["encoder"]
        return {"fine_tuned": is_tuned, "model_encoder": name or plan["text_encoder"]}

    @cached_property
    def _chosen(self) -> tuple[Dataset, np.ndarray | None, np.ndarray | bool]:
        """The features, any cross-fitted logits of the checks, and which of those measure."""
        self.tune()
        fit, encoder, frozen = self.fit, self.encoder, self.fit.unchecked.embedded
        if encoder is None or encoder.embedded is frozen:
            return frozen, None, True
        if not self.measures:
            return encoder.embedded, None, True
        checks, is_measured = fit.checks, encoder.is_hidden[fit.checks.rows]
        if encoder.for_measuring is frozen:
            return encoder.embedded, None, True
        logits = fit.logits(encoder.for_measuring)
        # The posterior shares the labeller's mistakes, so the checks have the last word.
        is_answer = is_measured & ~checks.is_passed
        errors = (fit.is_wrong(each)[is_answer] for each in (self._frozen_logits, logits))
        if is_answer.any() and is_lower(next(errors), next(errors), _CLEARLY_WORSE):
            return frozen, None, True
        return encoder.embedded, logits, is_measured

    @cached_property
    def _frozen_logits(self) -> np.ndarray:
        return self.fit.logits(self.fit.unchecked.embedded)
