"""Turns the reply to `totals_query` into each pod's reading, keeping 16 bytes of each series meanwhile. No I/O."""

import math
import sys
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import msgspec

from nodecpu_core.monitor import Metric
from nodecpu_core.units import TimeUnit
from nodecpu_operator.sampling.sources.prometheus_stream import NativeHistogram, Series
from nodecpu_operator.sampling.sources.promql import PART_LABEL, exported
from nodecpu_operator.sampling.sources.reading import Reading, SourceError, family_name, wrong_type
from nodecpu_operator.sampling.sources.scrape_jobs import JobValues, ScrapeJobs, job_values, with_instance
from nodecpu_operator.sampling.sources.tally import (
    MAX_KINDS,
    SeriesRole,
    Tally,
    bucket_role,
    series_role,
    too_many_kinds,
)

# These allow every kind from several scrapes, and bound the time that one pod's reading takes.
_MAX_SERIES_OF_A_POD = 20 * MAX_KINDS
_MAX_TIMES_OF_A_POD = 4 * MAX_KINDS
_MAX_NATIVE_BOUNDS = 4096
# What Python needs for each, apart from the texts.
_ROW_BYTES = 17
_POD_BYTES = 700
_SHAPE_BYTES = 400
_JOB_BYTES = 400
_TEXT_BYTES = 100
_NO_BUCKET = -1.0
_READING_DECODER = msgspec.msgpack.Decoder(Reading)


class _Shape(msgspec.Struct, gc=False):
    """What a series' labels say, apart from its pod and instance. All pods share these."""

    part: str
    job_number: int
    role: SeriesRole | None


class _PodRows:
    """Row by row, the numbers of a series' shape and instance, and its value."""

    __slots__ = ("instances", "label_value", "native_buckets", "problem", "shapes", "values")

    def __init__(self) -> None:
        self.label_value = ""
        self.problem: SourceError | None = None
        self.shapes, self.instances, self.values = array("I"), array("I"), array("d")
        # The messages in the bucket that ends at each of the reply's native bounds.
        self.native_buckets = array("d")

    @property
    def size_bytes(self) -> int:
        return len(self.values) * _ROW_BYTES + len(self.native_buckets) * self.native_buckets.itemsize


class PackedReadings(Mapping[str, Reading | SourceError]):
    """By pod name. A reading is unpacked when it is asked for, since it is then several times as large."""

    def __init__(self, packed: dict[str, bytes | SourceError]) -> None:
        self._packed = packed

    def __getitem__(self, pod: str) -> Reading | SourceError:
        found = self._packed[pod]
        return _READING_DECODER.decode(found) if isinstance(found, bytes) else found

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


