"""A monitor's conditions, and when its status is worth a write. No I/O."""

from collections.abc import Collection

from nodecpu_core.analysis.wording import UNDATED, Finding
from nodecpu_core.model import Condition
from nodecpu_core.verdict import MonitorStatus
from nodecpu_operator.conditions import condition

FIGURES_EVERY_SECONDS = 300
_LEAST_POINTS = 5
_LARGE_POINTS = 15
_LEAST_SHARE = 0.25
_LEAST_VARIANCE_POINTS = 25


def ready(pods: int, measured: int, metrics: Condition, refusal: str | None) -> Condition:
    """Ready means that there are pods to compare, and that findings can be published."""
    if not pods:
        return condition("Ready", False, "NoPods", "The selector matches no running pod in this namespace.")
    if measured < min(pods, 2) and metrics.status == "False":
        return condition("Ready", False, metrics.reason, metrics.message)
    if pods == 1:
        return condition("Ready", False, "OnePod", "One pod has no peer to be compared with; run two or more.")
    if refusal:
        return condition("Ready", False, "FlagRefused", f"Cannot flag or clear pod {refusal}")
    return condition("Ready", True, "Comparing")


def on_schedule(recently_missed: bool) -> Condition:
    if not recently_missed:
        return condition("OnSchedule", True, "WindowsMet")
    fix = "Lengthen the window, use source: Prometheus, or give the operator more CPU."
    return condition("OnSchedule", False, "FallingBehind", f"Reading the pods takes longer than a window. {fix}")


def all_throttled(holds: bool) -> Condition:
    if holds:
        return condition("AllPodsThrottled", True, "CpuLimit", "Every pod is held back by its CPU limit; raise it.")
    return condition("AllPodsThrottled", False, "NotAllThrottled")


def window_failed(error: Exception) -> Condition:
    fix = "This is a fault in nodecpu: report it, with the traceback from the operator's log."
    return condition("Ready", False, "WindowFailed", f"A window could not be judged ({type(error).__name__}). {fix}")


def to_store(stored: Finding | None, current: Finding) -> Finding:
    """The finding that the pod and the status should show. It changes only if a reader would be misled."""
    if stored is None or stored.label != current.label:
        return current
    least = max(_LARGE_POINTS / 100, _LEAST_SHARE * max(stored.slowdown, current.slowdown))
    undated = current.measured_at is not None and stored.dated_evidence.endswith(UNDATED)
    return current if undated or abs(current.slowdown - stored.slowdown) >= least else stored


def slower_groups(status: MonitorStatus) -> set[str]:
    return {group.name for group in (status.cpu_classes or []) + (status.machine_types or []) if group.slower}


def is_news(old: MonitorStatus, new: MonitorStatus) -> bool:
    """Whether the verdict, the findings or a condition's state changed."""

    def gist(status: MonitorStatus) -> object:
        states = [(each.type, each.status, each.reason, each.observed_generation) for each in status.conditions]
        pods = status.pods if status.verdict == "Collecting" else None
        return status.verdict, status.findings or {}, slower_groups(status), status.preferred_cpu_class, states, pods

    return gist(old) != gist(new)


def figures_moved(old: MonitorStatus, new: MonitorStatus, pods: Collection[str]) -> bool:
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
