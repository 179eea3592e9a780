"""Chooses the CPU class for a workload, and words the node affinity for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nodecpu_core import names
from nodecpu_core.formats import some
from nodecpu_core.grouping import grouped, typical
from nodecpu_core.model import Model
from nodecpu_core.placement.affinity import with_affinity
from nodecpu_core.placement.room import Node, PodsOnNodes, admits, has_room, pods_needed, unchecked_constraints
from nodecpu_core.placement.workload import Workload
from nodecpu_core.verdict import GroupSummary

_AUTOSCALER_PREFIXES = ("karpenter.sh/", "cluster-autoscaler.kubernetes.io/")
_ARCHITECTURE = "kubernetes.io/arch"


class AffinityFix(Model):
    summary: str
    cpu_class: str | None = None
    required: bool | None = None
    patch: dict[str, Any] | None = None
    warnings: list[str] | None = None


@dataclass(frozen=True)
class PlacementFacts:
    """What is known of where the workload runs, and of where it could."""

    workload: Workload
    hosts: Sequence[str]
    most_replicas: int
    """With a HorizontalPodAutoscaler, its maximum."""
    nodes: Mapping[str, Node]
    speed_scores: Mapping[str, int | None]
    """For each node whose profile is Ready. None where its score cannot be compared with the rest."""
    measured_classes: Sequence[GroupSummary]
    cluster_autoscaler: bool
    pods_on: PodsOnNodes


def choose_fix(placement: PlacementFacts, *, require: bool) -> AffinityFix:
    workload = placement.workload
    if workload.kind == "daemonset":
        return AffinityFix(summary="A DaemonSet runs on every node, so no affinity can even it out.")
    if require and (unchecked := unchecked_constraints(workload)):
        why = f"With {some(unchecked)}, a required affinity could leave pods Pending"
        return AffinityFix(summary=f"{why}. Leave out --require for a preferred one.")
    replicas = workload.spec.get("replicas", workload.spec.get("parallelism", 1))
    needed = pods_needed(workload, max(replicas, placement.most_replicas) if require else replicas)
    candidates = _candidates(placement)
    full: list[str] = []
    for cpu_class, nodes in candidates.items():
        key, values = _label_to_select(placement, cpu_class, nodes)
        targeted = [node for node in nodes if node.metadata.labels.get(key) in values]
        if has_room(workload, targeted, needed, placement.pods_on):
            summary = (
                f"{cpu_class} is the fastest class with room for {needed} pods (the replicas and a rollout's surge)."
            )
            warnings = [f"{some(full)}: faster, but without room. Add nodes there to get that speed."] if full else []
            return _fix(placement, cpu_class, nodes, summary, warnings, require=require)
        full.append(cpu_class)
    summary = f"No CPU class has room for {needed} pods (the replicas and a rollout's surge)."
    if full and not require and _autoscaled(placement, candidates[full[0]]):
        warnings = [
            "Only Karpenter adds nodes for a preference. With another autoscaler, raise the pool's minimum size."
        ]
        return _fix(
            placement, full[0], candidates[full[0]], f"{summary} {full[0]} is the fastest.", warnings, require=False
        )
    return AffinityFix(summary=f"{summary} Add nodes of {full[0]}, the fastest, and ask again." if full else summary)


def _cpu_class(node: Node) -> str | None:
    return node.metadata.labels.get(names.CPU_CLASS)


def _instance_type(node: Node) -> str | None:
    return node.metadata.labels.get(names.INSTANCE_TYPE)


def _candidates(placement: PlacementFacts) -> dict[str, list[Node]]:
    """Fastest first: by the workload's own times where it has run on a class, and otherwise by the speed probe."""
    scores = placement.speed_scores
    # The image may exist for no other architecture.
    known = {
        placement.nodes[host].metadata.labels.get(_ARCHITECTURE) for host in placement.hosts if host in placement.nodes
    }
    usable = [
        node
        for name, node in placement.nodes.items()
        if name in scores
        and node.metadata.labels.get(_ARCHITECTURE) in known
        and admits(placement.workload.pod_spec, node)
    ]
    classes = grouped(usable, _cpu_class)
    speeds = {name: float(typical(scores[n.metadata.name] for n in nodes) or 0) for name, nodes in classes.items()}
    if timed := [group for group in placement.measured_classes if group.name in classes]:
        reference = (speeds[timed[0].name] or 1) * (1 + timed[0].slowdown_percent / 100)
        speeds |= {group.name: reference / (1 + group.slowdown_percent / 100) for group in timed}
    return {name: classes[name] for name in sorted(classes, key=lambda name: (-speeds[name], name)) if speeds[name]}


def _autoscaled(placement: PlacementFacts, nodes: Sequence[Node]) -> bool:
    marks = (key for node in nodes for key in (*node.metadata.labels, *node.metadata.annotations))
    return placement.cluster_autoscaler or any(key.startswith(_AUTOSCALER_PREFIXES) for key in marks)


def _classes_by_type(placement: PlacementFacts) -> dict[str, list[str]]:
    by_type = grouped((placement.nodes[name] for name in placement.speed_scores), _instance_type)
    return {name: sorted(grouped(nodes, _cpu_class)) for name, nodes in by_type.items()}


def _label_to_select(placement: PlacementFacts, cpu_class: str, nodes: Sequence[Node]) -> tuple[str, list[str]]:
    """An autoscaler cannot add a node for a label that appears only after boot, but it can for an instance type."""
    types = sorted(grouped(nodes, _instance_type))
    if not (types and _autoscaled(placement, nodes)):
        return names.CPU_CLASS, [cpu_class]
    classes = _classes_by_type(placement)
    return names.INSTANCE_TYPE, [name for name in types if classes[name] == [cpu_class]] or types


def _fix(
    placement: PlacementFacts,
    cpu_class: str,
    nodes: Sequence[Node],
    summary: str,
    warnings: list[str],
    *,
    require: bool,
) -> AffinityFix:
    workload, (key, values) = placement.workload, _label_to_select(placement, cpu_class, nodes)
    if key == names.INSTANCE_TYPE:
        summary += " Its nodes are autoscaled, so the fix names their instance type."
        warnings += [
            f"{name} hides several classes ({some(classes)}), so replicas on it can still differ."
            for name, classes in _classes_by_type(placement).items()
            if name in values and len(classes) > 1
        ]
    existing = workload.pod_spec.get("affinity", {}).get("nodeAffinity", {})
    affinity = with_affinity(existing, {"key": key, "operator": "In", "values": values}, require=require)
    patch = {"spec": {"template": {"spec": {"affinity": {"nodeAffinity": affinity}}}}}
    if workload.kind == "job":
        warnings.append("A Job's pods cannot be changed: put this in the template of the next one.")
    if workload.kind == "replicaset" or workload.spec.get("updateStrategy", {}).get("type") == "OnDelete":
        warnings.append("Its pods move only when they are deleted.")
    return AffinityFix(summary=summary, cpu_class=cpu_class, required=require, patch=patch, warnings=warnings or None)
