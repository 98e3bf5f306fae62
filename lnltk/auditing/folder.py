"""The audit's folder. Results are drafted aside and replace only what an earlier audit wrote."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from lnltk.artifacts import Dataset
from lnltk.artifacts.container import stated_hash
from lnltk.audit_files import DRAFT_PREFIX
from lnltk.auditing.decisions.export import ReviewTable
from lnltk.auditing.decisions.folder import REVIEW, STORE, DecisionFolder
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.embedding import Encoders
from lnltk.auditing.lock import exclusive_folder
from lnltk.auditing.record import record_path
from lnltk.errors import InputError, RunError
from lnltk.files import (
    PathLike,
    check_writable,
    derived_from,
    file_hash,
    hidden_beside,
    move_into_place,
    to_json,
    write_text,
)
from lnltk.progress import log
from lnltk.signals import holding_signals
from lnltk.sources.registry import is_named
from lnltk.wording import flag

DATA, FEATURES, MASK, MODEL = "data.h5", "features.h5", "mask.h5", "model.h5"
HELD_OUT_MASK, CELLS, DUPLICATES = "held_out.h5", "cells.arrow", "copies.npy"
SUMMARY, REPORT, RECORD = "summary.json", "report.html", record_path(Path(REVIEW)).name
# In the order in which they are replaced.
_RESULTS = (RECORD, DATA, CELLS, DUPLICATES, FEATURES, MASK, HELD_OUT_MASK, MODEL, REPORT, SUMMARY)
MANIFEST = "audit.json"


@dataclass
class _Manifest:
    """What the last audit wrote, to tell it from a person's own files."""

    files: dict[str, list[str | None]]  # each file's hash; two of them while it is being replaced
    encoders: dict[str, Any] | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (path := folder / MANIFEST).exists():
            return cls({})
        try:
            stored = json.loads(path.read_bytes())
            files = {name: list(hashes) for name, hashes in stored["files"].items()}
            return cls(files, stored["encoders"])
        except (OSError, ValueError, TypeError, AttributeError, KeyError) as error:
            raise _not_ours(path) from error

    def write(self, folder: Path) -> None:
        write_text(folder / MANIFEST, to_json(vars(self)))


