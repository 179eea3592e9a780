"""`kubectl nodecpu why`: gathers what the cluster and the operator know of one workload."""

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from nodecpu_cli.errors import UserError
from nodecpu_cli.output import Format, print_data, warn
from nodecpu_cli.plugin.cluster import Cluster, ForbiddenError
from nodecpu_cli.plugin.fleet import Fleet, join_fleet, read_profiles
from nodecpu_cli.plugin.operator_link import HistogramEndpoint, OperatorLink
from nodecpu_cli.plugin.why import explanation
from nodecpu_cli.plugin.why.explanation import Explanation, ReplicaFigures
from nodecpu_cli.plugin.why.fix import Fix, with_command
from nodecpu_cli.plugin.why.text import as_text
from nodecpu_cli.plugin.workloads import find_workload, monitor_of, named_monitor, running_pods
from nodecpu_core.api_paths import NODES, PODS
from nodecpu_core.kube.pods import Pod
from nodecpu_core.monitor import MonitorSpec, ProcessingTimeMonitor
from nodecpu_core.placement.choice import PlacementFacts, choose_fix
from nodecpu_core.placement.room import NODES_AT_A_TIME, Node
from nodecpu_core.placement.workload import Workload
from nodecpu_core.report import Usage
from nodecpu_core.verdict import MonitorStatus, PodSummary

_USUAL_TOLERANCE_PERCENT = MonitorSpec.model_fields["tolerance_percent"].default


def show_why(
    cluster: Cluster,
    operator: str | None,
    target: str,
    monitor_name: str | None,
    output: Format,
    html: Path | None,
    *,
    require: bool,
) -> None:
    workload = find_workload(cluster, target)
    pods = running_pods(cluster, workload)
    if not pods:
        raise UserError(f"{workload} has no running pods")
    monitor = named_monitor(cluster, monitor_name) if monitor_name else monitor_of(cluster, pods)
    status = (monitor.status or MonitorStatus()) if monitor else None
    timings = (status.slowest_pods or []) if status else []
    usage: Mapping[str, Usage] = {}
    endpoints: list[HistogramEndpoint] | None = None
    recording = b""
    with _optional("only what the API server holds is shown"):
        link = OperatorLink(cluster, operator)
        usage, _ = link.usage(pods)
        if monitor:
            live = link.monitor(monitor.metadata.name)
            status, timings = live.status, live.pods or timings
            recording = link.recording(monitor.metadata.name) if html else b""
        else:
            endpoints = link.endpoints(max(pods, key=lambda pod: pod.ready).name)
    nodes: dict[str, Node] = {}
    fleet = Fleet({}, [], {})
    with _optional("no fix can be worked out"), ThreadPoolExecutor() as pool:
        profiles = pool.submit(read_profiles, cluster)
        nodes = {node.metadata.name: node for node in cluster.items(NODES, Node)}
        fleet = join_fleet((node.metadata for node in nodes.values()), profiles.result())

    by_pod = {timing.name: timing for timing in timings}
    replicas = [_replica(pod, fleet, by_pod.get(pod.name), usage.get(pod.metadata.uid)) for pod in pods]
    found = _explain(workload, monitor, status, replicas, endpoints)
    if fleet.measured and _classes_differ(found, monitor):
        found = found.model_copy(update={"fix": _fix(cluster, workload, pods, nodes, fleet, status, require=require)})
    if html:
        _write_page(html, found, recording)
    if not print_data(found.wire(), output):
        print(as_text(found, cluster.flags, wide=output is Format.WIDE))


@contextlib.contextmanager
def _optional(effect: str) -> Iterator[None]:
    """A namespace's editor may reach neither the operator nor the nodes, and still gets the verdict."""
    try:
        yield
    except UserError as error:
        warn(f"{effect}, because {error}")


