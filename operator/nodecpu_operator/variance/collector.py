"""Gathers one window of a monitor's pods: their metric, joined with their nodes' counters."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nodecpu_core import names
from nodecpu_core.model import Condition
from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.window import Window
from nodecpu_operator.conditions import condition
from nodecpu_operator.labels.facts import NodeFacts, ProfileFacts
from nodecpu_operator.store import Store
from nodecpu_operator.variance import join
from nodecpu_operator.variance.pods import Pod
from nodecpu_operator.variance.problems import Problems
from nodecpu_operator.variance.share import Share
from nodecpu_operator.variance.sources.agents import Agents, TimedReport
from nodecpu_operator.variance.sources.fetch import MAX_SECONDS, Fetcher
from nodecpu_operator.variance.sources.prometheus import Prometheus
from nodecpu_operator.variance.sources.reading import Reading, SourceError
from nodecpu_operator.variance.sources.scrape import scrape
from nodecpu_operator.variance.workers import Workers

_TIMEOUT_SHARE = 0.7
_STARTING_SECONDS = 120
_MAX_GAP_WINDOWS = 5
# Prometheus may scrape less often than the window passes, and forgets a series after this long.
_MAX_GAP_SECONDS = 300


@dataclass(frozen=True)
class Sources:
    fetcher: Fetcher
    prometheus: Prometheus
    agents: Agents
    nodes: Store[NodeFacts]
    profiles: Store[ProfileFacts]


@dataclass(frozen=True)
class Collected:
    windows: list[Window]
    measured: int
    metrics: Condition
    counters: Condition


class Collector:
    def __init__(self, sources: Sources, share: Share, namespace: str, name: str, spec: MonitorSpec) -> None:
        self._sources = sources
        self._share = share
        self._namespace = namespace
        self._workload = f"{namespace}/{name}"
        self._spec = spec
        self._window_seconds = spec.window_seconds
        self._timeout = min(MAX_SECONDS, _TIMEOUT_SHARE * self._window_seconds)
        self._snapshots: dict[str, join.Snapshot] = {}
        self._workers = Workers(spec)
        self._metric_problems = Problems()
        self._counter_problems = Problems()
        self._source_failed = False

    async def collect(self, pods: Sequence[Pod], now: float, *, at_once: bool) -> Collected:
        """With `at_once`, a failure is reported without waiting to see whether it lasts."""
        by_node: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in pods:
            by_node[pod.spec.node_name].append(pod)
        queried, source_error = await self._query(pods)
        readings = dict(queried)
        reports: dict[str, TimedReport | SourceError] = {}

        async def ask_agent(node: str) -> None:
            ids = [pod.cgroup_id for pod in by_node[node]]
            reports[node] = await self._sources.agents.report(self._share, self._timeout, node, ids)

        async def ask_pod(pod: Pod) -> None:
            readings[pod.name] = await scrape(self._sources.fetcher, self._share, self._timeout, pod, self._spec.metric)

        # Node by node, so that a pod's metric and its counters are read close together.
        async with asyncio.TaskGroup() as requests:
            for node, residents in by_node.items():
                requests.create_task(ask_agent(node))
                for pod in residents if self._spec.source == "Pods" else ():
                    requests.create_task(ask_pod(pod))

        earlier = self._snapshots
        self._snapshots = {uid: earlier[uid] for pod in pods if (uid := pod.metadata.uid) in earlier}
        pairs = []
        for pod in pods:
            reading, agent = readings.get(pod.name), reports[pod.spec.node_name]
            before = earlier.get(pod.metadata.uid)
            if isinstance(reading, Reading) and not (before and before.reading.at == reading.at):
                timed = agent if isinstance(agent, TimedReport) else None
                self._snapshots[pod.metadata.uid] = after = join.snapshot(pod, reading, timed)
                pairs += [(pod, before, after, timed)] if before else []
        self._workers.observe(use for _, old, new, _ in pairs for use in join.container_cpu_seconds(old, new))
        windows = [self._window(*pair, now) for pair in pairs]
        measured = sum(isinstance(reading, Reading) for reading in readings.values())
        self._metric_problems.update(self._metric_failures(pods, readings, measured, now), at_once=at_once)
        self._counter_problems.update(_counter_failures(by_node, reports), at_once=at_once)
        metrics = self._metric_problems.condition("MetricsAvailable", "Pod", len(pods))
        if source_error and (at_once or self._source_failed):
            metrics = condition("MetricsAvailable", False, source_error.reason, f"{source_error}.")
        self._source_failed = source_error is not None
        counters = self._counter_problems.condition("CpuCountersAvailable", "Node", len(by_node))
        return Collected([window for window in windows if window], measured, metrics, counters)

    async def _query(self, pods: Sequence[Pod]) -> tuple[Mapping[str, Reading | SourceError], SourceError | None]:
        if self._spec.source != "Prometheus" or not pods:
            return {}, None
        wanted, metric = [pod.name for pod in pods], self._spec.metric
        try:
            return await self._sources.prometheus.read(
                self._share, self._timeout, self._namespace, metric, wanted
            ), None
        except SourceError as error:
            return {}, error

    def _metric_failures(
        self, pods: Sequence[Pod], readings: Mapping[str, Reading | SourceError], measured: int, now: float
    ) -> dict[str, SourceError]:
        """While others answer, a pod that is still starting is no fault."""

        def starting(pod: Pod) -> bool:
            unheard = self._spec.source == "Prometheus" or not pod.ready
            return measured > 0 and unheard and pod.age_seconds(self._workers.of(pod), now) < _STARTING_SECONDS

        return {
            pod.name: error
            for pod in pods
            if isinstance(error := readings.get(pod.name), SourceError) and not starting(pod)
        }

    def _window(
        self, pod: Pod, before: join.Snapshot, after: join.Snapshot, timed: TimedReport | None, now: float
    ) -> Window | None:
        workers = self._workers.of(pod)
        fields = join.measure(before, after, pod, workers)
        if fields is None or fields["seconds"] > max(_MAX_GAP_SECONDS, _MAX_GAP_WINDOWS * self._window_seconds):
            return None
        if timed and (speed := timed.report.speed):
            fields |= {"speed": speed.typical, "peak_speed": speed.peak, "benchmark": speed.benchmark}
        if timed and (counters := timed.report.pods.get(pod.cgroup_id)):
            fields["exclusive_cpus"] = counters.exclusive_cpus
        node = self._sources.nodes.items.get(pod.spec.node_name)
        profile = self._sources.profiles.items.get(pod.spec.node_name)
        if node and profile:
            model = " ".join(
                filter(None, [profile.model, profile.microarchitecture and f"({profile.microarchitecture})"])
            )
            fields |= {
                "node_cpus": profile.logical_cpus,
                "cpu_model": model or None,
                "cpu_class": node.labels.get(names.CPU_CLASS),
                "machine_type": node.labels.get(names.MACHINE_TYPE),
            }
        return Window(
            workload=self._workload,
            pod=pod.name,
            revision=pod.revision,
            node=pod.spec.node_name,
            time=now,
            age_seconds=round(pod.age_seconds(workers, now)),
            **fields,
        )


def _counter_failures(
    by_node: Mapping[str, Sequence[Pod]], reports: Mapping[str, TimedReport | SourceError]
) -> dict[str, SourceError]:
    failures = {}
    for node, agent in reports.items():
        if isinstance(agent, SourceError):
            failures[node] = SourceError(agent.reason, f"{agent}; until it answers, no pod there is blamed on the CPU")
        elif not any(pod.cgroup_id in agent.report.pods for pod in by_node[node]):
            effect = "throttling and waiting cannot be seen there; check the Helm value agent.cgroupRoot"
            failures[node] = SourceError("NoCgroups", f"has an agent that finds no cgroup for these pods, so {effect}")
    return failures
