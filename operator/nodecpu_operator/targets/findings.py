"""A monitor's findings as its pods and its status show them. No I/O."""

from collections.abc import Mapping

from nodecpu_core.analysis.wording import UNDATED, Finding
from nodecpu_core.verdict import NODE_CAUSES
from nodecpu_operator.runtime.pods.pod import PodFlag

_LARGE_POINTS = 15
_LEAST_SHARE = 0.25


def to_store(stored: Finding | None, current: Finding) -> Finding:
    """The finding that the pod and the status should show. It changes only if a reader would be misled."""
    if stored is None or stored.label != current.label:
        return current
    least = max(_LARGE_POINTS / 100, _LEAST_SHARE * max(stored.slowdown, current.slowdown))
    undated = current.measured_at is not None and stored.dated_evidence.endswith(UNDATED)
    return current if undated or abs(current.slowdown - stored.slowdown) >= least else stored


def all_to_store(stored: Mapping[str, Finding], current: Mapping[str, Finding]) -> dict[str, Finding]:
    return {pod: to_store(stored.get(pod), finding) for pod, finding in current.items()}


def as_flag(finding: Finding | None, monitor: str) -> PodFlag | None:
    return PodFlag(finding.cause, finding.dated_evidence, monitor) if finding and finding.cause in NODE_CAUSES else None


def from_before(flag: PodFlag | None, in_status: Finding | None, monitor: str) -> Finding | None:
    """What the monitor had found before the operator, or the monitor, started anew."""
    if not (flag and flag.monitor == monitor and flag.cause in NODE_CAUSES):
        return in_status
    reason = in_status.reason if in_status and in_status.cause == flag.cause else None
    return Finding.stored(flag.cause, reason, flag.evidence or "")
