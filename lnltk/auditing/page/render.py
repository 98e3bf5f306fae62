"""report.html: one file that needs no network and runs no script."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import jinja2

from lnltk import __version__
from lnltk.auditing.assessment import Assessment
from lnltk.auditing.page import sections
from lnltk.auditing.verdict import Verdict, percent


def render_page(
    assessments: Sequence[Assessment], verdict: Verdict, summary: Mapping[str, Any]
) -> str:
    """The first assessment is of the training rows, and a second of the held-out ones."""
    assessment, *held_out = assessments
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "count": "{:,}".format}
    dataset = assessment.dataset
    page = environment.get_template("page.html").render(
        source=PurePath(dataset.name).name or dataset.name,
        version=__version__,
        verdict=verdict,
        summary=summary,
        has_images=dataset.images is not None,
        unquoted=dataset.excerpt and len(dataset.preprocessing["columns"]) - len(dataset.excerpt),
        suspects=sections.suspects(assessment),
        held_out=sections.suspects(held_out[0]) if held_out else sections.Listing([], 0),
        blanks=sections.blanks(assessment),
        classes=sections.classes(assessment),
        confusion=sections.confusion(assessment),
        conflicts=sections.conflicts(assessment),
        annotators=sections.annotators(assessment),
        roles=sections.roles(assessment),
        notes=dataset.preprocessing.get("notes", []),
    )
    # A file name that is not Unicode has no UTF-8.
    return page.lstrip().encode(errors="replace").decode()
