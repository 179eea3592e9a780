"""What a source gives for one pod: its metric's running totals, or the reason why it has none."""

import math
import re
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nodecpu_core.monitor import Metric

MAX_KINDS = 500
_MAX_BUCKETS = 500
_LISTED_HISTOGRAMS = 12
_SECONDS_IN = {
    **dict.fromkeys(("seconds", "secs"), 1.0),
    **dict.fromkeys(("milliseconds", "millis", "msec", "ms"), 1e-3),
    **dict.fromkeys(("microseconds", "micros", "usec"), 1e-6),
    **dict.fromkeys(("nanoseconds", "nanos", "nsec"), 1e-9),
}


class SourceError(Exception):
    """`reason` and the message become a condition. The message follows the pod's name, and gives the fix."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Reading:
    at: float
    origin: str
    """Readings can be subtracted only where this is equal."""
    series: int
    kinds: dict[str, tuple[float, float]]
    """The count and the sum in seconds, by kind of job. Without groupBy the one kind is the empty string."""
    bounds: "array[float]"
    buckets: "array[float]"


def family_name(metric: Metric) -> str:
    return re.sub("_(sum|count|bucket)$", "", metric.name)


def unit_seconds(name: str) -> float | None:
    """The length of the unit that a metric's name gives, if it gives one."""
    return next((_SECONDS_IN[word] for word in reversed(name.lower().split("_")) if word in _SECONDS_IN), None)


def missing_metric(metric: Metric, histograms: Iterable[str]) -> SourceError:
    # Those named for a unit of time come first, since one of them is probably meant.
    found = sorted(histograms, key=lambda name: (unit_seconds(name) is None, name))
    listed = ", ".join(found[:_LISTED_HISTOGRAMS]) + (", ..." if len(found) > _LISTED_HISTOGRAMS else "")
    fix = f"set metric.name to one that it has: {listed}" if found else "it has no other, so make it record one"
    return SourceError("MetricMissing", f"has no histogram or summary named {family_name(metric)}; {fix}")


class Tally:
    """Adds up one pod's series."""

    def __init__(self, metric: Metric) -> None:
        self._name = family_name(metric)
        self._group_by = metric.group_by or []
        self._unit = _SECONDS_IN[metric.unit] if metric.unit else unit_seconds(self._name) or 1.0
        self._counts: dict[str, float] = {}
        self._sums: dict[str, float] = {}
        self._buckets: dict[float, float] = {}
        self.series = 0

    def add(self, part: str, labels: Mapping[str, str], value: float) -> None:
        """`part` is the ending of the series' name."""
        if not math.isfinite(value) or value < 0:
            raise SourceError("BadValue", f"reports {value} for {self._name}_{part}; fix what it records")
        if part == "bucket":
            if "le" in labels and len(self._buckets) < _MAX_BUCKETS:
                bound = float(labels["le"])
                self._buckets[bound] = self._buckets.get(bound, 0) + value
            return
        kind = "/".join(labels.get(label, "")[:100] or "-" for label in self._group_by)
        totals = self._counts if part == "count" else self._sums
        totals[kind] = totals.get(kind, 0) + value
        self.series += 1
        if len(totals) > MAX_KINDS:
            raise SourceError("TooManyKinds", f"has over {MAX_KINDS} kinds of job; choose other labels in groupBy")

    def reading(self, at: float, origin: str) -> Reading:
        if self._counts.keys() != self._sums.keys():
            raise SourceError("WrongType", f"lacks {self._name}_sum or _count; name a histogram or summary with both")
        kinds = {kind: (count, self._sums[kind] * self._unit) for kind, count in self._counts.items()}
        buckets = sorted(self._buckets.items()) if len(self._buckets) < _MAX_BUCKETS else []
        bounds = array("d", [bound * self._unit for bound, _ in buckets])
        return Reading(at, origin, self.series, kinds, bounds, array("d", [count for _, count in buckets]))
