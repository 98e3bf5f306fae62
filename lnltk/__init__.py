"""Learn from labels that are wrong, ambiguous or disputed.

Each command is a function here. They load on first use, so importing lnltk does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lnltk.errors import InputError as InputError
from lnltk.errors import RunError as RunError

__version__ = "0.1.0"

# The module of `lnltk.stages` that defines each name.
_STAGE_OF = {
    "Audit": "audit",
    "apply": "apply",
    "audit": "audit",
    "corrupt": "corrupt",
    "detect": "detect",
    "embed": "embed",
    "enhance": "enhance",
    "evaluate": "evaluate",
    "export": "export",
    "grid": "grid",
    "ingest": "ingest",
    "inspect": "inspect",
    "predict": "predict",
    "refine": "refine",
    "report": "report",
    "status": "grid",
    "table": "table",
    "train": "train",
    "warmup": "train",
}

if TYPE_CHECKING:
    from lnltk.stages.apply import apply as apply
    from lnltk.stages.audit import Audit as Audit
    from lnltk.stages.audit import audit as audit
    from lnltk.stages.corrupt import corrupt as corrupt
    from lnltk.stages.detect import detect as detect
    from lnltk.stages.embed import embed as embed
    from lnltk.stages.enhance import enhance as enhance
    from lnltk.stages.evaluate import evaluate as evaluate
    from lnltk.stages.export import export as export
    from lnltk.stages.grid import grid as grid
    from lnltk.stages.grid import status as status
    from lnltk.stages.ingest import ingest as ingest
    from lnltk.stages.inspect import inspect as inspect
    from lnltk.stages.predict import predict as predict
    from lnltk.stages.refine import refine as refine
    from lnltk.stages.report import report as report
    from lnltk.stages.table import table as table
    from lnltk.stages.train import train as train
    from lnltk.stages.train import warmup as warmup
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    __all__ = ["InputError", "RunError", *_STAGE_OF]

    def __getattr__(name: str) -> Any:
        if name not in _STAGE_OF:
            raise AttributeError(f"module 'lnltk' has no attribute {name!r}")
        return getattr(import_module(f"lnltk.stages.{_STAGE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
