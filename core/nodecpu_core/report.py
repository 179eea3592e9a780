"""What an agent serves at `REPORT_PATH`: its node's current speed and its pods' CPU counters.

Each `pod` query parameter narrows the report to one pod. With `usage=true` each pod also has its recent use.
"""

from typing import NamedTuple, Protocol

from nodecpu_core.model import Model

REPORT_PATH = "/v1/report"


class Spent(NamedTuple):
    """How an interval went for one cgroup. Each is summed over CPUs, and no second is in two of them."""

    cpu_seconds: float
    throttled_seconds: float | None
    wait_seconds: float | None
    """Time in which others kept it from a CPU. It can read low for short bursts that are spread over several CPUs."""


class Counters(Model):
    """Running totals for one cgroup."""

    cpu_seconds: float
    throttled_seconds: float | None = None
    stalled_seconds: float | None = None
    """Time in which it wanted a CPU that ran none of its tasks, summed over CPUs. It includes throttled time."""
    pressure_seconds: float | None = None
    """The kernel's `some` pressure. Release 0.1.0 sends and reads this in place of stalled time."""
    limit_cores: float | None = None
    count_id: str | None = None
    """Totals can be subtracted only where this is equal: an agent counts afresh when it starts. 0.1.0 sends none."""

    def since(self, earlier: "Counters") -> Spent | None:
        return spent_between(earlier, self)


class RunningTotals(Protocol):
    """The fields of `Counters` that can be subtracted. The operator keeps them in a smaller form."""

    @property
    def cpu_seconds(self) -> float: ...
    @property
    def throttled_seconds(self) -> float | None: ...
    @property
    def stalled_seconds(self) -> float | None: ...
    @property
    def pressure_seconds(self) -> float | None: ...
    @property
    def count_id(self) -> str | None: ...


def stalled_total(totals: RunningTotals) -> float | None:
    """None where waiting cannot be seen."""
    return (
        totals.pressure_seconds
        if totals.stalled_seconds is None and totals.count_id is None
        else totals.stalled_seconds
    )


def spent_between(earlier: RunningTotals, later: RunningTotals) -> Spent | None:
    """None if a counter was reset in between."""
    cpu = later.cpu_seconds - earlier.cpu_seconds
    throttled = _growth(earlier.throttled_seconds, later.throttled_seconds)
    stalled = _growth(stalled_total(earlier), stalled_total(later))
    if later.count_id != earlier.count_id or min(cpu, throttled or 0, stalled or 0) < 0:
        return None
    return Spent(cpu, throttled, None if stalled is None else max(0.0, stalled - (throttled or 0)))


def _growth(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else after - before


class Spread(Model):
    """A rate over the agent's recent samples."""

    current: float
    min: float
    mean: float
    max: float
    stddev: float


class Usage(Model):
    """A pod's recent CPU use, in each unit that this node can give."""

    samples: int
    core_percent: Spread
    millicores: Spread
    node_percent: Spread
    mhz: Spread | None = None
    milli_vcores: Spread | None = None
    throttled_percent: float | None = None
    """Time held back by its own limit, as a share of the time in which it wanted a CPU."""
    waiting_percent: float | None = None
    """Time waiting for a CPU that others held, as a share of the same."""


class PodReport(Counters):
    """One pod's counters. Its throttling includes that of its containers."""

    containers: dict[str, Counters] = {}
    """By container ID, without the runtime's prefix. Their throttling includes that by the pod's own quota."""
    exclusive_cpus: bool = False
    """Whether it runs on cores of its own, which the agent's probes never see."""
    usage: Usage | None = None


class NodeSpeed(Model):
    """The speed probe's latest scores."""

    typical: float
    peak: float
    benchmark: str


class Report(Model):
    node: str
    speed: NodeSpeed | None = None
    busy_seconds: float | None = None
    """CPU time that the whole node has used since boot."""
    steal_seconds: float | None = None
    """CPU time that the hypervisor has withheld from it since boot."""
    pods: dict[str, PodReport] = {}
    """By the pod's UID, or for a static pod by its `kubernetes.io/config.hash`."""
