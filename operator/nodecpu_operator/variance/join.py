"""Turns two successive snapshots of a pod into a window. No I/O."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from nodecpu_core.report import Counters
from nodecpu_core.window import Group
from nodecpu_operator.variance import resources
from nodecpu_operator.variance.pods import Pod
from nodecpu_operator.variance.sources.agents import TimedReport
from nodecpu_operator.variance.sources.reading import Reading


@dataclass(frozen=True, slots=True)
class CpuSample:
    at: float
    pod: Counters
    containers: dict[str, Counters]
    """By name. Empty in a pod of one container, whose counters are the pod's."""
    busy_seconds: float | None
    steal_seconds: float | None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One pod's running totals."""

    container_ids: dict[str, str]
    reading: Reading
    cpu: CpuSample | None


def snapshot(pod: Pod, reading: Reading, agent: TimedReport | None) -> Snapshot:
    statuses = filter(None, (pod.container_status(each.name) for each in pod.lasting_containers()))
    ids = {status.name: status.container_id.rpartition("/")[2] for status in statuses}
    cpu = None
    if agent and (whole := agent.report.pods.get(pod.cgroup_id)):
        parts = {name: own for name, key in ids.items() if len(ids) > 1 and (own := whole.containers.get(key))}
        totals = whole.model_copy(update={"containers": {}})
        cpu = CpuSample(agent.at, totals, parts, agent.report.busy_seconds, agent.report.steal_seconds)
    return Snapshot(ids, reading, cpu)


def container_cpu_seconds(before: Snapshot, after: Snapshot) -> Iterator[tuple[str, float]]:
    if before.cpu and after.cpu:
        for name in before.cpu.containers.keys() | after.cpu.containers.keys():
            old, new = before.cpu.containers.get(name), after.cpu.containers.get(name)
            yield name, max(0.0, new.cpu_seconds - old.cpu_seconds) if old and new else 0.0


def restarted(before: Snapshot, after: Snapshot, containers: Sequence[str]) -> bool:
    return any(before.container_ids.get(name) != after.container_ids.get(name) for name in containers)


def measure(before: Snapshot, after: Snapshot, pod: Pod, workers: Sequence[str]) -> dict[str, Any] | None:
    """A window's measured fields, or None where a restart or a counter reset lies between the snapshots."""
    old, new = before.reading, after.reading
    seconds = new.at - old.at
    if seconds <= 0 or restarted(before, after, workers) or old.origin != new.origin or new.series < old.series:
        return None
    groups = {}
    for kind in old.kinds.keys() | new.kinds.keys():
        (count, total), (old_count, old_total) = new.kinds.get(kind, (0, 0)), old.kinds.get(kind, (0, 0))
        if count < old_count or total < old_total:
            return None
        if count > old_count:
            groups[kind] = Group(count - old_count, _short(total - old_total))
    count, total = sum(each.count for each in groups.values()), sum(each.sum_seconds for each in groups.values())
    alone = workers[0] if len(workers) == 1 else None
    container = alone if all(each and alone in each.containers for each in (before.cpu, after.cpu)) else None
    return {
        "seconds": round(seconds, 2),
        "count": count,
        "sum_seconds": _short(total),
        "groups": dict(sorted(groups.items())) if groups and "" not in groups else None,
        "variability": _variability(old, new, total),
        "request_cores": resources.request_cores(pod, container),
        "limit_cores": resources.limit_cores(pod, workers),
    } | _cpu_fields(before.cpu, after.cpu, container, seconds)


def _short(value: float) -> float:
    """Keeps recordings small and readable."""
    return float(f"{value:.4g}")


def _cpu_fields(
    before: CpuSample | None, after: CpuSample | None, container: str | None, seconds: float
) -> dict[str, float]:
    if not (before and after and after.at > before.at):
        return {}
    spent = (
        after.containers[container].since(before.containers[container]) if container else after.pod.since(before.pod)
    )
    if spent is None:
        return {}
    steal = _steal_seconds(before, after, spent.cpu_seconds)
    times = {
        "cpu_seconds": spent.cpu_seconds,
        "throttled_seconds": spent.throttled_seconds,
        # Steal alone must not pass for all the waiting, or a busy neighbour would be ruled out unseen.
        "wait_seconds": None if spent.wait_seconds is None else spent.wait_seconds + (steal or 0),
        "steal_seconds": steal,
    }
    # The metric and the counters are not read at quite the same moments, least of all through Prometheus.
    scale = seconds / (after.at - before.at)
    return {name: _short(value * scale) for name, value in times.items() if value is not None}


def _steal_seconds(before: CpuSample, after: CpuSample, cpu_seconds: float) -> float | None:
    """The guest's scheduler cannot see steal, so the node's is shared out by CPU use."""
    if before.busy_seconds is None or after.busy_seconds is None:
        return None
    if before.steal_seconds is None or after.steal_seconds is None:
        return None
    busy, stolen = after.busy_seconds - before.busy_seconds, after.steal_seconds - before.steal_seconds
    return stolen * min(1, cpu_seconds / busy) if busy > 0 and stolen >= 0 else None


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
