"""A cluster of two real kubelets on this machine, with no Docker and no registry. It needs root."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools.cluster import cgroups, images, namespaces
from tools.harness import ROOT
from tools.harness.client import NODES, Client
from tools.harness.control_plane import ControlPlane
from tools.harness.processes import Process, announce, run
from tools.harness.tools import tool
from tools.harness.waiting import eventually

BRIDGE = "hub"
HUB_ADDRESS = "10.77.0.1"

_NODE_COUNT = 2
_PACKAGES = "containerd runc containernetworking-plugins iptables iproute2 buildah mmdebstrap busybox-static"
_PROGRAMS = ["containerd", "ctr", "runc", "iptables", "ip", "buildah", "mmdebstrap", "busybox"]


def _require_machine() -> None:
    if os.geteuid():
        raise SystemExit("error: the Docker-free cluster needs root: use sudo, or start Docker and use CLUSTER=kind")
    if missing := [name for name in _PROGRAMS if not shutil.which(name)]:
        raise SystemExit(f"error: {', '.join(missing)} not found. On Debian: apt-get install {_PACKAGES}")


def cpu_of(node: str) -> int:
    """The one CPU that this node has in a pinned cluster."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < _NODE_COUNT:
        raise SystemExit(f"error: each of the {_NODE_COUNT} nodes needs a CPU of its own, and there is {len(cpus)}")
    return cpus[int(node.removeprefix("node-")) - 1]


def _start_node(stack: ExitStack, plane: ControlPlane, number: int, archives: list[Path], pinned: bool) -> Process:
    name = f"node-{number}"
    (plane.folder / name).mkdir()
    groups = stack.enter_context(cgroups.created(f"nodecpu-{os.getpid()}-{name}"))
    flags = [f"--folder={plane.folder / name}", f"--kubeconfig={plane.kubeconfig}"]
    flags += [f"--cgroup={group}" for group in groups] + [f"--image={archive}" for archive in archives]
    command = [sys.executable, "-m", "tools.cluster.node", number, *flags]
    if pinned:  # by affinity, which its pods inherit, since a kubelet stops in a narrowed cpuset
        command = ["taskset", "--cpu-list", cpu_of(name), *command]
    return stack.enter_context(Process(command, plane.folder / f"{name}.log", {"PYTHONPATH": ROOT}))


@contextmanager
def cluster(*, pinned: bool = False, with_first_release: bool = False) -> Iterator[Client]:
    """`pinned` keeps each node on a CPU of its own, so that what is done to one node spares the other."""
    _require_machine()
    for name in ("etcd", "kube-apiserver", "kubelet", "kubectl", "helm", "helm3"):
        tool(name)  # nothing can be fetched from inside the cluster's network
    archives = images.build_archives(with_first_release=with_first_release)
    announce("Starting the cluster")
    with ExitStack() as stack:
        stack.enter_context(namespaces.own_network())
        hub = ["link set lo up", f"link add {BRIDGE} up type bridge", f"address add {HUB_ADDRESS}/24 dev {BRIDGE}"]
        run("ip", "-batch", "-", stdin="\n".join(hub))
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        plane = stack.enter_context(ControlPlane(audit=False, address=HUB_ADDRESS))
        plane.start_controller_manager()
        plane.start_scheduler()
        nodes = [_start_node(stack, plane, number, archives, pinned) for number in range(1, _NODE_COUNT + 1)]

        def nodes_ready() -> bool:
            for node in nodes:
                node.require_running()
            return sum(not node["spec"].get("taints") for node in plane.api.items(NODES)) == _NODE_COUNT

        try:
            eventually(nodes_ready, 120, interval=0.5)
        except AssertionError as error:
            error.add_note("\n".join(f"{log}:\n{log.read_text()[-1500:]}" for log in plane.folder.glob("node-1/*.log")))
            raise
        yield plane.api
