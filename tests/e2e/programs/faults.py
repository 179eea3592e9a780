"""The three faults. Each lasts as long as its context, and gives the pods that it affects."""

from collections.abc import Iterator
from contextlib import contextmanager

from tests.e2e.programs.deployments import USUAL_RESOURCES, Deployments
from tools.cluster.local import cpu_of
from tools.cluster.slow_cpu import slowed


def _pods_on(deployments: Deployments, node: str) -> set[str]:
    return {pod for placed in deployments.placed.values() for pod in placed if placed[pod] == node}


@contextmanager
def busy_neighbour(deployments: Deployments) -> Iterator[set[str]]:
    workloads = deployments.workloads
    workloads.start_burner(1, "200m", nodeName=workloads.nodes[0])
    yield _pods_on(deployments, workloads.nodes[0])
    workloads.api.delete(f"{workloads.pods}/burner")


@contextmanager
def tight_limit(deployments: Deployments) -> Iterator[set[str]]:
    """One pod of each program gets 6 ms in every 100, which is less than a message needs."""
    pods = {min(placed) for placed in deployments.placed.values()}
    for pod in pods:
        deployments.resize(pod, {"requests": {"cpu": "60m"}, "limits": {"cpu": "60m"}})
    yield pods
    for pod in pods:
        deployments.resize(pod, USUAL_RESOURCES)


@contextmanager
def slow_node(deployments: Deployments) -> Iterator[set[str]]:
    node = deployments.workloads.nodes[1]
    with slowed(cpu_of(node), 1.5):
        yield _pods_on(deployments, node)


FAULTS = {
    "neighbour": (busy_neighbour, "NodeContention"),
    "limit": (tight_limit, "Throttled"),
    "slow-node": (slow_node, "SlowerCpu"),
}
