"""Node facts and verdicts as Prometheus metrics, built when they are asked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily

from nodecpu_core import names
from nodecpu_core.verdict import Cause, Verdict
from nodecpu_operator.leader import Leader
from nodecpu_operator.targets.status_keeper import ExportedFigures
from nodecpu_operator.targets.target import Target

_Samples = Iterable[tuple[Sequence[str], float | None]]


@dataclass(frozen=True)
class _Family:
    name: str
    text: str
    labels: Sequence[str]
    samples: _Samples

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(self.name, self.text, labels=self.labels)
        for labels, value in self.samples:
            if value is not None:
                family.add_metric(labels, value)
        yield family


class ClusterMetrics:
    """Taken on the event loop, so that it can be written out on another thread."""

    def __init__(self, leader: Leader) -> None:
        self._nodes = dict(leader.caches.nodes.items)
        self._profiles = list(leader.caches.profiles.items.values())
        self._monitors: list[tuple[tuple[str, str], ExportedFigures]] = []
        for monitor in leader.caches.monitors.items.values():
            if target := leader.targets.get(monitor.key):
                figures = target.status.exported if isinstance(target, Target) else ExportedFigures.of(monitor.status)
                self._monitors.append(((monitor.namespace, monitor.name), figures))

    def texts(self) -> Iterator[bytes]:
        """One family at a time, since all of a large cluster's together would take 40 MiB."""
        for families in (self._node_families(), self._monitor_families()):
            yield from map(generate_latest, families)

    def _node_families(self) -> Iterator[_Family]:
        conditions, ready, info = [], [], []
        for profile in self._profiles:
            node, status = profile.key, profile.status
            conditions += [((node, each.type), each.status == "True") for each in status.conditions]
            # The facts of a profile that is not Ready may be another machine's.
            if any(each.type == "Ready" and each.status == "True" for each in status.conditions):
                machine_type = self._nodes[node].labels.get(names.MACHINE_TYPE, "") if node in self._nodes else ""
                info.append(((node, status.cpu_class or "", machine_type, profile.model or "", profile.pmu_level), 1))
                ready.append(profile)
        labels = ["node", "cpu_class", "machine_type", "model", "pmu_level"]
        yield _Family("nodecpu_node_info", "What is known of a node's CPU.", labels, info)
        highest = (([each.key], each.max_mhz * 1e6) for each in ready if each.max_mhz)
        yield _Family("nodecpu_node_max_hertz", "Its true maximum clock.", ["node"], highest)
        measured = (([each.key], each.measured_mhz * 1e6) for each in ready if each.measured_mhz)
        yield _Family("nodecpu_node_measured_hertz", "The peak clock that a thread reached.", ["node"], measured)
        speeds = (([each.key, each.benchmark], each.speed_score) for each in ready if each.benchmark)
        yield _Family("nodecpu_node_speed_score", "Its single-thread speed.", ["node", "benchmark"], speeds)
        yield _Family(
            "nodecpu_node_condition", "Whether a profile's condition holds.", ["node", "condition"], conditions
        )
        missing = self._nodes.keys() - {profile.key for profile in self._profiles}
        yield _Family("nodecpu_nodes_without_profile", "Nodes that have no NodeCpuProfile.", [], [([], len(missing))])

    def _monitor_families(self) -> Iterator[_Family]:
        def family(name: str, text: str, figure: Callable[[ExportedFigures], float | None]) -> _Family:
            samples = ((key, figure(each)) for key, each in self._monitors)
            return _Family(f"nodecpu_monitor_{name}", text, ["namespace", "monitor"], samples)

        verdicts = (((*key, name), each.verdict == name) for key, each in self._monitors for name in get_args(Verdict))
        text = "1 for the monitor's verdict, 0 for the others."
        yield _Family("nodecpu_monitor_verdict", text, ["namespace", "monitor", "verdict"], verdicts)
        causes = (
            ((*key, name), each.findings.get(name, 0)) for key, each in self._monitors for name in get_args(Cause)
        )
        yield _Family(
            "nodecpu_monitor_findings", "Pods with an open finding.", ["namespace", "monitor", "cause"], causes
        )
        yield family("pods", "Running pods that it selects.", lambda each: each.pods)
        text = "How much longer its slowest pod takes than its fastest: 0.3 is 30%."
        yield family("spread_ratio", text, lambda each: each.spread_percent and each.spread_percent / 100)
        yield family("ready", "Whether it has pods to compare.", lambda each: each.conditions.get("Ready"))
        yield family(
            "on_schedule", "Whether it met its recent windows.", lambda each: each.conditions.get("OnSchedule")
        )
