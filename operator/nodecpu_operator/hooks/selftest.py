"""Checks that every node with an agent has a Ready profile and labels. `helm test` runs it."""

import asyncio
import time

from nodecpu_core import names
from nodecpu_core.api_paths import NODES, PROFILES, pods_in
from nodecpu_core.fatal import give_up
from nodecpu_core.kube.client import KubeClient
from nodecpu_core.kube.objects import Stub
from nodecpu_core.kube.pods import Pod
from nodecpu_core.profile_facts import ProfileFacts, profile_facts
from nodecpu_operator.hooks.command import run_hook

_PATIENCE_SECONDS = 90
_MAX_LISTED = 10


def _fault(profile: ProfileFacts | None, labeled: bool) -> str | None:
    if not profile:
        return "has no profile: see its agent's log"
    ready = next((condition for condition in profile.status.conditions if condition.type == "Ready"), None)
    if ready and ready.status != "True":
        return f"has a profile that is not Ready: {ready.message}"
    return None if ready and labeled else "has not been labelled: see the operator's log"


async def faults(kube: KubeClient, namespace: str) -> list[str]:
    agents = await kube.cached(pods_in(namespace), Pod, labelSelector=names.AGENT_SELECTOR)
    nodes = sorted({agent.spec.node_name for agent in agents} - {""})
    if not nodes:
        return [f"no agent is on any node: see `kubectl describe daemonset -n {namespace} nodecpu-agent`"]
    profiles = {profile.key: profile for profile in map(profile_facts, await kube.cached(PROFILES, dict))}
    labeled = {n.metadata.name for n in await kube.cached(NODES, Stub) if names.LABELED in n.metadata.annotations}
    return [f"{node} {fault}" for node in nodes if (fault := _fault(profiles.get(node), node in labeled))]


async def _run(kube: KubeClient, namespace: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while found := await faults(kube, namespace):
        if time.monotonic() > deadline:
            give_up("\n".join([f"{len(found)} fault(s):", *found[:_MAX_LISTED]]))
        await asyncio.sleep(3)
    print("Every node with an agent has a Ready profile and labels.")


if __name__ == "__main__":
    run_hook(__doc__, _run)
