"""Node facts and verdicts as Prometheus metrics, built when they are asked for."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import GaugeMetricFamily as Gauge

from nodecpu_core import names
from nodecpu_core.verdict import Cause, Verdict
from nodecpu_operator.leader import Leader
from nodecpu_operator.targets.status_keeper import ExportedFigures
from nodecpu_operator.targets.target import Target


class ClusterMetrics:
    """Taken on the event loop, so that it can be written out on another thread."""

    def __init__(self, leader: Leader) -> None:
        self._nodes = dict(leader.caches.nodes.items)
        self._profiles = list(leader.caches.profiles.items.values())
        self._monitors: list[tuple[list[str], ExportedFigures]] = []
        for monitor in leader.caches.monitors.items.values():
            if target := leader.targets.get(monitor.key):
                exported = target.status.exported if isinstance(target, Target) else ExportedFigures.of(monitor.status)
                self._monitors.append(([monitor.namespace, monitor.name], exported))

    def collect(self) -> Iterator[Gauge]:
        yield from self._node_families()
        yield from self._monitor_families()

    def _node_families(self) -> Iterator[Gauge]:
        labels = ["node", "cpu_class", "machine_type", "model", "pmu_level"]
        info = Gauge("nodecpu_node_info", "What is known of a node's CPU.", labels=labels)
        highest = Gauge("nodecpu_node_max_hertz", "Its true maximum clock.", labels=["node"])
        measured = Gauge("nodecpu_node_measured_hertz", "The peak clock that a thread reached.", labels=["node"])
        speed = Gauge("nodecpu_node_speed_score", "Its single-thread speed.", labels=["node", "benchmark"])
        conditions = Gauge(
            "nodecpu_node_condition", "Whether a profile's condition holds.", labels=["node", "condition"]
        )
        for profile in self._profiles:
            node, status = profile.key, profile.status
            for each in status.conditions:
                conditions.add_metric([node, each.type], each.status == "True")
            if not any(each.type == "Ready" and each.status == "True" for each in status.conditions):
                continue  # These facts may be another machine's.
            machine_type = self._nodes[node].labels.get(names.MACHINE_TYPE, "") if node in self._nodes else ""
            info.add_metric([node, status.cpu_class or "", machine_type, profile.model or "", profile.pmu_level], 1)
            for family, mhz in (highest, profile.max_mhz), (measured, profile.measured_mhz):
                if mhz:
                    family.add_metric([node], mhz * 1e6)
            if profile.speed_score and profile.benchmark:
                speed.add_metric([node, profile.benchmark], profile.speed_score)
        yield from (info, highest, measured, speed, conditions)
        missing = self._nodes.keys() - {profile.key for profile in self._profiles}
        yield Gauge("nodecpu_nodes_without_profile", "Nodes that have no NodeCpuProfile.", value=len(missing))

    def _monitor_families(self) -> Iterator[Gauge]:
        def family(name: str, text: str, *extra: str) -> Gauge:
            return Gauge(f"nodecpu_monitor_{name}", text, labels=["namespace", "monitor", *extra])

        verdict = family("verdict", "1 for the monitor's verdict, 0 for the others.", "verdict")
        findings = family("findings", "Pods with an open finding.", "cause")
        pods = family("pods", "Running pods that it selects.")
        spread = family("spread_ratio", "How much longer its slowest pod takes than its fastest: 0.3 is 30%.")
        by_condition = {
            "Ready": family("ready", "Whether it has pods to compare."),
            "OnSchedule": family("on_schedule", "Whether it met its recent windows."),
        }
        for key, status in self._monitors:
            for name in get_args(Verdict):
                verdict.add_metric([*key, name], status.verdict == name)
            for cause in get_args(Cause):
                findings.add_metric([*key, cause], status.findings.get(cause, 0))
            pods.add_metric(key, status.pods)
            if status.spread_percent is not None:
                spread.add_metric(key, status.spread_percent / 100)
            for kind in status.conditions.keys() & by_condition:
                by_condition[kind].add_metric(key, status.conditions[kind])
        yield from (verdict, findings, pods, spread, *by_condition.values())
