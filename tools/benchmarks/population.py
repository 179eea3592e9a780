"""A cluster full of workloads: their objects on a real API server, and a simulator that answers for them."""

import itertools
import pickle
import resource
import sys
from collections import Counter
from ipaddress import IPv4Address

from nodecpu_core import names
from tools.benchmarks.scale import cpu_of, make_fleet, node_name, send_all
from tools.benchmarks.simulator import Cast
from tools.generators.pods import PodPlan, plan_workload, pod_object
from tools.generators.stored_pods import store_pods
from tools.harness.chart import NAMESPACE
from tools.harness.client import monitors
from tools.harness.control_plane import ControlPlane
from tools.harness.installation import Daemon, Installation, labels_of
from tools.harness.processes import announce, free_port
from tools.harness.simulated_fleet import CPUS, METRIC

REPLICAS = 20
PODS_ON_NODE = 30
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
# A prime that ends in 1 spreads a workload over the whole fleet, with every tenth of its pods on a slow node.
_NODE_STRIDE = 251


def nodes_for(pods: int) -> int:
    """In tens, and enough for each replica to have its own, so that every workload has two pods on slow nodes."""
    return max(REPLICAS, round(pods / PODS_ON_NODE / 10) * 10)


def make_monitors(plane: ControlPlane, apps: list[tuple[str, str]], window_seconds: int) -> None:
    """One for each (namespace, app)."""
    kind = {"apiVersion": names.API_VERSION, "kind": "ProcessingTimeMonitor"}
    spec = {"metric": {"name": METRIC, "port": names.PORT_NAME}, "window": f"{window_seconds}s"}
    bodies = (
        (
            monitors(namespace),
            kind | {"metadata": {"name": app}, "spec": spec | {"selector": {"matchLabels": {"app": app}}}},
        )
        for namespace, app in apps
    )
    send_all(plane, "POST", bodies)


class Population:
    """Workloads of 20 pods named `app-N`, in namespaces `team-N`, and an agent on each node.

    Every `timed_every`th workload serves metrics. One in seven is a StatefulSet, and one in four has a sidecar.
    """

    def __init__(self, cluster: Installation, pods: int, *, timed_every: int = 1, namespaces: int = 10) -> None:
        self._cluster, self._plane, self.port = cluster, cluster.plane, free_port()
        self.nodes = nodes_for(pods)
        self._cpus = {node_name(number): cpu_of(number) for number in range(self.nodes)}
        addresses = map(str, map(IPv4Address, itertools.count(int(IPv4Address("127.1.0.1")))))
        scattered = (node_name(number * _NODE_STRIDE % self.nodes) for number in itertools.count())
        places = zip(scattered, addresses, strict=False)
        self._agents = plan_workload(
            NAMESPACE,
            "nodecpu-agent",
            list(itertools.islice(places, self.nodes)),
            kind="DaemonSet",
            labels=labels_of(names.AGENT_SELECTOR),
        )
        self.timed: list[PodPlan] = []
        self._untimed: list[PodPlan] = []
        for number in range(pods // REPLICAS):
            (self._untimed if number % timed_every else self.timed).extend(
                plan_workload(
                    f"team-{number % namespaces}",
                    f"app-{number}",
                    list(itertools.islice(places, REPLICAS)),
                    kind="StatefulSet" if number % 7 == 6 else "Deployment",
                    sidecar=number % 4 == 3,
                )
            )
        self.slow = {(pod.namespace, pod.name) for pod in self.timed if self._cpus[pod.node] == "slow"}

    def make_nodes(self) -> None:
        announce(f"Making {self.nodes:,} nodes")
        make_fleet(self._plane, self.nodes)

    def make_pods(self, *, gzip: bool = False) -> None:
        """Store them, and start the simulator."""
        everyone = self._agents + self.timed + self._untimed
        announce(f"Making {len(everyone):,} pods")
        speeds = {node: CPUS[cpu][3] for node, cpu in self._cpus.items()}
        cast = self._plane.folder / "cast.pickle"
        cast.write_bytes(pickle.dumps(Cast(self._agents, self.timed, self._untimed, speeds, gzip)))
        # Scrapers keep a connection to each pod, and child processes inherit this limit.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        command = [sys.executable, "-m", "tools.benchmarks.simulator", cast, self.port]
        self.simulator = Daemon(command, self._plane.folder / "simulator.log", {}, self.port)
        self._cluster.processes.append(self.simulator)
        store_pods(self._plane, (pod_object(plan, self.port) for plan in everyone))
        self.simulator.wait_until_ready()

    def make_monitors(self, window_seconds: int) -> None:
        apps = [(pod.namespace, pod.labels["app"]) for pod in self.timed[::REPLICAS]]
        announce(f"Making {len(apps):,} monitors")
        make_monitors(self._plane, apps, window_seconds)

    def served(self) -> Counter[str]:
        return Counter(self.simulator.get("/").json())

    def flags_against_truth(self) -> dict[str, str]:
        query = {"labelSelector": names.UNEVEN_CPU, "resourceVersion": 0}
        items = self._plane.api.request("GET", "/api/v1/pods", params=query, headers=_METADATA_ONLY).json()["items"]
        flagged = {(item["metadata"]["namespace"], item["metadata"]["name"]) for item in items or ()}
        return {
            "Pods flagged, of the timed ones on slow nodes": f"{len(flagged & self.slow):,} of {len(self.slow):,}",
            "Other pods flagged (target: 0)": f"{len(flagged - self.slow):,}",
        }
