"""`audit`: from a user's own data to a verdict, a review file, a report and a model."""

from lnltk.stages.audit.chain import audit
from lnltk.stages.audit.result import Audit

__all__ = ["Audit", "audit"]
