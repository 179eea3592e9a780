import shlex
import signal
import sys
import time
from contextlib import ExitStack

from rich.console import Console

from nodecpu_core import names
from tools.demo.broker import broker
from tools.harness import consumer
from tools.harness.client import NODES, PROFILES, Client, monitors, pods
from tools.harness.control_plane import ControlPlane
from tools.harness.installation import BIN, Daemon, Installation
from tools.harness.objects import make_monitor, make_pod
from tools.harness.processes import free_port, run
from tools.harness.tools import MissingToolError, tool
from tools.harness.waiting import eventually

FAST, SLOW = "fast-node", "slow-node"
_CONSUMERS = {"consumer-a": FAST, "consumer-b": FAST, "consumer-c": SLOW, "consumer-d": SLOW}

console = Console(highlight=False, markup=False, soft_wrap=True)


def say(text: str) -> None:
    console.print(f"\n{text}", style="bold")


def show(api: Client, *arguments: str) -> None:
    console.print(f"\n$ kubectl {shlex.join(arguments)}", style="cyan")
    console.print(api.kubectl(*arguments).rstrip())


def emulator(node: str) -> list[object]:
    """What the node's programs run under. Valgrind with no tool only translates their machine code."""
    return [tool("valgrind"), "--tool=none", "--quiet", "--vgdb=no"] if node == SLOW else []


def measure_nodes(cluster: Installation) -> Daemon:
    api = cluster.api
    say(f"2. Starting the operator, and an agent on each of two nodes. Programs on {SLOW} run in an emulator.")
    daemons = [cluster.start_operator(wait=False)]
    for node in (SLOW, FAST):
        cluster.add_node(node, labels={names.INSTANCE_TYPE: "emulated" if node == SLOW else "native"})
        # These pods are plain processes, so they have no cgroups for the agent to read.
        flags = ["--probe-interval=0.5", f"--cgroup-root={cluster.plane.folder}"]
        daemons.append(cluster.start_agent(node, *flags, wrapper=emulator(node), wait=False))

    def profiles_ready() -> bool:
        for daemon in daemons:
            daemon.require_running()
        return sum("cpuClass" in profile.get("status", {}) for profile in api.items(PROFILES)) == 2

    eventually(profiles_ready, 180, interval=0.5)
    show(api, "get", "nodecpuprofiles")
    columns = (names.CPU_CLASS, names.MAX_MHZ, names.PMU_LEVEL, names.CPU_MODEL)
    show(api, "get", "nodes", *(f"-L{label}" for label in columns))
    return daemons[0]


def place_pod(api: Client) -> None:
    fast, slow = (api.labels(f"{NODES}/{node}") for node in (FAST, SLOW))
    # An emulator may hardly slow the clock probe, and then both nodes are in one class.
    key = names.CPU_CLASS if fast[names.CPU_CLASS] != slow[names.CPU_CLASS] else names.MACHINE_TYPE
    say(f"3. Asking the real scheduler for a pod with nodeSelector {key}: {fast[key]}")
    spec = {"nodeSelector": {key: fast[key]}, "containers": [{"name": "main", "image": "none"}]}
    api.create(pods(), {"metadata": {"name": "picky"}, "spec": spec})
    eventually(lambda: api.get(f"{pods()}/picky")["spec"]["nodeName"], what="the scheduler")
    show(api, "get", "pod", "picky", "-o=custom-columns=NAME:.metadata.name,NODE:.spec.nodeName")


def flag_consumers(cluster: Installation, queue: str) -> None:
    api = cluster.api
    say("4. Starting four identical consumers of one queue, and a ProcessingTimeMonitor with a 1 s window.")
    for name, node in _CONSUMERS.items():
        port = free_port()
        flags = ["--host=127.0.0.1", f"--port={port}", f"--queue={queue}"]
        cluster.spawn(name, [*emulator(node), sys.executable, "-P", consumer.__file__, *flags])
        make_pod(api, name, node, labels={"app": "consumer"}, port=port)
    make_monitor(api, "consumer")
    console.print("A verdict takes about 20 windows...")

    def slow_pods_flagged() -> bool:
        status = api.get(f"{monitors()}/consumer")["status"]
        assert status.get("findings", {}).get("SlowerCpu", 0) >= 2, status
        return len(api.items(pods(), labelSelector=names.UNEVEN_CPU)) >= 2

    eventually(slow_pods_flagged, 120, interval=0.5)
    show(api, "get", "processingtimemonitors")
    show(api, "get", "pods", "-lapp=consumer", f"-L{names.UNEVEN_CPU}")
    console.print(f"\nThe annotation {names.EVIDENCE}:", style="cyan")
    for pod in api.items(pods(), labelSelector=names.UNEVEN_CPU):
        console.print(f"{pod['metadata']['name']}: {pod['metadata']['annotations'][names.EVIDENCE]}")


def explain(api: Client, operator: Daemon) -> None:
    say("5. Asking the plugin for the fix.")
    # No controller runs here, so this Deployment only stands for the consumers above.
    api.kubectl("create", "deployment", "consumer", "--image=none", f"--replicas={len(_CONSUMERS)}")
    for words in (["nodes"], ["why", "deployment/consumer"]):
        console.print(f"\n$ kubectl nodecpu {shlex.join(words)}", style="cyan")
        environment = api.environment | {"NODECPU_OPERATOR": operator.url}
        console.print(run(BIN / "kubectl-nodecpu", *words, env=environment).stdout.rstrip())


def main() -> None:
    for name in ("etcd", "kube-apiserver", "kubectl", "helm", "valgrind"):
        tool(name)
    started = time.monotonic()
    say("1. Starting etcd, kube-apiserver and kube-scheduler on loopback, with the chart's CRDs, rights and policies.")
    with ExitStack() as stack:
        plane = stack.enter_context(ControlPlane(audit=False))
        cluster = Installation(plane)
        stack.callback(cluster.stop_processes)
        plane.start_scheduler()
        operator = measure_nodes(cluster)
        place_pod(cluster.api)
        flag_consumers(cluster, stack.enter_context(broker(consumer.message(kilobytes=100), per_second=20)))
        explain(cluster.api, operator)
    say(
        f"Done in {time.monotonic() - started:.0f} s, and cleaned up. docs/install.md shows how to install it for real."
    )


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        main()
    except KeyboardInterrupt:
        say("Stopped, and cleaned up.")
        sys.exit(130)
    except MissingToolError as error:
        sys.exit(f"error: {error}")
