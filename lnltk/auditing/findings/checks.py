"""A posterior mask after a person's checks on its rows."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from lnltk.artifacts import UNKNOWN, Dataset, Kind, Mask
from lnltk.artifacts.details import PosteriorDetails
from lnltk.auditing.decisions.class_names import ClassNames
from lnltk.auditing.decisions.decision import Action, Label, ReviewState
from lnltk.posterior.checks.estimates import DroppedDraws, Interval
from lnltk.posterior.checks.inputs import UncheckedPosterior
from lnltk.posterior.checks.learning import Checks, learn
from lnltk.posterior.checks.measuring import Measured, measure
from lnltk.posterior.checks.outcomes import outcome_of
from lnltk.posterior.opinions import Opinions
from lnltk.posterior.ruling import Ruling, claims, unjudged
from lnltk.seeds import derive_seed


@dataclass(frozen=True, eq=False)
class _Answered:
    """A review's state as arrays over the N training rows."""

    checks: Checks
    claimed: np.ndarray  # (N, K) bool: each row's label, as it was when the row was checked
    is_dropped: np.ndarray  # (N,)
    is_counted: np.ndarray  # (N,) whether the noise rate is of this row too


def checked_mask(
    mask: Mask, dataset: Dataset, state: ReviewState, names: ClassNames
) -> tuple[Mask, Measured | None]:
    """`mask` is of the dataset's training rows. Any checks that it already has are replaced.

    A check teaches and measures with the label that the person saw. In a corrected copy every
    checked label is right, and taking those as they are now would make all labels look right.
    """
    details = mask.details
    assert isinstance(details, PosteriorDetails)
    unchecked = details.probs if details.unchecked is None else details.unchecked
    is_tags, claimed = dataset.annotation.is_tags, claims(dataset.train_annotation)
    answered = _answered(dataset, claimed, state, names)
    outcome = outcome_of(dataset.train_annotation)
    evidence, positions = details.evidence, details.positions

    def from_evidence(rows: np.ndarray, likelihood: np.ndarray | float = 1.0) -> np.ndarray:
        probs = np.exp(evidence[rows].astype(np.float32)) * likelihood + 1e-30
        return probs if is_tags else probs / probs.sum(1, keepdims=True)

    before = unchecked
    if len(corrected := np.flatnonzero((answered.claimed != claimed).any(1))):
        before, seen = unchecked.copy(), answered.claimed[corrected]
        if is_tags:
            before[corrected] = (from_evidence(corrected) + seen) / 2
        else:
            before[corrected] = from_evidence(corrected, seen @ details.transition.T + 1e-9)
    is_judged = ~details.too_few[None]
    if not is_tags:
        is_judged = ~(unjudged(claimed, details.too_few) | details.is_off_topic)[:, None]
    is_answer = ~answered.checks.is_passed
    opinions = Opinions.of(
        dataset.opinions,
        dataset.confidence,
        dataset.train_rows,
        answered.claimed,
        (answered.checks.rows[is_answer], answered.checks.allowed[is_answer]),
    )
    known = UncheckedPosterior(
        before, evidence, answered.claimed, positions, outcome, opinions, details.views
    )
    seed = derive_seed(mask.provenance.seed or 0, "checks")
    learnt = learn(known, answered.checks, is_judged & details.trustworthy, seed)
    measured = measure(known, answered.checks, learnt, answered.is_counted)

    probs, ruling = learnt.probs, learnt.ruling
    if len(corrected):
        ruling = (Ruling.of_tags if is_tags else Ruling.of)(probs, claimed)
        wrong = (each.p_wrong[corrected].round() for each in (learnt.ruling, ruling))
        measured = measured and _as_corrected(measured, answered, claimed, corrected, *wrong)
    # The model trains on these, and must not learn a dropped row's label.
    probs[answered.is_dropped] = from_evidence(answered.is_dropped)
    details = replace(
        details,
        probs=probs,
        unchecked=unchecked,
        checked=answered.checks.rows[~answered.checks.is_passed],
        threshold=float(ruling.p_wrong[ruling.flagged].min()) if ruling.flagged.any() else 0.5,
    )
    flagged = int(ruling.flagged.sum())
    return replace(
        mask,
        scores=ruling.p_wrong[None],
        probability=1 - ruling.p_wrong[None],
        reliable=~ruling.flagged[None],
        predictions=ruling.suggested[None],
        details=details,
        diagnostics={"reliable_rows": len(probs) - flagged, "unreliable_rows": flagged},
    ), measured


def answered_rows(dataset: Dataset, state: ReviewState, names: ClassNames) -> _Answered:
    return _answered(dataset, claims(dataset.train_annotation), state, names)


