"""An earlier audit's rows, features and decisions, from its folder or from its result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lnltk.artifacts import Dataset, Mask
from lnltk.auditing import folder as names
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.decisions.folder import REVIEW, DecisionFolder
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.auditing.record import read_audited_source
from lnltk.auditing.reviewed import ReviewedAudit
from lnltk.errors import InputError
from lnltk.files import PathLike, Sources
from lnltk.sources import SourceOptions
from lnltk.wording import flag


@dataclass(frozen=True, eq=False)
class Reference:
    name: str  # for messages
    raw: Dataset
    dataset: Dataset  # with features for any texts and images
    options: SourceOptions  # by which its source was read
    state: ReviewState
    sources: Path | Sources  # what is written of a batch must be as private as these

    @classmethod
    def of_result(cls, audit: ReviewedAudit) -> Self:
        unchecked, name = audit.unchecked, "the reference"
        _refuse_batch(unchecked.masks[0], name)
        raw, options, state = unchecked.rows.dataset, unchecked.record.options, audit.store.state
        return cls(name, raw, unchecked.embedded, options, state, unchecked.sources)

    @classmethod
    def of_folder(cls, path: PathLike, out: PathLike | None) -> Self:
        """Nothing is written there, not even a lock, so the folder may be read-only."""
        folder = Path(path)
        if not all((folder / name).is_file() for name in (names.DATA, names.MASK)):
            raise InputError(
                f"{flag('reference', str(path))}: no finished audit is there. Give the folder that "
                f"an earlier audit wrote with {flag('out')}."
            )
        if out is not None and Path(out).resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"{out} is, or lies inside, the reference {path}, which must not change. Give "
                f"{flag('out')} another folder."
            )
        mask, raw = Mask.load(folder / names.MASK), Dataset.load(folder / names.DATA)
        _refuse_batch(mask, str(path))
        features = folder / names.FEATURES
        dataset = Dataset.load(features) if features.exists() else raw
        decisions = DecisionFolder(folder)
        store = decisions.load(folder / names.DATA)
        is_current = store is None or store.rows.content_hash == SourceRows.of(raw).content_hash
        if not is_current or mask.training_hash != dataset.training_hash:
            raise InputError(f"The last audit into {path} has not finished. Run it again, or wait.")
        if store and not decisions.is_as_exported(store):
            decisions.import_file(store)  # what has been typed since counts too
        record = read_audited_source(folder / REVIEW)
        options = record.options if record else SourceOptions()
        state = store.state if store else ReviewState({}, {}, {}, [])
        return cls(str(path), raw, dataset, options, state, folder / names.DATA)

    @property
    def takes_images(self) -> bool:
        return self.raw.images is not None

    @property
    def is_table(self) -> bool:
        return self.dataset.preprocessing.get("source") == "table"


def _refuse_batch(mask: Mask, name: str) -> None:
    if "reference" in mask.provenance.inputs:
        raise InputError(
            f"{name} is the audit of a batch, and has only that batch's rows. Give "
            f"{flag('reference')} the audit that it was judged against."
        )
