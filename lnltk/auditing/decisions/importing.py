"""Merging a review file into the store.

Each line says what lnltk wrote on it, and which revision of the row's decision that was. So only
what a person has changed since is taken in, and an older or filtered file undoes nothing.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from lnltk.auditing.decisions.class_names import may_show_as
from lnltk.auditing.decisions.column import ColumnReview, Entry
from lnltk.auditing.decisions.decision import Decision, Draw, Origin
from lnltk.auditing.decisions.fingerprint import Fingerprint
from lnltk.auditing.decisions.lines import Line, LineReader
from lnltk.auditing.decisions.replies import without_filled_replies
from lnltk.auditing.decisions.review_file import Cells, ReviewFile
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.sources.findings import Findings, counted, some
from lnltk.wording import flag

# This many accepted rows in an unbroken run from the top are taken for a sweep.
_LEAST_UNDECLARED_SWEEP = 5

Lines = dict[int, Line]  # by the row's key


@dataclass(eq=False)
class Imported:
    """The caller stops if `findings` has problems, since the store then holds only part."""

    findings: Findings
    lines: Lines = field(default_factory=dict)  # that were read, of the present label column
    unmatched: int = 0  # decisions on rows that the store does not know
    missing: int = 0  # decisions in the store that the file lacks, although it lists their rows
    is_of_another_column: bool = False


def import_review(
    store: DecisionStore, file: ReviewFile, is_own_file: bool = False, with_flags: bool = False
) -> Imported:
    """`is_own_file` is for the folder's review.csv. `with_flags` also reads the flagged lines."""
    imported = Imported(Findings(file.name))
    is_read = file.matching("decision", ".") | file.matching("new_label", ".")
    is_read |= file.matching("fingerprint", "-[tvd]") | file.has_edited_label(store.review.names)
    is_read |= file.has_keys(store.review.unexported)
    if with_flags:
        is_read |= file.matching("fingerprint", "-f") | ~file.matching("flagged", "^(false|0|)$")

    by_column: dict[str, list[tuple[Cells, Fingerprint]]] = defaultdict(list)
    for cells in file.cells(np.flatnonzero(is_read)):
        if fingerprint := Fingerprint.parse(cells.fingerprint):
            by_column[fingerprint.column].append((cells, fingerprint))
        elif cells.decision or cells.new_label or (with_flags and cells.flagged.lower() == "true"):
            imported.findings.problems.append(
                f"{cells.place}: the fingerprint is missing or damaged. Restore it from the "
                "audit's file."
            )
    for tag, parsed in by_column.items():
        if (review := _review_of(store, tag, [each for _, each in parsed])) is not store.review:
            imported.is_of_another_column = True
        if review is None:
            imported.findings.problems.append(
                f"{parsed[0][0].place}: it was written for another label column. Give the review "
                f"of the column that is read now, or name its own with {flag('label')}."
            )
            continue
        lines = _read_lines(store, review, LineReader(file, review), parsed, imported)
        lines = _with_undeclared_sweep(lines, imported.findings)
        lines = without_filled_replies(lines, imported.findings)
        _adopt_draws(review, lines)
        _merge(review, lines, is_own_file, imported)
        if review is store.review:
            imported.lines |= lines
    return imported


def _review_of(store: DecisionStore, tag: str, lines: list[Fingerprint]) -> ColumnReview | None:
    tagged = (each for each in store.reviews if tag in each.tags and not each.is_set_aside)
    review = next(tagged, None)
    # Two labellings under one name start with one tag, so the lines must tell which is meant.
    is_namesake = review and review is not store.review and review.columns == store.review.columns
    is_present = is_namesake and all(store.rows.rows_with(line.content) for line in lines)
    return store.review if is_present else review


def _read_lines(
    store: DecisionStore,
    review: ColumnReview,
    reader: LineReader,
    parsed: list[tuple[Cells, Fingerprint]],
    imported: Imported,
) -> Lines:
    rows, lines = store.rows, Lines()
    for (cells, fingerprint), position in zip(
        parsed, rows.locate([each for _, each in parsed]), strict=True
    ):
        try:
            line = reader.read(cells, fingerprint)
            is_in_place = position == fingerprint.position
            if line.is_edited and is_in_place and cells.id:
                _check_id(cells.id, str(rows.present.ids[position]))
            key = int(rows.present.keys[position]) if position >= 0 else fingerprint.key
            if position < 0 and key not in rows.missing_keys:
                imported.unmatched += line.decision is not None
                continue
            other = lines.setdefault(key, line)
            if line.is_edited and other.is_edited and not _same(line.decision, other.decision):
                raise ValueError(f"{other.cells.place} decides the same row otherwise. Keep one.")
            if _recency(line) > _recency(other):
                lines[key] = line
        except ValueError as problem:
            imported.findings.problems.append(f"{cells.place}: {problem}")
    return dict(sorted(lines.items()))


def _recency(line: Line) -> tuple[bool, int]:
    return line.is_edited, line.fingerprint.revision


def _check_id(shown: str, expected: str) -> None:
    if not may_show_as(expected, shown):
        raise ValueError(
            f"the id {shown!r} is beside the fingerprint of {expected!r}. If some columns were "
            "sorted without the others, undo that."
        )


