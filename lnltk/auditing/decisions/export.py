"""Writing the review file: the audit's findings on each row, beside the store's decisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lnltk.auditing.decisions import fingerprint
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.decisions.lines import PENDING, shown_cells
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.spreadsheets import csv_lines, defuse, with_encoding_mark

COLUMNS = (
    *("id", "label", "suggested", "p_wrong", "flagged", "reason", "decision", "new_label"),
    *("fingerprint", "split", "next", "preview", "off_topic_score", "duplicate_of", "sweep"),
)
# Significant ones, so that the file ranks rows as the estimate does.
_DIGITS = {"p_wrong": 8, "off_topic_score": 6}
# Class names that pandas and R would save back as blanks, which would take their decisions back.
_READ_AS_BLANK = frozenset(("None", "NA", "N/A", "n/a", "#NA", "NULL", "null", "NaN", "nan"))


@dataclass(frozen=True, eq=False)
class Ranking:
    """The rows of a review, most suspect first, with what the audit says of each."""

    rows: np.ndarray  # their positions in the source
    row_count: int  # of the source, which may have held-out rows that are not listed
    is_held_out: np.ndarray
    offers: np.ndarray  # the `Label` that `accept` means
    is_runner_up: np.ndarray  # whether that is the class after "might be", and not the suggestion
    columns: dict[str, np.ndarray]  # those of `COLUMNS` that no decision is entered in
    asked_again: Sequence[int] = ()  # source rows whose answer contradicts all the evidence

    @cached_property
    def places(self) -> np.ndarray:
        """Each source row's place in the ranking, or -1."""
        places = np.full(self.row_count, -1)
        places[self.rows] = np.arange(len(self.rows))
        return places


class ReviewTable:
    """The review file's content. It can follow the store without being built again."""

    def __init__(self, ranking: Ranking, store: DecisionStore) -> None:
        self.ranking, rows = ranking, ranking.rows
        self._labels = store.review.pool.labels
        self._starts = _fingerprint_starts(ranking, store)
        columns = ranking.columns | {
            "id": store.rows.present.ids[rows],
            "label": self._labels.mapped("|".join)[rows],
            "fingerprint": np.array(self._starts, object),
            "next": np.zeros(len(rows), int),
            **{name: np.full(len(rows), "", object) for name in ("decision", "new_label", "sweep")},
        }
        self.columns = {name: columns[name] for name in COLUMNS if name in columns}
        self._lines: np.ndarray | None = None
        self._own: dict[str, np.ndarray] = {}
        self._own_given = self._own
        self._state = ReviewState({}, {}, {}, [])
        self.update(store)

    def update(self, store: DecisionStore) -> None:
        """Enter the present decisions and draws, in time that grows with their number alone."""
        before, state, places = self._state, store.state, self.ranking.places
        changed = {row for row, _ in before.revisions.items() ^ state.revisions.items()}
        changed |= {row for row, _ in before.draws.items() ^ state.draws.items()}
        listed = [row for row in changed if places[row] >= 0]
        for row in listed:
            self._enter(row, store)
        waited, waiting = places[before.pending], places[state.pending]
        self.columns["next"][waited] = 0
        self.columns["next"][waiting] = 1 + np.arange(len(waiting))
        self._state = state
        if self._lines is not None:
            stale = np.unique(np.r_[places[listed], waited, waiting])
            self._lines[stale] = self._spelled(stale)

    def set_own_columns(self, columns: dict[str, np.ndarray]) -> None:
        """A person's own, with a cell for each of the source's rows."""
        if columns is not self._own_given and (columns or self._own):
            self._own_given = columns
            self._own = {name: cells[self.ranking.rows] for name, cells in columns.items()}
            self._lines = None

    def text(self) -> str:
        if self._lines is None:
            self._lines = np.array(self._spelled(np.arange(len(self.ranking.rows))), object)
        header = csv_lines([[*self.columns, *self._own]])
        return with_encoding_mark("".join(header + self._lines.tolist()))

    def _enter(self, row: int, store: DecisionStore) -> None:
        place, state, review = self.ranking.places[row], store.state, store.review
        decision, label = state.decisions.get(row), self._labels[row]
        suggestion = None if self.ranking.is_runner_up[place] else self.ranking.offers[place]
        word, new_label = shown_cells(decision, label, suggestion, review.names)
        record = fingerprint.record_part(
            state.draws.get(row), review.pool_tag, state.revisions.get(row, 0), decision, label
        )
        cells = self.columns
        cells["decision"][place] = word
        cells["new_label"][place] = "" if new_label is None else review.names.spell(new_label)
        mark = PENDING if state.is_pending(row) else "true"
        cells["sweep"][place] = mark if decision and decision.is_sweep else ""
        cells["fingerprint"][place] = self._starts[place] + record

    def _spelled(self, places: np.ndarray) -> list[str]:
        cells = [_cells(name, values[places]) for name, values in self.columns.items()]
        own = [values[places].tolist() for values in self._own.values()]
        return csv_lines(zip(*cells, *own, strict=True))


def decided_rows_text(store: DecisionStore) -> str:
    """A review file of just the rows that are decided or drawn, without an audit's findings."""
    state, pool = store.state, store.review.pool
    rows = np.array(sorted({*state.decisions, *state.draws}), np.int64)
    labels, nothing = pool.labels.mapped(tuple)[rows], np.zeros(len(rows), bool)
    ranking = Ranking(rows, len(pool.keys), ~pool.is_training[rows], labels, nothing, {})
    return ReviewTable(ranking, store).text()


def _fingerprint_starts(ranking: Ranking, store: DecisionStore) -> list[str]:
    """Each line's fingerprint, up to its draw and its decision."""
    rows, present, tag = ranking.rows, store.rows.present, store.review.tags[-1]
    is_undecided = ~np.isin(rows, list(store.state.decisions))
    ranks = np.where(is_undecided, is_undecided.cumsum() - 1, np.array(None))
    flagged = ranking.columns.get("flagged", np.zeros(len(rows), bool))
    labels, (indices, counts) = store.review.pool.labels.mapped(tuple), store.rows.equal_rows

    def zipped(*arrays: np.ndarray) -> Iterable[tuple]:
        return zip(*(each.tolist() for each in arrays), strict=True)

    places = zipped(ranking.is_held_out, present.fingerprints[rows], rows, present.keys[rows])
    is_asked = np.isin(rows, ranking.asked_again)
    said = zipped(labels[rows], ranking.offers, ranking.is_runner_up, flagged, is_asked)
    return [
        fingerprint.row_part(is_held_out, content, row, key, tag, rank)
        + fingerprint.label_part(*label)
        + fingerprint.equal_rows_part(*equal)
        for (is_held_out, content, row, key), rank, label, equal in zip(
            places, ranks.tolist(), said, zipped(indices[rows], counts[rows]), strict=True
        )
    ]


def _cells(name: str, values: np.ndarray) -> list[str]:
    if values.dtype.kind == "f":
        return [f"{share:.{_DIGITS[name]}g}".replace("nan", "") for share in values.tolist()]
    if name == "flagged":
        return np.array(["false", "true"], object)[values.astype(int)].tolist()
    cells = values.tolist()
    if name == "next":
        return [str(turn) if turn else "" for turn in cells]
    if name == "fingerprint":
        return cells
    risky = {cell: safe for cell in set(cells) if (safe := defuse(cell)) is not cell}
    if name == "new_label":
        risky |= {cell: f"[{cell}]" for cell in _READ_AS_BLANK.intersection(cells)}
    return [risky.get(cell, cell) for cell in cells] if risky else cells
