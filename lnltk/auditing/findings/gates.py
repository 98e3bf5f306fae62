"""`--fail-above` and `--fail-above-visible`: why an audit fails a build, or None if it passes."""

import math
from collections.abc import Mapping
from typing import Any

from lnltk.auditing.findings.sentences.shares import percent
from lnltk.sources.findings import counted

_NORMAL_95 = 1.96
# Suspect rows are drawn more often than the rest, so ruling errors out takes this many more checks.
_UNEVEN_DRAWS = 1.3


def failure_above(summary: Mapping[str, Any], limit: float) -> str | None:
    """Only drawn checks can pass this gate, as a consistent error leaves no trace in the data."""
    rate, low, high = (
        summary[key] for key in ("estimated_noise_rate", "noise_rate_low", "noise_rate_high")
    )
    if high is not None and high < limit:
        return None
    unchecked = summary["rows"] - summary["unlabelled"] - summary["checked"]
    if rate is None:
        needed = min(_UNEVEN_DRAWS * _checks_to_tell(0.0, limit), unchecked)
        return (
            f"The noise rate is unknown, so it is not shown to be under {percent(limit)}. About "
            f"{counted(math.ceil(needed), 'check')} of drawn rows could settle it, if none of them "
            "finds a wrong label."
        )
    measured = f"{percent(low)} to {percent(high)}, by {counted(summary['drawn'], 'check')}"
    if low > limit:
        return (
            f"The noise rate is {measured}, which is above {percent(limit)}. No more checks are "
            "needed to settle that."
        )
    if added := summary.get("unmeasured_rows"):
        return (
            f"The noise rate is {measured}, so it is not shown to be under {percent(limit)}. That "
            f"allows for anything among {counted(added, 'added row')}. Check the drawn rows."
        )
    # The interval's end has to come as close to the estimate as the limit is.
    so_far = _checks_to_tell(rate, high if rate < limit else low)
    total = summary["drawn"] * _checks_to_tell(rate, limit) / max(so_far, 1e-9)
    more = max(math.ceil(min(total - summary["drawn"], unchecked)), 1)
    return (
        f"The noise rate is {measured}, so it is not shown to be under {percent(limit)}. It is "
        f"probably {'lower' if rate < limit else 'higher'}. About {more:,} more could settle it."
    )


def failure_above_visible(summary: Mapping[str, Any], limit: float) -> str | None:
    if (rate := summary["visible_noise_rate"]) is None:
        return "These labels cannot be judged from the data, so they have no visible noise rate."
    if rate > limit:
        return f"The visible noise rate, {rate:.4g}, is above {limit:g}."
    return None


def _checks_to_tell(rate: float, other: float) -> float:
    """How many even draws with this rate of errors put the end of Wilson's interval at `other`."""
    return _NORMAL_95**2 * max(other * (1 - other), 1e-4) / max((other - rate) ** 2, 1e-12)
