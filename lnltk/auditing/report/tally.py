"""What the decisions come to. The report and the review page both count with this."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from lnltk.auditing.decisions.changes import decided_changes
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.assessment import Assessment

Pairs = Counter[tuple[str, str]]  # rows, by their old label and their new one


@dataclass(frozen=True)
class Tally:
    decided: int
    relabelled: Pairs
    dropped: int
    problems: list[str]  # for which `apply` would refuse
    open_flags: int  # flagged training rows that have no decision

    @classmethod
    def of(cls, training: Assessment, store: DecisionStore) -> Self:
        names, changes, labels = (
            store.review.names,
            decided_changes(store),
            store.review.pool.labels,
        )
        relabelled, dropped, problems = Pairs(), 0, []
        pairs = Counter(zip(labels.places[list(changes)].tolist(), changes.values(), strict=True))
        for (old, new), rows in pairs.items():
            try:
                names.refuse_new(new or ())
            except ValueError as problem:
                first = next(row for row, label in changes.items() if label == new)
                problems.append(f"id {store.rows.present.ids[first]}: {problem}")
                continue
            dropped += rows * (new is None)
            if new is not None and new != labels.distinct[old]:
                relabelled[names.spell(labels.distinct[old]), names.spell(new)] += rows
        flags = int(training.open_flags(store.state).sum())
        return cls(
            len(store.state.decisions), relabelled, dropped, list(dict.fromkeys(problems)), flags
        )
