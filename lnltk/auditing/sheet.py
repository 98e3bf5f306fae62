"""Writing the review file, with the decisions that were typed into an earlier one."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from operator import attrgetter
from pathlib import Path
from typing import Self

import numpy as np

from lnltk.artifacts import Dataset, Split
from lnltk.auditing.assessment import Assessment, most_suspect_first
from lnltk.auditing.decisions import ClassNames
from lnltk.auditing.review import (
    HELD_OUT,
    SPLIT,
    AuditedSource,
    Entry,
    class_code,
    label_texts,
    read_review,
    record_path,
    source_hash,
)
from lnltk.errors import InputError
from lnltk.files import replacing, to_json, write_text
from lnltk.progress import log
from lnltk.sources.arrays import row_numbers
from lnltk.sources.findings import counted, some
from lnltk.sources.fingerprints import row_fingerprints
from lnltk.sources.options import SourceOptions
from lnltk.sources.spelling import plain
from lnltk.spreadsheets import csv_text, defuse

_DIGITS = 8  # significant ones, so that the file ranks rows as the estimate does


@dataclass(frozen=True)
class Sheet:
    """The review file's content: the audited rows, most suspect first."""

    rows: np.ndarray  # their places in the source
    columns: dict[str, np.ndarray]
    audited: AuditedSource

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        assessments: Sequence[Assessment],
        options: SourceOptions,
        earlier: Mapping[int, Entry],
    ) -> Self:
        """The first assessment is of the training rows, and a second of the held-out ones."""
        order = most_suspect_first(np.concatenate([each.p_wrong for each in assessments]))

        def joined(name: str) -> np.ndarray:
            return np.concatenate([attrgetter(name)(each) for each in assessments])[order]

        rows, suggested = joined("dataset.train_rows"), joined("suggested")
        names = np.array([*dataset.classes, ""], object)
        codes = np.array([class_code(name) for name in names], object)[suggested]
        contents, splits = row_fingerprints(dataset), dataset.splits[rows]
        leads = np.where(splits == Split.TRAIN, "r", HELD_OUT)
        parts = zip(*(each.tolist() for each in (leads, contents[rows], rows, codes)), strict=True)
        columns = {
            "id": dataset.ids[rows],
            "label": np.array(label_texts(dataset.annotation, dataset.classes), object)[rows],
            "suggested": names[suggested],
            "p_wrong": joined("p_wrong"),
            "flagged": joined("flagged"),
            "reason": joined("reasons"),
            **_typed_columns(rows, codes, earlier, dataset.classes),
            "fingerprint": np.array(["{}{}-{}-{}".format(*each) for each in parts], object),
        }
        if len(assessments) > 1:
            columns[SPLIT] = np.array([each.name.lower() for each in Split], object)[splits]
        return cls(rows, columns, AuditedSource(options, source_hash(contents, dataset.annotation)))

    def write(self, path: Path, home: Path) -> None:
        """Write the file and the record of its source, which will both lie in `home`."""
        write_text(record_path(path), to_json(self.audited.to_record(home)))
        names = list(self.columns)
        write_text(path, csv_text(chain([names], zip(*map(self._cells, names), strict=True))))

    def _cells(self, name: str) -> list[str]:
        values = self.columns[name]
        if name == "p_wrong":
            return [f"{share:.{_DIGITS}g}".replace("nan", "") for share in values.tolist()]
        if name == "flagged":
            return np.array(["false", "true"], object)[values.astype(int)].tolist()
        cells = values.tolist()
        if name == "fingerprint":
            return cells
        risky = {cell: safe for cell in set(cells) if (safe := defuse(cell)) is not cell}
        return [risky.get(cell, cell) for cell in cells] if risky else cells


def _typed_columns(
    rows: np.ndarray, codes: np.ndarray, earlier: Mapping[int, Entry], classes: Sequence[str]
) -> dict[str, np.ndarray]:
    decisions, new_labels = np.full((2, len(rows)), "", object)
    names = ClassNames(classes if earlier else (), allow_new=True)
    for place in np.flatnonzero(np.isin(rows, list(earlier))).tolist():
        entry = earlier[rows[place]]
        decisions[place], new_labels[place] = entry.decision, entry.new_label
        if plain(entry.decision) == "accept" and not entry.new_label:
            # What was accepted is the earlier suggestion, or the class typed over it.
            with suppress(ValueError):  # nothing was suggested
                accepted = names.accepted(entry)
                new_labels[place] = "" if class_code(accepted) == codes[place] else accepted
    return {"decision": decisions, "new_label": new_labels}


def carry_decisions(path: Path, dataset: Dataset, listed: np.ndarray) -> dict[int, Entry]:
    """An earlier file's decisions on the `listed` rows. If it has others, it is kept aside."""
    try:
        review = read_review(path)
    except InputError:
        _set_aside(path, "could not be read")
        return {}
    rows, contents = listed.tolist(), row_fingerprints(dataset).tolist()
    labels = label_texts(dataset.annotation, dataset.classes)
    copies = Counter(contents)
    by_content = {contents[row]: row for row in rows if copies[contents[row]] == 1}
    # A row that has been edited is still the same row if it has an id of its own.
    has_ids = not np.array_equal(dataset.ids, row_numbers(len(contents)))
    by_id = {(str(dataset.ids[row]), labels[row]): row for row in rows} if has_ids else {}
    in_place = {(contents[row], row): row for row in rows}
    decided = [entry for entry in review.entries if entry.is_decided]
    carried: dict[int, Entry] = {}
    for entry in decided:
        matches = (
            in_place.get((entry.content, entry.row)),
            by_content.get(entry.content),
            by_id.get((entry.id, entry.label)),
        )
        if (row := next((each for each in matches if each is not None), None)) is not None:
            carried.setdefault(row, entry)
    if lost := len(decided) - len(carried):
        _set_aside(path, f"has {counted(lost, 'decision')} on rows that have changed or gone")
    elif review.extra_columns:
        _set_aside(path, f"has columns of its own ({some(review.extra_columns)})")
    return carried


def _set_aside(path: Path, reason: str) -> None:
    names = (path.with_stem(f"{path.stem}.earlier-{number}") for number in count(1))
    copy = next(name for name in names if not name.exists())
    with replacing(copy) as draft:
        shutil.copyfile(path, draft)
    log.warning(f"note: the earlier {path.name} {reason}, so it is kept as {copy.name}.")
