"""Turns two successive snapshots of a pod into a window. No I/O."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from nodecpu_core.report import spent_between
from nodecpu_core.window import Group
from nodecpu_operator.runtime.pods.pod import PodLayout, PodState
from nodecpu_operator.sampling.continuity import Interruption
from nodecpu_operator.sampling.sources.agents import CgroupTotals, NodeSample
from nodecpu_operator.sampling.sources.reading import Reading
from nodecpu_operator.sampling.variability import variability

_LEAST_SECONDS = 0.01
# A sum of floats can shrink when its terms are added in another order.
_ROUNDING = 1e-9


class CpuSample(msgspec.Struct, frozen=True, array_like=True, gc=False):
    at: float
    pod: CgroupTotals
    containers: dict[str, CgroupTotals]
    """By name. Empty in a pod of one container, whose counters are the pod's."""
    busy_seconds: float | None
    steal_seconds: float | None


class Snapshot(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One pod's running totals."""

    container_ids: dict[str, str]
    reading: Reading
    cpu: CpuSample | None


def snapshot(state: PodState, reading: Reading, node: NodeSample | None) -> Snapshot:
    ids, cpu = {name: run.id for name, run in state.runs.items()}, None
    if node and (totals := node.pods.get(state.cgroup_id)):
        parts = {name: own for name, key in ids.items() if (own := totals.containers.get(key))} if len(ids) > 1 else {}
        cpu = CpuSample(node.at, totals.whole, parts, node.busy_seconds, node.steal_seconds)
    return Snapshot(ids, reading, cpu)


def container_cpu_seconds(before: Snapshot, after: Snapshot) -> Iterator[tuple[str, float]]:
    if before.cpu and after.cpu:
        for name in before.cpu.containers.keys() | after.cpu.containers.keys():
            old, new = before.cpu.containers.get(name), after.cpu.containers.get(name)
            yield name, max(0.0, new.cpu_seconds - old.cpu_seconds) if old and new else 0.0


def interruption(
    before: Snapshot, after: Snapshot, state: PodState, containers: Sequence[str], max_seconds: float
) -> Interruption | None:
    """Why the snapshots cannot be subtracted. `containers` are those that do the work or serve the metric."""
    old, new = before.reading, after.reading
    for name in containers:
        if before.container_ids.get(name) != after.container_ids.get(name) or state.is_down(name):
            return Interruption.Restarting
    if old.origin != new.origin:
        return Interruption.TargetChanging
    if not _LEAST_SECONDS <= new.at - old.at <= max_seconds:
        return Interruption.SamplesTooFarApart
    if new.series < old.series and (_count(new) >= _count(old) or _same_registry(old, new)):
        return Interruption.SeriesVanishing
    if new.series < old.series and not (old.created and new.created):
        return Interruption.FellWithFewerSeries
    if _fell(old, new):
        return Interruption.SeparateRegistries
    if _count(new) > _count(old) and not any(total for _, total in new.kinds.values()):
        return Interruption.NoTimeRecorded
    return None


def _count(reading: Reading) -> float:
    return sum(count for count, _ in reading.kinds.values())


def _same_registry(old: Reading, new: Reading) -> bool:
    """Whether what is left shows that series only expired."""
    if old.created and new.created:
        return old.created == new.created
    kept = old.kinds.keys() & new.kinds.keys()
    return bool(kept) and all(new.kinds[kind][0] >= old.kinds[kind][0] for kind in kept)


def _fell(old: Reading, new: Reading) -> bool:
    """Whether the totals cannot both be of one registry, in which nothing ever falls."""
    if old.created and new.created and old.created != new.created:
        return True
    for kind, (old_count, old_total) in old.kinds.items():
        count, total = new.kinds.get(kind, (0, 0))
        if count < old_count or total < old_total * (1 - _ROUNDING):
            return True
    # Evenly loaded processes all grow, but their rarely filled buckets differ.
    whole = old.bounds == new.bounds and all(each.buckets and each.buckets[-1] == _count(each) for each in (old, new))
    return whole and any(now < then for now, then in zip(new.buckets, old.buckets, strict=True))


def measure(before: Snapshot, after: Snapshot, layout: PodLayout, workers: Sequence[str]) -> dict[str, Any]:
    """The measured fields of a window with no interruption. Its sums are still in the metric's own unit."""
    old, new = before.reading, after.reading
    groups = {}
    for kind, (count, total) in sorted(new.kinds.items()):
        old_count, old_total = old.kinds.get(kind, (0, 0))
        if count > old_count:
            groups[kind] = Group(count - old_count, max(0.0, total - old_total))
    count, total = sum(each.count for each in groups.values()), sum(each.sum_seconds for each in groups.values())
    alone = workers[0] if len(workers) == 1 else None
    container = alone if all(each and alone in each.containers for each in (before.cpu, after.cpu)) else None
    seconds = new.at - old.at
    return {
        "seconds": round(seconds, 2),
        "count": count,
        "sum_seconds": total,
        "groups": groups if groups and "" not in groups else None,
        "variability": variability(old, new, total / count) if count else None,
        "request_cores": layout.request_cores(container),
        "limit_cores": layout.limit_cores(workers),
    } | _cpu_fields(before.cpu, after.cpu, container, seconds)


def short(value: float) -> float:
    """Keeps recordings small and readable."""
    return float(f"{value:.4g}")


def _cpu_fields(
    before: CpuSample | None, after: CpuSample | None, container: str | None, seconds: float
) -> dict[str, float]:
    if not (before and after and after.at > before.at):
        return {}
    old, new = (before.containers[container], after.containers[container]) if container else (before.pod, after.pod)
    spent = spent_between(old, new)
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
    return {name: short(value * scale) for name, value in times.items() if value is not None}


def _steal_seconds(before: CpuSample, after: CpuSample, cpu_seconds: float) -> float | None:
    """The guest's scheduler cannot see steal, so the node's is shared out by CPU use."""
    if before.busy_seconds is None or after.busy_seconds is None:
        return None
    if before.steal_seconds is None or after.steal_seconds is None:
        return None
    busy, stolen = after.busy_seconds - before.busy_seconds, after.steal_seconds - before.steal_seconds
    return stolen * min(1, cpu_seconds / busy) if busy > 0 and stolen >= 0 else None
