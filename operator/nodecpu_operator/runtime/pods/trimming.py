"""Cuts a Pod down to what the operator keeps. No I/O."""

import hashlib
import sys
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

import msgspec

from nodecpu_core import names
from nodecpu_core.kube.pods import Container, ContainerStatus, Pod
from nodecpu_core.quantities import parse_quantity
from nodecpu_operator.runtime.pods.pod import (
    CONTAINER_ID_LENGTH,
    ContainerLayout,
    ContainerRun,
    DeclaredPort,
    PodFlag,
    PodLayout,
    PodState,
)

_TEMPLATE_LABELS = ("pod-template-hash", "rollouts-pod-template-hash", "controller-revision-hash")
_MESH_PROXIES = frozenset({"istio-proxy", "linkerd-proxy", "consul-dataplane", "kuma-sidecar"})
# Each is longer than anything that is of use to the operator, or that it writes.
_MAX_EVIDENCE_LENGTH = 2000
_MAX_NAME_LENGTH = 256

_ResourceKind = Literal["requests", "limits"]


def owner_of(pod: Pod) -> str:
    owners = (f"{each.kind}/{each.name}" for each in pod.metadata.owner_references if each.controller)
    return sys.intern(next(owners, "")[: 2 * _MAX_NAME_LENGTH])


def flag_of(pod: Pod) -> PodFlag | None:
    annotations, cause = pod.metadata.annotations, pod.metadata.labels.get(names.UNEVEN_CPU)
    evidence, monitor = annotations.get(names.EVIDENCE), annotations.get(names.FLAGGED_BY)
    if cause is None and evidence is None and monitor is None:
        return None
    return PodFlag(cause, evidence and evidence[:_MAX_EVIDENCE_LENGTH], monitor and monitor[:_MAX_NAME_LENGTH])


def state_of(pod: Pod, layout: PodLayout) -> PodState:
    meta, statuses = pod.metadata, _statuses(pod)
    return PodState(
        uid=meta.uid,
        version=int(meta.resource_version),
        ip=pod.status.pod_ip,
        created_at=int(datetime.fromisoformat(meta.creation_timestamp).timestamp()),
        ready=pod.ready,
        runs={each.name: _run(statuses[each.name]) for each in layout.containers if each.name in statuses},
        static_hash=pod.static_hash,
        flag=flag_of(pod),
    )


def _run(status: ContainerStatus) -> ContainerRun:
    running = status.state.running
    started_at = int(running.started_at.timestamp()) if running and running.started_at else 0
    return ContainerRun(status.container_id.rpartition("/")[2][:CONTAINER_ID_LENGTH], running is not None, started_at)


def _statuses(pod: Pod) -> dict[str, ContainerStatus]:
    return {each.name: each for each in pod.status.container_statuses + pod.status.init_container_statuses}


def layout_of(pod: Pod) -> PodLayout:
    annotations, statuses = pod.metadata.annotations, _statuses(pod)
    containers = [_container(each, statuses.get(each.name)) for each in pod.spec.containers]
    sidecars = at_start = 0.0
    # The pod keeps the CPU weight of its largest init container for as long as it runs.
    for init in pod.spec.init_containers:
        container = _container(init, statuses.get(init.name))
        at_start = max(at_start, sidecars + container.request_cores)
        if init.is_native_sidecar:
            sidecars += container.request_cores
            containers.append(container)
    pod_level = _pod_level_cores(pod, "requests")
    return PodLayout(
        revision=_revision(pod),
        containers=tuple(containers),
        total_request_cores=pod_level or round(max(at_start, sum(each.request_cores for each in containers)), 3),
        pod_level_request_cores=pod_level,
        pod_level_limit_cores=_pod_level_cores(pod, "limits"),
        host_network=pod.spec.host_network,
        meshed=annotations.get("ambient.istio.io/redirection") == "enabled"
        or any(each.is_mesh_proxy for each in containers),
        annotated_port=annotations.get("prometheus.io/port", "")[:8],
        annotated_path=annotations.get("prometheus.io/path", "/metrics")[:_MAX_NAME_LENGTH],
    )


def _container(container: Container, status: ContainerStatus | None) -> ContainerLayout:
    # The spec holds what is wanted. While a resize is pending or infeasible, only the status holds what is in force.
    resources = container.resources if status is None or status.resources is None else status.resources
    return ContainerLayout(
        container.name,
        tuple([DeclaredPort(port.container_port, port.name, port.protocol == "TCP") for port in container.ports]),
        _cores(resources, "requests"),
        _cores(resources, "limits"),
        container.name in _MESH_PROXIES,
    )


def _revision(pod: Pod) -> str:
    for label in _TEMPLATE_LABELS:
        if label in pod.metadata.labels:
            return pod.metadata.labels[label]
    code = [(each.image, each.command, each.args, each.resources) for each in pod.spec.containers]
    return hashlib.sha256(msgspec.json.encode(code, order="sorted")).hexdigest()[:10]


def _pod_level_cores(pod: Pod, kind: _ResourceKind) -> float:
    # Without pod-level resources, the status may hold the containers' total.
    wanted = _cores(pod.spec.resources, kind)
    return wanted and (_cores(pod.status.resources, kind) or wanted)


def _cores(resources: dict[str, Any], kind: _ResourceKind) -> float:
    quantity = resources.get(kind, {}).get("cpu", "0")
    return _parse(quantity) if len(quantity) < 32 else 0.0  # No node has that many cores.


@lru_cache(maxsize=1024)
def _parse(quantity: str) -> float:
    return float(parse_quantity(quantity))
