"""One node: containerd, kube-proxy and a kubelet in namespaces of their own. When this process ends, so do its pods."""

import argparse
import json
import os
import socket
from pathlib import Path

from tools.cluster import cgroups, namespaces
from tools.cluster.images import PAUSE
from tools.cluster.local import BRIDGE, HUB_ADDRESS
from tools.harness.processes import Process, end_with_parent, run
from tools.harness.tools import tool
from tools.harness.waiting import eventually

_CNI_FOLDERS = [Path("/usr/lib/cni"), Path("/usr/libexec/cni"), Path("/opt/cni/bin")]

# A kubelet writes these if they differ, for the whole machine. It is shown copies that already agree.
_KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "evictionHard": {"memory.available": "10Mi"},
    "failSwapOn": False,
    "imageGCHighThresholdPercent": 100,
    "makeIPTablesUtilChains": False,
    "oomScoreAdj": 0,  # lowering it needs CAP_SYS_RESOURCE, which root lacks in many sandboxes
    "resolvConf": "",
    "volumePluginDir": "/var/lib/volume-plugins",
}
_CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
sandbox_image = "{pause}"
cni = {{bin_dir = "{plugins}", conf_dir = "{folder}/cni"}}
"""
# Connection tracking's limits belong to the whole machine too.
_PROXY_FLAGS = [
    f"--{name}=0"
    for name in (
        "oom-score-adj",
        "conntrack-max-per-core",
        "conntrack-tcp-timeout-established",
        "conntrack-tcp-timeout-close-wait",
    )
]


def _join_hub(number: int, address: str, pod_range: str) -> None:
    """Move to a new network, with a link to the bridge in the parent's."""
    hub = os.getppid()
    namespaces.unshare(namespaces.NET)
    here = [
        "link set lo up",
        f"link add eth0 up type veth peer name node{number} netns {hub}",
        f"address add {address}/24 dev eth0",
        f"route add default via {HUB_ADDRESS}",
    ]
    there = [f"link set node{number} master {BRIDGE} up", f"route add {pod_range} via {address}"]
    run("ip", "-batch", "-", stdin="\n".join(here))
    run("nsenter", f"--target={hub}", "--net", "ip", "-batch", "-", stdin="\n".join(there))
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def _mount_private_files(folder: Path) -> None:
    run("mount", "--make-rprivate", "/")  # first cut the link to the machine's own mounts
    run("mount", "--make-rshared", "/")
    run("mount", "-t", "proc", "proc", "/proc")
    cgroups.mount_own_tree()
    for target in ("/run", "/var/lib", "/var/log"):
        source = folder / target.lstrip("/")
        source.mkdir(parents=True)
        run("mount", "--bind", source, target)
    for name, value in _KERNEL_SETTINGS.items():
        copy = Path("/run", name.replace("/", "."))
        copy.write_text(f"{value}\n")
        run("mount", "--bind", copy, f"/proc/sys/{name}")


def _start_daemons(options: argparse.Namespace, address: str, pod_range: str) -> None:
    folder = options.folder
    bridge = {"type": "bridge", "isDefaultGateway": True, "ipam": {"type": "host-local", "subnet": pod_range}}
    (folder / "cni").mkdir()
    (folder / "cni/pods.conflist").write_text(json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}))
    plugins = next(path for path in _CNI_FOLDERS if path.is_dir())
    (folder / "containerd.toml").write_text(_CONTAINERD.format(pause=PAUSE, plugins=plugins, folder=folder))
    (folder / "kubelet.json").write_text(json.dumps(_KUBELET))

    def start(name: str, *flags: str) -> None:
        Process([tool(name), *flags], folder / f"{name}.log")

    start("containerd", f"--config={folder}/containerd.toml")
    eventually(lambda: run("ctr", "version"), what="containerd")
    for archive in options.image:
        run("ctr", "--namespace=k8s.io", "images", "import", archive)
    kubeconfig = f"--kubeconfig={options.kubeconfig}"
    start("kube-proxy", kubeconfig, *_PROXY_FLAGS)
    start("kubelet", kubeconfig, f"--config={folder}/kubelet.json", f"--node-ip={address}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("number", type=int)
    for name in ("--folder", "--kubeconfig"):
        parser.add_argument(name, type=Path, required=True)
    for name in ("--cgroup", "--image"):
        parser.add_argument(name, type=Path, action="append", required=True)
    options = parser.parse_args()
    address, pod_range = f"10.77.0.{10 + options.number}", f"10.244.{options.number}.0/24"
    _join_hub(options.number, address, pod_range)
    namespaces.unshare(namespaces.PID)
    if os.fork():
        os.wait()
        raise SystemExit("the node's first process has ended")
    end_with_parent()
    for group in options.cgroup:
        (group / "cgroup.procs").write_text("0")
    namespaces.unshare(namespaces.CGROUP | namespaces.MOUNT | namespaces.UTS | namespaces.IPC)
    socket.sethostname(options.folder.name)
    _mount_private_files(options.folder)
    _start_daemons(options, address, pod_range)
    while True:
        os.wait()


if __name__ == "__main__":
    main()
