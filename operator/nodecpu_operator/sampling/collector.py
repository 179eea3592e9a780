"""Gathers one target's part of each round: its pods' metric, joined with their nodes' counters."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from nodecpu_core import names
from nodecpu_core.model import Condition
from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.profile_facts import ProfileFacts
from nodecpu_core.report import stalled_total
from nodecpu_core.units import TimeUnit
from nodecpu_core.window import Window
from nodecpu_operator.runtime.budget import Budget
from nodecpu_operator.runtime.node_facts import NodeFacts
from nodecpu_operator.runtime.object_cache import ObjectCache
from nodecpu_operator.runtime.pods.cache import PodCache
from nodecpu_operator.runtime.pods.pod import CachedPod, PodState
from nodecpu_operator.sampling.lanes import Cost, Lane
from nodecpu_operator.sampling.problems import Problems, counter_problem, with_problems
from nodecpu_operator.sampling.rounds import NodeVisit, Rounds, request_seconds
from nodecpu_operator.sampling.sources.agents import NodeSample, ProbeScores
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.sampling.sources.prometheus import Prometheus
from nodecpu_operator.sampling.sources.reading import Reading, SourceError, given_unit
from nodecpu_operator.sampling.sources.scrape import Scraper
from nodecpu_operator.sampling.window_maker import WindowMaker

_STARTING_SECONDS = 120
_METADATA_EVERY_WINDOWS = 20
# What it takes to make a window of a reading. Timing that would add a twentieth to it.
_POD_CPU_SECONDS, _KIND_CPU_SECONDS = 50e-6, 3e-6
_LIMIT_REASONS = ("TooLarge", "TooManyKinds")


@dataclass(frozen=True)
class Sources:
    rounds: Rounds
    fetcher: Fetcher
    prometheus: Prometheus
    pods: PodCache
    nodes: ObjectCache[NodeFacts]
    profiles: ObjectCache[ProfileFacts]


@dataclass(frozen=True)
class Collected:
    windows: list[Window]
    measured: int
    metrics: Condition
    counters: Condition
    over_a_limit: list[str]
    """The pods whose pages were refused for their size."""


@dataclass(slots=True)
class _Gathering:
    pods: Sequence[CachedPod]
    now: float
    unread: int
    done: asyncio.Future[None]
    measured: int = 0
    failures: dict[str, SourceError] = field(default_factory=dict)
    starting: set[str] = field(default_factory=set)
    """Among the failures."""
    source_error: SourceError | None = None
    fault: Exception | None = None
    counter_failures: dict[str, SourceError | None] = field(default_factory=dict)
    speeds: dict[str, ProbeScores] = field(default_factory=dict)
    awaiting_query: list[tuple[CachedPod, NodeSample | SourceError]] = field(default_factory=list)


class Collector:
    """In each window: `gather`, and then `finish`."""

    def __init__(self, sources: Sources, lane: Lane, kind_bytes: Budget, key: str, spec: MonitorSpec) -> None:
        self.window_seconds = round(spec.window_seconds)
        self.lane = lane
        self._sources = sources
        self._namespace = key.partition("/")[0]
        self._spec = spec
        self._seconds = request_seconds(self.window_seconds)
        self._scraper = Scraper(sources.fetcher, lane.cpu, self._namespace, spec.metric, self._seconds)
        self._maker = WindowMaker(key, spec, kind_bytes)
        self._gathering: _Gathering
        self._queries = 0
        self._unit_in_prometheus: TimeUnit | None = None
        self._metric_problems = Problems("MetricsAvailable", "Pod")
        self._counter_problems = Problems("CpuCountersAvailable", "Node")
        self._source_failed = True  # So that the first window's failure shows at once.

    def forget(self, pods: Collection[str] | None = None) -> None:
        """Pods that have gone, or by default all."""
        self._maker.forget(pods)

    @property
    def cost(self) -> Cost:
        """Of finishing and judging this round."""
        return Cost.of_judging(len(self._gathering.pods), self._maker.kinds_in_round)

    async def gather(self, tick: int, pods: Sequence[CachedPod], now: float) -> None:
        self._gathering = gathering = _Gathering(pods, now, len(pods), asyncio.get_running_loop().create_future())
        if pods:
            self._sources.rounds.join(tick, self, pods)
            await gathering.done
        if gathering.fault:
            self._maker.finish(now)
            raise gathering.fault
        if gathering.awaiting_query:
            async with self.lane.queries:
                await self._query(gathering)

    async def read(self, pod: CachedPod, visit: NodeVisit) -> None:
        gathering = self._gathering
        if gathering.done.cancelled():
            return
        try:
            if self.lane.cpu.overdrawn:
                await self.lane.cpu.pace()
            visit.start_pull(self.lane)
            # The pod was selected a while ago. If it has gone, its address may be another namespace's by now.
            current = self._sources.pods.namespace(self._namespace).by_name.get(pod.name)
            if current and current.running and current.is_same_pod(pod):
                await self._read(gathering, current, visit)
        except Exception as error:
            gathering.fault = error
        gathering.unread -= 1
        if not (gathering.unread or gathering.done.cancelled()):
            gathering.done.set_result(None)

    async def _read(self, gathering: _Gathering, pod: CachedPod, visit: NodeVisit) -> None:
        if self._spec.source == "Prometheus":
            gathering.awaiting_query.append((pod, await visit.sample(self.window_seconds)))
            return
        state, explain = pod.state(), self._metric_problems.would_show(pod.name)
        reading = await self._scraper.scrape(state.ip, pod.template.layout, explain=explain)
        node = await visit.sample(self.window_seconds)
        if not gathering.done.cancelled():
            self._take(gathering, pod, state, reading, node)

    async def _query(self, gathering: _Gathering) -> None:
        prometheus, cpu, metric = self._sources.prometheus, self.lane.cpu, self._spec.metric
        wanted = [pod.name for pod in gathering.pods]
        readings: Mapping[str, Reading | SourceError] = {}
        try:
            unit = self._unit_in_prometheus
            readings = await prometheus.read(cpu, self._seconds, self._namespace, metric, wanted, unit)
        except SourceError as error:
            gathering.source_error = SourceError(error.reason, str(error))
        while gathering.awaiting_query:
            pod, node = gathering.awaiting_query.pop()
            await cpu.pace()
            self._take(gathering, pod, pod.state(), readings.get(pod.name), node)
        if not gathering.source_error:
            if given_unit(metric) is None and self._queries % _METADATA_EVERY_WINDOWS == 0:
                self._unit_in_prometheus = await prometheus.stated_unit(cpu, self._seconds, metric)
            self._queries += 1

    def _take(
        self,
        gathering: _Gathering,
        pod: CachedPod,
        state: PodState,
        reading: Reading | SourceError | None,
        node: NodeSample | SourceError,
    ) -> None:
        sample = node if isinstance(node, NodeSample) else None
        totals = sample.pods.get(state.cgroup_id) if sample else None
        # One pod that has counters clears its node.
        if gathering.counter_failures.get(pod.node, True):
            sound = totals and stalled_total(totals) is not None
            gathering.counter_failures[pod.node] = None if sound else counter_problem(node, found=totals is not None)
        if isinstance(reading, SourceError):
            gathering.failures[pod.name] = reading
            unheard = self._spec.source == "Prometheus" or not state.ready
            workers = self._maker.workers.of(pod.template.layout, state)
            if unheard and state.age_seconds(workers, gathering.now) < _STARTING_SECONDS:
                gathering.starting.add(pod.name)
        elif reading:
            self.lane.cpu.charge(_POD_CPU_SECONDS + _KIND_CPU_SECONDS * len(reading.kinds))
            if problem := self._maker.take(pod, state, reading, sample, gathering.now):
                gathering.failures[pod.name] = problem
            else:
                gathering.measured += 1
            if sample and sample.speed:
                gathering.speeds[pod.node] = sample.speed

    def _describe_node(self, window: Window, speed: ProbeScores | None) -> None:
        if speed:
            window.speed, window.peak_speed, window.benchmark = speed.typical, speed.peak, speed.benchmark
        node, profile = self._sources.nodes.items.get(window.node), self._sources.profiles.items.get(window.node)
        if node and profile:
            window.node_cpus, window.cpu_model = (
                profile.logical_cpus,
                _cpu_model(profile.model, profile.microarchitecture),
            )
            window.cpu_class, window.machine_type = (
                node.labels.get(names.CPU_CLASS),
                node.labels.get(names.MACHINE_TYPE),
            )

    def finish(self) -> Collected:
        gathering, windows = self._gathering, self._maker.finish(self._gathering.now)
        del self._gathering
        for window in windows:
            self._describe_node(window, gathering.speeds.get(window.node))
        pods, measured = gathering.pods, gathering.measured
        # While others answer, a pod that is still starting is no fault.
        failures = {n: e for n, e in gathering.failures.items() if not (measured and n in gathering.starting)}
        general = [gathering.source_error] if gathering.source_error and self._source_failed else []
        self._source_failed = gathering.source_error is not None
        # With fewer pods, Ready would take its reason from a problem that does not stop the comparison.
        general += self._maker.metric_problems() if measured >= 2 else []
        metrics = with_problems(self._metric_problems.condition(failures, len(pods)), general)
        by_node = gathering.counter_failures
        blind = {node: error for node, error in by_node.items() if error}
        counters = self._counter_problems.condition(blind, len(by_node))
        too_large = [name for name, error in gathering.failures.items() if error.reason in _LIMIT_REASONS]
        return Collected(
            windows, measured, metrics, with_problems(counters, self._maker.workers.problems(pods)), too_large
        )


@lru_cache(maxsize=256)
def _cpu_model(model: str | None, microarchitecture: str | None) -> str | None:
    return " ".join(filter(None, [model, microarchitecture and f"({microarchitecture})"])) or None
