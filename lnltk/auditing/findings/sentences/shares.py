"""Shares as they are written in a sentence."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lnltk.posterior.checks.estimates import Interval


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}".replace(".0%", "%")


def with_interval(share: "Interval") -> str:
    return f"{percent(share.estimate)} ({percent(share.low)} to {percent(share.high)})"
