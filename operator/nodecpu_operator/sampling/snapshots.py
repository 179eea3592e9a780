"""Turns two successive snapshots of a pod into a window. No I/O."""

from collections.abc import Iterator, Sequence
from math import floor, log10
from operator import lt

import msgspec

from nodecpu_core.report import spent_between
from nodecpu_core.window import Group
from nodecpu_operator.runtime.pods.pod import CONTAINER_ID_LENGTH, PodLayout, PodState
from nodecpu_operator.sampling.continuity import Interruption
from nodecpu_operator.sampling.sources.agents import CgroupTotals, NodeSample
from nodecpu_operator.sampling.sources.reading import Reading
from nodecpu_operator.sampling.variability import variability

_LEAST_SECONDS = 0.01
# A sum of floats can shrink when its terms are added in another order.
_ROUNDING = 1e-9


class StoredTotals(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A cgroup's totals, packed without the names of their fields."""

    cpu_seconds: float
    throttled_seconds: float | None
    stalled_seconds: float | None
    pressure_seconds: float | None
    count_id: str | None


def _stored(c: CgroupTotals) -> StoredTotals:
    return StoredTotals(c.cpu_seconds, c.throttled_seconds, c.stalled_seconds, c.pressure_seconds, c.count_id)


class CpuSample(msgspec.Struct, frozen=True, array_like=True, gc=False):
    at: float
    pod: StoredTotals
    containers: dict[str, StoredTotals]
    """By name. Empty in a pod of one container, whose counters are the pod's."""
    busy_seconds: float | None
    steal_seconds: float | None


class Snapshot(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One pod's running totals."""

    container_ids: dict[str, str]
    reading: Reading
    cpu: CpuSample | None


class PodFigures(msgspec.Struct, array_like=True, gc=False):
    """The fields of a `Window` that differ from pod to pod. It waits packed until its round has ended."""

    seconds: float
    age_seconds: int = 0
    count: float = 0.0
    sum_seconds: float = 0.0
    groups: dict[str, Group] | None = None
    variability: float | None = None
    cpu_seconds: float | None = None
    throttled_seconds: float | None = None
    wait_seconds: float | None = None
    steal_seconds: float | None = None
    request_cores: float = 0.0
    limit_cores: float | None = None
    exclusive_cpus: bool = False


def snapshot(state: PodState, reading: Reading, node: NodeSample | None) -> Snapshot:
    ids, cpu = {name: run.id for name, run in state.runs.items()}, None
    if node and (totals := node.pods.get(state.cgroup_id)):
        parts = {}
        if len(ids) > 1:
            by_id = {key[:CONTAINER_ID_LENGTH]: own for key, own in totals.containers.items()}
            parts = {name: _stored(by_id[key]) for name, key in ids.items() if key in by_id}
        cpu = CpuSample(node.at, _stored(totals), parts, node.busy_seconds, node.steal_seconds)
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
    (old_count, _), (count, total) = _totals(old), _totals(new)
    if new.series < old.series and (count >= old_count or _same_registry(old, new)):
        return Interruption.SeriesVanishing
    if new.series < old.series and not (old.created and new.created):
        return Interruption.FellWithFewerSeries
    if _fell(old, new) or _buckets_fell(old, new, old_count, count):
        return Interruption.SeparateRegistries
    if count > old_count and not total:
        return Interruption.NoTimeRecorded
    return None


def _totals(reading: Reading) -> tuple[float, float]:
    """The count and the sum over all kinds of job."""
    counts = sums = 0.0
    for count, total in reading.kinds.values():
        counts, sums = counts + count, sums + total
    return counts, sums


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
    return False


def _buckets_fell(old: Reading, new: Reading, old_count: float, count: float) -> bool:
    """Evenly loaded processes all grow, but their rarely filled buckets differ."""
    whole = old.bounds == new.bounds and old.buckets[-1:] == (old_count,) and new.buckets[-1:] == (count,)
    return whole and any(map(lt, new.buckets, old.buckets))


def measure(before: Snapshot, after: Snapshot, layout: PodLayout, workers: Sequence[str]) -> PodFigures:
    """For a window that had no interruption. Its sums are still in the metric's own unit."""
    old, new = before.reading, after.reading
    window, groups = PodFigures(round(new.at - old.at, 2)), {}
    for kind, (count, total) in sorted(new.kinds.items()):
        old_count, old_total = old.kinds.get(kind, (0, 0))
        if count > old_count:
            groups[kind] = group = Group(count - old_count, total - old_total if total > old_total else 0.0)
            window.count += group.count
            window.sum_seconds += group.sum_seconds
    if groups:
        window.groups = None if "" in groups else groups
        window.variability = variability(old, new, window.sum_seconds / window.count)
    container, earlier, later = None, before.cpu, after.cpu
    if earlier and later:
        if len(workers) == 1 and workers[0] in earlier.containers and workers[0] in later.containers:
            container = workers[0]
        _measure_cpu(window, earlier, later, container, new.at - old.at)
    window.request_cores, window.limit_cores = layout.request_cores(container), layout.limit_cores(workers)
    return window


def short(value: float) -> float:
    """Keeps recordings small and readable."""
    return value and float(f"{value:.4g}")


def decimals_for(cpu_seconds: float) -> int:
    """Enough for four digits of CPU time. Lost time matters only as a share of that, so it needs no more."""
    return 3 - floor(log10(cpu_seconds)) if 1e-6 < cpu_seconds < 1e9 else 9


def _measure_cpu(
    window: PodFigures, before: CpuSample, after: CpuSample, container: str | None, seconds: float
) -> None:
    old, new = (before.containers[container], after.containers[container]) if container else (before.pod, after.pod)
    if after.at <= before.at or (spent := spent_between(old, new)) is None:
        return
    # The metric and the counters are not read at quite the same moments, least of all through Prometheus.
    scale, (cpu, throttled, waited) = seconds / (after.at - before.at), spent
    digits = decimals_for(cpu * scale)
    window.cpu_seconds = round(cpu * scale, digits)
    if throttled is not None:
        window.throttled_seconds = round(throttled * scale, digits)
    if (steal := _steal_seconds(before, after, cpu)) is not None:
        window.steal_seconds = round(steal * scale, digits)
    # Steal alone must not pass for all the waiting, or a busy neighbour would be ruled out unseen.
    if waited is not None:
        window.wait_seconds = round((waited + (steal or 0)) * scale, digits)


def _steal_seconds(before: CpuSample, after: CpuSample, cpu_seconds: float) -> float | None:
    """The guest's scheduler cannot see steal, so the node's is shared out by CPU use."""
    if before.busy_seconds is None or after.busy_seconds is None:
        return None
    if before.steal_seconds is None or after.steal_seconds is None:
        return None
    busy, stolen = after.busy_seconds - before.busy_seconds, after.steal_seconds - before.steal_seconds
    return stolen * min(1, cpu_seconds / busy) if busy > 0 and stolen >= 0 else None