def _with_undeclared_sweep(lines: Lines, findings: Findings) -> Lines:
    """Accepting every row over some `p_wrong` is a sweep, even if nothing says so.

    Counted as checks, those rows would teach the model its own opinion, and the drawn ones among
    them would bias the noise rate. Someone who read the rows would have disagreed somewhere.
    """
    by_rank = {line.fingerprint.rank: line for line in lines.values()}
    run = []
    for line in map(by_rank.get, count()):
        if line is None or line.decision is None:
            break
        run += [line] * line.is_edited
    undrawn = [line for line in run if not line.fingerprint.weight]
    edited = (line for line in lines.values() if line.is_edited)
    is_unbroken = all(line.is_bare_accept for line in undrawn or edited)
    if not is_unbroken or sum(line.is_bare_accept for line in run) < _LEAST_UNDECLARED_SWEEP:
        return lines
    swept = {
        key: replace(line, decision=replace(line.decision, origin=Origin.SWEEP))
        for key, line in lines.items()
        if line.decision and line.is_bare_accept
    }
    findings.notes.append(
        f"Every row from the top of the ranking was accepted, so {counted(len(swept), 'decision')} "
        "count as a sweep: they are applied, but teach and measure nothing. If you read each row, "
        "type its class under new_label, or write false under `sweep` when you accept it."
    )
    return lines | swept


def _adopt_draws(review: ColumnReview, lines: Lines) -> None:
    """Take in draws that the store lacks, as those of a review that was continued in Python.

    They must continue the store's own without a gap. Otherwise their answers count as chosen.
    """
    listed = {
        key: Draw(each.turn, each.weight, line.written.given if line.written else line.label)
        for key, line in lines.items()
        if (each := line.fingerprint).turn and each.pool == review.pool_tag
    }
    answered = [key for key, draw in listed.items() if draw.is_drawn and lines[key].decision]
    if not listed or (review.draws and all(key in review.draws for key in answered)):
        return
    for own in (review.draws, review.reached_draws()):
        draws = listed | own
        agrees = all(own[key].turn == listed[key].turn for key in answered if key in own)
        turns = sorted(draw.turn for draw in draws.values() if draw.is_drawn)
        last = max((listed[key].turn for key in answered), default=0)
        if agrees and len(set(turns)) == len(turns) and turns[:last] == [*range(1, last + 1)]:
            whole = sum(turn == place for place, turn in enumerate(turns, 1))
            review.set_draws({key: draw for key, draw in draws.items() if draw.turn <= whole})
            return


def _merge(review: ColumnReview, lines: Lines, is_own_file: bool, imported: Imported) -> None:
    typed, overruled, relabelled = set(), [], 0
    for key, line in lines.items():
        latest, revision = review.entry(key), line.fingerprint.revision
        # The person is still working on the very file that the latest decision came from.
        is_continued = is_own_file and key in review.unexported and latest.typed_over == revision
        if _same(line.decision, latest.decision):
            if _confirms(line, latest):
                review.record(key, line.decision, revision if line.is_edited else None, revision)
                typed |= {key} if line.is_edited else set()
            continue
        if not is_continued and _would_sweep_over(line, latest.decision):
            continue
        if is_continued or (line.is_edited and _is_new_edit(review, key, line)):
            if latest.decision and latest.revision > revision and latest.typed_over != revision:
                overruled.append(f"id {line.cells.id} ({latest.decision})")
            relabelled += bool(line.decision and not (line.cells.decision or line.cells.new_label))
            review.record(key, line.decision, revision, revision + 1)
            typed.add(key)
        elif line.is_edited:
            continue
        elif revision > latest.revision or (revision == latest.revision and line.decision):
            # It comes from a review that was kept elsewhere.
            if latest.decision and not latest.decision.is_sweep:
                overruled.append(f"id {line.cells.id} ({latest.decision})")
            review.record(key, line.decision, None, revision)
        else:
            imported.missing += latest.decision is not None
    review.unexported |= typed if is_own_file else set()
    notes, name = imported.findings.notes, imported.findings.name
    if relabelled:
        notes.append(f"`label` was typed over on {counted(relabelled, 'row')}. Each is a decision.")
    if marked := sum(line.is_check_marked_as_sweep for line in lines.values()):
        notes.append(
            f"`sweep` was ignored on {counted(marked, 'row')} that had been decided one by one. To "
            "make such a decision a sweep, take it back, audit, and type it again with the mark."
        )
    if overruled:
        notes.append(f"What is in {name} replaces the other decision on {some(overruled, 20)}.")


def _confirms(line: Line, latest: Entry) -> bool:
    """Whether the line gives the same class as the store, but as a second answer."""
    is_news = latest.decision is not None and not latest.decision.is_confirmed
    is_second = line.decision is not None and line.decision.is_confirmed
    return is_news and is_second and line.fingerprint.revision >= latest.revision


def _would_sweep_over(line: Line, latest: Decision | None) -> bool:
    """Whether a sweep would replace a person's own decision that its line did not show."""
    if not (line.decision and line.decision.is_sweep and latest) or latest.is_sweep:
        return False
    return not _same(line.written, latest)


def _is_new_edit(review: ColumnReview, key: int, line: Line) -> bool:
    latest, revision = review.entry(key), line.fingerprint.revision
    if line.decision is None:
        return revision >= latest.revision  # a blank in an older export takes nothing back
    is_confirmed = latest.decision and latest.decision.outcome == line.decision.outcome
    if line.decision.is_sweep and is_confirmed:
        return False  # a sweep that agrees with a check leaves it a check
    # A spreadsheet that stays open saves the same edit again and again.
    earlier = [each for each in review.history.get(key, ()) if each.typed_over == revision]
    return not earlier or not _same(earlier[-1].decision, line.decision)


def _same(first: Decision | None, second: Decision | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.outcome == second.outcome and first.is_sweep == second.is_sweep
