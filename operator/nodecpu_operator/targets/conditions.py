"""A monitor's conditions. No I/O."""

from nodecpu_core.model import Condition
from nodecpu_operator.runtime.budget import MIB
from nodecpu_operator.runtime.conditions import condition
from nodecpu_operator.runtime.pods.cache import ALL_BYTES, MAX_TEMPLATE_BYTES, PodCache
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.targets.roster import Roster


def ready(roster: Roster, measured: int, metrics: Condition, refusal: str | None) -> Condition:
    """Ready means that there are pods to compare, that all of them are, and that findings can be published."""
    if roster.limit:
        return condition("Ready", False, "TooManyPods", roster.limit)
    if not (pods := roster.selected):
        return condition("Ready", False, "NoPods", "The selector matches no running pod in this namespace.")
    if measured < min(pods, 2) and metrics.status == "False":
        return condition("Ready", False, metrics.reason, metrics.message)
    if pods == 1:
        return condition("Ready", False, "OnePod", "One pod has no peer to be compared with; run two or more.")
    if refusal:
        return condition("Ready", False, "FlagRefused", f"Cannot flag or clear pod {refusal}")
    return condition("Ready", True, "Comparing")


def pods_left_out(cache: PodCache, namespace: str) -> list[SourceError]:
    """The cache cannot tell which monitors would have selected them, so all of the namespace's say so."""
    problems = []
    if oversized := cache.namespace(namespace).oversized:
        limit = f"over {MAX_TEMPLATE_BYTES // 1024} KiB of labels, containers and ports"
        problems.append(SourceError("PodsLeftOut", f"Pod {min(oversized)} has {limit}, so no monitor can select it"))
    if cache.is_short_of_room(namespace):
        limit = f"its share of the {ALL_BYTES // MIB} MiB that the operator has for pods"
        problems.append(SourceError("PodsLeftOut", f"This namespace has used {limit}, so some are not seen"))
    return problems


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
