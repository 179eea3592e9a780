"""Makes the windows that pods with given properties would produce."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import exp, sqrt
from typing import Any, Self

from nodecpu_core.analysis.detector import Detector
from nodecpu_core.analysis.status import Assessment
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.verdict import Cause, MonitorStatus, Verdict
from nodecpu_core.window import Group, Window

COUNTERS = {"cpu_seconds": None, "throttled_seconds": None, "wait_seconds": None, "steal_seconds": None}
AGENT_DOWN = COUNTERS | {"speed": None, "peak_speed": None}


@dataclass
class Pod:
    name: str
    node: str
    revision: str = "r1"
    age: int = 100  # windows
    model: str = "fast"
    slowness: float = 1.0  # of its node's CPU, for the pod and the probe alike
    sharing: float = 1.0  # the same from busy siblings, which the probe's best burst escapes
    work: float = 1.0
    cpu: float = 0.09  # seconds a message, like the next
    io: float = 0.01
    throttled: float = 0.0  # as a share of its CPU time, like the next
    wait: float = 0.005
    steal: float = 0.0
    workers: int = 1
    one_lock: bool = False
    messages: float | None = None  # a window; by default as many as the workers manage
    idle_cores: float = 0.0  # polling and sidecars
    mix: dict[str, tuple[float, float]] | None = None  # each kind's share of the messages, and its cost
    fields: dict[str, Any] = field(default_factory=dict)  # overrides in its windows
    luck: float | None = None


def fleet(count: int, slow: int = 0, **changes: Any) -> list[Pod]:
    """Pods p0, p1... on a node each. The first `slow` have the changes."""
    return [Pod(f"p{i}", f"n{i}", **(changes if i < slow else {})) for i in range(count)]


def change(pods: list[Pod], **changes: Any) -> list[Pod]:
    for pod in pods:
        vars(pod).update(changes)
    return pods


class Simulation:
    def __init__(
        self,
        pods: Iterable[Pod],
        *,
        seed: int = 1,
        seconds: float = 60,
        tolerance_percent: float = 7,
        workload: str = "shop/consumers",
        load_noise: float = 0.15,
    ) -> None:
        self.load_noise = load_noise
        self.pods = list(pods)
        self.random = random.Random(seed)
        self.seconds = seconds
        self.workload = workload
        self.tick = 0
        self.detector = Detector(Thresholds(tolerance_percent))
        self._departed: list[str] = []
        self.changes: list[tuple[int, str, Cause | None]] = []
        """The window, pod and cause of each change; the cause is None where a finding closed."""

    @property
    def causes(self) -> dict[str, Cause]:
        return {pod: finding.cause for pod, finding in self.detector.findings.items()}

    @property
    def opened(self) -> set[tuple[str, Cause]]:
        """Every cause that a pod was ever given."""
        return {(pod, cause) for _, pod, cause in self.changes if cause}

    @property
    def status(self) -> MonitorStatus:
        return Assessment(self.detector).status()

    def run(self, windows: int) -> Self:
        for _ in range(windows):
            for each in self.detector.observe(self.step()):
                self.changes.append((self.tick, each.pod, each.finding.cause if each.finding else None))
        return self

    def verdicts(self, windows: int) -> list[Verdict]:
        return [self.run(1).detector.verdict for _ in range(windows)]

    def remove(self, pod: Pod) -> None:
        self.pods.remove(pod)
        self._departed.append(pod.name)

    def step(self) -> list[Window]:
        self.tick += 1
        load = self._noise(self.load_noise)
        time, departed, self._departed = self.tick * self.seconds, self._departed, []
        gone = [Window.departure(self.workload, name, time, self.seconds) for name in departed]
        return gone + [self._window(pod, load) for pod in self.pods]

    def _noise(self, deviation: float) -> float:
        return exp(self.random.gauss(0, deviation))

    def _window(self, pod: Pod, load: float) -> Window:
        pod.age += 1
        pod.luck = pod.luck or self._noise(0.015)
        work = load * pod.work * self._noise(0.02)
        cpu = pod.cpu * work * pod.luck * pod.slowness * pod.sharing * (1 + 2 * exp(-pod.age / 2))
        wall = cpu * (1 + pod.throttled + pod.wait + pod.steal) * (pod.workers if pod.one_lock else 1) + pod.io * work
        mix = pod.mix or {"": (1, 1)}
        messages = pod.messages
        if messages is None:
            messages = 0.95 * self.seconds * pod.workers / wall / sum(share * cost for share, cost in mix.values())
        groups = {}
        for kind, (share, cost) in mix.items():
            if count := int(messages * share + self.random.random()):
                groups[kind] = Group(count, count * cost * wall * self._noise(0.3 / sqrt(count)))
        total = sum(group.sum_seconds for group in groups.values())
        used = total * cpu / wall + pod.idle_cores * self.seconds
        peak = 1150 / pod.slowness
        fields: dict[str, Any] = {
            "workload": self.workload,
            "pod": pod.name,
            "revision": pod.revision,
            "node": pod.node,
            "time": self.tick * self.seconds,
            "seconds": self.seconds,
            "age_seconds": pod.age * self.seconds,
            "count": sum(group.count for group in groups.values()),
            "sum_seconds": total,
            "groups": groups if pod.mix else None,
            "cpu_seconds": used,
            "throttled_seconds": used * pod.throttled,
            "wait_seconds": used * (pod.wait + pod.steal),
            "steal_seconds": used * pod.steal,
            "cpu_model": pod.model,
            "speed": peak / 1.15 / pod.sharing * self._noise(0.015),
            "peak_speed": peak * self._noise(0.03),
        }
        return Window(**fields | pod.fields)