def _replica(pod: Pod, fleet: Fleet, timing: PodSummary | None, usage: Usage | None) -> ReplicaFigures:
    facts = timing.model_dump(by_alias=False, exclude={"variability_percent"}) if timing else {}
    if node := fleet.measured.get(pod.spec.node_name):
        facts |= {"cpu_class": node.cpu_class, "node_speed": node.score}
    if usage:
        facts |= {"throttled_percent": usage.throttled_percent, "waiting_percent": usage.waiting_percent}
        facts["cpu_millicores"] = round(usage.millicores.mean)
    return ReplicaFigures.model_validate(facts | {"name": pod.name, "node": pod.spec.node_name})


def _explain(
    workload: Workload,
    monitor: ProcessingTimeMonitor | None,
    status: MonitorStatus | None,
    replicas: list[ReplicaFigures],
    endpoints: list[HistogramEndpoint] | None,
) -> Explanation:
    if not (status and status.verdict != "Collecting"):
        replicas = explanation.with_predictions(replicas)
    predicted = [gap for replica in replicas if (gap := replica.predicted_slowdown_percent) is not None]
    metrics = explanation.duration_metrics(endpoints or [])
    return Explanation(
        workload=str(workload),
        namespace=workload.namespace,
        monitor=monitor.metadata.name if monitor else None,
        status=status,
        replicas=explanation.in_reading_order(replicas),
        predicted_spread_percent=max(predicted) if len(predicted) > 1 else None,
        duration_metrics=None if endpoints is None else list(dict.fromkeys(name for name, _ in metrics)),
        suggested_monitor=explanation.monitor_for(workload, *metrics[0]) if metrics else None,
    )


def _classes_differ(found: Explanation, monitor: ProcessingTimeMonitor | None) -> bool:
    """Affinity helps only where whole classes differ, and not with a slow node inside one."""
    classes = {replica.cpu_class for replica in found.replicas}
    if found.status and found.status.verdict != "Collecting":
        return any(group.slower and group.name in classes for group in found.status.cpu_classes or [])
    tolerance = monitor.spec.tolerance_percent if monitor else _USUAL_TOLERANCE_PERCENT
    return len(classes) > 1 and (found.predicted_spread_percent or 0) >= tolerance


def _fix(
    cluster: Cluster,
    workload: Workload,
    pods: Sequence[Pod],
    nodes: Mapping[str, Node],
    fleet: Fleet,
    status: MonitorStatus | None,
    *,
    require: bool,
) -> Fix | None:
    def pods_on(node: str) -> list[Any]:
        return cluster.items(
            PODS, dict, fieldSelector=f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"
        )

    with _optional("no fix can be worked out"), ThreadPoolExecutor(NODES_AT_A_TIME) as pool:
        placement = PlacementFacts(
            workload=workload,
            hosts=[pod.spec.node_name for pod in pods],
            most_replicas=_most_replicas(cluster, workload) if require else 0,
            nodes=nodes,
            speed_scores={name: node.score for name, node in fleet.measured.items()},
            measured_classes=status.cpu_classes or [] if status else [],
            cluster_autoscaler=_has_cluster_autoscaler(cluster),
            pods_on=lambda node_names: pool.map(pods_on, node_names),
        )
        return with_command(choose_fix(placement, require=require), workload, cluster.flags)
    return None


def _most_replicas(cluster: Cluster, workload: Workload) -> int:
    scalers = cluster.items(f"/apis/autoscaling/v1/namespaces/{workload.namespace}/horizontalpodautoscalers", dict)
    targets = {"{kind}/{name}".format_map(each["spec"]["scaleTargetRef"]).lower(): each for each in scalers}
    return int(targets[str(workload)]["spec"]["maxReplicas"]) if str(workload) in targets else 0


def _has_cluster_autoscaler(cluster: Cluster) -> bool:
    with contextlib.suppress(ForbiddenError):
        status = "metadata.name=cluster-autoscaler-status"
        return bool(cluster.names("/api/v1/namespaces/kube-system/configmaps", fieldSelector=status))
    return False


def _write_page(path: Path, found: Explanation, recording: bytes) -> None:
    from nodecpu_cli.plugin.why.page import as_page  # matplotlib takes half a second to import

    try:
        path.write_text(as_page(found, recording), encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    print(f"Wrote {path}", file=sys.stderr)
