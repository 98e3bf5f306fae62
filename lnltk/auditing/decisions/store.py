"""The decision store, which owns all review state: decisions, their history, and the draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lnltk.auditing.decisions.column import ColumnReview, Pool
from lnltk.auditing.decisions.decision import Decision, Draw, Label, ReviewState
from lnltk.auditing.decisions.source_rows import SourceRows
from lnltk.auditing.decisions.stored_rows import StoredRows


@dataclass(frozen=True)
class SourceChange:
    """What became of the review state when the source was read anew."""

    set_aside: int = 0  # decisions whose row has changed or gone
    ends_measurement: bool = False
    former_review: ColumnReview | None = None  # if another label column is audited now


@dataclass(eq=False)
class DecisionStore:
    """Decisions are kept by row key, and separately for each label column of the source."""

    rows: StoredRows
    reviews: list[ColumnReview]
    current: int = 0  # the place in `reviews` of the label column that was audited last
    export_hash: str = ""  # of the review file as lnltk last wrote it
    _state: tuple[object, ReviewState] | None = field(default=None, repr=False)

    @classmethod
    def start(cls, source: SourceRows, follows_rows: bool = True) -> Self:
        """A store that will only ever see this source need not hash its cells to follow them."""
        rows = StoredRows.of(source, follows_rows)
        review = ColumnReview.start(source, rows.present.keys)
        review.take_tag(())
        return cls(rows, [review])

    @property
    def review(self) -> ColumnReview:
        return self.reviews[self.current]

    @property
    def audit_name(self) -> str:
        """Changes with the source's content, and with the label column that is audited."""
        return f"{self.rows.content_hash} {self.review.tags[-1]}"

    def copy(self) -> Self:
        return replace(self, reviews=[each.copy() for each in self.reviews])

    @property
    def state(self) -> ReviewState:
        """The present rows' decisions and draws, for the label column that was audited last."""
        review = self.review
        version = self.rows, self.current, review.changes
        if self._state is None or self._state[0] != version:
            decided = zip(self.rows.positions(review.history), review.history.values(), strict=True)
            latest = {row: entries[-1] for row, entries in decided if row >= 0}
            strata = review.strata_of(np.fromiter(review.draws, np.uint64)).tolist()
            draws = zip(
                self.rows.positions(review.draws), review.draws.values(), strata, strict=True
            )
            drawn = [
                (row, replace(draw, stratum=each) if each else draw) for row, draw, each in draws
            ]
            state = ReviewState(
                {row: entry.decision for row, entry in latest.items() if entry.decision},
                {row: draw for row, draw in drawn if row >= 0},
                {row: entry.revision for row, entry in latest.items()},
                [draw for row, draw in drawn if row < 0 and draw.is_drawn],
                review.strata_of(self.rows.present.keys) if review.strata else None,
            )
            self._state = version, state
        return self._state[1]

    def label(self, row: int) -> Label:
        return self.review.pool.labels[row]

    def decide(self, decisions: Mapping[int, Decision | None]) -> None:
        """Record decisions by row position. None takes a row's decision back."""
        for row, decision in sorted(decisions.items()):
            key = int(self.rows.present.keys[row])
            given = decision and replace(decision, given=self.label(row))
            self.review.record(key, given and given.in_place_of(self.review.entry(key).decision))

    def add_draws(self, rows: list[int], weights: list[float]) -> None:
        """The next draws, in turn, from the rows that are neither drawn nor examined."""
        review, keys, state = self.review, self.rows.present.keys, self.state
        first, missed = review.next_turn, sorted(state.examined.keys() - state.draws.keys())
        draws = {row: Draw(first, 0.0, state.examined[row].given) for row in missed}
        for turn, (row, weight) in enumerate(zip(rows, weights, strict=True), first):
            draws[row] = Draw(turn, round(weight, 3), self.label(row))
        review.set_draws(review.draws | {int(keys[row]): draw for row, draw in draws.items()})

    def limit_pending(self, most: int) -> None:
        """Give up the last draws that nobody has reached. Those that were passed over stay."""
        state = self.state
        if len(state.pending) > most:
            passed = sum(state.draws[row].turn < state.last_answered_turn for row in state.pending)
            self.review.set_draws(self.review.reached_draws(spare=max(most - passed, 0)))

    def start_afresh(self) -> None:
        """Keep the present label column's decisions aside, where nothing reads them."""
        earlier = self.review
        self.reviews.append(earlier.without_decisions())
        earlier.is_set_aside, self.current = True, len(self.reviews) - 1

    def follow(self, source: SourceRows) -> SourceChange:
        """Move on to the source as it is now, and to the label column that is audited now."""
        before, former = self.rows, self.review
        decided_before = self.state.decisions
        fates = (pair for review in self.reviews for pair in review.fates())
        self.rows, renamed = before.following(source, fates)
        for review in self.reviews:
            review.rename_columns(renamed)
        keys = self.rows.present.keys
        pool = Pool.of(source, keys)
        namesakes = (each for each in self.reviews if each.is_of(source.label_columns))
        same = {each: kappa for each in namesakes if (kappa := each.resemblance(pool)) is not None}
        review = max(same, key=same.__getitem__) if same else ColumnReview.start(source, keys)
        if review not in self.reviews:
            self.reviews.append(review)
        self.current = self.reviews.index(review)
        ends_measurement = review.follow(source, pool)
        others = (each for each in self.reviews if each is not review and not each.is_set_aside)
        review.take_tag([tag for each in others for tag in each.tags])
        if review is not former:
            return SourceChange(0, ends_measurement, former)
        now = self.rows.positions(before.present.keys[list(decided_before)].tolist())
        return SourceChange(now.count(-1), ends_measurement)
