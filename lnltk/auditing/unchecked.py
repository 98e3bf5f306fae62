"""The part of an audit that no decision changes. Each round of review starts from it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lnltk.artifacts import Checkpoint, Dataset, Mask, Split
from lnltk.auditing.embedding import Encoders
from lnltk.auditing.record import AuditedSource
from lnltk.auditing.rows import AuditedRows
from lnltk.files import Sources


@dataclass(frozen=True, eq=False)
class UncheckedAudit:
    rows: AuditedRows
    masks: list[Mask]  # of the training rows and, if they are judged too, of the held-out ones
    embedded: Dataset  # with features for any texts and images
    encoders: Encoders | None
    record: AuditedSource
    sources: Sources  # what is written of the audit must be as private as these
    batch: int
    device: str
    # How the source was given, so that results come back the same way.
    class_values: dict[str, Any]
    index: Any  # a data frame's own, or None
    _models: dict[str, Checkpoint] = field(default_factory=dict)

    @property
    def is_batch(self) -> bool:
        """Whether the rows were judged against a reference."""
        return "reference" in self.masks[0].provenance.inputs

    def model(self, mask: Mask) -> Checkpoint | None:
        """Trained on this posterior of the training rows; None without features, or for a batch."""
        from lnltk.stages import train  # imports torch

        if not self.embedded.has_inputs or self.is_batch:
            return None
        if mask.content_hash not in self._models:
            self._models.clear()
            model = train.train_on_posterior(self.embedded, mask, self.device)
            model.name, self._models[mask.content_hash] = "the audit's model", model
        return self._models[mask.content_hash]

    def scores(self, mask: Mask) -> dict[str, Any]:
        """The model on any held-out rows, and the flags against any true labels."""
        from lnltk.labels.metrics import mask_metrics
        from lnltk.stages.evaluate import held_out_scores

        dataset, scores = self.embedded, {}
        if self.rows.is_held_out.any() and (model := self.model(mask)):
            scores = held_out_scores(model, dataset, self.device, np.empty(0, int))
            scores.pop("val_approximated_accuracy", None)  # of use only for choosing among models
            leaked = np.flatnonzero(self.rows.duplicates.is_leaked)
            if "test_accuracy" in scores and (dataset.splits[leaked] == Split.TEST).any():
                without = held_out_scores(model, dataset, self.device, leaked)
                scores["test_accuracy_without_leaks"] = without.get("test_accuracy")
        if (truth := dataset.train_truth) is not None:
            scores |= mask_metrics(vars(mask), dataset.train_annotation, truth)
        return scores
