"""A pod's CPU request and limit, as they stand after any resize in place. No I/O."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

from kubernetes.utils.quantity import parse_quantity

from nodecpu_core.kube.pods import Container, Pod

_Kind = Literal["requests", "limits"]


def request_cores(pod: Pod, container: str | None) -> float:
    """The request of one container, or else of the whole pod. It is 0 where there is none."""
    pod_level = _of_pod(pod, "requests")
    if own := pod.container(container):
        return _of_container(pod, own, "requests") or pod_level
    sidecars = at_start = 0.0
    # The pod keeps the CPU weight of its largest init container for as long as it runs.
    for init in pod.spec.init_containers:
        cores = _of_container(pod, init, "requests")
        at_start = max(at_start, sidecars + cores)
        sidecars += cores if init.is_native_sidecar else 0
    running = sidecars + sum(_of_container(pod, each, "requests") for each in pod.spec.containers)
    return pod_level or round(max(at_start, running), 3)


def limit_cores(pod: Pod, workers: Sequence[str]) -> float | None:
    """The limit to edit. The quota of the pod's cgroup is a sum that no manifest holds, so it is never given."""
    own = pod.container(workers[0]) if len(workers) == 1 else None
    return (own and _of_container(pod, own, "limits")) or _of_pod(pod, "limits") or None


def _of_container(pod: Pod, container: Container, kind: _Kind) -> float:
    # The spec holds what is wanted. While a resize is pending or infeasible, only the status holds what is in force.
    status = pod.container_status(container.name)
    return _cores(container.resources if status is None or status.resources is None else status.resources, kind)


def _of_pod(pod: Pod, kind: _Kind) -> float:
    # Without pod-level resources, the status may hold the containers' total.
    wanted = _cores(pod.spec.resources, kind)
    return wanted and (_cores(pod.status.resources, kind) or wanted)


def _cores(resources: dict[str, Any], kind: _Kind) -> float:
    return _parse(resources.get(kind, {}).get("cpu", "0"))


@lru_cache(maxsize=1024)
def _parse(quantity: str) -> float:
    return float(parse_quantity(quantity))
