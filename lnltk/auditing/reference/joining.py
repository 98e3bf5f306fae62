"""A reference's training rows and a batch's rows as one dataset, with the batch's classes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lnltk.artifacts import UNKNOWN, Annotation, Dataset, Kind
from lnltk.auditing.decisions.decision import Action, ReviewState
from lnltk.auditing.reference.loaded import Reference
from lnltk.labels.grouping import joined
from lnltk.posterior.ruling import claims
from lnltk.seeds import generator
from lnltk.similarity.duplicates.finding import find_duplicates
from lnltk.sources.arrays import row_numbers
from lnltk.sources.column_roles import Role
from lnltk.sources.fingerprints import input_fingerprints

# Of a larger reference, the checked rows and a random sample of the others are used.
MOST_ROWS = 50_000
LEAST_CLASS_ROWS = 10  # with fewer, the reference cannot judge a class alone
OUTVOTING_SHARE = 0.3  # of the reference's rows of a class


@dataclass(frozen=True, eq=False)
class Joined:
    dataset: Dataset  # all its rows are training rows, and the reference's come first
    state: ReviewState  # the reference's checks, by position in `dataset`
    start: int  # the batch's first row
    items: np.ndarray  # a number that rows share if their inputs were equal before any embedding

    @classmethod
    def of(
        cls, reference: Reference, raw: Dataset, batch: Dataset, rows: np.ndarray, seed: int
    ) -> Self:
        """`batch` is `raw` after any embedding, and `rows` are those of it to be judged."""
        used = _used_rows(reference, seed)
        old, new = reference.dataset.take(used), batch.take(rows)
        places = np.array([batch.classes.index(name) for name in old.classes])
        count = len(used) + len(rows)

        def stacked(first: Any, second: Any, gap: float) -> Any:
            """What the batch lacks is left out, since a weight that is learnt for it is no use."""
            if second is None:
                return None
            shape = len(used), *second.shape[1:]
            return np.concatenate(
                [np.full(shape, gap, second.dtype) if first is None else first, second]
            )

        items, duplicates = np.arange(count), None
        if raw.has_inputs:
            keys = np.r_[input_fingerprints(reference.raw)[used], input_fingerprints(raw)[rows]]
            items = np.unique(keys, return_inverse=True)[1]
            theirs = find_duplicates(reference.raw, reference.dataset)[used]
            duplicates = joined(
                items, np.r_[theirs, len(reference.raw.ids) + find_duplicates(raw, batch)[rows]]
            )
        probs = None
        if old.probs is not None:
            probs = np.zeros((len(used), len(batch.classes)), np.float32)
            probs[:, places] = old.probs
        dataset = Dataset(
            ids=row_numbers(count),
            classes=batch.classes,
            splits=np.zeros(count, np.uint8),
            annotation=_annotation(old.annotation, new.annotation, places),
            features=stacked(old.features, new.features, 0),
            views={
                name: np.concatenate([view, new.views[name]])
                for name, view in old.views.items()
                if name in new.views
            },
            groups=_groups(old.groups, new.groups, len(used), len(rows)),
            duplicates=duplicates,
            probs=stacked(probs, new.probs, np.nan),
            opinions=stacked(_opinions(old, new, places), new.opinions, UNKNOWN),
            confidence=stacked(old.confidence, new.confidence, np.nan),
            preprocessing=old.preprocessing,
            name=batch.name,
        )
        return cls(dataset, _moved(reference.state, used), len(used), items)

    def without_batch_labels(self) -> Dataset | None:
        """None unless the batch has so many of a label that those rows could confirm each other.

        The labels of a class that the reference hardly has stay, as nothing else could teach it.
        """
        annotation, count = self.dataset.annotation, len(self.dataset.ids)
        old, new = (
            annotation.take(np.arange(self.start)),
            annotation.take(np.arange(self.start, count)),
        )
        if annotation.is_tags or not np.isin(new.kinds, (Kind.LABEL, Kind.BLANK)).all():
            return None
        theirs, ours, labels = claims(old).sum(0), claims(new).sum(0), new.labels()
        is_known = theirs >= LEAST_CLASS_ROWS
        if not (
            is_known & (ours > np.maximum(OUTVOTING_SHARE * theirs, LEAST_CLASS_ROWS / 2))
        ).any():
            return None
        blanked = Annotation.from_labels(np.where(is_known[labels], UNKNOWN, labels), len(theirs))
        return replace(self.dataset, annotation=Annotation.concatenate([old, blanked]))


def _used_rows(reference: Reference, seed: int) -> np.ndarray:
    state = reference.state
    dropped = [row for row, each in state.decisions.items() if each.action is Action.DROP]
    rows = generator(seed, "reference").permutation(
        np.setdiff1d(reference.dataset.train_rows, dropped)
    )
    checked_first = np.argsort(~np.isin(rows, list(state.examined)), kind="stable")
    return np.sort(rows[checked_first][:MOST_ROWS])


def _moved(state: ReviewState, used: np.ndarray) -> ReviewState:
    place = {row: at for at, row in enumerate(used.tolist())}
    decisions = {place[row]: each for row, each in state.examined.items() if row in place}
    draws = {place[row]: each for row, each in state.draws.items() if row in place}
    return replace(
        state, decisions=decisions, draws=draws, revisions={}, gone_draws=[], strata=None
    )


def _annotation(old: Annotation, new: Annotation, places: np.ndarray) -> Annotation:
    """Annotators are matched by name."""
    names = tuple(dict.fromkeys([*new.annotator_names, *old.annotator_names]))
    numbers = {name: at for at, name in enumerate(names)}
    annotators = np.array([*(numbers[name] for name in old.annotator_names), UNKNOWN])
    old = replace(
        old,
        class_count=new.class_count,
        classes=places[old.classes],
        annotators=annotators[old.annotators],
        annotator_names=names,
    )
    both = Annotation.concatenate([old, new])
    return both.as_tags() if new.is_tags else both


def _groups(
    old: np.ndarray | None, new: np.ndarray | None, old_count: int, new_count: int
) -> np.ndarray | None:
    """Each dataset has numbered its own, so none is shared between the two."""
    if old is None and new is None:
        return None
    first, second = (
        np.arange(count) if each is None else np.unique(each, return_inverse=True)[1]
        for each, count in ((old, old_count), (new, new_count))
    )
    return np.r_[first, old_count + second]


def _opinions(old: Dataset, new: Dataset, places: np.ndarray) -> np.ndarray | None:
    """The reference's answers, in the columns of the batch's opinions."""
    if old.opinions is None or new.opinions is None:
        return None
    theirs, ours = (
        [name for name, role in each.preprocessing.get("roles", ()) if role == Role.OPINION]
        for each in (old, new)
    )
    answers = np.full((len(old.ids), len(ours)), UNKNOWN, new.opinions.dtype)
    for name in set(ours) & set(theirs):
        answers[:, ours.index(name)] = np.r_[places, UNKNOWN][old.opinions[:, theirs.index(name)]]
    return answers
