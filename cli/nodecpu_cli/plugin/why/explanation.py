"""Everything that `why` has to say, and the parts of it that need no I/O."""

from collections.abc import Iterable, Sequence
from typing import Any

import yaml

from nodecpu_cli.plugin.operator_link import HistogramEndpoint
from nodecpu_cli.plugin.why.fix import Fix
from nodecpu_core import names, units
from nodecpu_core.model import Model
from nodecpu_core.placement.workload import Workload
from nodecpu_core.verdict import Cause, MonitorStatus, Reason

_WORK_WORDS = ("process", "job", "task", "message", "consum", "handl", "work")
_RUNTIME_PREFIXES = ("go_", "jvm_", "nodejs_", "python_", "process_", "promhttp_", "dotnet_", "envoy_", "istio_")


class ReplicaFigures(Model):
    name: str
    node: str
    cpu_class: str | None = None
    node_speed: int | None = None
    mean_seconds: float | None = None
    slowdown_percent: int | None = None
    predicted_slowdown_percent: int | None = None
    cpu_millicores: int | None = None
    throttled_percent: float | None = None
    waiting_percent: float | None = None
    cause: Cause | None = None
    reason: Reason | None = None
    evidence: str | None = None


class Explanation(Model):
    workload: str
    namespace: str
    monitor: str | None = None
    status: MonitorStatus | None = None
    replicas: list[ReplicaFigures]
    predicted_spread_percent: int | None = None
    duration_metrics: list[str] | None = None
    suggested_monitor: dict[str, Any] | None = None
    fix: Fix | None = None

    @property
    def timed(self) -> bool:
        return any(replica.mean_seconds or replica.slowdown_percent is not None for replica in self.replicas)

    @property
    def advice(self) -> str | None:
        """The monitor's, unless the fix covers every finding."""
        status = self.status or MonitorStatus()
        slower = {group.name for group in status.cpu_classes or [] if group.slower}
        covered = all(each.cause == "SlowerCpu" and each.cpu_class in slower for each in self.replicas if each.cause)
        return None if self.fix and covered else status.advice

    @property
    def prediction(self) -> str | None:
        if self.predicted_spread_percent is None:
            return None
        gap = f"the slowest replica would take {self.predicted_spread_percent}% longer than the fastest"
        return f"Prediction, not a measurement: by their nodes' speeds, {gap} if the work is CPU-bound."

    @property
    def problems(self) -> list[str]:
        conditions = self.status.conditions if self.status else []
        bad = (each for each in conditions if (each.status == "True") == (each.type == "AllPodsThrottled"))
        return list(dict.fromkeys(each.message for each in bad))

    @property
    def monitor_yaml(self) -> str:
        return yaml.safe_dump(self.suggested_monitor, sort_keys=False).rstrip()


def with_predictions(replicas: Iterable[ReplicaFigures]) -> list[ReplicaFigures]:
    replicas = list(replicas)
    fastest = max((replica.node_speed or 0 for replica in replicas), default=0)
    return [
        replica.model_copy(update={"predicted_slowdown_percent": round(100 * (fastest / replica.node_speed - 1))})
        if replica.node_speed
        else replica
        for replica in replicas
    ]


def in_reading_order(replicas: Sequence[ReplicaFigures]) -> list[ReplicaFigures]:
    """By CPU class and node, with the fastest class first."""
    speed: dict[str | None, int] = {}
    for replica in replicas:
        speed[replica.cpu_class] = max(speed.get(replica.cpu_class, 0), replica.node_speed or 0)
    return sorted(replicas, key=lambda each: (-speed[each.cpu_class], each.cpu_class or "", each.node, each.name))


def duration_metrics(endpoints: Iterable[HistogramEndpoint]) -> list[tuple[str, HistogramEndpoint]]:
    """The histograms that time the application's own work, likeliest first."""
    found = [
        (name, endpoint)
        for endpoint in endpoints
        for name in endpoint.histograms
        if not name.startswith(_RUNTIME_PREFIXES) and (units.from_name(name) or "duration" in name or "latency" in name)
    ]
    return sorted(found, key=lambda each: (not any(word in each[0] for word in _WORK_WORDS), each[0]))


def monitor_for(workload: Workload, metric: str, endpoint: HistogramEndpoint) -> dict[str, Any]:
    path = {} if endpoint.path == "/metrics" else {"path": endpoint.path}
    return {
        "apiVersion": names.API_VERSION,
        "kind": "ProcessingTimeMonitor",
        "metadata": {"name": workload.name, "namespace": workload.namespace},
        "spec": {"selector": workload.selector.wire(), "metric": {"name": metric, "port": endpoint.port} | path},
    }
