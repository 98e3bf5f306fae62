"""What is on record for a row: a person's decision, and the draw that asked for it."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

# One class, a candidate set, a set of tags, or nothing for a blank.
Label = tuple[str, ...]


class Action(StrEnum):
    KEEP = "keep"  # the label that the person saw
    ACCEPT = "accept"  # the suggestion that the person saw
    RELABEL = "relabel"
    DROP = "drop"
    SKIP = "skip"

    @property
    def names_class(self) -> bool:
        return self not in (Action.DROP, Action.SKIP)


class Origin(StrEnum):
    """How a decision was made."""

    DRAWN = "drawn"  # on a row that was drawn at random, so it also measures the noise rate
    CHOSEN = "chosen"  # on a row that the person picked
    SWEEP = "sweep"  # for many rows at once, without looking at each


@dataclass(frozen=True, slots=True)
class Decision:
    """It names classes, so it means the same when labels and suggestions change later."""

    action: Action
    meant: Label = ()
    given: Label = ()  # the row's label when it was first decided
    origin: Origin = Origin.CHOSEN
    probability: float | None = None  # with which the row was drawn
    first_answer: Label | None = None  # if the person was asked again, and this is the reply

    @property
    def is_confirmed(self) -> bool:
        """Whether this is a second answer, be it the same as the first or not."""
        return self.first_answer is not None

    def as_reply_to(self, first: "Decision") -> "Decision":
        """This decision, as the answer of someone who was asked again after the `first`."""
        return replace(self, first_answer=first.meant) if self.is_check and first.is_check else self

    def in_place_of(self, earlier: "Decision | None") -> "Decision":
        """This decision, still as a second answer if it replaces one."""
        first = earlier.first_answer if earlier and self.is_check else None
        return self if first is None else replace(self, first_answer=first)

    @property
    def is_sweep(self) -> bool:
        return self.origin is Origin.SWEEP

    @property
    def is_check(self) -> bool:
        """Whether a person has looked at the row and said what its class is."""
        return self.action.names_class and not self.is_sweep

    @property
    def outcome(self) -> Label | Action:
        """Equal for decisions that have the same effect on the row."""
        return self.meant if self.action.names_class else self.action

    def __str__(self) -> str:
        is_new_label = self.action in (Action.ACCEPT, Action.RELABEL)
        return "|".join(self.meant) if is_new_label and self.meant else self.action.value


@dataclass(frozen=True, slots=True)
class Draw:
    """When a row left the pool of rows that can be drawn."""

    turn: int  # the draw that took the row or, if it was decided undrawn, the first to miss it
    weight: float  # one over its probability at that draw; 0 if it was not drawn
    given: Label  # its label at that time
    stratum: int = 0  # its row's; it is not stored, but filled in for a `ReviewState`

    @property
    def is_drawn(self) -> bool:
        return self.weight > 0


@dataclass(frozen=True, eq=False)
class Step:
    """One act on the review page, which is taken back as a whole: an answer, a sweep or a skip."""

    name: str
    revisions: dict[int, int]  # that it made, by row key; any row that was on screen comes first
    is_skip: bool = False  # it only put its row off until later, and made no revision
    is_undone: bool = False


@dataclass(frozen=True, eq=False)
class ReviewState:
    """The decisions and draws at one moment, by the row's position in the source."""

    decisions: dict[int, Decision]
    draws: dict[int, Draw]
    revisions: dict[int, int]  # how often the row's decision has changed; absent for never
    gone_draws: list[Draw]  # of drawn rows that were dropped, and have left the source
    strata: np.ndarray | None = None  # each row's, if rows were added after the first checks

    @cached_property
    def examined(self) -> dict[int, Decision]:
        """The decisions on rows that a person has looked at, which is all but the sweeps."""
        return {row: each for row, each in self.decisions.items() if not each.is_sweep}

    @cached_property
    def pending(self) -> list[int]:
        """The drawn rows that wait for an answer, in turn. A sweep is no answer."""
        rows = (row for row, draw in self.draws.items() if draw.is_drawn)
        waiting = (row for row in rows if row not in self.examined)
        return sorted(waiting, key=lambda row: self.draws[row].turn)

    @cached_property
    def last_answered_turn(self) -> int:
        """Pending rows before this turn were passed over. Later ones have not been reached."""
        answered = (draw for row, draw in self.draws.items() if row in self.examined)
        turns = (draw.turn for draw in (*answered, *self.gone_draws) if draw.is_drawn)
        return max(turns, default=0)

    def is_pending(self, row: int) -> bool:
        return row in self.draws and self.draws[row].is_drawn and row not in self.examined
