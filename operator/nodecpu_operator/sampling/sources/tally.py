"""Adds up one pod's series into a reading, whichever source they came from. No I/O."""

import hashlib
import math
from collections.abc import Mapping

import msgspec

from nodecpu_core.monitor import Metric
from nodecpu_core.units import TimeUnit
from nodecpu_operator.sampling.sources.reading import Reading, SourceError, series_names

MAX_KINDS = 500
MAX_KIND_BYTES = 64
_MAX_BUCKETS = 500
# Far above any real total, and small enough that no sum or square of such figures overflows.
_MAX_FIGURE = 1e30


class SeriesRole(msgspec.Struct, frozen=True, gc=False):
    """Which total a series adds to. It is the same for every pod and window."""

    part: str
    """A key of `series_names`."""
    kind: bytes = b""
    """In UTF-8, because one emoji makes a str four times as large."""
    labels_present: int = 0
    """A bit for each label in groupBy that the series has."""
    bound: float | None = None
    """A bucket's upper bound, if it is of use."""


def bucket_role(bound: float) -> SeriesRole:
    # Some libraries end with the largest float, with or without +Inf. The count stands in for both.
    return SeriesRole("bucket", bound=bound if 0 <= bound <= _MAX_FIGURE or bound == math.inf else None)


def series_role(metric: Metric, part: str, labels: Mapping[str, str]) -> SeriesRole:
    """Raises ValueError where a bucket's bound is not a number."""
    if part == "bucket":
        return bucket_role(float(labels.get("le", "nan")))
    if part == "created" or not metric.group_by:
        return SeriesRole(part)
    kind = "/".join([labels.get(label) or "-" for label in metric.group_by]).encode()
    if len(kind) > MAX_KIND_BYTES:
        ending = b"~" + hashlib.blake2s(kind, digest_size=5).hexdigest().encode()
        kind = kind[: MAX_KIND_BYTES - len(ending)] + ending
    return SeriesRole(part, kind, sum([1 << index for index, label in enumerate(metric.group_by) if label in labels]))


def too_many_kinds() -> SourceError:
    return SourceError("TooManyKinds", f"has over {MAX_KINDS} kinds of job; choose other labels in groupBy")


class Tally:
    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._labels_present = 0
        self._counts: dict[bytes, float] = {}
        self._sums: dict[bytes, float] = {}
        self._buckets: dict[float, float] = {}
        self._created: float | None = None
        self.series = 0

    def add(self, role: SeriesRole, value: float) -> None:
        part = role.part
        if part == "created":
            if 0 < value < (self._created or math.inf):
                self._created = value
        elif not 0.0 <= value <= _MAX_FIGURE:
            name = series_names(self._metric)[part]
            raise SourceError("BadValue", f"reports {value} for {name}; fix what it records")
        elif part == "bucket":
            bound, buckets = role.bound, self._buckets
            if bound in buckets:
                buckets[bound] += value
            elif bound is not None and len(buckets) < _MAX_BUCKETS:
                buckets[bound] = value
        else:
            totals = self._counts if part == "count" else self._sums
            totals[role.kind] = totals.get(role.kind, 0.0) + value
            self._labels_present |= role.labels_present
            self.series += 1
            if len(totals) > MAX_KINDS:
                raise too_many_kinds()

    def reading(self, at: float, origin: str, stated_unit: TimeUnit | None, *, native: bool = False) -> Reading:
        if self._counts.keys() != self._sums.keys():
            raise self._unpaired()
        buckets = {}
        if 0 < len(self._buckets) < _MAX_BUCKETS:
            buckets = {math.inf: sum(self._counts.values(), 0.0)} | self._buckets
        bounds = tuple(sorted(buckets))
        absent_labels: tuple[str, ...] = ()
        if group_by := self._metric.group_by:
            absent_labels = tuple([label for bit, label in enumerate(group_by) if not self._labels_present >> bit & 1])
        return Reading(
            at=at,
            origin=origin,
            series=self.series,
            kinds={kind.decode(errors="ignore"): (count, self._sums[kind]) for kind, count in self._counts.items()},
            bounds=bounds,
            buckets=tuple(map(buckets.__getitem__, bounds)),
            native=native,
            created=self._created,
            stated_unit=stated_unit,
            absent_labels=absent_labels,
        )

    def _unpaired(self) -> SourceError:
        names = series_names(self._metric)
        has, lacks = ("count", "sum") if self._counts.keys() - self._sums.keys() else ("sum", "count")
        fix = "name a histogram or summary with both"
        if self._metric.count_name:
            fix = "check metric.name and metric.countName, and match or group only by labels that both have"
        return SourceError("WrongType", f"has {names[has]} without a matching {names[lacks]}; {fix}")
