"""How many of a workload's pods the scheduler could put on a set of nodes."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from nodecpu_core.kube.objects import Meta
from nodecpu_core.placement.matching import Object, selects, term_matches, tolerates
from nodecpu_core.placement.workload import Workload
from nodecpu_core.quantities import parse_quantity
from nodecpu_core.selector import LabelSelector

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
NODES_AT_A_TIME = 8
_HOSTNAME = "kubernetes.io/hostname"

# Gives the pods on each of up to NODES_AT_A_TIME named nodes, in the same order.
PodsOnNodes = Callable[[Sequence[str]], Iterable[Sequence[Object]]]


class NodeSpec(msgspec.Struct):
    unschedulable: bool = False
    taints: list[dict[str, Any]] = []


class NodeCondition(msgspec.Struct, gc=False):
    type: str
    status: str


class NodeStatus(msgspec.Struct):
    allocatable: dict[str, str] = {}
    conditions: list[NodeCondition] = []


class Node(msgspec.Struct):
    metadata: Meta
    spec: NodeSpec
    status: NodeStatus


def pods_needed(workload: Workload, replicas: int) -> int:
    """The replicas, and those that a rollout starts before it stops any."""
    strategy = workload.spec.get("strategy", {})
    if workload.kind != "deployment" or strategy.get("type") == "Recreate":
        return replicas
    surge = strategy.get("rollingUpdate", {}).get("maxSurge", "25%")
    return replicas + (math.ceil(replicas * int(surge.removesuffix("%")) / 100) if isinstance(surge, str) else surge)


def admits(pod_spec: Object, node: Node) -> bool:
    labels = node.metadata.labels
    terms = pod_spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms")
    return (
        not node.spec.unschedulable
        and any(each.type == "Ready" and each.status == "True" for each in node.status.conditions)
        and pod_spec.get("nodeSelector", {}).items() <= labels.items()
        and (not terms or any(term_matches(term, node.metadata.name, labels) for term in terms))
        and all(tolerates(pod_spec.get("tolerations", []), taint) for taint in node.spec.taints)
    )


def unchecked_constraints(workload: Workload) -> list[str]:
    """What else could keep a pod off a node that has room."""
    spec = workload.pod_spec
    affinity, volumes = spec.get("affinity", {}), spec.get("volumes", [])
    found = {
        "pod affinity": affinity.get("podAffinity", {}).get(REQUIRED),
        "pod anti-affinity": any(not _one_per_node(workload, term) for term in _anti_affinity(spec)),
        "a topology spread constraint": any(
            each["whenUnsatisfiable"] == "DoNotSchedule" for each in spec.get("topologySpreadConstraints", [])
        ),
        "volumes that may be bound to a zone": workload.spec.get("volumeClaimTemplates")
        or any("persistentVolumeClaim" in volume or "ephemeral" in volume for volume in volumes),
        "resource claims": spec.get("resourceClaims"),
        "a RuntimeClass": spec.get("runtimeClassName"),
    }
    return [name for name, present in found.items() if present]


def has_room(workload: Workload, nodes: Sequence[Node], needed: int, pods_on: PodsOnNodes) -> bool:
    """Reads the pods of only as many nodes as it takes."""
    usable = [(node, most) for node in nodes if admits(workload.pod_spec, node) and (most := slots(workload, node, []))]
    unread, found = sum(most for _, most in usable), 0
    while usable and found < needed <= found + unread:
        batch, usable = usable[:NODES_AT_A_TIME], usable[NODES_AT_A_TIME:]
        for (node, most), pods in zip(batch, pods_on([node.metadata.name for node, _ in batch]), strict=True):
            found += slots(workload, node, pods)
            unread -= most
    return found >= needed


def slots(workload: Workload, node: Node, pods: Sequence[Object]) -> int:
    """How many replicas fit beside the node's other pods. The workload's own count as room, since they get replaced."""
    spec, labels = workload.pod_spec, workload.spec["template"]["metadata"].get("labels", {})
    others = [pod for pod in pods if not _is_own(workload, pod)]
    ports = _host_ports(spec)
    for pod in others:
        shuns = (
            _shuns(term, pod["metadata"]["namespace"], workload.namespace, labels)
            for term in _anti_affinity(pod["spec"])
        )
        if ports & _host_ports(pod["spec"]) or any(shuns):
            return 0
    used = sum((_requests(pod["spec"]) for pod in others), Counter[str]())
    fitting = min(
        (_milli(node.status.allocatable.get(resource, "0")) - used[resource]) // wanted
        for resource, wanted in _requests(spec).items()
    )
    alone = ports or any(_one_per_node(workload, term) for term in _anti_affinity(spec))
    return max(0, min(fitting, 1) if alone else fitting)


def _is_own(workload: Workload, pod: Object) -> bool:
    meta = pod["metadata"]
    return meta["namespace"] == workload.namespace and selects(workload.selector, meta.get("labels", {}))


def _anti_affinity(pod_spec: Object) -> list[Object]:
    terms: list[Object] = pod_spec.get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, [])
    return terms


def _one_per_node(workload: Workload, term: Object) -> bool:
    """Whether the term only keeps the workload's own replicas on different nodes."""
    own = {"labelSelector": workload.spec["selector"], "topologyKey": _HOSTNAME}
    return term == own


def _shuns(term: Object, home: str, namespace: str, labels: Mapping[str, str]) -> bool:
    """Whether another pod's anti-affinity may apply to the workload."""
    in_scope = "namespaceSelector" in term or namespace in term.get("namespaces", [home])
    return in_scope and "labelSelector" in term and selects(LabelSelector.model_validate(term["labelSelector"]), labels)


def _host_ports(pod_spec: Object) -> set[int]:
    field = "containerPort" if pod_spec.get("hostNetwork") else "hostPort"
    return {port[field] for each in pod_spec["containers"] for port in each.get("ports", []) if port.get(field)}


def _milli(quantity: str) -> int:
    return math.ceil(parse_quantity(quantity) * 1000)


def _requests(pod_spec: Object) -> Counter[str]:
    """What the scheduler reserves, in thousandths. In a template, a limit stands in for a missing request."""

    def asked(owner: Object) -> Counter[str]:
        resources = owner.get("resources", {})
        amounts = resources.get("limits", {}) | resources.get("requests", {})
        return Counter({name: _milli(amount) for name, amount in amounts.items()})

    sidecars, start_up = Counter[str](), Counter[str]()
    for container in pod_spec.get("initContainers", []):
        if container.get("restartPolicy") == "Always":
            sidecars += asked(container)
        else:
            start_up |= sidecars + asked(container)
    running = sum(map(asked, pod_spec["containers"]), sidecars)
    overhead = asked({"resources": {"requests": pod_spec.get("overhead", {})}})
    return (running | start_up | asked(pod_spec)) + overhead + Counter(pods=1000)
