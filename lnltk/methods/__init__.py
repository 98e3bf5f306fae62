"""The registry of methods. It names them without importing them, or torch."""

import pkgutil
from typing import TYPE_CHECKING

from lnltk.errors import InputError

if TYPE_CHECKING:
    from lnltk.methods.base import Method

BUILT_IN = {
    "posterior": "lnltk.methods.posterior:PosteriorTraining",
    "ularef": "lnltk.methods.ularef:Ularef",
    "unbiased": "lnltk.methods.unbiased:Unbiased",
    "dividemix": "lnltk.methods.dividemix:DivideMix",
    "ce": "lnltk.methods.ce:CrossEntropy",
    "proden": "lnltk.methods.proden:Proden",
}


def find_method(name: str) -> type["Method"]:
    if name.lower() not in BUILT_IN:
        raise InputError(f"Unknown method {name!r}. Choose from {', '.join(BUILT_IN)}.")
    return pkgutil.resolve_name(BUILT_IN[name.lower()])
