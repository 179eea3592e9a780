"""Turns the reply to `totals_query` into each pod's reading. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from nodecpu_core.monitor import Metric
from nodecpu_core.units import TimeUnit
from nodecpu_operator.sampling.sources.promql import PART_LABEL, exported
from nodecpu_operator.sampling.sources.reading import Reading, SourceError, Tally, wrong_type
from nodecpu_operator.sampling.sources.targets import Targets, target_values


class NativeHistogram(msgspec.Struct, gc=False):
    count: str
    sum: str
    buckets: list[tuple[int, str, str, str]] = []
    """Which ends are open, the lower and upper bounds, and the count. Empty buckets are left out."""


class Series(msgspec.Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, str] = (0, "NaN")
    histogram: tuple[float, NativeHistogram] | None = None


_Parts = defaultdict[str, list[Series]]


def readings(metric: Metric, found: Sequence[Series], unit: TimeUnit | None) -> dict[str, Reading | SourceError]:
    """By pod name. `unit` is the one that Prometheus's metadata state."""
    pod_label = metric.pod_label or "pod"
    by_pod: defaultdict[str, _Parts] = defaultdict(lambda: defaultdict(list))
    for series in found:
        by_pod[series.metric.get(pod_label, "")][series.metric.get(PART_LABEL, "native")].append(series)
    targets = Targets((series.metric for parts in by_pod.values() for series in parts["up"]), pod_label)
    result: dict[str, Reading | SourceError] = {}
    # Several workers of one pod, as `mail@pod` and `video@pod`, are one pod's series.
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for label_value, parts in by_pod.items():
        if parts["time"] or parts["native_time"] or parts["sum"]:
            by_name[label_value.rpartition("@")[2]].append(label_value)
    for name, (first, *others) in by_name.items():
        for other in others:
            for part, more in by_pod[other].items():
                by_pod[first][part] += more
        try:
            result[name] = _reading(metric, first, by_pod[first], targets, unit)
        except SourceError as error:
            result[name] = SourceError(error.reason, str(error))  # Without the traceback, which holds the reply.
        except ValueError:
            result[name] = SourceError("Malformed", "has a bucket whose le label is not a number; fix what it records")
    return result


def _reading(metric: Metric, pod: str, parts: _Parts, targets: Targets, unit: TimeUnit | None) -> Reading:
    # A histogram that is stored in both forms counts once.
    native = not parts["time"] and bool(parts["native_time"])
    times = parts["native_time" if native else "time"] or parts["sum"]
    sampled_at = {target_values(series.metric): float(series.value[1]) for series in times}
    target, chosen = targets.one_scrape(pod, sampled_at)
    tally = Tally(metric)

    def scraped(part: str) -> Iterator[tuple[dict[str, str], Series]]:
        for series in parts[part]:
            if target_values(series.metric) in chosen:
                own = {label: series.metric.get(exported(label)) for label in metric.group_by or []}
                yield series.metric | {label: value for label, value in own.items() if value}, series

    if native:
        _add_native(metric, tally, list(scraped("native")))
    else:
        for part in ("count", "sum", "created"):
            for labels, series in scraped(part):
                tally.add(part, labels, float(series.value[1]))
        for series in parts["bucket"]:
            tally.add("bucket", series.metric, float(series.value[1]))
    return tally.reading(max(sampled_at[values] for values in chosen), "/".join(target), unit, native=native)


def _add_native(metric: Metric, tally: Tally, found: Sequence[tuple[dict[str, str], Series]]) -> None:
    between: defaultdict[float, float] = defaultdict(float)
    for labels, series in found:
        if series.histogram is None:
            raise wrong_type(metric, "counter or gauge", [])
        histogram = series.histogram[1]
        tally.add("count", labels, float(histogram.count))
        tally.add("sum", labels, float(histogram.sum))
        for _, lower, upper, count in histogram.buckets:
            between[float(lower)] += 0  # The gap below a bucket is not part of it.
            between[float(upper)] += float(count)
    up_to = 0.0
    for bound, messages in sorted(between.items()):
        up_to += messages
        tally.add("bucket", {"le": repr(bound)}, up_to)
