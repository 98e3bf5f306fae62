"""Writing the review file: the audit's findings on each row, beside the store's decisions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lnltk.auditing.decisions import fingerprint
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.decisions.encoded_text import EncodedText
from lnltk.auditing.decisions.lines import PENDING, shown_cells
from lnltk.auditing.decisions.source_rows import GivenLabels
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.progress import tracked
from lnltk.spreadsheets import csv_lines, defuse

COLUMNS = (
    *("id", "label", "suggested", "p_wrong", "flagged", "reason", "decision", "new_label"),
    *("fingerprint", "split", "next", "preview", "off_topic_score", "duplicate_of", "sweep"),
)
_ENTERED = ("decision", "new_label", "sweep", "fingerprint")  # of the last, only its end
MOST_KEPT_LINES, _BLOCK_LINES = 200_000, 2**16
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
    previews: Callable[[np.ndarray], np.ndarray] | None = None  # gives those of some source rows

    @cached_property
    def places(self) -> np.ndarray:
        """Each source row's place in the ranking, or -1."""
        places = np.full(self.row_count, -1)
        places[self.rows] = np.arange(len(self.rows))
        return places


class ReviewTable:
    """The review file's content. It can follow the store without being built again.

    Lines are spelled a block at a time, as they are written. A short file's are kept for next time.
    """

    def __init__(self, ranking: Ranking, store: DecisionStore) -> None:
        self.ranking, self._rows, self._tag = ranking, store.rows, store.review.tags[-1]
        self._labels = store.review.pool.labels
        is_undecided = ~np.isin(ranking.rows, list(store.state.decisions))
        self._ranks = np.where(is_undecided, is_undecided.cumsum() - 1, -1)
        self._turns = np.zeros(len(ranking.rows), np.int32)
        self._entered = {name: np.full(len(ranking.rows), "", object) for name in _ENTERED}
        self._lines: np.ndarray | None = None
        self._encoded: EncodedText | None = None
        self._own: dict[str, np.ndarray] = {}
        self._state = ReviewState({}, {}, {}, [])
        self.update(store)

    def columns(self, places: np.ndarray) -> dict[str, np.ndarray]:
        """lnltk's own, for the lines at these places."""
        ranking, rows = self.ranking, self.ranking.rows[places]
        found = {name: each[places] for name, each in (ranking.columns | self._entered).items()}
        labels = GivenLabels(self._labels.distinct, self._labels.places[rows])
        starts = np.array(self._fingerprint_starts(places, labels), object)
        found |= {
            "id": self._rows.present.ids[rows],
            "label": labels.mapped("|".join),
            "fingerprint": starts + found["fingerprint"],
            "next": self._turns[places],
        }
        found |= {"preview": ranking.previews(rows)} if ranking.previews else {}
        return {name: found[name] for name in COLUMNS if name in found}

    def update(self, store: DecisionStore) -> None:
        """Enter the present decisions and draws, in time that grows with their number alone."""
        before, state, places = self._state, store.state, self.ranking.places
        changed = {row for row, _ in before.revisions.items() ^ state.revisions.items()}
        changed |= {row for row, _ in before.draws.items() ^ state.draws.items()}
        listed = [row for row in changed if places[row] >= 0]
        for row in listed:
            self._enter(row, store)
        waited, waiting = places[before.pending], places[state.pending]
        self._turns[waited] = 0
        self._turns[waiting] = 1 + np.arange(len(waiting))
        self._state = state
        if listed or before.pending != state.pending:
            self._encoded = None
        if self._lines is not None:
            stale = np.unique(np.r_[places[listed], waited, waiting])
            self._lines[stale] = self._spelled(stale)

    def set_own_columns(self, columns: dict[str, np.ndarray]) -> None:
        """A person's own, with a cell for each of the source's rows."""
        if columns is not self._own and (columns or self._own):
            self._own, self._lines, self._encoded = columns, None, None

    def encoded(self) -> EncodedText:
        """The whole file."""
        if self._encoded is None:
            count = len(self._turns)
            if self._lines is None and count <= MOST_KEPT_LINES:
                self._lines = np.array(self._spelled(np.arange(count)), object)
            self._encoded = EncodedText(self._blocks(), is_long=self._lines is None)
        return self._encoded

    def _blocks(self) -> Iterator[str]:
        count = len(self._turns)
        yield from csv_lines([[*self.columns(np.arange(0)), *self._own]])
        for start in tracked("Writing the review", range(0, count, _BLOCK_LINES)):
            places = np.arange(start, min(start + _BLOCK_LINES, count))
            yield "".join(self._spelled(places) if self._lines is None else self._lines[places])

    def _enter(self, row: int, store: DecisionStore) -> None:
        place, state, review = self.ranking.places[row], store.state, store.review
        decision, label = state.decisions.get(row), self._labels[row]
        suggestion = None if self.ranking.is_runner_up[place] else self.ranking.offers[place]
        word, new_label = shown_cells(decision, label, suggestion, review.names)
        cells = self._entered
        cells["decision"][place] = word
        cells["new_label"][place] = "" if new_label is None else review.names.spell(new_label)
        mark = PENDING if state.is_pending(row) else "true"
        cells["sweep"][place] = mark if decision and decision.is_sweep else ""
        cells["fingerprint"][place] = fingerprint.record_part(
            state.draws.get(row), review.pool_tag, state.revisions.get(row, 0), decision, label
        )

    def _spelled(self, places: np.ndarray) -> list[str]:
        cells = [_cells(name, values) for name, values in self.columns(places).items()]
        own = [values[self.ranking.rows[places]].tolist() for values in self._own.values()]
        return csv_lines(zip(*cells, *own, strict=True))

    def _fingerprint_starts(self, places: np.ndarray, labels: GivenLabels) -> list[str]:
        """These lines' fingerprints, up to their draw and their decision."""
        ranking, present, tag = self.ranking, self._rows.present, self._tag
        rows, (indices, counts) = ranking.rows[places], self._rows.equal_rows
        is_asked, flagged = np.isin(rows, ranking.asked_again), np.zeros(len(rows), bool)
        flagged = ranking.columns["flagged"][places] if "flagged" in ranking.columns else flagged

        def zipped(*arrays: np.ndarray) -> Iterable[tuple]:
            return zip(*(each.tolist() for each in arrays), strict=True)

        held_out, ranks = ranking.is_held_out[places], self._ranks[places]
        known = zipped(held_out, present.fingerprints[rows], rows, present.keys[rows], ranks)
        offers = ranking.offers[places], ranking.is_runner_up[places]
        said = zipped(labels.mapped(tuple), *offers, flagged, is_asked)
        return [
            fingerprint.row_part(is_held_out, content, row, key, tag, None if rank < 0 else rank)
            + fingerprint.label_part(*label)
            + fingerprint.equal_rows_part(*equal)
            for (is_held_out, content, row, key, rank), label, equal in zip(
                known, said, zipped(indices[rows], counts[rows]), strict=True
            )
        ]


def decided_rows_text(store: DecisionStore) -> str:
    """A review file of just the rows that are decided or drawn, without an audit's findings."""
    state, pool = store.state, store.review.pool
    rows = np.array(sorted({*state.decisions, *state.draws}), np.int64)
    labels, nothing = pool.labels.mapped(tuple)[rows], np.zeros(len(rows), bool)
    ranking = Ranking(rows, len(pool.keys), ~pool.is_training[rows], labels, nothing, {})
    return b"".join(ReviewTable(ranking, store).encoded().blocks()).decode()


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
