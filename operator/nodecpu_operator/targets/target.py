"""One monitor at work. In each window it selects its pods, joins a round, and judges what the round brought."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from msgspec.structs import replace

from nodecpu_core.analysis.detector import Detector
from nodecpu_core.analysis.status import Assessment
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.analysis.wording import Finding
from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.verdict import Cause
from nodecpu_core.window import Window
from nodecpu_operator.runtime import metrics
from nodecpu_operator.runtime.monitor_cache import MonitorFacts
from nodecpu_operator.runtime.pods.pod import PodFlag
from nodecpu_operator.runtime.repeat_log import RepeatLog
from nodecpu_operator.sampling.collector import Collected, Collector, Sources
from nodecpu_operator.sampling.lanes import Lane
from nodecpu_operator.sampling.memory import LEAST_PODS_COUNTED, SamplingMemory
from nodecpu_operator.sampling.problems import with_problems
from nodecpu_operator.sampling.rounds import lead_seconds
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.targets import conditions, findings
from nodecpu_operator.targets.recording import Recording
from nodecpu_operator.targets.roster import Roster
from nodecpu_operator.targets.selection import Selection
from nodecpu_operator.targets.status_keeper import StatusKeeper, WindowOutcome

_failures_log = RepeatLog(logging.getLogger(__name__))
_BEHIND_FOR_WINDOWS = 5
# What a window costs outside the pieces of work that are timed.
_WINDOW_CPU_SECONDS, _SELECTED_POD_CPU_SECONDS = 1e-4, 2e-6
_shared_thresholds = lru_cache(maxsize=16)(Thresholds)


@lru_cache(maxsize=256)
def _shared_spec(json_without_selector: str) -> MonitorSpec:
    """Many monitors differ only in their selectors."""
    return MonitorSpec.model_validate(json.loads(json_without_selector) | {"selector": {}})


@dataclass(frozen=True)
class SharedByTargets:
    """What all targets share."""

    sources: Sources
    memory: SamplingMemory
    on_window: Callable[["Target"], None]


class Target:
    """Made anew whenever the monitor's spec changes. It writes nothing: the controllers read what it wants."""

    def __init__(self, monitor: MonitorFacts, spec: MonitorSpec, lane: Lane, shared: SharedByTargets) -> None:
        self.key, self.namespace, self.name = monitor.key, monitor.namespace, monitor.name
        self.lane = lane
        self._shared, memory = shared, shared.memory
        self._selection = Selection(spec.selector, lane.cpu)
        self._collector = Collector(
            shared.sources,
            lane,
            memory.kind_bytes,
            monitor.key,
            _shared_spec(spec.model_dump_json(exclude={"selector"})),
        )
        self._window_seconds = self._collector.window_seconds
        self._departed: list[str] = []
        self._windows = 0
        self._missed_at = -math.inf
        self.roster = Roster(memory.pods, monitor.namespace)
        self.detector = Detector(_shared_thresholds(spec.tolerance_percent))
        self.recording = Recording(memory.recording_bytes, monitor.namespace)
        self.status = StatusKeeper(monitor.status, monitor.generation, time.time())
        self.findings: dict[str, Finding] = {}
        """By pod, as its flag and the status should show them."""
        self.announced: dict[str, Cause] = {}
        self.flag_refusal: str | None = None
        """The API server's answer, if since the last window it has refused to flag or clear a pod."""
        self._flags_left_alone: set[str] | None = None

    def flag_for(self, pod: str, uid: str) -> PodFlag | None:
        if pod not in self.findings or pod in self._departed or self.roster.pods[pod].state().uid != uid:
            return None
        return findings.as_flag(self.findings.get(pod), self.name)

    def leaves_flag_alone(self, pod: str) -> bool:
        """Whether it has yet to see its pods, or selects this one but has no room to follow it."""
        return self._flags_left_alone is None or pod in self._flags_left_alone

    def close(self) -> None:
        """Give back its memory, once `run` has been cancelled."""
        self._collector.forget()
        self.roster.close()
        self.recording.close()

    async def run(self) -> None:
        """The first window is at once, to show whether the monitor works. The rest are at multiples of its length."""
        rounds, seconds, due = self._shared.sources.rounds, self._window_seconds, 0
        while True:
            try:
                await self._select()
                tick = max(due, rounds.next_tick)
                if self._windows > 1 and (missed := (tick + seconds // 2 - due) // seconds):
                    metrics.MISSED_WINDOWS.inc(missed)
                    self._missed_at = self._windows
                await self._sample_and_judge(tick)
            except Exception as error:
                _failures_log.report("Monitor %s failed a window", self.key, unexpected=True)
                self.status.report(conditions.window_failed(error), time.time())
                tick = max(due, rounds.next_tick)
            self._shared.on_window(self)
            due = (tick + seconds // 2) // seconds * seconds + seconds
            await asyncio.sleep(rounds.seconds_until(due - lead_seconds(seconds)))

    async def _select(self) -> None:
        async with self.lane.selecting:  # One at a time, since each may hold all of the namespace's pods meanwhile.
            namespace = self._shared.sources.pods.namespace(self.namespace)
            selected = await self._selection.pods(namespace)
        self.lane.cpu.charge(_WINDOW_CPU_SECONDS + _SELECTED_POD_CPU_SECONDS * len(selected))
        flagged = namespace.flagged_by.get(self.name, set())
        gone = self.roster.update(selected, flagged)
        self._selection.keep_at_most(len(self.roster.pods) + LEAST_PODS_COUNTED)
        self._collector.forget(gone)
        self._departed += gone
        if self._flags_left_alone is None:
            self._adopt(flagged)
        self._flags_left_alone = flagged.intersection(pod.name for pod in selected).difference(self.roster.pods)

    def _adopt(self, flagged: set[str]) -> None:
        in_status = self.status.earlier_findings()
        for name, pod in self.roster.pods.items():
            flag = pod.state().flag if name in flagged else None
            if finding := findings.from_before(flag, in_status.get(name), self.name):
                self.detector.adopt(name, finding)
                self.findings[name], self.announced[name] = finding, finding.cause

    async def _sample_and_judge(self, tick: int) -> None:
        now = round(time.time() + self._shared.sources.rounds.seconds_until(tick), 3)
        await self._collector.gather(tick, list(self.roster.pods.values()), now)
        left_out = conditions.pods_left_out(self._shared.sources.pods, self.namespace)
        judge = partial(self._judge, now, left_out, self.flag_refusal)
        self.flag_refusal = None
        await self.lane.compute(judge, self._collector.cost)
        self.recording.trim()
        self.announced = {pod: cause for pod, cause in self.announced.items() if pod in self.findings}

    def _judge(self, now: float, left_out: list[SourceError], flag_refusal: str | None) -> None:
        """Changes nothing that other targets share, so it may run on a thread."""
        collected, detector = self._collector.finish(), self.detector
        self._windows += 1
        windows = self._lines(collected, now)
        self.recording.add(windows)
        detector.observe(windows)
        before, self.findings = self.findings, findings.all_to_store(self.findings, detector.findings)
        self._departed = []
        readable = with_problems(collected.metrics, left_out)
        found = [
            conditions.ready(self.roster, collected.measured, readable, flag_refusal),
            readable,
            collected.counters,
            conditions.all_throttled(detector.all_throttled),
            conditions.on_schedule(self._windows - self._missed_at <= _BEHIND_FOR_WINDOWS),
        ]
        classes, machine_types = detector.classes, detector.machine_types
        slower = tuple(group.name for group in classes.groups + machine_types.groups if group.slower)
        outcome = WindowOutcome(
            verdict_key=(detector.verdict, classes.preferred, slower),
            judged=detector.is_judged(),
            findings_changed=before != self.findings,
            conditions=found,
            pods=self.roster.pods,
            selected=self.roster.selected,
        )
        self.status.update(outcome, lambda: Assessment(detector).status(), now)

    def _lines(self, collected: Collected, now: float) -> list[Window]:
        """All that the detector learns is in these, so that a replay agrees with it."""
        windows = [Window.departure(self.key, name, now, self._window_seconds) for name in self._departed]
        windows += collected.windows
        # A slow pod that has outgrown a limit passes for idle, which keeps its finding, and not for gone.
        for name in collected.over_a_limit if collected.windows else ():
            if name in self.findings and name not in self._departed:
                pod = self.roster.pods[name]
                empty = Window.departure(self.key, name, now, self._window_seconds)
                windows.append(replace(empty, gone=False, revision=pod.template.layout.revision, node=pod.node))
        if (tolerance := self.detector.limits.tolerance_percent) != Thresholds.tolerance_percent:
            for window in windows:
                window.tolerance_percent = tolerance
        return windows
