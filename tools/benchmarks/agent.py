"""The agent's memory, CPU and writes with default settings and a service account, against a real API server.

Each minute, every pod is pulled in one request, /metrics is scraped, and the health checks run at a
kubelet's pace. Both sizes run side by side for one whole period of the agent's slowest chore. Ten pods of each
are throttled all the time, which is more than the agent follows closely.
"""

import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import psutil

from nodecpu_agent.probes.steady import PERIOD_SECONDS
from nodecpu_core.report import REPORT_PATH
from tools.generators.machines import cgroup, write
from tools.harness.client import NODES
from tools.harness.control_plane import ControlPlane
from tools.harness.in_pod import MountedAccount
from tools.harness.installation import AGENT_USER, Daemon, Installation
from tools.harness.pod_cgroups import WRITABLE, pod_cgroups
from tools.harness.processes import announce, run

SIZES = (11, 110)
STALLED_PODS = 10
SETTLE_SECONDS = 12


def make_pods(stack: ExitStack, cluster: Installation, count: int) -> tuple[Path, list[str]]:
    """Real cgroups where this user may make them, and else ordinary files in their shape."""
    if WRITABLE:
        pods = stack.enter_context(pod_cgroups())
        made = [pods.add_pod(millicores=10) for _ in range(count)]
        for _, wrapper in made[:STALLED_PODS]:
            cluster.spawn("spinner", [*wrapper, "sh", "-c", "while :; do :; done"])
        return pods.root, [uid for uid, _ in made]
    root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    uids = [str(uuid.uuid4()) for _ in range(count)]
    for uid in uids:
        for part in ("", f"/{'a' * 64}", f"/{'b' * 64}"):
            write(root, cgroup(f"kubepods/burstable/pod{uid}{part}", local=0, quota=50_000))
    return root, uids


def start_as_in_pod(cluster: Installation, node: str, cgroup_root: Path, pmu_file: Path) -> Daemon:
    cluster.add_node(node)
    account = MountedAccount(cluster, node, cluster.plane.folder / node)
    return cluster.start_agent(
        node, f"--cgroup-root={cgroup_root}", f"--pmu-file={pmu_file}", env=account.environment()
    )


def peak_mib(pid: int) -> float:
    status = dict(row.split(":") for row in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def ask(agent: Daemon, uids: list[str], second: int) -> None:
    if second % 10 == 0:
        for path in ("/healthz", "/readyz"):
            agent.get(path).raise_for_status()
    if second % 60 == 59:
        agent.get("/metrics").raise_for_status()
    if second % 60 == 0:
        assert agent.get(REPORT_PATH, pod=uids).json()["pods"].keys() == set(uids)


def main() -> None:
    with ExitStack() as stack:
        plane = stack.enter_context(ControlPlane())
        cluster = Installation(plane)
        pmu_file = plane.folder / "pmu.json"
        run(sys.executable, "-m", "nodecpu_agent.pmu", pmu_file)
        pods = {size: make_pods(stack, cluster, size) for size in SIZES}
        stack.callback(cluster.stop_processes)
        agents = {size: start_as_in_pod(cluster, f"node-{size}", root, pmu_file) for size, (root, _) in pods.items()}
        announce(f"Watching the agents for {PERIOD_SECONDS} s")
        time.sleep(SETTLE_SECONDS)
        plane.forget_requests()
        before = {size: cpu_seconds(agent.pid) for size, agent in agents.items()}
        started = time.monotonic()
        for second in range(PERIOD_SECONDS):
            for size, agent in agents.items():
                ask(agent, pods[size][1], second)
                if second % 60 == 30:
                    plane.api.patch(f"{NODES}/node-{size}/status", {"status": {"images": [{"names": [f"i{second}"]}]}})
            time.sleep(max(0, started + second + 1 - time.monotonic()))
        elapsed = time.monotonic() - started

        print(f"{'Pod cgroups' if WRITABLE else 'Pods (files)':<14}{'Peak MiB':>10}{'Millicores':>12}{'Writes':>8}")
        for size, agent in agents.items():
            millicores = 1000 * (cpu_seconds(agent.pid) - before[size]) / elapsed
            writes = sum(write.name == f"node-{size}" for write in plane.writes(AGENT_USER))
            print(f"{size:<14}{peak_mib(agent.pid):>10.1f}{millicores:>12.2f}{writes:>8}")
        print(f"{'Target':<14}{55:>10}{4:>12}{0:>8}")


if __name__ == "__main__":
    main()
