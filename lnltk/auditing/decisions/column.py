"""The review of one label column: each row's decisions so far, and the draws."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lnltk.auditing.decisions.class_names import ClassNames
from lnltk.auditing.decisions.decision import Action, Decision, Draw, Label, Origin, Step
from lnltk.auditing.decisions.fingerprint import column_tag, label_code
from lnltk.auditing.decisions.matching import Fate
from lnltk.auditing.decisions.source_rows import GivenLabels, SourceRows
from lnltk.auditing.decisions.stored_rows import versions_of
from lnltk.sources.spelling import fold

# Cohen's kappa with the earlier labels, below which labels may answer another question. A column
# that has kept its name is some evidence that they do not.
_LEAST_KAPPA, _LEAST_KAPPA_IN_A_COLUMN = 0.7, 0.2


@dataclass(frozen=True, slots=True)
class Entry:
    """One step in a row's history."""

    revision: int  # counts from 1
    decision: Decision | None  # None if the one before was taken back
    typed_over: int | None = None  # for an edit of a review file, the revision on its line


@dataclass(frozen=True, eq=False)
class Pool:
    """The labels of the source's rows. The draws are a sample of the training rows among them."""

    keys: np.ndarray
    labels: GivenLabels
    is_training: np.ndarray

    @classmethod
    def of(cls, source: SourceRows, keys: np.ndarray) -> Self:
        return cls(keys, source.labels, source.is_training)

    @property
    def training_keys(self) -> np.ndarray:
        return self.keys[self.is_training]

    def shared_labels(self, other: Self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The keys of the training rows that both have, and a code for each one's label in each."""
        keys, *places = np.intersect1d(
            self.training_keys, other.training_keys, True, return_indices=True
        )
        own, others = (
            pool.labels.mapped(_code)[pool.is_training][at]
            for pool, at in zip((self, other), places, strict=True)
        )
        return keys, own, others


@dataclass(eq=False)
class ColumnReview:
    """Rows are named by their keys, and may have left the source."""

    columns: tuple[str, ...]  # one, or several of votes
    tags: tuple[str, ...]  # by which review files name these columns; the present one is last
    names: ClassNames
    pool: Pool
    pool_tag: str  # by which review files name the rows and labels that the draws were from
    history: dict[int, tuple[Entry, ...]] = field(default_factory=dict)
    draws: dict[int, Draw] = field(default_factory=dict)
    # Rows that were added after the first checks are drawn apart. This has the stratum of each
    # version of the source that brought some, and all other rows are in stratum 0.
    strata: dict[int, int] = field(default_factory=dict)
    # Rows whose decision was typed into the review file since lnltk last wrote that file.
    unexported: frozenset[int] = frozenset()
    is_set_aside: bool = False
    steps: tuple[Step, ...] = ()  # taken on the review page, oldest first
    changes: int = 0  # counts the changes made in this process, for caches

    @classmethod
    def start(cls, source: SourceRows, keys: np.ndarray) -> Self:
        return cls(source.label_columns, (), source.names, Pool.of(source, keys), _pool_tag(source))

    def take_tag(self, taken: Collection[str]) -> None:
        """Tag the present columns. Another label column may have had their name before."""
        tag = column_tag(self.columns)
        while tag in taken:
            tag = column_tag((tag,))
        self.tags = (*(each for each in self.tags if each != tag), tag)

    def copy(self) -> Self:
        return replace(self, history=dict(self.history))

    def without_decisions(self) -> Self:
        return replace(self, history={}, draws={}, strata={}, unexported=frozenset(), steps=())

    @property
    def next_turn(self) -> int:
        return 1 + max((draw.turn for draw in self.draws.values() if draw.is_drawn), default=0)

    def strata_of(self, keys: np.ndarray) -> np.ndarray:
        versions, places = np.unique(versions_of(keys), return_inverse=True)
        return np.array([self.strata.get(each, 0) for each in versions.tolist()], int)[places]

    def entry(self, key: int) -> Entry:
        """The row's latest."""
        return self.history[key][-1] if key in self.history else Entry(0, None)

    def decisions(self) -> Iterator[tuple[int, Decision]]:
        for key, entries in {}.items() if self.is_set_aside else self.history.items():
            if decision := entries[-1].decision:
                yield key, decision

    def fates(self) -> Iterator[tuple[int, Fate]]:
        decisions = dict(self.decisions())
        rows = np.flatnonzero(np.isin(self.pool.keys, np.fromiter(decisions, np.uint64)))
        labels = {int(self.pool.keys[row]): self.pool.labels[row] for row in rows.tolist()}
        for key, decision in decisions.items():
            is_relabelled = decision.action.names_class and decision.meant != labels.get(key)
            fate = Fate.RELABELLED if is_relabelled else Fate.KEPT
            yield key, Fate.DROPPED if decision.action is Action.DROP else fate

    def record(
        self, key: int, decision: Decision | None, typed_over: int | None = None, revision: int = 0
    ) -> None:
        """Add to the row's history. Whether a check counts as drawn follows from the draws."""
        latest, draw = self.entry(key), self.draws.get(key)
        if decision and not decision.is_sweep:
            is_drawn = draw is not None and draw.is_drawn
            decision = replace(
                decision,
                origin=Origin.DRAWN if is_drawn else Origin.CHOSEN,
                probability=1 / draw.weight if draw and is_drawn else None,
            )
        if decision and latest.decision and latest.decision.is_check:
            decision = replace(decision, given=latest.decision.given)
        entry = Entry(max(latest.revision + 1, revision), decision, typed_over)
        self.history[key] = (*self.history.get(key, ()), entry)
        if draw and not draw.is_drawn and (decision is None or decision.is_sweep):
            self.draws = {other: each for other, each in self.draws.items() if other != key}
        self.changes += 1

    def set_draws(self, draws: dict[int, Draw]) -> None:
        self.draws, self.changes = draws, self.changes + 1

    def reached_draws(self, spare: int = 0) -> dict[int, Draw]:
        """The draws up to the last answered one, and `spare` more."""
        answered = (key for key, each in self.decisions() if not each.is_sweep)
        turns = (self.draws[key] for key in answered if key in self.draws)
        last = max((draw.turn for draw in turns if draw.is_drawn), default=0) + spare
        return {key: draw for key, draw in self.draws.items() if draw.turn <= last}

    def is_of(self, columns: tuple[str, ...]) -> bool:
        """Votes are the same labelling for as long as one of their columns stays."""
        are_votes = min(len(columns), len(self.columns)) > 1
        is_same = bool({*columns} & {*self.columns}) if are_votes else columns == self.columns
        return is_same and not self.is_set_aside

    def resemblance(self, pool: Pool) -> float | None:
        """Cohen's kappa with these labels of the same rows; None if they answer another question.

        Corrected labels resemble the earlier ones, or else at least agree with the decisions.
        """
        keys, before, now = self.pool.shared_labels(pool)
        by_chance = (np.random.default_rng(0).permutation(now) != before).sum()
        kappa = float(1 - (now != before).sum() / max(by_chance, 1))
        if kappa >= (_LEAST_KAPPA_IN_A_COLUMN if self.columns else _LEAST_KAPPA):
            return kappa
        present = dict(zip(keys.tolist(), now.tolist(), strict=True))
        meant = {key: each.meant for key, each in self.decisions() if each.action.names_class}
        agrees = all(present[key] == _code(meant[key]) for key in meant.keys() & present.keys())
        return kappa if agrees else None

    def rename_columns(self, renamed: Mapping[str, str]) -> None:
        taken = set(renamed.values())
        self.columns = tuple(
            renamed.get(name, f"{name} (removed)" if name in taken else name)
            for name in self.columns
        )

    def follow(self, source: SourceRows, pool: Pool) -> bool:
        """Take in the present labels. Return whether that ends a measurement that had begun."""
        has_ended, reached = False, self.reached_draws()
        drawn = np.array([key for key, draw in reached.items() if draw.is_drawn], np.uint64)
        is_added = ~np.isin(versions_of(pool.keys), versions_of(self.pool.keys))
        is_added &= pool.is_training & ~np.isin(pool.keys, np.fromiter(self.history, np.uint64))
        earlier = replace(pool, is_training=pool.is_training & ~is_added)
        if not self._draws_hold_for(earlier if len(drawn) else pool):
            has_ended = bool(len(drawn))
            self.draws, self.strata, self.pool_tag = {}, {}, _pool_tag(source)
        elif is_added.any():
            # Strata that no draw has reached yet are one with the new rows.
            versions = versions_of(pool.keys[is_added]).tolist()
            used = set(self.strata_of(drawn).tolist())
            versions += [version for version, each in self.strata.items() if each not in used]
            self.draws = reached
            self.strata = self.strata | dict.fromkeys(versions, max(used) + 1)
        self.columns, self.names, self.pool = source.label_columns, source.names, pool
        self.changes += 1
        return has_ended

    def _draws_hold_for(self, pool: Pool) -> bool:
        """They do if only rows that a person examined have been corrected or dropped.

        The draws speak for all the other rows, so those must be the same, with the same labels.
        """
        shared, before, now = self.pool.shared_labels(pool)
        examined = {key: each for key, each in self.decisions() if not each.is_sweep}
        relabelled = shared[before != now].tolist()
        gone_or_new = np.setxor1d(self.pool.training_keys, pool.training_keys, True).tolist()
        return all(key in examined and examined[key].is_check for key in relabelled) and all(
            key in examined and examined[key].action is Action.DROP for key in gone_or_new
        )


def _code(label: Label) -> str:
    return label_code(tuple(sorted(label, key=fold)))


def _pool_tag(source: SourceRows) -> str:
    """The same for the same training rows and labels, in any order."""
    codes = [label_code(each).encode() for each in source.labels.distinct]
    ranks = np.unique(np.array(codes, object), return_inverse=True)[1]
    rows, places = source.fingerprints[source.is_training], source.labels.places[source.is_training]
    order, digest = np.lexsort((ranks[places], rows := rows.astype("S12"))), hashlib.sha256()
    for block in np.array_split(order, len(order) // 2**16 + 1):
        lines = zip(rows[block].tolist(), places[block].tolist(), strict=True)
        digest.update(b"".join(row + codes[place] for row, place in lines))
    return digest.hexdigest()[:8]
