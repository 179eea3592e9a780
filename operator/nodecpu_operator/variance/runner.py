"""One monitor's life: each window it collects, judges, flags and reports."""

import asyncio
import contextlib
import logging
import math
import random
import time
from collections.abc import Sequence

from nodecpu_core import names
from nodecpu_core.analysis.detector import Detector
from nodecpu_core.analysis.status import Assessment
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.analysis.wording import Finding
from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_core.kube.objects import pods_in
from nodecpu_core.kube.pods import Pod
from nodecpu_core.model import Condition
from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.verdict import NODE_CAUSES, Cause, MonitorStatus
from nodecpu_core.window import Window
from nodecpu_operator.conditions import condition
from nodecpu_operator.runtime import metrics
from nodecpu_operator.runtime.repeat_log import RepeatLog
from nodecpu_operator.variance import events, status
from nodecpu_operator.variance.collector import Collector, Sources
from nodecpu_operator.variance.facts import MonitorFacts
from nodecpu_operator.variance.flags import Claim, Flags
from nodecpu_operator.variance.history import History
from nodecpu_operator.variance.publisher import Publisher
from nodecpu_operator.variance.share import MAX_PODS, Share

log = logging.getLogger(__name__)
_failures_log = RepeatLog(log)

MAX_PODS_SELECTED = 5_000
_BEHIND_FOR_WINDOWS = 5
_START_GAP_SECONDS = 0.11
_MAX_SPREAD_SECONDS = 60
_LIST_CPU_SECONDS = 0.001
_POD_CPU_SECONDS = 0.0002