def _answered(
    dataset: Dataset, claimed: np.ndarray, state: ReviewState, names: ClassNames
) -> _Answered:
    place_of = np.full(len(dataset.ids), -1)
    place_of[dataset.train_rows] = np.arange(len(dataset.train_rows))
    is_labelled = dataset.train_annotation.kinds != Kind.BLANK

    def as_row(label: Label) -> np.ndarray:
        """A new class has no column."""
        row = np.zeros(claimed.shape[1], bool)
        row[[names.places[each] for each in names.current(label) if each in names.places]] = True
        return row

    dropped = [row for row, each in state.decisions.items() if each.action is Action.DROP]
    is_dropped = np.isin(dataset.train_rows, dropped)
    # A row that a sweep drops has not been looked at, so the draws still speak for it.
    is_counted = is_labelled & ~(is_dropped & np.isin(dataset.train_rows, list(state.examined)))

    last, seen = state.last_answered_turn, claimed.copy()
    passed = (row for row in state.pending if state.draws[row].turn < last)
    rows, allowed, is_passed, turns, weights, first_answers = [], [], [], [], [], []
    for row in sorted({*state.examined, *passed}):
        place, decision, draw = place_of[row], state.examined.get(row), state.draws.get(row)
        is_answer = bool(decision and decision.is_check and (decision.meant or names.is_answer(())))
        if place < 0 or not (is_answer or is_counted[place]):
            continue
        if decision and is_answer:
            seen[place] = as_row(draw.given if draw else decision.given)
        rows.append(place)
        allowed.append(as_row(decision.meant) if decision and is_answer else claimed[place])
        is_passed.append(not is_answer)
        turns.append(min(draw.turn, last + 1) if draw else last + 1)
        weights.append(draw.weight if draw else 0.0)
        first = as_row(decision.first_answer or ()) if decision else as_row(())
        first_answers.append(first.argmax() if first.sum() == 1 else UNKNOWN)
    checks = Checks(
        np.array(rows, np.int64),
        np.array(allowed, bool).reshape(-1, claimed.shape[1]),
        np.array(is_passed, bool),
        np.array(turns, np.int64),
        np.array(weights, float),
        _dropped_draws(state, place_of >= 0, names),
        None if state.strata is None else state.strata[dataset.train_rows],
        np.array(first_answers, np.int64),
    )
    return _Answered(checks, seen, is_dropped, is_counted)


def _dropped_draws(state: ReviewState, is_judged: np.ndarray, names: ClassNames) -> DroppedDraws:
    """Leaving these out would make labels look clean to someone who drops the wrong ones."""
    dropped = (row for row, each in state.examined.items() if each.action is Action.DROP)
    present = (state.draws[row] for row in dropped if row in state.draws and is_judged[row])
    draws = [each for each in (*present, *state.gone_draws) if each.is_drawn]
    draws.sort(key=lambda each: each.turn)
    return DroppedDraws(
        np.array([each.turn for each in draws], np.int64),
        np.array([each.weight for each in draws], float),
        np.array([names.places.get("|".join(each.given), -1) for each in draws], np.int64),
        np.array([each.stratum for each in draws], np.int64),
    )


def _as_corrected(
    measured: Measured,
    answered: _Answered,
    claimed: np.ndarray,
    corrected: np.ndarray,
    was_wrong: np.ndarray,
    is_wrong: np.ndarray,
) -> Measured:
    """The rates of the present labels, from those that were measured before some were corrected."""

    def moved(rate: Interval, was_in: np.ndarray, is_in: np.ndarray) -> Interval:
        was_in, is_in = was_in & answered.is_counted, is_in & answered.is_counted
        change = is_wrong @ is_in[corrected] - was_wrong @ was_in[corrected]
        wrong = np.array([rate.estimate, rate.low, rate.high]) * was_in.sum() + change
        return Interval(*(wrong / max(is_in.sum(), 1)).clip(0, 1).tolist())

    # The corrected rows are all among the measured ones, so the same change is a larger share.
    rate = measured.measured_rate
    if rate is not None:
        rows = max(int(answered.is_counted.sum()) - measured.unmeasured, 1)
        change = float((is_wrong - was_wrong) @ answered.is_counted[corrected]) / rows
        rate = Interval(*(np.array(astuple(rate)) + change).clip(0, 1).tolist())
    as_answered = Interval(*[measured.rate_as_answered] * 3)
    return replace(
        measured,
        rate_as_answered=moved(as_answered, answered.is_counted, answered.is_counted).estimate,
        measured_rate=rate,
        noise_rate=moved(measured.noise_rate, answered.is_counted, answered.is_counted),
        by_class={
            each: moved(rate, answered.claimed[:, each], claimed[:, each])
            for each, rate in measured.by_class.items()
        },
    )
