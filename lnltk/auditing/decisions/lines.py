"""What one line of a review file says: the decision that lnltk wrote, and any that was typed."""

from dataclasses import dataclass

from lnltk.auditing.decisions.class_names import ClassNames, truth_value
from lnltk.auditing.decisions.column import ColumnReview
from lnltk.auditing.decisions.decision import Action, Decision, Label, Origin
from lnltk.auditing.decisions.fingerprint import Fingerprint, label_code, split_code
from lnltk.auditing.decisions.review_file import Cells, ReviewFile
from lnltk.sources.spelling import fold

WORDS = ("accept", "keep", "drop", "skip")  # that the column `decision` takes
PENDING = "pending"  # under `sweep`, on a swept row that was drawn and so still needs a check


def shown_cells(
    decision: Decision | None, label: Label, suggestion: Label | None, names: ClassNames
) -> tuple[str, Label | None]:
    """`decision` and `new_label` as lnltk writes them. A bare `accept` means `suggestion`."""
    if decision is None:
        return "", None
    if not decision.action.names_class:
        return decision.action.value, None
    meant = names.current(decision.meant)
    if decision.action is Action.ACCEPT:
        return "accept", None if meant == suggestion else meant
    is_kept = decision.action is Action.KEEP and (meant == label or not names.is_answer(meant))
    return ("keep", None) if is_kept else ("", meant)


@dataclass(frozen=True, slots=True)
class Line:
    cells: Cells
    fingerprint: Fingerprint
    label: Label  # as lnltk wrote it
    offer: Label  # what `accept` means
    written: Decision | None
    decision: Decision | None  # as the line now stands
    is_edited: bool

    @property
    def is_flagged(self) -> bool:
        stated = truth_value(self.cells.flagged)
        return self.fingerprint.is_flagged if stated is None else stated

    @property
    def is_check_marked_as_sweep(self) -> bool:
        """As when all rows over some `p_wrong` are swept, and a checked one is among them."""
        return bool(self.decision and not self.decision.is_sweep and _declares_sweep(self.cells))

    @property
    def is_bare_accept(self) -> bool:
        """Newly typed, with no class beside it and nothing said under `sweep`."""
        is_accept = self.decision is not None and self.decision.action is Action.ACCEPT
        return self.is_edited and is_accept and not self.cells.new_label and not self.cells.sweep


def _declares_sweep(cells: Cells) -> bool:
    return fold(cells.sweep) not in ("", PENDING) and truth_value(cells.sweep) is not False


class LineReader:
    """Reads one file's lines on one label column. An unclear line raises `ValueError`."""

    def __init__(self, file: ReviewFile, review: ColumnReview) -> None:
        self._names = names = review.names
        self._has_sweep_column = "sweep" in file.columns
        typed, written = file.distinct("new_label"), file.distinct("label", "suggested")
        self._is_exact = file.is_exact or names.keeps_spelling(typed, written)
        # Classes that are new, or that the source no longer has.
        decisions = (each.decision for entries in review.history.values() for each in entries)
        labels = {
            label
            for each in decisions
            if each
            for label in (each.meant, each.given, each.first_answer or ())
        }
        known = [*typed, *written, *(name for label in labels for name in label)]
        parts = [part for name in known for part in name.split("|")]
        self._by_code = {label_code((name,)): name for name in (*parts, *known, *names.classes)}

    def read(self, cells: Cells, fingerprint: Fingerprint) -> Line:
        label, offer = self._decode(fingerprint.label), self._decode(fingerprint.offer)
        written = None
        if fingerprint.action:
            origin = Origin.SWEEP if fingerprint.is_sweep else Origin.CHOSEN
            meant, given = self._decode(fingerprint.meant), self._decode(fingerprint.given)
            first = self._first_answer(fingerprint.first_answer)
            written = Decision(fingerprint.action, meant, given, origin, first_answer=first)
        suggestion = None if fingerprint.is_runner_up else offer
        written_word, written_label = shown_cells(written, label, suggestion, self._names)

        word, new_label = fold(cells.decision), self._new_label(cells.new_label, written_label)
        if word and word not in WORDS:
            raise ValueError(
                f"{cells.decision!r} is no decision. Type accept, keep, drop or skip, or put a "
                "class under new_label."
            )
        if word not in ("", "accept") and new_label is not None:
            # Where one of the two is lnltk's, the other is the person's later word.
            if word != written_word and new_label != written_label:
                raise ValueError(f"`{word}` and a new label contradict each other. Clear one.")
            word, new_label = ("", new_label) if word == written_word else (word, None)
        if word not in ("drop", "skip") and (typed := self._over_label(cells, label)) is not None:
            if new_label not in (None, written_label, typed):
                raise ValueError("`label` and `new_label` were given different classes. Keep one.")
            word, new_label = "", typed
        if word == "accept" and new_label is None and cells.suggested:
            shown = label if fingerprint.is_runner_up else offer
            if self._names.is_edited(cells.suggested, shown):
                new_label = self._names.read(cells.suggested, self._is_exact)

        is_edited = (word, new_label) != (written_word, written_label)
        mark, is_sweep = fold(cells.sweep), _declares_sweep(cells)
        # A swept row becomes a check by `false` or, if it was drawn, by clearing the mark.
        is_cleared = self._has_sweep_column and not mark and fingerprint.weight > 0
        is_confirmed = fingerprint.is_sweep and (is_cleared or truth_value(mark) is False)
        is_edited = is_edited or is_confirmed
        decision = self._decision(word, new_label, label, offer, is_sweep) if is_edited else written
        if is_edited and decision and written:
            decision = decision.as_reply_to(written) if fingerprint.is_asked_again else decision
            decision = decision.in_place_of(written)
        return Line(cells, fingerprint, label, offer, written, decision, is_edited)

    def _decision(
        self, word: str, new_label: Label | None, label: Label, offer: Label, is_sweep: bool
    ) -> Decision | None:
        if not word and new_label is None:
            return None
        action, meant = Action(word or "relabel"), new_label
        if meant is None:
            meant = {Action.KEEP: label, Action.ACCEPT: offer}.get(action, ())
        if action is Action.ACCEPT and not self._names.is_answer(meant):
            raise ValueError("there is no suggestion to accept. Type a class under new_label.")
        return Decision(action, meant, label, Origin.SWEEP if is_sweep else Origin.CHOSEN)

    def _new_label(self, text: str, written: Label | None) -> Label | None:
        if not text:
            return None
        if written is not None and not self._names.is_edited(text, written, self._is_exact):
            return written
        return self._names.read(text, self._is_exact)

    def _over_label(self, cells: Cells, label: Label) -> Label | None:
        """The class that a person has typed over `label`, if any."""
        if not cells.label or not self._names.is_edited(cells.label, label):
            return None
        typed = self._names.read(cells.label, self._is_exact)
        try:
            self._names.refuse_new(typed)
        except ValueError:
            raise ValueError(
                f"`label` was changed from {'|'.join(label)!r} to {cells.label!r}, which is not a "
                "class. Restore it, and type a new class under new_label."
            ) from None
        return None if typed == label else typed

    def _first_answer(self, code: str | None) -> Label | None:
        """One that names a class which has gone since is not worth refusing the line for."""
        is_known = code is not None and all(each in self._by_code for each in split_code(code))
        return self._decode(code) if code is not None and is_known else None

    def _decode(self, code: str) -> Label:
        try:
            return self._names.current(tuple(self._by_code[each] for each in split_code(code)))
        except KeyError:
            raise ValueError(
                "it names a class that this source does not have. Give the review of this source."
            ) from None
