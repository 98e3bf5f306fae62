"""report.html: one file that needs no network and runs no script."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.assessment import Assessment, TagAssessment
from lnltk.auditing.findings.verdict import Verdict
from lnltk.auditing.report import sections
from lnltk.auditing.report.cards import CARD_CELLS, card
from lnltk.auditing.report.tally import Tally
from lnltk.auditing.report.templates import render
from lnltk.auditing.reviewed import ReviewedAudit
from lnltk.auditing.rows import AuditedRows

_NOTEBOOK_ROWS = 10


def render_report(audit: ReviewedAudit) -> str:
    return report_of(audit.unchecked.rows, audit.assessments, audit.store, audit.summary)


def report_of(
    rows: AuditedRows,
    assessments: Sequence[Assessment],
    store: DecisionStore,
    summary: Mapping[str, Any],
) -> str:
    training, *held_out = assessments
    dataset, state = training.dataset, store.state
    if isinstance(training, TagAssessment):
        by_class = {"is_tags": True, "classes": sections.tags(training), "confusion": None}
    else:
        classes, confusion = sections.classes(training), sections.confusion(training)
        by_class = {"is_tags": False, "classes": classes, "confusion": confusion}
    return render(
        "page.html",
        source=PurePath(dataset.name).name or dataset.name,
        verdict=Verdict.of(training, summary, state),
        summary=summary,
        tally=Tally.of(training, store),
        noise_rate=training.noise_rate,
        accuracy=_accuracy(summary),
        has_visible_noise=training.has_visible_noise,
        has_images=dataset.images is not None,
        unquoted=max(len(dataset.preprocessing.get("columns", ())) - CARD_CELLS, 0),
        suspects=sections.suspects(training, state),
        held_out=sections.suspects(held_out[0], state) if held_out else sections.Shortlist([], 0),
        blanks=sections.blanks(training),
        off_topic=sections.off_topic(training),
        duplicates=sections.duplicates(rows, across_splits=False),
        leaks=sections.duplicates(rows, across_splits=True),
        annotators=sections.annotators(training),
        roles=sections.roles(training),
        notes=dataset.preprocessing.get("notes", []),
        **by_class,
    )


def _accuracy(summary: Mapping[str, Any]) -> dict[str, Any] | None:
    """The model's, which is the one that was last trained."""
    if (estimate := summary.get("model_accuracy")) is None:
        return None
    low, high = summary["model_accuracy_low"], summary["model_accuracy_high"]
    overall = {"estimate": estimate, "low": low, "high": high}
    return {"overall": overall, "by_class": summary["model_accuracy_by_class"]}


def render_for_notebook(audit: ReviewedAudit) -> str:
    """The verdict and the first few suspect rows, in the notebook's own style."""
    training = audit.training
    unchecked = training.order[~training.checked[training.order]]
    shown = unchecked[: _NOTEBOOK_ROWS * training.trustworthy].tolist()
    return render("notebook.html", verdict=audit.verdict, rows=[card(training, at) for at in shown])
