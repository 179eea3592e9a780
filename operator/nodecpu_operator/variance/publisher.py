"""Writes a monitor's status when it has something new to say."""

import time
from collections.abc import Collection

from nodecpu_core.analysis.wording import Finding
from nodecpu_core.kube.client import KubeClient
from nodecpu_core.kube.objects import monitors_in
from nodecpu_core.model import Condition
from nodecpu_core.verdict import MonitorStatus
from nodecpu_operator.conditions import stamped
from nodecpu_operator.variance import status
from nodecpu_operator.variance.facts import MonitorFacts

# How long a verdict from before a restart may stand in for one that the detector has yet to reach.
_HOLD_WINDOWS = 40


class Publisher:
    def __init__(self, kube: KubeClient, monitor: MonitorFacts) -> None:
        self._kube = kube
        self._monitor = monitor
        self._path = f"{monitors_in(monitor.namespace)}/{monitor.name}"
        self._written = MonitorStatus.model_validate_json(monitor.status_json)
        self._written_at = time.monotonic()
        self._findings_changed = False
        self._resumed = any(each.observed_generation == monitor.generation for each in self._written.conditions)
        dated = self._written.verdict != "Collecting" and self._written.measured_at
        self._hold_windows = _HOLD_WINDOWS if self._resumed and dated else 0
        self.current = self._written

    def earlier_findings(self) -> dict[str, Finding]:
        listed = self._written.slowest_pods or [] if self._resumed else []
        return {pod.name: Finding.stored(pod.cause, pod.reason, pod.evidence or "") for pod in listed if pod.cause}

    def findings_changed(self) -> None:
        self._findings_changed = True
        self._hold_windows = 0

    async def publish(
        self, verdict: MonitorStatus, conditions: list[Condition], pods: Collection[str], *, judged: bool
    ) -> None:
        old = self._written
        # Classes take longer to compare than pods do.
        caught_up = judged and status.slower_groups(old) <= status.slower_groups(verdict)
        replaced = not pods or any(pod.name not in pods for pod in old.slowest_pods or [])
        self._hold_windows = 0 if caught_up or replaced else max(0, self._hold_windows - 1)
        if self._hold_windows:
            verdict, earlier = old, {each.type: each for each in old.conditions if each.type == "AllPodsThrottled"}
            conditions = [earlier.get(each.type, each) for each in conditions]
        conditions = stamped(conditions, old.conditions, self._monitor.generation, time.time())
        self.current = new = verdict.model_copy(update={"pods": len(pods), "conditions": conditions})
        figures_due = time.monotonic() - self._written_at >= status.FIGURES_EVERY_SECONDS
        if new != old and (
            self._findings_changed or status.is_news(old, new) or (figures_due and status.figures_moved(old, new, pods))
        ):
            await self._write(new)
        self._findings_changed = False

    async def report(self, trouble: Condition) -> None:
        """Change one condition, and leave the last verdict with its date."""
        old = self._written
        conditions = [trouble, *(each for each in old.conditions if each.type != trouble.type)]
        conditions = stamped(conditions, old.conditions, self._monitor.generation, time.time())
        self.current = old.model_copy(update={"conditions": conditions})
        if self.current != old:
            await self._write(self.current)

    async def _write(self, new: MonitorStatus) -> None:
        await self._kube.replace_status(self._path, self._monitor.uid, new.wire())
        self._written, self._written_at = new, time.monotonic()
