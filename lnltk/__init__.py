"""Learn from labels that are wrong, ambiguous or disputed.

The names here load on first use, so importing lnltk does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lnltk.errors import InputError as InputError
from lnltk.errors import RunError as RunError

__version__ = "0.3.0"

# The module that defines each name.
_MODULE_OF = {
    "Audit": "auditing.result",
    "Model": "deploy.model",
    "NoisyLabelClassifier": "auditing.classifier",
    "SourceKeywords": "sources.keywords",
    "apply": "auditing.apply",
    "ask": "asking.ask",
    "audit": "auditing.audit",
    "corrupt": "stages.corrupt",
    "detect": "stages.detect",
    "embed": "stages.embed",
    "enhance": "stages.enhance",
    "evaluate": "stages.evaluate",
    "export": "stages.export",
    "grid": "experiments.grid",
    "ingest": "stages.ingest",
    "inspect": "stages.inspect",
    "load": "deploy.model",
    "predict": "stages.predict",
    "refine": "stages.refine",
    "report": "experiments.report",
    "review": "auditing.server.serve",
    "status": "experiments.grid",
    "table": "experiments.table",
    "train": "stages.train",
    "warmup": "stages.train",
}

if TYPE_CHECKING:
    from lnltk.asking.ask import ask as ask
    from lnltk.auditing.apply import apply as apply
    from lnltk.auditing.audit import audit as audit
    from lnltk.auditing.classifier import NoisyLabelClassifier as NoisyLabelClassifier
    from lnltk.auditing.result import Audit as Audit
    from lnltk.auditing.server.serve import review as review
    from lnltk.deploy.model import Model as Model
    from lnltk.deploy.model import load as load
    from lnltk.experiments.grid import grid as grid
    from lnltk.experiments.grid import status as status
    from lnltk.experiments.report import report as report
    from lnltk.experiments.table import table as table
    from lnltk.sources.keywords import SourceKeywords as SourceKeywords
    from lnltk.stages.corrupt import corrupt as corrupt
    from lnltk.stages.detect import detect as detect
    from lnltk.stages.embed import embed as embed
    from lnltk.stages.enhance import enhance as enhance
    from lnltk.stages.evaluate import evaluate as evaluate
    from lnltk.stages.export import export as export
    from lnltk.stages.ingest import ingest as ingest
    from lnltk.stages.inspect import inspect as inspect
    from lnltk.stages.predict import predict as predict
    from lnltk.stages.refine import refine as refine
    from lnltk.stages.train import train as train
    from lnltk.stages.train import warmup as warmup
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    __all__ = ["InputError", "RunError", *_MODULE_OF]

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'lnltk' has no attribute {name!r}")
        return getattr(import_module(f"lnltk.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
