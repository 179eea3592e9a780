"""Turns two successive looks at a pod into a window. No I/O."""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.report import Counters, PodReport
from nodecpu_core.window import Group
from nodecpu_operator.variance.pods import ContainerStatus, Pod
from nodecpu_operator.variance.sources.agents import TimedReport
from nodecpu_operator.variance.sources.reading import Reading

# A container that serves the metric and does less than this of the pod's work is an exporter beside the worker.
_WORKER_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class CpuSample:
    at: float
    scope: str
    counters: Counters
    busy_seconds: float | None
    steal_seconds: float | None


@dataclass(frozen=True, slots=True)
class Look:
    process: str
    """Changes when the worker restarts."""
    reading: Reading
    cpu: CpuSample | None


def worker_status(pod: Pod, spec: MonitorSpec) -> ContainerStatus | None:
    return pod.container_status(spec.container or pod.find_port(spec.metric.port)[1] or pod.spec.containers[0].name)


def age_seconds(pod: Pod, spec: MonitorSpec, now: float) -> float:
    status = worker_status(pod, spec)
    started = status.state.running.started_at if status and status.state.running else None
    return max(0.0, now - (started or datetime.fromisoformat(pod.metadata.creation_timestamp)).timestamp())


def look_at(pod: Pod, spec: MonitorSpec, reading: Reading, agent: TimedReport | None) -> Look:
    status = worker_status(pod, spec)
    container_id = status.container_id.rpartition("/")[2] if status else ""
    cpu = None
    if agent and (whole := agent.report.pods.get(pod.cgroup_id)):
        scope, counters = _worker_counters(pod, spec, whole, container_id)
        cpu = CpuSample(agent.at, scope, counters, agent.report.busy_seconds, agent.report.steal_seconds)
    return Look(container_id, reading, cpu)


def _worker_counters(pod: Pod, spec: MonitorSpec, whole: PodReport, container_id: str) -> tuple[str, Counters]:
    own = whole.containers.get(container_id)
    named = spec.container or pod.find_port(spec.metric.port)[1]
    if own and named and len(pod.all_containers()) > 1:
        live_seconds = sum(each.cpu_seconds for each in whole.containers.values())
        if spec.container or own.cpu_seconds >= _WORKER_SHARE * live_seconds:
            return "container", own
    return "pod", whole.model_copy(update={"containers": {}})


def measure(before: Look, after: Look) -> dict[str, Any] | None:
    """A window's measured fields, or None where a restart or a counter reset lies between the looks."""
    old, new = before.reading, after.reading
    seconds = new.at - old.at
    if seconds <= 0 or (before.process, old.origin) != (after.process, new.origin) or new.series < old.series:
        return None
    groups = {}
    for kind in old.kinds.keys() | new.kinds.keys():
        (count, total), (old_count, old_total) = new.kinds.get(kind, (0, 0)), old.kinds.get(kind, (0, 0))
        if count < old_count or total < old_total:
            return None
        if count > old_count:
            groups[kind] = Group(count - old_count, _short(total - old_total))
    count, total = sum(each.count for each in groups.values()), sum(each.sum_seconds for each in groups.values())
    return {
        "seconds": round(seconds, 2),
        "count": count,
        "sum_seconds": _short(total),
        "groups": dict(sorted(groups.items())) if groups and "" not in groups else None,
        "variability": _variability(old, new, total),
    } | _cpu_fields(before.cpu, after.cpu, seconds)


def _short(value: float) -> float:
    """Keeps recordings small and readable."""
    return float(f"{value:.4g}")


def _cpu_fields(before: CpuSample | None, after: CpuSample | None, seconds: float) -> dict[str, Any]:
    if not (before and after and before.scope == after.scope and after.at > before.at):
        return {}
    spent = after.counters.since(before.counters)
    if spent is None:
        return {}
    wait = spent.wait_seconds
    # The guest's scheduler cannot see steal, so the node's is shared out by CPU use.
    busy = (after.busy_seconds or 0) - (before.busy_seconds or math.inf)
    stolen = (after.steal_seconds or 0) - (before.steal_seconds or 0)
    if wait is not None and busy > 0 and stolen > 0:
        wait += stolen * min(1, spent.cpu_seconds / busy)
    # The metric and the counters are not read at quite the same moments, least of all through Prometheus.
    stretch = seconds / (after.at - before.at)
    times = {"cpu_seconds": spent.cpu_seconds, "throttled_seconds": spent.throttled_seconds, "wait_seconds": wait}
    fields = {name: _short(value * stretch) for name, value in times.items() if value is not None}
    return fields | {"limit_cores": after.counters.limit_cores}


def _variability(old: Reading, new: Reading, total_seconds: float) -> float | None:
    """Standard deviation over mean, taking each message to lie in the middle of its bucket."""
    if old.bounds != new.bounds or len(new.bounds) < 2:
        return None
    cumulative = [0.0, *(now - then for now, then in zip(new.buckets, old.buckets, strict=True))]
    counts = [upper - lower for lower, upper in pairwise(cumulative)]
    if min(counts) < 0 or sum(count > 0 for count in counts) < 2:
        return None  # Within one bucket, nothing is known of the spread.
    middles = [(lower + upper) / 2 for lower, upper in pairwise([0.0, *new.bounds])]
    if math.isinf(middles[-1]):
        bounded = sum(count * middle for count, middle in zip(counts[:-1], middles, strict=False))
        middles[-1] = max(new.bounds[-2], (total_seconds - bounded) / (counts[-1] or math.inf))
    mean = sum(count * middle for count, middle in zip(counts, middles, strict=True)) / cumulative[-1]
    variance = sum(count * (middle - mean) ** 2 for count, middle in zip(counts, middles, strict=True)) / cumulative[-1]
    return round(math.sqrt(variance) / mean, 3) if mean > 0 and math.isfinite(variance) else None
