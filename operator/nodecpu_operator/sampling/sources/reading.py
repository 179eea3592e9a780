"""What a source gives for one pod: its metric's running totals, or the reason why it has none."""

import math
import re
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nodecpu_core import units
from nodecpu_core.monitor import Metric
from nodecpu_core.units import TimeUnit

MAX_KINDS = 500
_MAX_BUCKETS = 500
_LISTED_HISTOGRAMS = 12
# Far above any real total, and small enough that no sum or square of such figures overflows.
_MAX_FIGURE = 1e30


class SourceError(Exception):
    """`reason` and the message become a condition. The message follows the pod's name, and gives the fix."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Reading:
    """Sums and bounds are in the metric's own unit."""

    at: float
    origin: str
    """Readings can be subtracted only where this is equal."""
    series: int
    kinds: dict[str, tuple[float, float]]
    """The count and the sum, by kind of job. Without groupBy the one kind is the empty string."""
    bounds: "array[float]"
    """Rising, and ending in infinity unless there are none."""
    buckets: "array[float]"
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


class Tally:
    """Adds up one pod's series."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._group_by = self._absent_labels = metric.group_by or []
        self._counts: dict[str, float] = {}
        self._sums: dict[str, float] = {}
        self._buckets: dict[float, float] = {}
        self._created: float | None = None
        self.series = 0

    def add(self, part: str, labels: Mapping[str, str], value: float) -> None:
        """`part` is a key of `series_names`."""
        if part == "created":
            if 0 < value < (self._created or math.inf):
                self._created = value
            return
        if not 0 <= value <= _MAX_FIGURE:
            name = series_names(self._metric)[part]
            raise SourceError("BadValue", f"reports {value} for {name}; fix what it records")
        if part == "bucket":
            if "le" in labels and len(self._buckets) < _MAX_BUCKETS:
                bound = float(labels["le"])
                # Some libraries end with the largest float, with or without +Inf. The count stands in for both.
                if 0 <= bound <= _MAX_FIGURE or bound == math.inf:
                    self._buckets[bound] = self._buckets.get(bound, 0) + value
            return
        kind = "/".join(labels.get(label, "")[:100] or "-" for label in self._group_by)
        if self._absent_labels:
            self._absent_labels = [label for label in self._absent_labels if label not in labels]
        totals = self._counts if part == "count" else self._sums
        totals[kind] = totals.get(kind, 0) + value
        self.series += 1
        if len(totals) > MAX_KINDS:
            raise SourceError("TooManyKinds", f"has over {MAX_KINDS} kinds of job; choose other labels in groupBy")

    def reading(self, at: float, origin: str, stated_unit: TimeUnit | None, *, native: bool = False) -> Reading:
        if self._counts.keys() != self._sums.keys():
            raise self._unpaired()
        kinds = {kind: (count, self._sums[kind]) for kind, count in self._counts.items()}
        buckets = []
        if 0 < len(self._buckets) < _MAX_BUCKETS:
            buckets = sorted(({math.inf: sum(self._counts.values())} | self._buckets).items())
        return Reading(
            at=at,
            origin=origin,
            series=self.series,
            kinds=kinds,
            bounds=array("d", [bound for bound, _ in buckets]),
            buckets=array("d", [count for _, count in buckets]),
            native=native,
            created=self._created,
            stated_unit=stated_unit,
            absent_labels=tuple(self._absent_labels),
        )

    def _unpaired(self) -> SourceError:
        names = series_names(self._metric)
        has, lacks = ("count", "sum") if self._counts.keys() - self._sums.keys() else ("sum", "count")
        fix = "name a histogram or summary with both"
        if self._metric.count_name:
            fix = "check metric.name and metric.countName, and match or group only by labels that both have"
        return SourceError("WrongType", f"has {names[has]} without a matching {names[lacks]}; {fix}")
