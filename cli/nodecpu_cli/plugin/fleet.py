"""Nodes joined with their profiles, and what stands out among them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any

from nodecpu_cli.plugin.cluster import Cluster
from nodecpu_cli.plugin.unscheduled_agents import SchedulingObstacle
from nodecpu_core import names
from nodecpu_core.api_paths import PROFILES
from nodecpu_core.grouping import grouped, typical
from nodecpu_core.kube.objects import Meta
from nodecpu_core.model import Model
from nodecpu_core.profile_facts import LEAVE_BEYOND, ProfileFacts, profile_facts

MUCH_SLOWER_PERCENT = 10


@dataclass(frozen=True, slots=True)
class MeasuredNode:
    """A node whose profile is Ready."""

    name: str
    cpu_class: str | None
    machine_type: str | None
    max_mhz: int | None
    profile: ProfileFacts
    pmu_message: str | None
    score: int | None
    """Absent unless it comes from the benchmark that most of the fleet ran."""


@dataclass(frozen=True)
class Fleet:
    measured: dict[str, MeasuredNode]
    without_profile: list[str]
    not_ready: dict[str, str]


class NodeGroup(Model):
    cpu_class: str | None
    pmu_level: str
    nodes: list[str]
    max_mhz: int | None
    measured_mhz: int | None
    base_mhz: int | None
    speed: int | None
    relative_speed: float | None = None
    machine_types: list[str]
    models: list[str]


class MixedType(Model):
    machine_type: str
    cpu_classes: dict[str, int]


class SlowNode(Model):
    node: str
    cpu_class: str
    speed: int
    class_speed: int
    slower_percent: int


class NodesWithReason(Model):
    reason: str
    nodes: list[str]


class BlockedNodes(SchedulingObstacle):
    nodes: list[str]


class FleetSummary(Model):
    groups: list[NodeGroup]
    mixed_machine_types: list[MixedType]
    slow_nodes: list[SlowNode]
    unknown_pmu: list[NodesWithReason]
    not_ready: list[NodesWithReason]
    without_profile: list[str]
    agent_not_scheduled: list[BlockedNodes] | None
    """Absent if the user may not list the agent's pods."""


def read_profiles(cluster: Cluster) -> list[dict[str, Any]]:
    return cluster.items(PROFILES, dict)


def join_fleet(nodes: Iterable[Meta], profiles: Iterable[dict[str, Any]]) -> Fleet:
    by_name = {profile["metadata"]["name"]: profile for profile in profiles}
    benchmarks = Counter(speed["benchmark"] for each in by_name.values() if (speed := each["spec"].get("speed")))
    usual = max(benchmarks, key=benchmarks.__getitem__, default=None)
    fleet = Fleet({}, [], {})
    for node in sorted(nodes, key=lambda node: node.name):
        if (body := by_name.get(node.name)) is None:
            fleet.without_profile.append(node.name)
            continue
        ready = next((each for each in body.get("status", {}).get("conditions", []) if each["type"] == "Ready"), None)
        if ready is None or ready["status"] != "True":
            fleet.not_ready[node.name] = ready["message"] if ready else "The operator has not seen it; is it running?"
            continue
        profile, pmu = profile_facts(body), body["spec"]["pmu"]
        fleet.measured[node.name] = MeasuredNode(
            name=node.name,
            cpu_class=node.labels.get(names.CPU_CLASS),
            machine_type=node.labels.get(names.MACHINE_TYPE),
            max_mhz=_max_mhz(node, profile),
            profile=profile,
            pmu_message=pmu.get("message") or pmu.get("reason"),
            score=profile.speed_score if profile.benchmark == usual else None,
        )
    return fleet


def _max_mhz(node: Meta, profile: ProfileFacts) -> int | None:
    """The profile's exact figure, unless the operator knows better from identical machines."""
    label = node.labels.get(names.MAX_MHZ, "")
    if profile.max_mhz and label.isdecimal() and abs(profile.max_mhz - int(label)) > LEAVE_BEYOND * profile.max_mhz:
        return int(label)
    return profile.max_mhz


def summarize(fleet: Fleet, obstacles: Mapping[str, SchedulingObstacle] | None) -> FleetSummary:
    nodes = list(fleet.measured.values())
    groups = [_group(each) for each in grouped(nodes, lambda node: (node.cpu_class, node.profile.pmu_level)).values()]
    groups.sort(key=lambda group: (-(group.speed or 0), group.cpu_class or "", group.pmu_level))
    fastest = max((group.speed or 0 for group in groups), default=0)
    classes_by_type = {
        machine_type: Counter(node.cpu_class for node in members if node.cpu_class)
        for machine_type, members in sorted(grouped(nodes, lambda node: node.machine_type).items())
    }
    unknown = {n.name: n.pmu_message or "no reason given" for n in nodes if n.profile.pmu_level == "unknown"}
    return FleetSummary(
        groups=[g.model_copy(update={"relative_speed": g.speed and round(g.speed / fastest, 3)}) for g in groups],
        mixed_machine_types=[
            MixedType(machine_type=machine_type, cpu_classes=dict(classes.most_common()))
            for machine_type, classes in classes_by_type.items()
            if len(classes) > 1
        ],
        slow_nodes=sorted(_slow_nodes(nodes), key=lambda slow: -slow.slower_percent),
        unknown_pmu=_by_reason(unknown),
        not_ready=_by_reason(fleet.not_ready),
        without_profile=fleet.without_profile,
        agent_not_scheduled=None if obstacles is None else _blocked(fleet, obstacles),
    )


def _blocked(fleet: Fleet, obstacles: Mapping[str, SchedulingObstacle]) -> list[BlockedNodes]:
    """A node that lost its agent keeps its profile, so every node is looked up."""
    nodes = sorted([*fleet.measured, *fleet.not_ready, *fleet.without_profile])
    return [BlockedNodes(**dict(obstacle), nodes=each) for obstacle, each in grouped(nodes, obstacles.get).items()]


def _group(nodes: Sequence[MeasuredNode]) -> NodeGroup:
    return NodeGroup(
        cpu_class=nodes[0].cpu_class,
        pmu_level=nodes[0].profile.pmu_level,
        nodes=[node.name for node in nodes],
        max_mhz=typical(node.max_mhz for node in nodes),
        measured_mhz=typical(node.profile.measured_mhz for node in nodes),
        base_mhz=typical(node.profile.base_mhz for node in nodes),
        speed=typical(node.score for node in nodes),
        machine_types=sorted({node.machine_type for node in nodes if node.machine_type}),
        models=sorted({node.profile.model for node in nodes if node.profile.model}),
    )


def _slow_nodes(nodes: Sequence[MeasuredNode]) -> Iterable[SlowNode]:
    for cpu_class, members in grouped(nodes, lambda node: node.cpu_class).items():
        scores = {node.name: node.score for node in members if node.score}
        usual = median_high(scores.values() or [0])  # Of two nodes, the faster sets the standard.
        for name, score in scores.items():
            if (slower := round(100 * (usual / score - 1))) >= MUCH_SLOWER_PERCENT:
                yield SlowNode(node=name, cpu_class=cpu_class, speed=score, class_speed=usual, slower_percent=slower)


def _by_reason(reasons: dict[str, str]) -> list[NodesWithReason]:
    return [NodesWithReason(reason=reason, nodes=nodes) for reason, nodes in grouped(reasons, reasons.get).items()]
