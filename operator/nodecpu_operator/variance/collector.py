"""Gathers one window of a monitor's pods: their metric, joined with their nodes' counters."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nodecpu_core.kube.pods import Pod
from nodecpu_core.model import Condition
from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.profile_facts import ProfileFacts
from nodecpu_core.units import TimeUnit
from nodecpu_core.window import Window
from nodecpu_operator.controllers.labels.facts import NodeFacts
from nodecpu_operator.sampling.sources.agents import Agents, TimedReport
from nodecpu_operator.sampling.sources.fetch import MAX_SECONDS, Fetcher
from nodecpu_operator.sampling.sources.prometheus import Prometheus
from nodecpu_operator.sampling.sources.reading import Reading, SourceError, given_unit
from nodecpu_operator.sampling.sources.scrape import scrape
from nodecpu_operator.store import Store
from nodecpu_operator.variance.problems import Problems, with_problems
from nodecpu_operator.variance.share import Share
from nodecpu_operator.variance.window_maker import Observation, WindowMaker

_TIMEOUT_SHARE = 0.7
_STARTING_SECONDS = 120
_METADATA_EVERY_WINDOWS = 20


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
        self._spec = spec
        self._timeout = min(MAX_SECONDS, _TIMEOUT_SHARE * spec.window_seconds)
        self._maker = WindowMaker(f"{namespace}/{name}", spec)
        self._queries = 0
        self._unit_in_prometheus: TimeUnit | None = None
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

        observations = [self._observation(pod, readings.get(pod.name), reports[pod.spec.node_name]) for pod in pods]
        windows = self._maker.advance(observations, now)
        readings |= {
            seen.pod.name: why for seen in observations if seen.reading and (why := self._maker.problem_of(seen.pod))
        }
        measured = sum(isinstance(reading, Reading) for reading in readings.values())
        self._metric_problems.update(self._metric_failures(pods, readings, measured, now), at_once=at_once)
        general = [source_error] if source_error and (at_once or self._source_failed) else []
        self._source_failed = source_error is not None
        # With fewer pods, Ready would take its reason from a problem that does not stop the comparison.
        general += self._maker.metric_problems() if measured >= 2 else []
        metrics = with_problems(self._metric_problems.condition("MetricsAvailable", "Pod", len(pods)), general)
        self._counter_problems.update(_counter_failures(by_node, reports), at_once=at_once)
        counters = self._counter_problems.condition("CpuCountersAvailable", "Node", len(by_node))
        return Collected(windows, measured, metrics, with_problems(counters, self._maker.workers.problems(pods)))

    async def _query(self, pods: Sequence[Pod]) -> tuple[Mapping[str, Reading | SourceError], SourceError | None]:
        if self._spec.source != "Prometheus" or not pods:
            return {}, None
        prometheus, wanted, metric = self._sources.prometheus, [pod.name for pod in pods], self._spec.metric
        try:
            found = await prometheus.read(
                self._share, self._timeout, self._namespace, metric, wanted, self._unit_in_prometheus
            )
        except SourceError as error:
            return {}, error
        if given_unit(metric) is None and self._queries % _METADATA_EVERY_WINDOWS == 0:
            self._unit_in_prometheus = await prometheus.stated_unit(self._share, self._timeout, metric)
        self._queries += 1
        return found, None

    def _observation(
        self, pod: Pod, reading: Reading | SourceError | None, agent: TimedReport | SourceError
    ) -> Observation:
        return Observation(
            pod,
            reading if isinstance(reading, Reading) else None,
            agent if isinstance(agent, TimedReport) else None,
            self._sources.nodes.items.get(pod.spec.node_name),
            self._sources.profiles.items.get(pod.spec.node_name),
        )

    def _metric_failures(
        self, pods: Sequence[Pod], readings: Mapping[str, Reading | SourceError], measured: int, now: float
    ) -> dict[str, SourceError]:
        """While others answer, a pod that is still starting is no fault."""

        def starting(pod: Pod) -> bool:
            unheard = self._spec.source == "Prometheus" or not pod.ready
            young = pod.age_seconds(self._maker.workers.of(pod), now) < _STARTING_SECONDS
            return measured > 0 and unheard and young and not self._maker.problem_of(pod)

        return {
            pod.name: error
            for pod in pods
            if isinstance(error := readings.get(pod.name), SourceError) and not starting(pod)
        }


def _counter_failures(
    by_node: Mapping[str, Sequence[Pod]], reports: Mapping[str, TimedReport | SourceError]
) -> dict[str, SourceError]:
    failures = {}
    for node, agent in reports.items():
        if isinstance(agent, SourceError):
            failures[node] = SourceError(agent.reason, f"{agent}; until it answers, no pod there is blamed on the CPU")
        elif not (
            found := [agent.report.pods[pod.cgroup_id] for pod in by_node[node] if pod.cgroup_id in agent.report.pods]
        ):
            effect = "throttling and waiting cannot be seen there; check the Helm value agent.cgroupRoot"
            failures[node] = SourceError("NoCgroups", f"has an agent that finds no cgroup for these pods, so {effect}")
        elif not any(each.counts_waiting for each in found):
            effect = "waiting for a CPU cannot be seen there; boot Linux 5.13 or later with cgroup v2 and psi=1"
            failures[node] = SourceError("NoPressure", f"has no usable cpu.pressure files, so {effect}")
    return failures
