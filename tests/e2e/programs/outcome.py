"""What one scene did to one program, and whether its monitor's answers were right."""

from dataclasses import dataclass, field

from nodecpu_core.verdict import NODE_CAUSES
from tools.harness.client import Object

_CPU_CAUSES = {*NODE_CAUSES, "Throttled"}


def _findings(status: Object) -> dict[str, str]:
    return {pod["name"]: pod["cause"] for pod in status.get("slowestPods", []) if "cause" in pod}


def cpu_findings(status: Object) -> dict[str, str]:
    return {pod: cause for pod, cause in _findings(status).items() if cause in _CPU_CAUSES}


def blames_cpu(status: Object) -> bool:
    return status.get("verdict") == "UnevenNodeCpu" or bool(cpu_findings(status))


@dataclass
class Outcome:
    program: str
    scene: str
    start: float
    end: float = 0
    """When the fault was lifted. Both times are on the clock of a recording's `time`."""
    expected: dict[str, str] = field(default_factory=dict)
    """The affected pods, with their true cause."""
    windows: int | None = None
    """How many were judged in the quiet scene, or passed until a fault was found."""
    measured: str = ""
    misses: dict[str, float] = field(default_factory=dict)
    """Each wrong answer, and when it was first seen."""
    other_findings: dict[str, str] = field(default_factory=dict)
    """Those that blame no CPU, such as a cold JVM's. They are no miss."""

    def miss(self, what: str, now: float) -> None:
        self.misses.setdefault(what, now)

    def check(self, status: Object, now: float) -> None:
        """Note whatever this status says that is untrue. What it does not say yet is no miss."""
        for pod, cause in _findings(status).items():
            if cause not in _CPU_CAUSES:
                self.other_findings[pod] = cause
            elif cause != self.expected.get(pod):
                self.miss(f"{pod} got {cause}", now)
        if status.get("verdict") == "UnevenNodeCpu" and not NODE_CAUSES & {*self.expected.values()}:
            self.miss("the verdict was UnevenNodeCpu", now)

    def is_found_in(self, status: Object) -> bool:
        verdict = "UnevenNodeCpu" if NODE_CAUSES & {*self.expected.values()} else "UnevenOther"
        return cpu_findings(status) == self.expected and status["verdict"] == verdict
