"""The share of wrong labels as it was measured after fewer checks, to draw how it narrows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.rounds import assess
from lnltk.auditing.server.fit import Fit

if TYPE_CHECKING:
    from lnltk.posterior.checks.estimates import Interval

_FIRST_STEP, _MOST_POINTS = 20, 6


class EarlierEstimates:
    """They are worked out from the store, so they outlast a restart and follow any undo."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[int, Interval | None]] = {}

    def series(self, fit: Fit) -> dict[int, "Interval"]:
        """By the number of checks: those that are known so far, and the present one."""
        if not (measured := fit.training.measured) or not (rate := fit.training.noise_rate):
            return {}
        known = (self._known.get(name, (0, None)) for name, _ in _earlier_states(fit))
        return {checks: each for checks, each in known if each} | {measured.draws: rate}

    def work_out_next(self, fit: Fit) -> bool:
        """Return whether there was one left to work out."""
        for name, state in _earlier_states(fit):
            if name not in self._known:
                (then,) = assess(fit.audit.rows, fit.audit.masks[:1], state)
                self._known[name] = (then.measured.draws if then.measured else 0, then.noise_rate)
                return True
        return False


def _earlier_states(fit: Fit) -> Iterator[tuple[int, ReviewState]]:
    """Each with a hash of all that its estimate depends on."""
    state, step = fit.state, _FIRST_STEP
    checks = (row for row, each in state.examined.items() if each.is_check)
    turns = sorted(draw.turn for row in checks if (draw := state.draws.get(row)) and draw.is_drawn)
    while len(turns) > step * _MOST_POINTS:
        step *= 2
    for last in turns[step - 1 : -1 : step]:
        draws = {row: draw for row, draw in state.draws.items() if draw.turn <= last}
        decisions = {row: each for row, each in state.examined.items() if row in draws}
        gone = [each for each in state.gone_draws if each.turn <= last]
        name = hash((fit.audit, frozenset(decisions.items()), frozenset(draws.items())))
        yield name, replace(state, decisions=decisions, draws=draws, gone_draws=gone)
