"""Throttling and waiting on real cgroups, against what the scheduler records for each task."""

import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from nodecpu_agent.counters.ledger import PodLedger
from tools.harness.pod_cgroups import WRITABLE, pod_cgroups
from tools.harness.waiting import eventually

CPUS = sorted(os.sched_getaffinity(0))[:2]


def spin_on_each_cpu(stack, wrapper):
    pids = []
    for cpu in CPUS:
        process = stack.enter_context(subprocess.Popen([*wrapper, "sh", "-c", "while :; do :; done"]))
        stack.callback(process.kill)
        os.sched_setaffinity(process.pid, {cpu})
        eventually(lambda pid=process.pid: "cgroup.procs" not in Path(f"/proc/{pid}/cmdline").read_text())
        pids.append(process.pid)
    return pids


def ran_and_delayed_seconds(pids):
    rows = [Path(f"/proc/{pid}/schedstat").read_text().split() for pid in pids]
    return [sum(int(row[column]) for row in rows) / 1e9 for column in (0, 1)]


@pytest.mark.skipif(not (WRITABLE and Path("/proc/self/schedstat").exists()), reason="needs root and schedstat")
@pytest.mark.parametrize("millicores", [None, 500])
def test_two_threads_beside_rivals_lose_what_schedstat_says(millicores):
    with pod_cgroups() as pods, ExitStack() as stack:
        uid, wrapper = pods.add_pod(millicores)
        pids = spin_on_each_cpu(stack, wrapper)
        spin_on_each_cpu(stack, pods.add_pod()[1])
        ledger = PodLedger(pods.root)
        before, tasks_before = ledger.reports([uid], None)[uid], ran_and_delayed_seconds(pids)
        time.sleep(3)
        after, tasks_after = ledger.reports([uid], None)[uid], ran_and_delayed_seconds(pids)

    spent = after.since(before)
    if spent.wait_seconds is None:
        pytest.skip("this kernel has no `full` pressure")
    ran, delayed = (new - old for old, new in zip(tasks_before, tasks_after, strict=True))
    lost = spent.throttled_seconds + spent.wait_seconds
    assert lost / (lost + spent.cpu_seconds) == pytest.approx(delayed / (delayed + ran), abs=0.1)
    assert spent.wait_seconds > 0.3 * spent.cpu_seconds
