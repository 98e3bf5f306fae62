"""The last step: what the corrected copy will differ in, and writing just that."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from lnltk.auditing import folder as names
from lnltk.auditing.apply import apply
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.report.tally import Pairs, Tally
from lnltk.auditing.report.templates import render
from lnltk.auditing.server.fit import Fit
from lnltk.auditing.server.renewal import Renewal
from lnltk.auditing.server.session import ReviewSession
from lnltk.errors import InputError
from lnltk.sources.kinds import copy_name

# File systems allow 255 bytes, and the log of changes and the drafts have longer names.
_LONGEST_NAME = 200


class Copying(BaseModel):
    name: str
    accept_flags: bool
    preview: str  # names the changes that the person was shown


@dataclass(frozen=True)
class Written:
    result: dict[str, Any]  # from `apply`
    revisions: dict[int, int]  # of the decisions that it has


class Finishing:
    def __init__(self, session: ReviewSession, renewal: Renewal) -> None:
        self._session, self._renewal = session, renewal
        self._written: Written | None = None

    def html(self, accept_flags: bool) -> str:
        session, written = self._session, self._written
        fit, store = session.snapshot()
        source, tally = fit.audit.source, Tally.of(fit.training, store)
        exists, accepted = source is not None and source.exists(), _accepted(fit, store)
        model = session.folder / names.MODEL
        return render(
            "finish.html",
            tally=tally,
            pairs=tally.relabelled + accepted if accept_flags else tally.relabelled,
            accepted=accepted.total(),
            accept_flags=accept_flags,
            preview=_preview_name(store, accepted, accept_flags),
            is_learning=accept_flags and not session.is_up_to_date,
            is_tags=fit.audit.rows.dataset.annotation.is_tags,
            precision=fit.training.noise_rate and fit.training.measured.precision,  # type: ignore[union-attr]
            name=_free_name(source) if source and exists else None,
            is_missing=source is not None and not exists,
            written=written and written.result,
            is_copy_current=written is not None and written.revisions == store.state.revisions,
            renewal=self._renewal,
            has_model=model.exists(),
            report=session.folder / names.REPORT,
            apply_command=_command("apply", "SOURCE", session.decisions.review_path, "-o", "COPY"),
            predict_command=_command("predict", model, "NEW_DATA", "-o", "predictions.csv"),
        )

    def write(self, copying: Copying) -> dict[str, Any]:
        session = self._session
        if (source := session.fit.audit.source) is None:
            raise InputError("The source is not known. Start `lnltk review` with --source.")
        out = _beside(source, copying.name)
        # The copy must have the very decisions and flags that were shown.
        with session.guard:
            (fit, store), accepts = session.snapshot(), copying.accept_flags
            if copying.preview != _preview_name(store, _accepted(fit, store), accepts):
                raise InputError("The decisions or the flags have just changed. Look again first.")
            session.export(even_if_typed_in=True)
            if session.trouble:
                raise InputError(session.trouble)
            review = session.decisions.review_path
            result = apply(source, review, out, flagged="accept" if accepts else None)
            self._written = Written(result, store.state.revisions)
        self._renewal.start()
        return {}


def _accepted(fit: Fit, store: DecisionStore) -> Pairs:
    """What accepting the flags would change."""
    rows = fit.training.dataset.train_rows[fit.training.open_flags(store.state)]
    names, labels, offers, pairs = store.review.names, store.review.pool.labels, fit.offers, Pairs()
    width = len(offers.distinct)
    codes = labels.places[rows].astype(np.int64) * width + offers.places[rows]
    for code, number in zip(*np.unique(codes, return_counts=True), strict=True):
        old, new = labels.distinct[code // width], offers.distinct[code % width]
        if new != old and names.is_answer(new):
            pairs[names.spell(old), names.spell(new)] += int(number)
    return pairs


def _preview_name(store: DecisionStore, accepted: Pairs, accept_flags: bool) -> str:
    flags = frozenset(accepted.items()) if accept_flags else None
    return f"{hash((frozenset(store.state.revisions.items()), flags)):x}"


def _beside(source: Path, name: str) -> Path:
    if Path(name).name != name or not name.strip(". ") or not name.isprintable():
        raise InputError("Give a name without a folder. The copy goes beside the source.")
    if len(name.encode()) > _LONGEST_NAME:
        raise InputError("That name is too long for a file. Choose a shorter one.")
    if _is_taken(out := source.resolve().parent / name):
        raise InputError(f"{out.name}, or its log of changes, exists. Choose another name.")
    return out


def _free_name(source: Path) -> str | None:
    """For the copy; None if `apply` cannot correct this source."""
    if (name := copy_name(str(source))) is None:
        return None
    first = source.resolve().parent / Path(name).name
    stem, suffix = (first.name, "") if source.is_dir() else (first.stem, first.suffix)
    stem = stem if len(os.fsencode(first.name)) < _LONGEST_NAME - 5 else "corrected"
    paths = (first.with_name(stem + f"-{n}" * (n > 1) + suffix) for n in count(1))
    return next(each.name for each in paths if not _is_taken(each))


def _is_taken(out: Path) -> bool:
    logs = (out.with_name(f"{stem}.changes.csv") for stem in (out.name, out.stem))
    return out.exists() or any(each.exists() for each in logs)


def _command(*words: str | Path) -> str:
    """To be typed where the server was started."""
    here = Path.cwd()
    near = (
        each.relative_to(here) if isinstance(each, Path) and each.is_relative_to(here) else each
        for each in words
    )
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["lnltk", *map(str, near)])
