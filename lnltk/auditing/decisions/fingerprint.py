"""The review file's `fingerprint` cell, which says what lnltk wrote on its line.

A spreadsheet turns 00007 into 7, 1.10 into 1.1 and `true` into its own language, and people delete
columns. It leaves this cell alone. So the meaning of a line rests on this cell, and a review file
can be read even after it has left its folder. The cell is a list of parts, joined by `-`:

    r<content> <position>   the row's hash and place in the source; `h` for `r` if it is held out
    k<key>                  the row's key in the store
    c<tag>                  the label column
    n<rank>                 the place among the undecided rows, most suspect first
    l<codes>                the label
    o<codes> or m<codes>    what `accept` means, if not the label; `m` beside "might be"
    f                       the row is flagged
    q                       the person is asked to look at their answer again
    x<index>.<count>        its place among rows that are equal in every cell
    t<turn> w<weight> p<pool>   its draw
    v<revision>             how often its decision has changed
    d<action><codes>        its decision
    g<codes>                its label when it was decided, if that was another
    a<codes>                the first answer, if the decision is a second one
    s                       the decision is part of a sweep
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from lnltk.auditing.decisions.decision import Action, Decision, Draw, Label
from lnltk.sources.fingerprints import fingerprint
from lnltk.sources.spelling import fold

_CODES = r"(?:[0-9a-f]{10})*"
_CELL = re.compile(
    r"(?P<lead>[rh])(?P<content>[0-9a-f]{12})-(?P<position>\d{1,12})-k(?P<key>[0-9a-f]{1,16})"
    rf"-c(?P<column>[0-9a-f]{{6}})(?:-n(?P<rank>\d{{1,12}}))?-l(?P<label>{_CODES})"
    rf"(?:-(?P<offer_kind>[om])(?P<offer>{_CODES}))?(?P<flagged>-f)?(?P<asked>-q)?"
    r"(?:-x(?P<index>\d{1,12})\.(?P<count>\d{1,12}))?"
    r"(?:-t(?P<turn>\d{1,12})-w(?P<weight>\d{1,12}\.\d{3})-p(?P<pool>[0-9a-f]{8}))?"
    rf"(?:-v(?P<revision>\d{{1,9}}))?(?:-d(?P<action>[karxs])(?P<meant>{_CODES}))?"
    rf"(?:-g(?P<given>{_CODES}))?(?:-a(?P<first>{_CODES}))?(?P<sweep>-s)?"
)
_LETTERS = dict(zip(Action, "karxs", strict=True))
_ACTIONS = {letter: action for action, letter in _LETTERS.items()}


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """The parts of the cell. Labels are as `label_code` gives them."""

    content: str
    position: int
    is_held_out: bool
    key: int
    column: str
    rank: int | None
    label: str
    offer: str
    is_runner_up: bool  # the suggestion is the label itself, so `accept` means the next class
    is_flagged: bool
    is_asked_again: bool
    index: int
    count: int
    turn: int  # 0 without a draw
    weight: float
    pool: str
    revision: int
    action: Action | None
    meant: str
    given: str
    first_answer: str | None
    is_sweep: bool

    @classmethod
    def parse(cls, cell: str) -> Self | None:
        """None if the cell is damaged."""
        if not (parts := _CELL.fullmatch(cell)):
            return None
        label = parts["label"]
        return cls(
            content=parts["content"],
            position=int(parts["position"]),
            is_held_out=parts["lead"] == "h",
            key=int(parts["key"], 16),
            column=parts["column"],
            rank=None if parts["rank"] is None else int(parts["rank"]),
            label=label,
            offer=label if parts["offer"] is None else parts["offer"],
            is_runner_up=parts["offer_kind"] == "m",
            is_flagged=bool(parts["flagged"]),
            is_asked_again=bool(parts["asked"]),
            index=int(parts["index"] or 0),
            count=int(parts["count"] or 1),
            turn=int(parts["turn"] or 0),
            weight=float(parts["weight"] or 0),
            pool=parts["pool"] or "",
            revision=int(parts["revision"] or 0),
            action=_ACTIONS.get(parts["action"]),
            meant=parts["meant"] or "",
            given=label if parts["given"] is None else parts["given"],
            first_answer=parts["first"],
            is_sweep=bool(parts["sweep"]),
        )


def row_part(
    is_held_out: bool, content: str, position: int, key: int, column: str, rank: int | None
) -> str:
    start = f"{'h' if is_held_out else 'r'}{content}-{position}-k{key:x}-c{column}"
    return start if rank is None else f"{start}-n{rank}"


@lru_cache(maxsize=2**16)
def label_part(
    label: Label, offer: Label, is_runner_up: bool, is_flagged: bool, is_asked_again: bool = False
) -> str:
    offered = f"-{'m' if is_runner_up else 'o'}{label_code(offer)}" if offer != label else ""
    return f"-l{label_code(label)}{offered}{'-f' * is_flagged}{'-q' * is_asked_again}"


def equal_rows_part(index: int, count: int) -> str:
    return f"-x{index}.{count}" if count > 1 else ""


def record_part(
    draw: Draw | None, pool: str, revision: int, decision: Decision | None, label: Label
) -> str:
    part = f"-t{draw.turn}-w{draw.weight:.3f}-p{pool}" if draw else ""
    part += f"-v{revision}" if revision else ""
    if decision:
        part += f"-d{_LETTERS[decision.action]}{label_code(decision.meant)}"
        part += f"-g{label_code(decision.given)}" if decision.given != label else ""
        part += "" if decision.first_answer is None else f"-a{label_code(decision.first_answer)}"
        part += "-s" if decision.is_sweep else ""
    return part


@lru_cache(maxsize=2**16)
def label_code(label: Label) -> str:
    """Ten hexadecimal digits for each of the label's classes."""
    return "".join(fingerprint(fold(name).encode())[:10] for name in label)


def split_code(code: str) -> list[str]:
    return [code[start : start + 10] for start in range(0, len(code), 10)]


def column_tag(label_columns: tuple[str, ...]) -> str:
    return fingerprint(*(fold(name).encode() for name in label_columns))[:6]
