"""The steps of an audit that come before any decision: reading, embedding and judging."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lnltk import limits
from lnltk.artifacts import Dataset, Mask, Split
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.auditing.embedding import Encoders, embed_by_plan, embed_reusing
from lnltk.auditing.record import AuditedSource
from lnltk.auditing.reference.loaded import Reference
from lnltk.auditing.reference.reading import encoders_like, permitted_encoders
from lnltk.auditing.rows import AuditedRows
from lnltk.auditing.unchecked import UncheckedAudit
from lnltk.auditing.views import second_view
from lnltk.errors import InputError
from lnltk.features.encoders import SECOND_TEXT_ENCODER
from lnltk.features.views import wants_second_encoder, with_views
from lnltk.files import derived_from
from lnltk.posterior.config import MOST_CHEAP_CLASSES, SMALL_ROWS
from lnltk.posterior.worker import worker
from lnltk.progress import log
from lnltk.sources import SourceOptions
from lnltk.sources.column_roles import Role
from lnltk.sources.in_memory import class_values
from lnltk.sources.kinds import is_frame
from lnltk.stages.ingest import read_dataset
from lnltk.stages.own_code import permit_code
from lnltk.wording import flag


@dataclass(frozen=True, eq=False)
class Request:
    source: Any
    options: SourceOptions
    reference: Reference | None
    named: dict[str, Any]  # the keywords `encoder`, `text_encoder` and `size`
    held_out: bool
    estimator: Any
    batch: int
    seed: int
    device: str

    def read(
        self,
        val_fraction: float,
        test_fraction: float,
        split_seed: int | None,
        groups: Any,
        earlier_splits: Callable[[Dataset], np.ndarray] | None = None,
    ) -> Dataset:
        like = self.reference.dataset.preprocessing if self.reference else None
        how = self.source, self.options, val_fraction, test_fraction, self.seed, groups
        raw = read_dataset(*how, split_seed=split_seed, like=like, earlier_splits=earlier_splits)
        limits.check_memory(len(raw.ids), len(raw.classes), raw.name)
        id_bytes = int(np.strings.str_len(raw.ids).sum()) + len('"", ') * len(raw.ids)
        limits.ID_BYTES.check(id_bytes, raw.name, f"Leave out {flag('id')} to number the rows.")
        if self.held_out and len(raw.train_annotation.rows) == len(raw.annotation.rows):
            raise InputError(
                f"{raw.name} has no validation or test labels for {flag('held_out', True)} to "
                "judge. Leave it out."
            )
        roles = raw.preprocessing.get("roles", ())
        unused = [name for name, role in roles if role == Role.UNUSED_ID]
        if unused and all(role != Role.ID for _, role in roles):
            log.warning(
                f"note: rows are numbered from 0. To use {unused[0]!r} instead, name it with "
                f"{flag('id')}."
            )
        return raw

    def encoders(self, raw: Dataset, fine_tune: bool | None, had: bool = False) -> Encoders | None:
        """Without `fine_tune`, the audit does as the folder's last one `had`, if it can."""
        if self.reference:
            chosen = encoders_like(raw, self.reference, self.named)
        else:
            chosen = Encoders.choose(raw, **self.named)
        if not (had if fine_tune is None else fine_tune):
            return chosen
        obstacle = _obstacle_to_tuning(raw, chosen, self.reference is not None)
        if obstacle and fine_tune:
            raise InputError(f"{obstacle} Leave out {flag('fine_tune', True)}.")
        if obstacle or chosen is None:
            return chosen
        for name in (chosen.encoder, chosen.text_encoder):
            permit_code(name)
        return replace(chosen, fine_tune=True)

    def embed(
        self,
        raw: Dataset,
        encoders: Encoders,
        earlier: tuple[Dataset, Dataset] | None,
        out: Path | None,
    ) -> Dataset:
        if self.reference is None:
            embedded = embed_reusing(raw, encoders, earlier, out, self.device)
            has_second = wants_second_encoder(embedded, encoders.encoder, encoders.text_encoder)
        else:
            with permitted_encoders(self.reference, self.named):
                plan = self.reference.dataset.preprocessing["embedding"]
                embedded = embed_by_plan(raw, plan, earlier, out, self.device)
            has_second = SECOND_TEXT_ENCODER in self.reference.dataset.views
        second = partial(second_view, raw, earlier, out, self.device)
        return with_views(raw, embedded, second if has_second else None)

    def judge(self, raw: Dataset, embedded: Dataset, encoders: Encoders | None) -> UncheckedAudit:
        # Larger data has no trees, or takes too long for the imports to matter.
        is_small = embedded.features is not None and len(embedded.train_rows) <= SMALL_ROWS
        has_trees = is_small and len(embedded.classes) <= MOST_CHEAP_CLASSES
        with worker.importing("sklearn.ensemble") if has_trees else nullcontext():
            source, masks = self.source, self._masks(raw, embedded)
        from lnltk.similarity.duplicates.finding import find_duplicates  # imports torch

        values = class_values(source, raw, self.options)
        codes = {name: str(value) for name, value in values.items() if str(value) != name}
        rows = AuditedRows(
            raw, SourceRows.of(raw, codes), self.held_out, find_duplicates(raw, embedded)
        )
        path = Path(source) if isinstance(source, str | Path) and Path(source).exists() else None
        record = AuditedSource(self.options, rows.source.content_hash, path)
        index = source.index if is_frame(source) and len(source) == len(raw.ids) else None
        with derived_from(source, self.reference and self.reference.sources) as sources:
            return UncheckedAudit(
                rows,
                masks,
                embedded,
                encoders,
                record,
                sources,
                self.batch,
                self.device,
                values,
                index,
            )

    def _masks(self, raw: Dataset, embedded: Dataset) -> list[Mask]:
        # These import torch, which bad input need not wait for.
        from lnltk.auditing.held_out import held_out_mask
        from lnltk.auditing.reference.judging import batch_mask
        from lnltk.stages.detect import posterior_mask

        if reference := self.reference:
            parts = [embedded.train_rows, np.flatnonzero(embedded.splits != Split.TRAIN)]
            how = self.estimator, self.seed, self.device
            return [
                batch_mask(reference, raw, embedded, rows, *how)
                for rows in parts[: 1 + self.held_out]
            ]
        masks = [posterior_mask(embedded, self.estimator, self.seed, self.device)]
        if self.held_out:
            masks.append(held_out_mask(embedded, masks[0], self.estimator, self.device))
        return masks


def _obstacle_to_tuning(raw: Dataset, encoders: Encoders | None, is_batch: bool) -> str | None:
    if is_batch:
        return f"With {flag('reference')}, no model is trained."
    if encoders is None and raw.texts:
        return "Fine-tuning needs a text encoder, which comes with 'lnltk[text]', and none is used."
    if encoders is None:
        return f"{raw.name} has no texts or images, so there is no encoder to fine-tune."
    if raw.images is not None and ":" in (encoders.encoder or ""):
        return f"Only encoders that timm knows by name can be fine-tuned, not {encoders.encoder}."
    return None
