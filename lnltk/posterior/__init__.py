"""The posterior over each row's true class, from any evidence and any kind of annotation.

Arrays in, a typed result out. Nothing here knows a file, a session or a method.
"""

from lnltk.posterior.pipeline import estimate
from lnltk.posterior.result import Posterior

__all__ = ["Posterior", "estimate"]
