"""Telling a second answer from a first one that is only written down again.

Someone who stands by an answer is believed. So it must not count as that when a whole column is
filled with `accept`, or when a program passes all its answers so far in each round.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from lnltk.auditing.decisions.decision import Decision, ReviewState
from lnltk.auditing.decisions.lines import Line
from lnltk.sources.findings import Findings, counted


def with_replies(
    answers: Mapping[int, Decision], state: ReviewState, asked: Collection[int]
) -> dict[int, Decision]:
    """The answers by row position, with those on the `asked` rows marked as second answers."""
    repeated = {row for row, each in answers.items() if _repeats(each, state.decisions.get(row))}
    replies, has_new_rows = answers.keys() & asked, not answers.keys() <= state.examined.keys()
    if has_new_rows and replies < repeated:
        return dict(answers)
    return dict(answers) | {row: answers[row].as_reply_to(state.decisions[row]) for row in replies}


def without_filled_replies(lines: dict[int, Line], findings: Findings) -> dict[int, Line]:
    """A repeated answer is no reply if rows that were not asked about were accepted with it."""
    edited = {key: line for key, line in lines.items() if line.is_edited}
    repeated = {key: line for key, line in edited.items() if _repeats(line.decision, line.written)}
    is_filled = any(not line.fingerprint.is_asked_again for line in repeated.values()) or any(
        line.is_bare_accept and line.decision and line.decision.is_sweep for line in edited.values()
    )
    filled = {
        key: replace(line, decision=line.written)
        for key, line in repeated.items()
        if is_filled and line.fingerprint.is_asked_again
    }
    if filled:
        findings.notes.append(
            f"Still to look at again: {counted(len(filled), 'row')} on which `accept` was filled "
            "in together with other rows. Reply to those by themselves."
        )
    return lines | filled


def _repeats(decision: Decision | None, earlier: Decision | None) -> bool:
    if decision is None or earlier is None:
        return False
    return decision.is_check and earlier.is_check and decision.meant == earlier.meant
