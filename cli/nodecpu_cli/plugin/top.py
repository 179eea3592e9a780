"""`kubectl nodecpu top`."""

import sys
from collections.abc import Mapping

from nodecpu_cli.errors import UserError
from nodecpu_cli.output import Format, percent, print_data, table, warn
from nodecpu_cli.plugin.cluster import Cluster
from nodecpu_cli.plugin.operator_link import OperatorLink
from nodecpu_cli.plugin.workloads import find_workload
from nodecpu_core.api_paths import PODS, pods_in
from nodecpu_core.formats import some
from nodecpu_core.grouping import grouped
from nodecpu_core.kube.pods import Pod
from nodecpu_core.report import Spread, Usage

_WIDE_COLUMNS = ["MIN", "MEAN", "MAX", "STDDEV", "CORE", "OF NODE", "MHZ", "MILLI-VCORES", "NODE"]


def show_top(
    cluster: Cluster, operator: str | None, target: str | None, selector: str, output: Format, *, all_namespaces: bool
) -> None:
    pods = _pods(cluster, target, selector, all_namespaces=all_namespaces)
    usage, failures = OperatorLink(cluster, operator).usage(pods) if pods else ({}, {})
    for failure, nodes in grouped(sorted(failures), failures.get).items():
        warn(f"{some(nodes)}: the node {failure}")
    pods.sort(key=lambda pod: (-_millicores(usage, pod), pod.metadata.namespace, pod.name))
    if output in (Format.JSON, Format.YAML):
        print_data({"pods": [_entry(pod, usage.get(pod.metadata.uid)) for pod in pods]}, output)
    elif pods:
        wide = output is Format.WIDE
        rows = [["NAMESPACE", "POD", "CPU", "THROTTLED", "WAITING", *(_WIDE_COLUMNS if wide else [])]]
        rows += [_row(pod, usage.get(pod.metadata.uid))[: len(rows[0])] for pod in pods]
        print(table([row[0 if all_namespaces else 1 :] for row in rows]))
    else:
        print(f"No running pods found{'' if all_namespaces else f' in {cluster.namespace}'}.", file=sys.stderr)


def _pods(cluster: Cluster, target: str | None, selector: str, *, all_namespaces: bool) -> list[Pod]:
    kind, _, name = (target or "").rpartition("/")
    one_pod = name if kind.lower() in ("", "po", "pod", "pods") else None
    labels = [selector] + ([find_workload(cluster, target).selector.query()] if target and one_pod is None else [])
    path = PODS if all_namespaces else pods_in(cluster.namespace)
    listed = cluster.items(
        path, Pod, labelSelector=",".join(filter(None, labels)), fieldSelector="status.phase=Running"
    )
    pods = [pod for pod in listed if pod.running and (not one_pod or pod.name == one_pod)]
    if one_pod and not pods:
        raise UserError(
            f"there is no running pod {name} in {cluster.namespace}; for a workload, give deployment/{name}"
        )
    return pods


def _millicores(usage: Mapping[str, Usage], pod: Pod) -> float:
    return usage[pod.metadata.uid].millicores.current if pod.metadata.uid in usage else -1


def _entry(pod: Pod, usage: Usage | None) -> dict[str, object]:
    place = {"namespace": pod.metadata.namespace, "name": pod.name, "node": pod.spec.node_name}
    return place | (usage.wire() if usage else {})


def _row(pod: Pod, usage: Usage | None) -> list[str]:
    if usage is None:
        return [pod.metadata.namespace, pod.name, *["-"] * (len(_WIDE_COLUMNS) + 2), pod.spec.node_name]

    def whole(rate: Spread | None) -> str:
        return f"{rate.current:.0f}" if rate else "-"

    cpu = usage.millicores
    return [
        pod.metadata.namespace,
        pod.name,
        f"{cpu.current:.0f}m",
        percent(usage.throttled_percent),
        percent(usage.waiting_percent),
        *(f"{value:.0f}m" for value in (cpu.min, cpu.mean, cpu.max, cpu.stddev)),
        percent(usage.core_percent.current),
        percent(usage.node_percent.current),
        whole(usage.mhz),
        whole(usage.milli_vcores),
        pod.spec.node_name,
    ]
