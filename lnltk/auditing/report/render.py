"""report.html: one file that needs no network and runs no script."""

from pathlib import PurePath

from lnltk.auditing.findings.assessment import TagAssessment
from lnltk.auditing.report import sections
from lnltk.auditing.report.cards import CARD_CELLS, card
from lnltk.auditing.report.templates import render
from lnltk.auditing.reviewed import ReviewedAudit

_NOTEBOOK_ROWS = 10


def render_report(audit: ReviewedAudit) -> str:
    training, *held_out = audit.assessments
    rows, dataset = audit.unchecked.rows, training.dataset
    if isinstance(training, TagAssessment):
        by_class = {"is_tags": True, "classes": sections.tags(training), "confusion": None}
    else:
        classes, confusion = sections.classes(training), sections.confusion(training)
        by_class = {"is_tags": False, "classes": classes, "confusion": confusion}
    return render(
        "page.html",
        source=PurePath(dataset.name).name or dataset.name,
        verdict=audit.verdict,
        summary=audit.summary,
        noise_rate=training.noise_rate,
        accuracy=audit.accuracy,
        has_visible_noise=training.has_visible_noise,
        has_images=dataset.images is not None,
        unquoted=max(len(dataset.preprocessing.get("columns", ())) - CARD_CELLS, 0),
        suspects=sections.suspects(training),
        held_out=sections.suspects(held_out[0]) if held_out else sections.Shortlist([], 0),
        blanks=sections.blanks(training),
        off_topic=sections.off_topic(training),
        duplicates=sections.duplicates(rows, across_splits=False),
        leaks=sections.duplicates(rows, across_splits=True),
        annotators=sections.annotators(training),
        roles=sections.roles(training),
        notes=dataset.preprocessing.get("notes", []),
        **by_class,
    )


def render_for_notebook(audit: ReviewedAudit) -> str:
    """The verdict and the first few suspect rows, in the notebook's own style."""
    training = audit.training
    unchecked = training.order[~training.checked[training.order]]
    shown = unchecked[: _NOTEBOOK_ROWS * training.trustworthy].tolist()
    return render("notebook.html", verdict=audit.verdict, rows=[card(training, at) for at in shown])
