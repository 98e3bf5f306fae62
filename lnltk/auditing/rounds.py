"""A round of review: learn from the decisions so far, and draw the rows to check next."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lnltk.artifacts import Dataset, Mask, Split
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.assessment import Assessment, TagAssessment
from lnltk.auditing.rows import AuditedRows
from lnltk.errors import InputError
from lnltk.posterior.checks.sampling import draw
from lnltk.posterior.checks.strata import allocate
from lnltk.seeds import generator
from lnltk.wording import flag

DEFAULT_BATCH = 25


def assess(rows: AuditedRows, masks: Sequence[Mask], state: ReviewState) -> list[Assessment]:
    """One for the training rows' mask, and one for any of the held-out rows.

    Decisions on held-out rows teach only about those.
    """
    kind = TagAssessment if rows.dataset.annotation.is_tags else Assessment
    assessments = []
    for is_held_out, mask in enumerate(masks):
        dataset, measured = (
            _held_out_as_training(rows.dataset) if is_held_out else rows.dataset,
            None,
        )
        had_checks = getattr(mask.details, "checked", None) is not None
        if had_checks or (rows.is_held_out[list(state.decisions)] == is_held_out).any():
            from lnltk.auditing.findings.checks import checked_mask  # imports SciPy

            mask, measured = checked_mask(mask, dataset, state, rows.source.names)
        assessments.append(kind(dataset, mask, rows.duplicates, measured))
    return assessments


def draw_next(store: DecisionStore, training: Assessment, batch: int) -> None:
    """Draw rows until `batch` of them wait for an answer."""
    from lnltk.posterior.checks.outcomes import outcome_of  # imports SciPy

    state, rows = store.state, training.dataset.train_rows
    if (count := batch - len(state.pending)) <= 0:
        return
    is_open = ~np.isnan(training.p_wrong) & ~np.isin(rows, [*state.examined, *state.pending])
    rng = generator(training.mask.provenance.seed or 0, "draws", store.review.next_turn)
    doubt = outcome_of(training.annotation).doubt(training.details.probs)
    found_wrong = training.flagged[training.checked]
    strata = np.zeros(len(rows), int) if state.strata is None else state.strata[rows]
    drawn = np.isin(rows, [row for row, each in state.draws.items() if each.is_drawn])
    sizes = np.bincount(strata, ~np.isnan(training.p_wrong))
    order = allocate(sizes, np.bincount(strata, drawn), np.bincount(strata, is_open), count)
    places, weights = np.empty(len(order), int), np.empty(len(order))
    # A row of no class looks uncertain, but its answer teaches nothing about the labels.
    is_on_topic = is_open & ~training.off_topic
    usual = np.median(doubt[is_on_topic]) if is_on_topic.any() else 0.5
    doubt = np.where(training.off_topic, usual, doubt)
    for stratum in np.unique(order):
        turns, is_own = order == stratum, is_open & (strata == stratum)
        found = draw(doubt, is_own, int(turns.sum()), rng, found_wrong)
        places[turns], weights[turns] = found
    if len(places):
        store.add_draws(rows[places].tolist(), weights.tolist())


def check_batch(batch: int) -> None:
    if batch < 0:
        raise InputError(
            f"{flag('batch', batch)}: give the number of rows to check next, or 0 for none."
        )


def _held_out_as_training(dataset: Dataset) -> Dataset:
    """An assessment is of a dataset's training rows."""
    swapped = np.where(dataset.splits == Split.TRAIN, Split.TEST, Split.TRAIN)
    return replace(dataset, splits=swapped.astype(np.uint8))
