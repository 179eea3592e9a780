"""Turns what failed in a window into a condition."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from nodecpu_core.model import Condition
from nodecpu_operator.runtime.conditions import condition
from nodecpu_operator.sampling.sources.agents import NodeSample
from nodecpu_operator.sampling.sources.reading import SourceError


class Problems:
    """Failures by pod or node. One counts from its second window on, so that a blip writes no status."""

    def __init__(self, kind: str, noun: str) -> None:
        self._kind = kind
        self._noun = noun
        self._previous: Collection[str] | None = None

    def would_show(self, name: str) -> bool:
        """Whether a failure in this window would. In the first window all do, to say soon what is amiss."""
        return self._previous is None or name in self._previous

    def condition(self, failures: Mapping[str, SourceError], total: int) -> Condition:
        """Take one window's failures, among `total` pods or nodes."""
        lasting = {name: error for name, error in failures.items() if self.would_show(name)}
        self._previous = set(failures) or ()
        if not lasting:
            return condition(self._kind, True, "Available")
        counts = Counter(error.reason for error in lasting.values())
        reasons = sorted(counts, key=lambda reason: (-counts[reason], reason))
        sentences = []
        for reason in reasons[:3]:
            name = min(name for name, error in lasting.items() if error.reason == reason)
            others = f" (and {counts[reason] - 1} more of {total})" if counts[reason] > 1 else ""
            sentences.append(f"{self._noun} {name}{others} {lasting[name]}.")
        return condition(self._kind, False, reasons[0], " ".join(sentences))


def counter_problem(node: NodeSample | SourceError, *, found: bool) -> SourceError:
    """Why waiting cannot be seen for a pod. `found` is whether its agent has any counters for it."""
    if isinstance(node, SourceError):
        return SourceError(node.reason, f"{node}; until it answers, no pod there is blamed on the CPU")
    if not found:
        effect = "throttling and waiting cannot be seen there; check the Helm value agent.cgroupRoot"
        return SourceError("NoCgroups", f"has an agent that finds no cgroup for these pods, so {effect}")
    effect = "waiting for a CPU cannot be seen there; boot Linux 5.13 or later with cgroup v2 and psi=1"
    return SourceError("NoPressure", f"has no usable cpu.pressure files, so {effect}")


def with_problems(found: Condition, problems: Sequence[SourceError]) -> Condition:
    """Add problems that belong to no one pod or node. Their messages are whole sentences, but for the full stop."""
    if not problems:
        return found
    reason = found.reason if found.status == "False" else problems[0].reason
    sentences = [found.message, *(f"{problem}." for problem in problems)]
    return condition(found.type, False, reason, " ".join(sentences).strip())
