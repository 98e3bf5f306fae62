"""The part of an audit that no decision changes. Each round of review starts from it."""

from dataclasses import dataclass, field
from typing import Any

from lnltk.artifacts import Checkpoint, Dataset, Mask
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
    tuned_encoders: dict[str, Any] = field(default_factory=dict)  # the last, by its mask's hash

    @property
    def is_batch(self) -> bool:
        """Whether the rows were judged against a reference."""
        return "reference" in self.masks[0].provenance.inputs

    @property
    def has_model(self) -> bool:
        return self.embedded.has_inputs and not self.is_batch

    @property
    def fine_tunes(self) -> bool:
        return self.has_model and self.encoders is not None and self.encoders.fine_tune

    def model(self, mask: Mask, tuned: Dataset | None = None) -> Checkpoint | None:
        """Trained on this posterior of the training rows; None without features, or for a batch."""
        from lnltk.stages import train  # imports torch

        if not self.has_model:
            return None
        if mask.content_hash not in self._models:
            self._models.clear()
            model = train.train_on_posterior(tuned or self.embedded, mask, self.device)
            model.name, self._models[mask.content_hash] = "the audit's model", model
        return self._models[mask.content_hash]
