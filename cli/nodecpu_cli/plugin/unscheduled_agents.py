"""The nodes on which the scheduler cannot place the agent, and why."""

import contextlib
import re
from typing import Any

from nodecpu_cli.plugin.cluster import Cluster, ForbiddenError
from nodecpu_core import names
from nodecpu_core.api_paths import PODS, pods_in
from nodecpu_core.model import Model

_USUAL_NAMESPACE = "nodecpu"
# The rest of the scheduler's message is about the other nodes, which a DaemonSet's pod never wanted.
_SHORTAGE = re.compile(r"\d (Too many pods|Insufficient [\w./-]*\w)")
_MAKE_ROOM = (
    "Move a pod off the node, or let the agent evict one with the Helm value "
    "agent.priorityClass.preemptionPolicy=PreemptLowerPriority."
)


class SchedulingObstacle(Model):
    reason: str
    fix: str


def unscheduled_agents(cluster: Cluster) -> dict[str, SchedulingObstacle] | None:
    """By node. None if the user may not list the agent's pods."""
    selectors = {"labelSelector": names.AGENT_SELECTOR, "fieldSelector": "spec.nodeName="}
    for path in (PODS, pods_in(_USUAL_NAMESPACE)):
        with contextlib.suppress(ForbiddenError):
            pods = cluster.items(path, dict, **selectors)
            return {node: obstacle for pod in pods if (obstacle := _obstacle(pod)) for node in _wanted_nodes(pod)}
    return None


def _wanted_nodes(pod: dict[str, Any]) -> list[str]:
    """The DaemonSet controller names a pod's node in its affinity."""
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [])
    return [node for term in terms for field in term.get("matchFields", []) for node in field["values"]]


def _obstacle(pod: dict[str, Any]) -> SchedulingObstacle | None:
    status = pod.get("status", {})
    refusal = next((each for each in status.get("conditions", []) if each.get("reason") == "Unschedulable"), None)
    if refusal is None or status.get("nominatedNodeName"):  # With a nomination, room is already being made.
        return None
    message = refusal.get("message", "")
    if not (shortages := sorted(set(_SHORTAGE.findall(message)))):
        fix = f"See `kubectl describe pods -n {pod['metadata']['namespace']} -l {names.AGENT_SELECTOR}`."
        return SchedulingObstacle(reason=f"The scheduler refuses the agent: {message}", fix=fix)
    reason = f"The node has no room for the agent: {', '.join(shortages).lower()}."
    if pod["spec"].get("preemptionPolicy") == "Never":
        return SchedulingObstacle(reason=reason, fix=_MAKE_ROOM)
    return SchedulingObstacle(
        reason=reason, fix="Move a pod off the node, or give the agent a higher priority than its pods."
    )
