"""The templates of the report and the review page. Whatever they are given stays text."""

from functools import cache

import jinja2

from lnltk import __version__
from lnltk.auditing.findings.sentences.shares import percent
from lnltk.sources.findings import counted


@cache
def templates() -> jinja2.Environment:
    folders = ("report", "server/templates")
    loaders = [jinja2.PackageLoader("lnltk.auditing", each) for each in folders]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"percent": percent, "count": "{:,}".format, "rough": _rough}
    environment.filters["counted"] = counted
    environment.globals["version"] = __version__
    return environment


def render(name: str, /, **values: object) -> str:
    # A file name that is not Unicode has no UTF-8.
    return templates().get_template(name).render(values).lstrip().encode(errors="replace").decode()


def _rough(probability: float) -> str:
    """A model is never certain."""
    return "<1%" if probability < 0.01 else f"{min(probability, 0.99):.0%}"
