"""The status's summary and advice."""

from collections.abc import Mapping, Sequence
from math import ceil

from nodecpu_core.verdict import Cause, GroupSummary
from nodecpu_operator.variance.detector.estimate import SHORTEST_SPAN
from nodecpu_operator.variance.detector.evidence import counted, millicores
from nodecpu_operator.variance.detector.track import MIN_SAMPLES, WARM_UP_WINDOWS, Track

_REASONS: dict[Cause, str] = {
    "SlowerCpu": "on a slower CPU",
    "NodeContention": "competing for the node's CPUs",
    "Throttled": "held back by the CPU limit",
    "Unexplained": "with no sign of a CPU cause",
}
_MAX_NAMED = 3
_HEADROOM = 1.2


def collecting(tracks: Sequence[Track]) -> str:
    """Why there is no verdict yet."""
    if len(tracks) == 1:
        return "Only one pod reports, so there is nothing to compare it with."
    if len({track.last.revision for track in tracks}) == len(tracks) > 1:
        return "No two pods are of the same revision, so there is nothing to compare."
    warm = [track for track in tracks if track.last.age_seconds > WARM_UP_WINDOWS * track.last.seconds]
    if warm and not any(track.mean_seconds for track in warm):
        return "No pod has finished a message yet."
    return (
        f"Collecting: two pods each need {MIN_SAMPLES} windows with messages, "
        f"after the first {WARM_UP_WINDOWS} of their life."
    )


def summary(
    slow: Mapping[Cause, Sequence[str]],
    slower: Sequence[GroupSummary],
    spread: int | None,
    detectable: int | None,
    all_throttled: bool,
) -> str:
    if slow:
        total = sum(len(pods) for pods in slow.values())
        reasons = [f"{len(slow[cause]):,} {reason}" for cause, reason in _REASONS.items() if cause in slow]
        why = _REASONS[next(iter(slow))] if len(slow) == 1 else ", ".join(reasons)
        text = f"{counted(total, 'pod')} {'is' if total == 1 else 'are'} slow: {why}."
    elif slower:
        text = f"Pods on {slower[-1].name} take {slower[-1].slowdown_percent}% longer than on the fastest hardware."
    else:
        text = (
            f"No pod is found slow. The replicas lie within {spread}%, and a gap under {detectable}% could go unseen."
        )
    return text + (" Every pod is held back by its CPU limit." if all_throttled else "")


def advice(
    slow: Mapping[Cause, Sequence[str]],
    tracks: Mapping[str, Track],
    preferred_label: str | None,
    all_throttled: bool,
) -> str | None:
    def tracks_of(cause: Cause) -> list[Track]:
        return [tracks[pod] for pod in slow.get(cause, ()) if pod in tracks]

    def nodes(cause: Cause) -> str:
        found = sorted({track.last.node for track in tracks_of(cause)})
        more = f" and {counted(len(found) - _MAX_NAMED, 'more node')}" if len(found) > _MAX_NAMED else ""
        return ", ".join(found[:_MAX_NAMED]) + more or "the flagged pods' nodes"

    steps = []
    if preferred_label:
        steps.append(f"Prefer nodes with {preferred_label}, through node affinity.")
    elif "SlowerCpu" in slow:
        steps.append(f"Move the pods off {nodes('SlowerCpu')}, or check the clock and power settings there.")
    if "NodeContention" in slow:
        steps.append(f"Raise the pods' CPU request, or move busy neighbours off {nodes('NodeContention')}.")
    if all_throttled or "Throttled" in slow:
        steps.append(_raise_limit(list(tracks.values()) if all_throttled else tracks_of("Throttled")))
    if "Unexplained" in slow:
        steps.append(
            "Look at what the unexplained pods are given and wait for: heavier messages (metric.groupBy compares like "
            "with like), I/O, locks or garbage collection."
        )
    return " ".join(steps) or None


def _raise_limit(tracks: Sequence[Track]) -> str:
    limited = [(track.held_back(SHORTEST_SPAN)[0], limit) for track in tracks if (limit := track.limit_cores)]
    if not limited:
        return "Raise the CPU limit, or remove it."
    share, limit = max(limited)
    wanted = ceil(10 * _HEADROOM * limit / (1 - min(share, 0.9))) / 10
    return f"Raise the CPU limit from {millicores(limit)} to about {millicores(wanted)}, or remove it."
