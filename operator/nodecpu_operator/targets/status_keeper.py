"""Decides what a monitor's stored status should be. It changes only when a reader would be misled. No I/O."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

import msgspec

from nodecpu_core.analysis.wording import Finding
from nodecpu_core.model import Condition
from nodecpu_core.verdict import MonitorStatus, Verdict
from nodecpu_operator.runtime.conditions import stamped
from nodecpu_operator.runtime.monitor_cache import pack_status, unpack_status

FIGURES_EVERY_SECONDS = 300
# How long a verdict from before a restart may stand in for one that the detector has yet to reach.
_HOLD_WINDOWS = 40
_LEAST_POINTS = 5
_LEAST_SHARE = 0.25
_LEAST_VARIANCE_POINTS = 25


@dataclass(frozen=True, slots=True)
class WindowOutcome:
    verdict_key: Hashable
    """Changes whenever the verdict, or a class's part in it, does."""
    judged: bool
    findings_changed: bool
    conditions: list[Condition]
    pods: Collection[str]
    """Those that are followed, which past a limit are fewer than are `selected`."""
    selected: int


class ExportedFigures(msgspec.Struct, frozen=True, gc=False):
    """What the operator's metrics say of a monitor."""

    verdict: Verdict
    findings: dict[str, int]
    pods: int
    spread_percent: int | None
    conditions: dict[str, bool]

    @staticmethod
    def of(status: MonitorStatus) -> "ExportedFigures":
        conditions = {each.type: each.status == "True" for each in status.conditions}
        return ExportedFigures(status.verdict, status.findings or {}, status.pods, status.spread_percent, conditions)


def with_condition(status: MonitorStatus, new: Condition, generation: int, now: float) -> MonitorStatus:
    """Change one condition, and leave the last verdict with its date."""
    conditions = [new, *(each for each in status.conditions if each.type != new.type)]
    return status.model_copy(update={"conditions": stamped(conditions, status.conditions, generation, now)})


class StatusKeeper:
    def __init__(self, stored: MonitorStatus, generation: int, now: float) -> None:
        self._generation = generation
        self._figures_checked_at = now
        self._last_key: int | None = None
        self._resumed = any(each.observed_generation == generation for each in stored.conditions)
        dated = stored.verdict != "Collecting" and stored.measured_at
        self._hold_windows = _HOLD_WINDOWS if self._resumed and dated else 0
        self._packed_wanted = pack_status(stored)
        self._has_decided = False
        self.exported = ExportedFigures.of(stored)

    @property
    def packed_wanted(self) -> bytes | None:
        """None until the first window has ended."""
        return self._packed_wanted if self._has_decided else None

    @property
    def _wanted(self) -> MonitorStatus:
        return unpack_status(self._packed_wanted)

    def earlier_findings(self) -> dict[str, Finding]:
        listed = self._wanted.slowest_pods or [] if self._resumed else []
        return {pod.name: Finding.stored(pod.cause, pod.reason, pod.evidence or "") for pod in listed if pod.cause}

    def current(self, verdict: MonitorStatus) -> MonitorStatus:
        """What would be stored if every change were."""
        wanted = self._wanted
        if self._hold_windows:
            return wanted
        return verdict.model_copy(update={"pods": self.exported.pods, "conditions": wanted.conditions})

    def update(self, ended: WindowOutcome, assess: Callable[[], MonitorStatus], now: float) -> None:
        """`assess` costs more than judging does, so it is called only where its answer could be stored."""
        states = tuple((each.type, each.status, each.reason) for each in ended.conditions)
        key = hash((ended.verdict_key, ended.judged, ended.selected, states))
        figures_due = abs(now - self._figures_checked_at) >= FIGURES_EVERY_SECONDS
        if key == self._last_key and not (ended.findings_changed or figures_due or self._hold_windows):
            return
        old, verdict, conditions = self._wanted, assess(), ended.conditions
        # Classes take longer to compare than pods do.
        caught_up = ended.findings_changed or (ended.judged and _slower_groups(old) <= _slower_groups(verdict))
        replaced = not ended.selected or any(pod.name not in ended.pods for pod in old.slowest_pods or [])
        self._hold_windows = 0 if caught_up or replaced else max(0, self._hold_windows - 1)
        if self._hold_windows:
            verdict, earlier = old, {each.type: each for each in old.conditions if each.type == "AllPodsThrottled"}
            conditions = [earlier.get(each.type, each) for each in conditions]
        if not verdict.measured_at and any(each.type == "Ready" and each.status == "False" for each in conditions):
            verdict = verdict.model_copy(update={"summary": "Nothing is compared; the condition Ready says why."})
        conditions = stamped(conditions, old.conditions, self._generation, now)
        new = verdict.model_copy(update={"pods": ended.selected, "conditions": conditions})
        stored = ended.findings_changed or _is_news(old, new) or (figures_due and _figures_moved(old, new, ended.pods))
        if stored:
            self._packed_wanted = pack_status(new)
        if stored or figures_due:
            self._figures_checked_at = now
        self._last_key, self.exported, self._has_decided = key, ExportedFigures.of(new), True

    def report(self, fault: Condition, now: float) -> None:
        new = with_condition(self._wanted, fault, self._generation, now)
        self._packed_wanted, self._last_key, self.exported, self._has_decided = (
            pack_status(new),
            None,
            ExportedFigures.of(new),
            True,
        )


def _slower_groups(status: MonitorStatus) -> set[str]:
    return {group.name for group in (status.cpu_classes or []) + (status.machine_types or []) if group.slower}


def _is_news(old: MonitorStatus, new: MonitorStatus) -> bool:
    """Whether the verdict, the findings or a condition's state changed."""

    def gist(status: MonitorStatus) -> object:
        states = [(each.type, each.status, each.reason, each.observed_generation) for each in status.conditions]
        pods = status.pods if status.verdict == "Collecting" else None
        return status.verdict, status.findings or {}, _slower_groups(status), status.preferred_cpu_class, states, pods

    return gist(old) != gist(new)


def _figures_moved(old: MonitorStatus, new: MonitorStatus, pods: Collection[str]) -> bool:
    """Whether a reader of `old` would now be misled. `pods` are those that still run."""

    def moved(before: float | None, after: float | None, least: float) -> bool:
        if before is None or after is None:
            return before != after
        return abs(after - before) >= max(least, _LEAST_SHARE * max(before, after))

    means = {pod.name: pod.mean_seconds for pod in new.slowest_pods or []}
    listed = old.slowest_pods or []
    # Among even pods there is so little variance that its explained share is noise.
    uneven = new.verdict != "Even"
    noise = max(_LEAST_POINTS, new.detectable_percent or 0)
    return (
        old.pods != new.pods
        or [each.message for each in old.conditions] != [each.message for each in new.conditions]
        or moved(old.spread_percent, new.spread_percent, noise)
        or moved(old.detectable_percent, new.detectable_percent, _LEAST_POINTS)
        or (uneven and moved(old.node_cpu_share_percent, new.node_cpu_share_percent, _LEAST_VARIANCE_POINTS))
        or any(
            pod.name not in pods or moved(pod.mean_seconds, means.get(pod.name, pod.mean_seconds), 0) for pod in listed
        )
    )
