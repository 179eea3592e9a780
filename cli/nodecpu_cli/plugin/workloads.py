"""Finds a workload, its pods and its monitors."""

from collections.abc import Sequence

from nodecpu_cli.errors import UserError
from nodecpu_cli.plugin.cluster import Cluster, NotFoundError
from nodecpu_core.api_paths import monitors_in, pods_in
from nodecpu_core.formats import some
from nodecpu_core.kube.pods import Pod
from nodecpu_core.monitor import ProcessingTimeMonitor
from nodecpu_core.placement.matching import selects
from nodecpu_core.placement.workload import Workload

# Each kind's API group and short name
_KINDS = {
    "deployment": ("apps", "deploy"),
    "statefulset": ("apps", "sts"),
    "daemonset": ("apps", "ds"),
    "replicaset": ("apps", "rs"),
    "job": ("batch", "job"),
}


def find_workload(cluster: Cluster, target: str) -> Workload:
    """`target` is `TYPE/NAME`, or a Deployment's name."""
    typed, _, name = target.rpartition("/")
    typed = (typed or "deployment").lower().partition(".")[0]
    for kind, (group, short) in _KINDS.items():
        if typed in (kind, f"{kind}s", short) and name:
            try:
                found = cluster.get(f"/apis/{group}/v1/namespaces/{cluster.namespace}/{kind}s", name, dict)
            except NotFoundError:
                raise UserError(f"there is no {kind}/{name} in the namespace {cluster.namespace}; see -n") from None
            return Workload(kind, name, cluster.namespace, found["spec"])
    raise UserError(f"{target} is not a workload: give TYPE/NAME, where TYPE is one of {', '.join(_KINDS)}")


def running_pods(cluster: Cluster, workload: Workload) -> list[Pod]:
    listed = cluster.items(pods_in(workload.namespace), Pod, labelSelector=workload.selector.query())
    return sorted((pod for pod in listed if pod.running), key=lambda pod: pod.name)


def _monitors(cluster: Cluster) -> list[ProcessingTimeMonitor]:
    listed = cluster.items(monitors_in(cluster.namespace), dict)
    return sorted(map(ProcessingTimeMonitor.model_validate, listed), key=lambda monitor: monitor.metadata.name)


def named_monitor(cluster: Cluster, name: str) -> ProcessingTimeMonitor:
    monitors = {monitor.metadata.name: monitor for monitor in _monitors(cluster)}
    if name not in monitors:
        others = some(list(monitors)) or "none"
        raise UserError(f"there is no monitor {name} in the namespace {cluster.namespace} (it has: {others})")
    return monitors[name]


def monitor_of(cluster: Cluster, pods: Sequence[Pod]) -> ProcessingTimeMonitor | None:
    """Of those that select these pods: one with a verdict, and then the one that selects the most."""

    def fit(monitor: ProcessingTimeMonitor) -> tuple[bool, int]:
        selected = sum(selects(monitor.spec.selector, pod.metadata.labels) for pod in pods)
        return selected > 0 and monitor.status is not None and monitor.status.verdict != "Collecting", selected

    best = max(_monitors(cluster), key=fit, default=None)
    return best if best and fit(best)[1] else None
