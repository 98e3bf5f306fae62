"""A comparison as Markdown, LaTeX, HTML or CSV."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from html import escape

from lnltk.experiments.comparison import LEVEL, Comparison, Entry
from lnltk.experiments.latex_layout import fitted
from lnltk.labels.metrics import is_score
from lnltk.spreadsheets import spreadsheet_text

ABSENCES = ("missing", "stale", "failed")
_METRIC_LABELS = {
    "best_accuracy_oracle": "Best (oracle)",
    "last10_accuracy": "Last",
    "detection_auc": "Detection AUC",
}
_MEANINGS = {
    "best_accuracy_oracle": "Best is the highest test accuracy of any epoch: an oracle, since "
    "the test rows choose the epoch.",
    "last10_accuracy": "Last is the mean test accuracy of the last ten epochs.",
    **dict.fromkeys(
        ("detection_auc", "detection_f1"),
        "Detection scores each method's last mask on its own question. ULAREF's looks for wrong "
        "predictions, and the others' for wrong labels.",
    ),
}
_VERDICT_SYMBOLS = {"worse": "●", "better": "○", "": ""}
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "●": r"$\bullet$",
    "○": r"$\circ$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
}


@dataclass(frozen=True)
class _Markup:
    escape: Callable[[str], str]
    best: str
    second: str
    second_name: str

    def text(self, text: str) -> str:
        return self.escape(" ".join(text.split()))


def metric_label(metric: str) -> str:
    return _METRIC_LABELS.get(metric, metric.replace("_", " ").capitalize())


def _escape_markdown(text: str) -> str:
    # An underscore within a word is no markup, and settings' names are full of them.
    return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def markdown(comparison: Comparison) -> str:
    markup = _Markup(_escape_markdown, "**%s**", "*%s*", "italic")
    rows = _rows(comparison, markup)
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    title = [f"**{markup.text(comparison.title)}**"] if comparison.title.strip() else []
    return "\n\n".join([*title, "\n".join(lines), _legend(comparison, markup)]) + "\n"


def latex(comparison: Comparison) -> str:
    """A float that needs the booktabs package."""
    escapes = str.maketrans(_LATEX)
    markup = _Markup(
        lambda text: text.translate(escapes), r"\textbf{%s}", r"\underline{%s}", "underlined"
    )
    title = markup.text(comparison.title).rstrip(".")
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{title + '. ' if title else ''}{_legend(comparison, markup)}}}",
        r"\smallskip",
        *fitted(_rows(comparison, markup), 1 + (len(comparison.metrics) > 1)),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def html(comparison: Comparison) -> str:
    markup = _Markup(escape, "<b>%s</b>", "<u>%s</u>", "underlined")
    header, *body = _rows(comparison, markup)
    lines = [
        f"<h2>{markup.text(comparison.title or 'Results')}</h2>",
        f"<table><tr><th>{'</th><th>'.join(header)}</th></tr>",
        *(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in body),
        f"</table><p>{_legend(comparison, markup)}</p>",
    ]
    return "\n".join(lines)


def csv(comparison: Comparison) -> str:
    """A line for each entry, with scores from 0 to 1."""

    header = ["method", "condition", "metric", "mean", comparison.spread, "n", *ABSENCES, "rank"]
    lines = [
        [*header, "test", "p_value", "against_reference", "selected_on_true_labels", "settings"]
    ]
    for key, entry in comparison.entries.items():
        test = entry.test
        values = [
            *key,
            entry.mean if entry.scores else None,
            entry.spread(comparison.spread),
            len(entry.scores),
            *(entry.absent[reason] for reason in ABSENCES),
            entry.rank,
            test and ("sign" if test.is_sign_test else "t"),
            test and test.p_value,
            entry.verdict,
            str(entry.selected_on_true_labels).lower(),
            json.dumps(entry.settings) if entry.settings else None,
        ]
        lines.append(["" if value is None else str(value) for value in values])
    return spreadsheet_text(lines)


def _rows(comparison: Comparison, markup: _Markup) -> list[list[str]]:
    several = len(comparison.metrics) > 1
    rows = [["Method", *[""] * several, *map(markup.text, comparison.columns)]]
    for row in comparison.rows:
        for place, metric in enumerate(comparison.metrics):
            names = ["" if place else row, *[metric_label(metric)] * several]
            entries = (comparison.entries.get((row, each, metric)) for each in comparison.columns)
            cells = [_cell(entry, metric, comparison.spread, markup) for entry in entries]
            if not place or set(cells) != {"-"}:
                rows.append([*map(markup.text, names), *cells])
    return rows


def _cell(entry: Entry | None, metric: str, kind: str, markup: _Markup) -> str:
    if entry is None:
        return "-"
    absent = [f"{entry.absent[reason]} {reason}" for reason in ABSENCES if entry.absent[reason]]
    if not entry.scores:
        return ", ".join(absent)
    # Three significant digits for a logged value, and as many places for its spread.
    places = min(max(2 - math.floor(math.log10(abs(entry.mean) or 1)), 0), 12)
    scale, digits = (100, ".2f") if is_score(metric) else (1, f".{places}f")
    mean = {1: markup.best, 2: markup.second}.get(
        entry.rank or 0, "%s"
    ) % f"{scale * entry.mean:{digits}}"
    spread = entry.spread(kind)
    signed = entry.test is not None and entry.test.is_sign_test
    rest = [
        "" if spread is None else f"± {scale * spread:{digits}}",
        _VERDICT_SYMBOLS[entry.verdict] + "†" * entry.selected_on_true_labels + "‡" * signed,
        f"({', '.join([f'n={len(entry.scores)}', *absent])})" if absent else "",
    ]
    return f"{mean} {markup.text(' '.join(rest))}".rstrip()


def _legend(comparison: Comparison, markup: _Markup) -> str:
    entries, metrics = comparison.entries.values(), comparison.metrics
    seeds = max(len(entry.scores) + entry.absent.total() for entry in entries)
    spread = {"sd": "standard deviation", "se": "standard error"}[comparison.spread]
    names = ", ".join(metric_label(each) + " (%)" * is_score(each) for each in metrics)
    summary = f"mean ± {spread} over n={seeds} seeds" if seeds > 1 else "n=1 seed"
    notes = [f"{names}: {summary}.", *dict.fromkeys(filter(None, map(_MEANINGS.get, metrics)))]
    if any(entry.rank for entry in entries):
        notes.append(f"The highest mean is bold and the second {markup.second_name}.")
    if any(entry.scores and entry.absent for entry in entries):
        notes.append("Entries that lack seeds are not ranked.")
    if any(entry.test for entry in entries):
        notes.append(
            f"●/○: {comparison.reference} is significantly better/worse (two-sided t-test, paired "
            f"by seed, at the {LEVEL} level)."
        )
    if any(entry.selected_on_true_labels for entry in entries):
        notes.append("†: selected on true validation labels.")
    if any(entry.test and entry.test.is_sign_test for entry in entries):
        notes.append("‡: the gap is the same on every seed, so a sign test replaces the t-test.")
    return markup.text(" ".join([*notes, *comparison.notes]))
