"""`table`: a grid's results as the papers print them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from lnltk.errors import InputError
from lnltk.experiments import result_tables
from lnltk.experiments.comparison import Comparison, Entry
from lnltk.experiments.plan import Cell
from lnltk.experiments.schema import unknown
from lnltk.experiments.search import CRITERIA, outcomes
from lnltk.experiments.state import Progress, State
from lnltk.files import PathLike, check_output, write_text
from lnltk.labels.metrics import is_reported_by_method
from lnltk.public import public
from lnltk.wording import flag

Format = Literal["markdown", "latex", "csv"]
_FORMATS: dict[Format, str] = {"markdown": ".md", "latex": ".tex", "csv": ".csv"}
_SHORT_NAMES = {"best": "best_accuracy_oracle", "last": "last10_accuracy"}
# These come from the history, whichever epoch's weights were kept.
_UNSELECTED = (*_SHORT_NAMES.values(), "label_accuracy")


@public
def table(
    folder: PathLike,
    out: PathLike | None = None,
    *,
    format: Format | None = None,
    metrics: Sequence[str] = (),
    reference: str | None = None,
    spread: Literal["sd", "se"] | None = None,
    select: Literal["val_given", "val_approximated", "val_true"] | None = None,
) -> str:
    """Tabulate a grid's results, with means over its seeds and paired t-tests.

    What is not given here comes from the `[table]` section of the grid.

    Parameters
    ----------
    folder : path
        A folder that `grid` has planned.
    out : path, optional
        Also write the table here.
    format : {"markdown", "latex", "csv"}, optional
        By default it follows the suffix of `out`, or is Markdown.
    metrics : list of str, optional
        Keys of `evaluate`, values that a method logs, "best" or "last".
    reference : str, optional
        The method that the t-tests compare with, or "none".
    spread : {"sd", "se"}, optional
        Show the standard deviation, or the standard error.
    select : {"val_given", "val_approximated", "val_true"}, optional
        The criterion by which a search chooses among its trials.

    Returns
    -------
    str
        The table, in the chosen format.

    Examples
    --------
    >>> import lnltk
    >>> text = lnltk.table("results", "results.tex", metrics=["test_accuracy"])
    """
    if format is None:
        suffix = Path(out).suffix.lower() if out else ".md"
        format = next((name for name, own in _FORMATS.items() if own == suffix), None)
    if format not in _FORMATS:
        raise InputError(
            f"Give {flag('format')} one of {', '.join(_FORMATS)}, or {flag('out')} a name that "
            f"ends in {', '.join(_FORMATS.values())}."
        )
    if out is not None:
        check_output(out)
    comparison = compare(Progress(Path(folder)), metrics, reference, spread, select)
    text: str = getattr(result_tables, format)(comparison)
    if out is not None:
        write_text(out, text)
    return text


def compare(
    progress: Progress,
    metrics: Sequence[str] = (),
    reference: str | None = None,
    spread: str | None = None,
    select: str | None = None,
) -> Comparison:
    progress.warn_if_replanning_is_due()
    plan, defaults = progress.plan, progress.plan.table
    if (spread := spread or defaults["spread"]) not in ("sd", "se"):
        raise InputError(
            f"{flag('spread', spread)}: give sd (standard deviation) or se (standard error)."
        )
    wanted = list(
        dict.fromkeys(_SHORT_NAMES.get(name, name) for name in metrics or defaults["metrics"])
    )
    if select and (select not in CRITERIA or plan.select is None):
        raise InputError(
            f"{flag('select')} takes {', '.join(CRITERIA)}, for a grid with a [search]."
        )
    select = select or plan.select
    entries: dict[tuple[str, str, str], Entry] = {}
    measured: dict[str, Any] = {}
    found = outcomes(progress, select)
    logs = {each.cell.row: each.metrics for each in found if each.metrics}
    for outcome in found:
        cell, state, results = outcome.cell, outcome.state, outcome.metrics
        measured |= results
        for metric in wanted:
            known = results or logs.get(cell.row)
            if known and metric not in known and is_reported_by_method(metric):
                continue  # another method's own
            entry = entries.setdefault((cell.row, cell.column, metric), Entry())
            if metric not in results:
                is_named = state in (State.STALE, State.FAILED)
                entry.absent[state.value if is_named else "missing"] += 1
                continue
            entry.scores[cell.seed] = float(results[metric])
            entry.settings |= {} if cell.trial is None else {cell.seed: cell.tried}
            by_epoch = results.get("selected_on_true_labels") and metric not in _UNSELECTED
            entry.selected_on_true_labels |= bool(by_epoch) or select == "val_true"
    for metric in wanted:
        if measured and metric not in measured:
            raise InputError(f"{progress.folder}: {unknown(flag('metrics'), metric, measured)}")
    rows = list(dict.fromkeys(cell.row for cell in plan.cells))
    columns = list(dict.fromkeys(cell.column for cell in plan.cells))
    against = _reference_row(plan.cells, reference, defaults["reference"])
    notes = [*_search_notes(plan.cells, select), *plan.notes]
    comparison = Comparison(plan.title, rows, columns, wanted, entries, spread, against, notes)
    comparison.judge()
    return comparison


def _search_notes(cells: list[Cell], select: str | None) -> Iterator[str]:
    if select is None:
        return
    budget = 1 + max(cell.trial or 0 for cell in cells)
    yield f"Each seed's settings are the best of {budget} trials, by {CRITERIA[select]}."
    searched = {cell.row for cell in cells if cell.trial}
    if idle := [row for row in dict.fromkeys(cell.row for cell in cells) if row not in searched]:
        yield f"Not searched, for want of a range: {', '.join(idle)}."


def _reference_row(cells: list[Cell], asked: str | None, default: str | None) -> str | None:
    """The grid's own reference may have been left out with `--only`; then there is none."""
    rows = {cell.method: cell.row for cell in cells if not cell.swept}
    rows |= {cell.row: cell.row for cell in cells}
    if asked is None:
        return rows.get(default or "")
    if asked not in rows and asked != "none":
        raise InputError(f"{flag('reference')}: {unknown('row', asked, rows)}")
    return rows.get(asked)
