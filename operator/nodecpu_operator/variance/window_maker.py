"""Keeps each pod's last snapshot, and makes a window from it and the next. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nodecpu_core import names
from nodecpu_core.kube.pods import Pod
from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.profile_facts import ProfileFacts
from nodecpu_core.window import Window
from nodecpu_operator.controllers.labels.facts import NodeFacts
from nodecpu_operator.sampling.sources.agents import TimedReport
from nodecpu_operator.sampling.sources.reading import Reading, SourceError, family_name
from nodecpu_operator.variance import join
from nodecpu_operator.variance.continuity import Continuity
from nodecpu_operator.variance.unit_choice import UnitChoice
from nodecpu_operator.variance.workers import Workers

_MAX_GAP_WINDOWS = 5
# Prometheus may scrape less often than the window passes, and forgets a series after this long.
_MAX_GAP_SECONDS = 300
_WINDOWS_FOR_A_FIRST_MESSAGE = 10


@dataclass(frozen=True, slots=True)
class Observation:
    """All that was learnt of one pod in one window."""

    pod: Pod
    reading: Reading | None
    agent: TimedReport | None
    node: NodeFacts | None
    profile: ProfileFacts | None


@dataclass(slots=True)
class _Followed:
    snapshot: join.Snapshot
    continuity: Continuity = field(default_factory=Continuity)


class WindowMaker:
    def __init__(self, workload: str, spec: MonitorSpec) -> None:
        self._workload = workload
        self._metric = spec.metric
        self._max_gap_seconds = max(_MAX_GAP_SECONDS, _MAX_GAP_WINDOWS * spec.window_seconds)
        self._followed: dict[str, _Followed] = {}
        self._units = UnitChoice(spec.metric)
        self._windows_without_messages = 0
        self.workers = Workers(spec)

    def advance(self, observations: Sequence[Observation], now: float) -> list[Window]:
        """The windows that end now and may be judged."""
        earlier, self._followed = self._followed, {}
        steps = []
        for seen in observations:
            uid = seen.pod.metadata.uid
            followed = earlier.get(uid)
            if seen.reading and not (followed and followed.snapshot.reading.at == seen.reading.at):
                after = join.snapshot(seen.pod, seen.reading, seen.agent)
                if followed:
                    steps.append((seen, followed.snapshot, after))
                followed = _Followed(after, followed.continuity) if followed else _Followed(after)
            if followed:
                self._followed[uid] = followed
        self.workers.observe(use for _, old, new in steps for use in join.container_cpu_seconds(old, new))
        windows = [window for step in steps if (window := self._window(*step, now))]
        readings = self._readings()
        self._units.observe(readings, windows)
        silent = bool(readings) and not any(count for each in readings for count, _ in each.kinds.values())
        self._windows_without_messages = self._windows_without_messages + 1 if silent else 0
        return [self._units.in_seconds(window) for window in windows]

    def problem_of(self, pod: Pod) -> SourceError | None:
        """What keeps this pod from being judged, although its metric can be read."""
        followed = self._followed.get(pod.metadata.uid)
        return followed.continuity.problem if followed else None

    def metric_problems(self) -> Iterator[SourceError]:
        """What is amiss with the metric on all the pods together."""
        name = family_name(self._metric)
        if self._windows_without_messages >= _WINDOWS_FOR_A_FIRST_MESSAGE:
            fix = "send the pods work, or set metric.name to the metric that times it"
            yield SourceError("NoMessages", f"No pod has yet recorded a message in {name}; {fix}")
        absent = [set(each.absent_labels) for each in self._readings() if each.series]
        if absent and (labels := sorted(set.intersection(*absent))):
            problem = f"No series of {name} has the label {' or '.join(labels)}, so it tells no kinds of job apart"
            yield SourceError("LabelNotFound", f"{problem}; correct metric.groupBy")
        if unit := self._units.problem:
            yield unit

    def _readings(self) -> list[Reading]:
        return [each.snapshot.reading for each in self._followed.values()]

    def _window(self, seen: Observation, before: join.Snapshot, after: join.Snapshot, now: float) -> Window | None:
        pod, workers = seen.pod, self.workers.of(seen.pod)
        serving = pod.find_port(self._metric.port)[1]
        watched = [*workers, serving] if serving and pod.container(serving) else workers
        interruption = join.interruption(before, after, pod, watched, self._max_gap_seconds)
        continuity = self._followed[pod.metadata.uid].continuity
        if not continuity.admit(interruption, any_container_restarted=before.container_ids != after.container_ids):
            return None
        return Window(
            workload=self._workload,
            pod=pod.name,
            revision=pod.revision,
            node=pod.spec.node_name,
            time=now,
            age_seconds=round(pod.age_seconds(workers, now)),
            **join.measure(before, after, pod, workers),
            **_node_fields(seen),
        )


def _node_fields(seen: Observation) -> Mapping[str, Any]:
    fields: dict[str, Any] = {}
    if seen.agent and (speed := seen.agent.report.speed):
        fields |= {"speed": speed.typical, "peak_speed": speed.peak, "benchmark": speed.benchmark}
    if seen.agent and (counters := seen.agent.report.pods.get(seen.pod.cgroup_id)):
        fields["exclusive_cpus"] = counters.exclusive_cpus
    if seen.node and (profile := seen.profile):
        model = " ".join(filter(None, [profile.model, profile.microarchitecture and f"({profile.microarchitecture})"]))
        fields |= {
            "node_cpus": profile.logical_cpus,
            "cpu_model": model or None,
            "cpu_class": seen.node.labels.get(names.CPU_CLASS),
            "machine_type": seen.node.labels.get(names.MACHINE_TYPE),
        }
    return fields