class TotalsReply:
    """`add` each series, and then `pack` each pod. `unit` is the one that Prometheus's metadata state."""

    def __init__(self, metric: Metric, pods: Collection[str], unit: TimeUnit | None) -> None:
        self._metric = metric
        self._unit = unit
        self._wanted = set(pods)
        self._pod_label = metric.pod_label or "pod"
        self._unshared_labels = {self._pod_label, "instance"}.difference(metric.group_by or ())
        self._jobs = ScrapeJobs()
        self._rows: dict[str, _PodRows] = {}
        self._shapes: list[_Shape] = []
        self._shape_numbers: dict[bytes, int] = {}
        self._job_values: list[JobValues] = []
        self._job_numbers: dict[JobValues, int] = {}
        self._instances: list[str] = []
        self._instance_numbers: dict[str, int] = {}
        self._native_columns: dict[float, int] = {}
        self._absent = SourceError(
            "NoMatchingSeries",
            f"has no {family_name(metric)} in Prometheus with its name in the label {self._pod_label}; "
            "have Prometheus scrape it, or set metric.podLabel",
        )
        self.has_samples = False
        self.size_bytes = 0

    def add(self, series: Series) -> None:
        labels = series.metric
        part, label_value = labels.get(PART_LABEL, "native"), labels.get(self._pod_label, "")
        if part == "up":
            job = job_values(labels)
            self._jobs.add(label_value, job)
            self.size_bytes += _JOB_BYTES + sum(map(sys.getsizeof, filter(None, (label_value, *job))))
            return
        has_sample = part in ("time", "native_time", "sum")
        self.has_samples |= has_sample
        # Several workers of one pod, as `mail@pod` and `video@pod`, are one pod's series.
        pod = label_value.rpartition("@")[2]
        rows = self._rows.get(pod)
        if rows is None:
            if pod not in self._wanted:
                return
            rows = self._rows[pod] = _PodRows()
            self.size_bytes += _POD_BYTES
        if has_sample and not rows.label_value:
            rows.label_value = label_value
            self.size_bytes += sys.getsizeof(label_value)
        if rows.problem is not None:
            return
        try:
            if len(rows.values) >= _MAX_SERIES_OF_A_POD:
                rows.problem = too_many_kinds()
            elif series.histogram is None or part != "native":
                self._add_row(rows, labels, float(series.value[1]))
            else:
                self._add_native(rows, labels, series.histogram[1])
        except ValueError:
            rows.problem = SourceError("Malformed", "has a bucket whose le label is not a number; fix what it records")

    def pack(self, pod: str) -> bytes | SourceError:
        """A value for PackedReadings. The pod's rows are dropped."""
        rows = self._rows.pop(pod, None)
        if rows is None or not rows.label_value:
            return self._absent
        self.size_bytes -= rows.size_bytes
        try:
            packed = rows.problem or msgspec.msgpack.encode(self._reading(rows))
        except SourceError as error:
            return SourceError(error.reason, str(error))  # Without the traceback, which holds the reply.
        self.size_bytes += sys.getsizeof(packed)
        return packed

    def _add_row(self, rows: _PodRows, labels: dict[str, str], value: float) -> None:
        instance = labels.get("instance", "")
        instance_number = self._instance_numbers.get(instance)
        if instance_number is None:
            instance_number = self._instance_numbers[instance] = len(self._instances)
            self._instances.append(instance)
            self.size_bytes += _TEXT_BYTES + sys.getsizeof(instance)
        for label in self._unshared_labels:
            labels.pop(label, None)
        key = msgspec.msgpack.encode(labels)
        shape_number = self._shape_numbers.get(key)
        if shape_number is None:
            shape_number = self._add_shape(key, labels)
        rows.shapes.append(shape_number)
        rows.instances.append(instance_number)
        rows.values.append(value)
        self.size_bytes += _ROW_BYTES

    def _add_shape(self, key: bytes, labels: dict[str, str]) -> int:
        part, role = labels.get(PART_LABEL, "native"), None
        if (tallied_as := part.removeprefix("native_")) in ("count", "sum", "created", "bucket"):
            own = {label: value for label in self._metric.group_by or () if (value := labels.get(exported(label)))}
            role = series_role(self._metric, tallied_as, labels | own)
        job = job_values(labels)
        if job not in self._job_numbers:
            self._job_numbers[job] = len(self._job_values)
            self._job_values.append(job)
            self.size_bytes += _JOB_BYTES + sum(map(sys.getsizeof, filter(None, job)))
        self._shape_numbers[key] = len(self._shapes)
        self._shapes.append(_Shape(part, self._job_numbers[job], role))
        self.size_bytes += _SHAPE_BYTES + len(key) + (sys.getsizeof(role.kind) if role else 0)
        return len(self._shapes) - 1

    def _add_native(self, rows: _PodRows, labels: dict[str, str], histogram: NativeHistogram) -> None:
        self._add_row(rows, labels | {PART_LABEL: "native_count"}, float(histogram.count))
        self._add_row(rows, labels | {PART_LABEL: "native_sum"}, float(histogram.sum))
        # As with classic buckets, those of all scrapes are added up: they give only a shape.
        for _, lower, upper, count in histogram.buckets:
            self._add_native_bucket(rows, float(lower), 0)  # The gap below a bucket is not part of it.
            self._add_native_bucket(rows, float(upper), float(count))
        self._add_native_bucket(rows, math.inf, 0)

    def _add_native_bucket(self, rows: _PodRows, bound: float, messages: float) -> None:
        column = self._native_columns.get(bound)
        if column is None:
            if len(self._native_columns) >= _MAX_NATIVE_BOUNDS:
                return
            column = self._native_columns[bound] = len(self._native_columns)
            self.size_bytes += _TEXT_BYTES
        buckets = rows.native_buckets
        if (missing := column + 1 - len(buckets)) > 0:
            buckets.extend([_NO_BUCKET] * missing)
            self.size_bytes += missing * buckets.itemsize
        buckets[column] = max(buckets[column], 0) + messages

    def _reading(self, rows: _PodRows) -> Reading:
        parts: defaultdict[str, list[tuple[JobValues, SeriesRole | None, float]]] = defaultdict(list)
        jobs: dict[tuple[int, int], JobValues] = {}
        for shape_number, instance, value in zip(rows.shapes, rows.instances, rows.values, strict=True):
            shape = self._shapes[shape_number]
            key = shape.job_number, instance
            if key not in jobs:
                jobs[key] = with_instance(self._job_values[shape.job_number], self._instances[instance])
            parts[shape.part].append((jobs[key], shape.role, value))
        # A histogram that is stored in both forms counts once.
        native = not parts["time"] and bool(parts["native_time"])
        sampled_at = {job: at for job, _, at in parts["native_time" if native else "time"] or parts["sum"]}
        if len(sampled_at) > _MAX_TIMES_OF_A_POD:
            raise too_many_kinds()
        origin, chosen = self._jobs.one_scrape(rows.label_value, sampled_at)
        if native and any(job in chosen for job, _, _ in parts["native"]):
            raise wrong_type(self._metric, "counter or gauge", [])
        tally = Tally(self._metric)
        for part in ("native_count", "native_sum") if native else ("count", "sum", "created", "bucket"):
            for job, role, value in parts[part]:
                if role is not None and (part == "bucket" or job in chosen):
                    tally.add(role, value)
        if not tally.series:  # VictoriaMetrics still gives a series' time after a failed scrape has ended it.
            raise SourceError(self._absent.reason, str(self._absent))
        # Where bounds were left out, the others would mislead.
        if native and len(self._native_columns) < _MAX_NATIVE_BOUNDS:
            up_to = 0.0
            for bound, messages in sorted(zip(self._native_columns, rows.native_buckets, strict=False)):
                if messages != _NO_BUCKET:
                    up_to += messages
                    tally.add(bucket_role(bound), up_to)
        return tally.reading(max(sampled_at[job] for job in chosen), "/".join(origin), self._unit, native=native)
