"""What a source gives for one pod: its metric's running totals, or the reason why it has none."""

import re
from collections.abc import Iterable

import msgspec

from nodecpu_core import units
from nodecpu_core.monitor import Metric
from nodecpu_core.units import TimeUnit

_LISTED_HISTOGRAMS = 12


class SourceError(Exception):
    """`reason` and the message become a condition. The message follows the pod's name, and gives the fix."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Reading(msgspec.Struct, array_like=True, gc=False):
    """Sums and bounds are in the metric's own unit."""

    at: float
    origin: str
    """Readings can be subtracted only where this is equal."""
    series: int
    kinds: dict[str, tuple[float, float]]
    """The count and the sum, by kind of job. Without groupBy the one kind is the empty string."""
    bounds: tuple[float, ...]
    """Rising, and ending in infinity unless there are none."""
    buckets: tuple[float, ...]
    """The messages up to each bound."""
    native: bool = False
    """Whether it is a native histogram, whose bounds appear as messages fill them."""
    created: float | None = None
    """When the oldest series was made, where the client library says."""
    stated_unit: TimeUnit | None = None
    absent_labels: tuple[str, ...] = ()
    """Those in groupBy that no series has."""


def family_name(metric: Metric) -> str:
    return metric.name if metric.count_name else re.sub("_(sum|count|bucket)$", "", metric.name)


def series_names(metric: Metric) -> dict[str, str]:
    """The name of each part of the metric."""
    if metric.count_name:
        return {"count": metric.count_name, "sum": metric.name}
    return {part: f"{family_name(metric)}_{part}" for part in ("count", "sum", "bucket", "created")}


def given_unit(metric: Metric) -> TimeUnit | None:
    """The unit that the monitor itself settles, so that no page need be searched for one."""
    return metric.unit or units.from_name(family_name(metric))


def missing_metric(metric: Metric, histograms: Iterable[str]) -> SourceError:
    if metric.count_name:
        fix = "give metric.name and metric.countName as their samples spell them, with any _total"
        return SourceError("MetricMissing", f"has no counter named {metric.name}; {fix}")
    # Those named for a unit of time come first, since one of them is probably meant.
    found = sorted(histograms, key=lambda name: (units.from_name(name) is None, name))
    listed = ", ".join(found[:_LISTED_HISTOGRAMS]) + (", ..." if len(found) > _LISTED_HISTOGRAMS else "")
    fix = f"set metric.name to one that it has: {listed}" if found else "it has no other, so make it record one"
    return SourceError("MetricMissing", f"has no histogram or summary named {family_name(metric)}; {fix}")


def wrong_type(metric: Metric, kind: str, histograms: Iterable[str]) -> SourceError:
    others = ", ".join(sorted(histograms)[:5]) or "none"
    fix = f"name a histogram or summary of processing time (it has: {others})"
    pair = "if this one totals that time, set metric.countName to the counter of messages"
    return SourceError("WrongType", f"serves {family_name(metric)} as a {kind}; {fix}, or, {pair}")
