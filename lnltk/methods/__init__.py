"""The registry of methods. It names them without importing them, or torch.

Names come from checkpoints and recipes too, so `find_method` never imports a module because a
name says so. Only `import_method` does, for what the user has typed.
"""

import pkgutil
import re
from typing import TYPE_CHECKING

from lnltk import plugins
from lnltk.errors import InputError
from lnltk.wording import flag

if TYPE_CHECKING:
    from lnltk.artifacts import Checkpoint
    from lnltk.methods.base import Method

ENTRY_POINT_GROUP = "lnltk.methods"
BUILT_IN = {
    "posterior": "lnltk.methods.posterior:PosteriorTraining",
    "relabel": "lnltk.methods.relabel:Relabel",
    "ularef": "lnltk.methods.ularef:Ularef",
    "unbiased": "lnltk.methods.unbiased:Unbiased",
    "dividemix": "lnltk.methods.dividemix:DivideMix",
    "ce": "lnltk.methods.ce:CrossEntropy",
    "mixup": "lnltk.methods.noisy.mixup:Mixup",
    "coteaching": "lnltk.methods.noisy.coteaching:Coteaching",
    "elr": "lnltk.methods.noisy.elr:Elr",
    "elr+": "lnltk.methods.noisy.elr_plus:ElrPlus",
    "adacorr": "lnltk.methods.noisy.adacorr:AdaCorr",
    "promix": "lnltk.methods.noisy.promix:ProMix",
    "sop": "lnltk.methods.noisy.sop:Sop",
    "gce": "lnltk.methods.noisy.gce:Gce",
    "sce": "lnltk.methods.noisy.sce:Sce",
    "forward": "lnltk.methods.noisy.forward:ForwardCorrection",
    "proden": "lnltk.methods.partial.proden:Proden",
    "cc": "lnltk.methods.partial.cc:ClassifierConsistent",
    "lws": "lnltk.methods.partial.lws:Lws",
    "cavl": "lnltk.methods.partial.cavl:Cavl",
    "plcr": "lnltk.methods.partial.plcr:Plcr",
    "pico": "lnltk.methods.partial.pico:Pico",
    "valen": "lnltk.methods.partial.valen:Valen",
    "idgp": "lnltk.methods.partial.idgp:Idgp",
    "pop": "lnltk.methods.partial.pop:Pop",
    "pico+": "lnltk.methods.partial.pico_plus:PicoPlus",
    "alim": "lnltk.methods.partial.alim:Alim",
}
# lnltk trains with these unasked, so no plug-in can take their place.
_RESERVED = ("posterior", "relabel", "ce")
_imported: dict[str, str] = {}


def known_methods() -> dict[str, str]:
    """Each method's name, and its class as `module:Class`. A plug-in wins over a built-in."""
    plug_ins = {
        name.lower(): path for name, path in plugins.installed(ENTRY_POINT_GROUP).items()
    } | _imported
    return BUILT_IN | {name: path for name, path in plug_ins.items() if name not in _RESERVED}


def is_built_in(method: type["Method"]) -> bool:
    return BUILT_IN.get(method.name) == f"{method.__module__}:{method.__name__}"


def find_method(name: str) -> type["Method"]:
    name = name.lower()
    known = BUILT_IN if name in _RESERVED else known_methods()
    if name in BUILT_IN and known[name] == BUILT_IN[name]:
        return pkgutil.resolve_name(BUILT_IN[name])
    if name not in known:
        raise InputError(
            f"Unknown method {name!r}. Choose from {', '.join(known)}. For a plug-in, give "
            f"{flag('method', 'module:Class')}, or install its package."
        )
    method = _load_plug_in(known[name])
    if method.name != name:
        raise InputError(
            f"{known[name]} is installed as {name!r} but calls itself {method.name!r}. Give the "
            "entry point and the class one name."
        )
    return method


def method_of(checkpoint: "Checkpoint") -> type["Method"]:
    """The one that it was trained with, though a built-in and a plug-in may share that name."""
    name = checkpoint.method
    if name in BUILT_IN and not checkpoint.is_plug_in:
        return pkgutil.resolve_name(BUILT_IN[name])
    if known_methods().get(name) == BUILT_IN.get(name):
        raise InputError(
            f"Unknown method {name!r}, which {checkpoint.name} was trained with. It is a plug-in, "
            f"so name its code again with {flag('method', 'module:Class')}, or install its package."
        )
    return find_method(name)


def import_method(typed: str) -> str:
    """The name of the method that the user typed. `package.module:Class` is imported first."""
    if ":" not in typed:
        return typed
    method = _load_plug_in(typed)
    is_inherited = method.name in BUILT_IN and "name" not in vars(method)
    if not is_built_in(method) and (is_inherited or method.name in _RESERVED):
        raise InputError(f"{typed} has the built-in name {method.name!r}. Set its own `name`.")
    _imported[method.name] = typed
    return method.name


def _load_plug_in(path: str) -> type["Method"]:
    from lnltk.methods.base import Method

    method = plugins.load(path)
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(f"{path} is not a subclass of lnltk.methods.base.Method.")
    if not hasattr(method, "kinds") or not re.fullmatch(
        "[a-z0-9_+-]+", getattr(method, "name", "")
    ):
        raise InputError(f"{path} must set `kinds`, and a `name` in lower case without spaces.")
    return method
