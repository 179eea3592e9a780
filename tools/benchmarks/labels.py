"""Labelling a fleet from cold, set against a bare loop of patches in the same run."""

import argparse
import re
import time
from collections.abc import Sequence
from statistics import median

from nodecpu_core import names
from tools.benchmarks import plugin
from tools.benchmarks.scale import cpu_seconds, fresh_cluster, make_fleet, node_name, peak_mib, print_columns, send_all
from tools.harness.client import NODES, PROFILES
from tools.harness.control_plane import ControlPlane
from tools.harness.installation import OPERATOR_USER, Installation
from tools.harness.processes import announce
from tools.harness.waiting import eventually

SIZES = (500, 5000)


def wait_for_patches(plane: ControlPlane, collection: str, count: int, audit_offset: int) -> None:
    """Follows the audit log, which costs the API server nothing, until that many objects have been patched."""
    pattern, patched = re.compile(f'"requestURI":"{collection}/([^/?"]+)[^"]*","verb":"patch"'.encode()), set()
    with (plane.folder / "audit.jsonl").open("rb") as log:
        log.seek(audit_offset)
        unfinished = b""

        def all_patched() -> bool:
            nonlocal unfinished
            lines, _, unfinished = (unfinished + log.read()).rpartition(b"\n")
            patched.update(pattern.findall(lines))
            return len(patched) >= count

        eventually(all_patched, 600, interval=0.05, what=f"{count} patches under {collection}")


def measure(cluster: Installation, size: int) -> dict[str, str]:
    plane, api, everyone = cluster.plane, cluster.api, [node_name(number) for number in range(size)]
    announce(f"Making {size:,} nodes")
    make_fleet(plane, size)
    started = time.monotonic()
    send_all(plane, "PATCH", ((f"{NODES}/{name}", {"metadata": {"labels": {"bare": "loop"}}}) for name in everyone))
    bare = time.monotonic() - started

    announce("Labelling them")
    plane.forget_requests()
    audit_offset, started = (plane.folder / "audit.jsonl").stat().st_size, time.monotonic()
    operator = cluster.start_operator(wait=False)
    wait_for_patches(plane, NODES, size, audit_offset)
    eventually(lambda: not api.items(NODES, labelSelector=f"!{names.CPU_CLASS}", resourceVersion=0), 600)
    cold, cold_cpu = time.monotonic() - started, cpu_seconds(operator)
    wait_for_patches(plane, PROFILES, size, audit_offset)
    ready = time.monotonic() - started
    eventually(lambda: "\nnodecpu_operator_label_backlog 0.0" in operator.get("/metrics").text, interval=1)
    node_writes = sum(write.resource == "nodes" for write in plane.writes(OPERATOR_USER))

    delays = []
    for name in everyone[1 :: size // 20]:
        started = time.monotonic()
        api.patch(f"{PROFILES}/{name}", {"spec": {"pmu": {"level": "standard"}}})
        eventually(lambda name=name: names.PMU_STANDARD in api.labels(f"{NODES}/{name}"), interval=0.005)
        delays.append(time.monotonic() - started)
    time.sleep(2)

    announce("Sending kubelet status updates, then restarting the operator")
    plane.forget_requests()
    beat = {"status": {"addresses": [{"type": "Hostname", "address": "changed"}]}}
    send_all(plane, "PATCH", ((f"{NODES}/{name}/status", beat) for name in everyone))
    time.sleep(3)
    heartbeat_writes, memory = len(plane.writes(OPERATOR_USER)), peak_mib(operator)
    operator.stop()
    plane.forget_requests()
    started = time.monotonic()
    restarted = cluster.start_operator()
    restart = time.monotonic() - started
    time.sleep(5)
    return {
        "Bare loop of patches": f"{bare:.1f} s",
        "All labelled, from the process's start": f"{cold:.1f} s",
        "... against the bare loop (target at 5,000: 2x)": f"{cold / bare:.2f}x",
        "... the operator's CPU time": f"{cold_cpu:.1f} s",
        "All profiles Ready": f"{ready:.1f} s",
        "Peak memory, with /metrics read (target: 135 MiB)": f"{max(memory, peak_mib(restarted))} MiB",
        "Writes for each Node (target: 1)": f"{node_writes / size:g}",
        "One profile to its label, median and worst (target: 1 s)": f"{median(delays):.2f}, {max(delays):.2f} s",
        "Writes on kubelet status updates (target: 0)": str(heartbeat_writes),
        "Writes on a restart (target: 0)": str(len(plane.writes(OPERATOR_USER))),
        "Ready after a restart": f"{restart:.1f} s",
    } | plugin.time_commands(api, restarted, [["nodes"], ["nodes", "-o", "json"]])


def main(sizes: Sequence[int] = SIZES) -> None:
    columns = {}
    for size in sizes:
        with fresh_cluster() as cluster:
            columns[f"{size:,} nodes"] = measure(cluster, size)
    print_columns("Labels", columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES, help="numbers of nodes")
    main(parser.parse_args().sizes)