@dataclass
class AuditFolder:
    path: Path
    manifest: _Manifest
    decisions: DecisionFolder

    @classmethod
    @contextmanager
    def open(cls, out: PathLike, source: object, *beside: object) -> Iterator[Self]:
        """Hold the folder for one audit. Refuse one in which it could not finish harmlessly."""
        path = Path(out)
        if path.exists() and not path.is_dir():
            raise InputError(
                f"{out} is a file. Give {flag('out')} a folder for the audit's results."
            )
        is_path = isinstance(source, str | os.PathLike) and not is_named(source)
        if is_path and path.resolve().is_relative_to(Path(str(source)).resolve()):
            raise InputError(
                f"{out} lies inside {source}, where it would be read as part of the data. Give "
                f"{flag('out')} a folder outside it."
            )
        check_writable(path / MANIFEST)
        with derived_from(source, *beside), exclusive_folder(path):
            decisions = DecisionFolder(path)
            with decisions.lock_to_read():  # the review page may be renewing the report
                folder = cls(path, _Manifest.read(path), decisions)
                folder.protect(source, *beside)
                folder._check_ownership()
            folder._check_review()
            try:
                yield folder
            except (KeyboardInterrupt, SystemExit):
                log.warning(folder._after_stop())
                raise

    @classmethod
    def read(cls, path: Path) -> Self:
        """The folder as it is, without holding it."""
        return cls(path, _Manifest.read(path), DecisionFolder(path))

    def _after_stop(self) -> str:
        """What to tell someone who has stopped the audit."""
        if _Manifest.read(self.path) != self.manifest:
            return f"Stopped, but the audit had finished. Its results are in {self.path}."
        message = f"Stopped. This audit has written no results to {self.path}."
        kept = [*self._chunks(), *(draft / FEATURES for draft in self._drafts())]
        if any(path.exists() for path in kept):
            message += " The embedding so far is kept there, and the same command goes on from it."
        return message

    @property
    def fine_tunes(self) -> bool:
        """Whether the last audit was asked to fine-tune its model."""
        return bool((self.manifest.encoders or {}).get("fine_tune"))

    def protect(self, *inputs: object) -> None:
        for name in (REVIEW, STORE, *_RESULTS):
            check_writable(self.path / name, *inputs)

    @contextmanager
    def drafting(self, encoders: Encoders | None) -> Iterator[Path]:
        """Yield a scratch folder. A failure leaves it only if it holds a finished embedding."""
        abandoned = self._drafts()
        draft = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=self.path))
        unwanted = [draft]
        try:
            _Manifest({}, asdict(encoders) if encoders else None).write(draft)
            yield draft
            unwanted += [*abandoned, *self._chunks()]
        finally:
            if (draft / FEATURES).exists():
                unwanted = [*abandoned, *self._chunks()]
            for each in unwanted:
                shutil.rmtree(each, ignore_errors=True)

    def earlier_embedding(self, encoders: Encoders) -> tuple[Dataset, Dataset] | None:
        """The raw and embedded datasets of the last audit that used these encoders."""
        for folder in [*self._drafts(), self.path]:
            with suppress(InputError):
                stated = _Manifest.read(folder).encoders or {}
                if stated | {"fine_tune": encoders.fine_tune} == asdict(encoders):
                    embedded, raw = Dataset.load(folder / FEATURES), Dataset.load(folder / DATA)
                    if raw.content_hash in embedded.provenance.inputs.values():
                        return raw, embedded
        return None

    @holding_signals()
    def publish(self, draft: Path, store: DecisionStore, review: ReviewTable) -> None:
        """The review goes first, as a spreadsheet may have locked it or saved it meanwhile."""
        self._check_ownership()
        self.decisions.save(store, review)
        self._replace(draft, _RESULTS, _Manifest.read(draft))
        if (workbook := (self.path / REVIEW).with_suffix(".xlsx")).exists():
            log.warning(f"note: {workbook} is as it was. An audit reads only {REVIEW}.")

    def renew(self, draft: Path) -> None:
        """Replace just the results that the draft has. Hold the decisions' lock."""
        drafted = [name for name in _RESULTS if (draft / name).exists()]
        self._check_ownership(drafted)
        self._replace(draft, drafted, self.manifest)

    def _replace(self, draft: Path, names: Sequence[str], settings: _Manifest) -> None:
        hashes = {name: _hash(draft / name) for name in names if (draft / name).exists()}
        earlier = self.manifest.files
        others = {name: each for name, each in earlier.items() if name not in names}
        either = {name: [*earlier.get(name, []), hashes.get(name)] for name in names}
        # The settings are of the data, and hold only as long as that stays.
        meanwhile = _Manifest({}) if DATA in names else settings
        replace(meanwhile, files=others | either).write(self.path)
        for name in names:
            try:
                if name in hashes:
                    move_into_place(draft / name, self.path / name)
                else:
                    (self.path / name).unlink(missing_ok=True)
            except OSError as error:
                raise RunError(
                    f"{self.path / name} could not be replaced ({error.strerror}). Close any "
                    "program that has it open, and run the audit again."
                ) from error
        written: dict[str, list[str | None]] = {name: [each] for name, each in hashes.items()}
        files = others | written
        in_order = {name: files[name] for name in _RESULTS if name in files}
        replace(settings, files=in_order).write(self.path)

    def _drafts(self) -> list[Path]:
        return sorted(self.path.glob(f"{DRAFT_PREFIX}*"))

    def _chunks(self) -> list[Path]:
        """Where an unfinished embedding is kept."""
        return [hidden_beside(self.path / FEATURES, "chunks")]

    def _check_ownership(self, names: Sequence[str] = _RESULTS[1:]) -> None:
        # The review's record is known by its content, as people move it with the review.
        for name in names:
            path = self.path / name
            if path.exists() and (_hash(path) or "") not in self.manifest.files.get(name, []):
                raise _not_ours(path)

    def _check_review(self) -> None:
        """Read it on trial, so that a mistake in it is told before the work and not after."""
        path, decisions = self.decisions.review_path, self.decisions
        if not path.exists():
            return
        try:
            path.open("rb+").close()
        except OSError as error:
            raise InputError(
                f"{path} cannot be replaced ({error.strerror}). Close any program that has it "
                f"open, or give {flag('out')} another folder."
            ) from error
        with decisions.lock_to_read():
            store = decisions.load(self.path / DATA)
            if store and decisions.is_as_exported(store):
                return
            try:
                decisions.read_file()
            except InputError as error:
                raise InputError(
                    f"{path} would be overwritten, and no decisions can be read from it. Repair "
                    f"or move it, or give {flag('out')} another folder.\n  {error}"
                ) from error
            if store:
                decisions.import_file(store)


def _hash(path: Path) -> str | None:
    try:
        return stated_hash(path) if path.suffix == ".h5" else file_hash(path)
    except OSError:
        return None


def _not_ours(path: Path) -> InputError:
    return InputError(
        f"{path} is not as an audit left it, and would be overwritten. Move it, or give "
        f"{flag('out')} another folder."
    )