class Runner:
    """Made anew whenever the monitor's spec changes."""

    def __init__(
        self, kube: KubeClient, sources: Sources, flags: Flags, share: Share, monitor: MonitorFacts, spec: MonitorSpec
    ) -> None:
        self._kube = kube
        self._flags = flags
        self._share = share
        self._monitor = monitor
        self._spec = spec
        self._collector = Collector(sources, share, monitor.namespace, monitor.name, spec)
        self._uids: dict[str, str] = {}
        self._announced: dict[str, Cause] = {}
        self._stored: dict[str, Finding] = {}
        """Each finding as it was when the API server last had to be told of it."""
        self._claimed: set[str] = set()
        self._status = MonitorStatus()
        self._windows = 0
        self._missed_at = -math.inf
        self.detector = Detector(Thresholds(spec.tolerance_percent))
        self.history = History()
        self.publisher = Publisher(kube, monitor)

    @property
    def starting(self) -> bool:
        return self._windows == 0

    async def run(self, others_starting: int) -> None:
        seconds = self._spec.window_seconds
        # Hundreds that read their pods at once would fill memory with replies. A lone new one starts at once.
        spread = min(seconds, _MAX_SPREAD_SECONDS)
        await asyncio.sleep(others_starting * _START_GAP_SECONDS % spread)
        due = time.monotonic() + seconds * random.uniform(0.5, 1.5)
        while True:
            try:
                await self._tick()
            except ApiError as error:
                _failures_log.report("Monitor %s: %s", self._monitor.key, error)
                due = time.monotonic() + spread * random.uniform(0.2, 1)
            except Exception as error:
                _failures_log.report("Monitor %s failed a window", self._monitor.key, unexpected=True)
                with contextlib.suppress(ApiError):
                    await self.publisher.report(status.window_failed(error))
            missed = max(0, math.ceil((time.monotonic() - due) / seconds))
            if missed and self._windows > 1:
                metrics.MISSED_WINDOWS.inc(missed)
                self._missed_at = self._windows
            due += missed * seconds
            await asyncio.sleep(due - time.monotonic())
            due += seconds

    async def _tick(self) -> None:
        try:
            pods = await self._list_pods()
        except _Refused as refused:
            self._observe(self._departures([], time.time()))
            self._windows += 1
            self._flags.claim(self._monitor.namespace, self._monitor.name, {})
            await self._publish(MonitorStatus(), [refused.condition], [], judged=True)
            return
        now = round(time.time(), 3)
        if self.starting:
            self._adopt(pods)
        collected = await self._collector.collect(pods, now, at_once=self.starting)
        self._windows += 1
        self._observe(self._departures(pods, now) + collected.windows)
        async with self._share.api:
            refusal = await self._flag(pods)
            await self._announce(pods, now)
        conditions = [
            status.ready(len(pods), collected.measured, collected.metrics, refusal),
            collected.metrics,
            collected.counters,
            status.all_throttled(self.detector.all_throttled),
            status.on_schedule(self._windows - self._missed_at <= _BEHIND_FOR_WINDOWS),
        ]
        await self._publish(self._status, conditions, pods, judged=self.detector.is_judged())

    async def _list_pods(self) -> list[Pod]:
        """Only the selected pods ever reach the operator, however many others there are."""
        await self._share.pace()
        selectors = {"labelSelector": self._spec.selector.query(), "fieldSelector": "status.phase=Running"}
        try:
            async with self._share.api:
                listed = await self._kube.cached(pods_in(self._monitor.namespace), Pod, **selectors)
        except ApiError as error:
            if error.status == 400:
                raise _Refused("InvalidSelector", f"Fix spec.selector: {error}") from error
            if error.status == 413:
                raise _Refused("TooManyPods", f"Narrow spec.selector: {error}.") from error
            raise
        self._share.charge(_LIST_CPU_SECONDS + _POD_CPU_SECONDS * len(listed))
        pods = [pod for pod in listed if pod.running]
        if len(pods) > MAX_PODS_SELECTED:
            raise _Refused("TooManyPods", f"It selects over {MAX_PODS_SELECTED:,} pods; narrow spec.selector.")
        if not self._share.admit(self._monitor.name, len(pods)):
            raise _Refused("TooManyPods", f"This namespace's monitors select over {MAX_PODS:,} pods; remove some.")
        return pods

    def _adopt(self, pods: Sequence[Pod]) -> None:
        """Take over what was found before this runner started."""
        earlier = self.publisher.earlier_findings()
        for pod in pods:
            meta, finding = pod.metadata, earlier.get(pod.name)
            cause = meta.labels.get(names.UNEVEN_CPU)
            if meta.annotations.get(names.FLAGGED_BY) == self._monitor.name and cause in NODE_CAUSES:
                reason = finding.reason if finding and finding.cause == cause else None
                finding = Finding.stored(cause, reason, meta.annotations.get(names.EVIDENCE, ""))
            if finding:
                self.detector.adopt(pod.name, finding)
                self._stored[pod.name], self._announced[pod.name] = finding, finding.cause
                self._uids[pod.name] = meta.uid

    def _departures(self, pods: Sequence[Pod], now: float) -> list[Window]:
        """A line for each pod that has gone, so that a replay learns of it when the detector does."""
        before, self._uids = self._uids, {pod.name: pod.metadata.uid for pod in pods}
        gone = [name for name, uid in before.items() if self._uids.get(name) != uid]
        return [Window.departure(self._monitor.key, name, now, self._spec.window_seconds) for name in gone]

    def _observe(self, windows: Sequence[Window]) -> None:
        if self._spec.tolerance_percent != Thresholds.tolerance_percent:
            for window in windows:
                window.tolerance_percent = self._spec.tolerance_percent
        self.history.add(windows)
        changes, detector = self.detector.observe(windows), self.detector
        # Between rounds the figures hardly move, and they cost as much as the verdict does.
        if changes or detector.judged_at == detector.tick or detector.verdict != self._status.verdict:
            self._status = Assessment(detector).status()
        stored = {pod: status.to_store(self._stored.get(pod), now) for pod, now in self.detector.findings.items()}
        if stored != self._stored:
            self._stored = stored
            self.publisher.findings_changed()

    async def _flag(self, pods: Sequence[Pod]) -> str | None:
        claims = {
            self._uids[pod]: Claim(finding.cause, finding.dated_evidence)
            for pod, finding in self._stored.items()
            if finding.cause in NODE_CAUSES
        }
        self._flags.claim(self._monitor.namespace, self._monitor.name, claims)
        if self._claimed - set(self._uids.values()):
            self._flags.request_sweep()  # A pod that has left may only have lost the label that selected it.
        self._claimed = set(claims)
        return await self._flags.settle(pod.metadata for pod in pods)

    async def _announce(self, pods: Sequence[Pod], now: float) -> None:
        findings = self.detector.findings
        self._announced = {pod: cause for pod, cause in self._announced.items() if pod in findings}
        for pod in pods:
            finding = findings.get(pod.name)
            if finding and finding.cause not in ("Unexplained", self._announced.get(pod.name)):
                try:
                    await events.warn(self._kube, pod.metadata, finding.cause, finding.evidence, now)
                except ApiError as error:
                    _failures_log.report("Cannot send an Event for pod %s: %s", pod.name, error)
                    return
                self._announced[pod.name] = finding.cause

    async def _publish(
        self, verdict: MonitorStatus, conditions: list[Condition], pods: Sequence[Pod], *, judged: bool
    ) -> None:
        async with self._share.api:
            await self.publisher.publish(verdict, conditions, {pod.name for pod in pods}, judged=judged)


class _Refused(Exception):
    """The monitor cannot run as it stands."""

    def __init__(self, reason: str, message: str) -> None:
        self.condition = condition("Ready", False, reason, message)
