"""The report and the metrics, from real cgroups."""

import sys
import time

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from nodecpu_core.report import REPORT_PATH, Report
from tools.harness.pod_cgroups import WRITABLE, pod_cgroups
from tools.harness.processes import run
from tools.harness.tools import tool
from tools.harness.waiting import eventually

SPIN = [sys.executable, "-c", "while True: pass"]


@pytest.fixture
def pods(cluster):
    if not WRITABLE:
        pytest.skip("making cgroups needs root")
    with pod_cgroups() as made:
        yield made
        cluster.stop_processes()


def report(agent, **params):
    return Report.model_validate_json(agent.get(REPORT_PATH, **params).content)


def test_a_throttled_pod_reads_as_the_kernel_accounts_for_its_process(cluster, pods):
    uid, wrapper = pods.add_pod(millicores=100)
    other, _ = pods.add_pod()
    process = psutil.Process(cluster.spawn("spinner", [*wrapper, *SPIN]).pid)
    agent = cluster.start_agent("worker", f"--cgroup-root={pods.root}", "--probe-interval=0.5")

    def look():
        return time.monotonic(), report(agent, pod=uid).pods, sum(process.cpu_times()[:2])

    started, before, used_before = look()
    time.sleep(6)
    ended, after, used_after = look()
    assert after.keys() == {uid}
    assert after[uid].limit_cores == 0.1
    spent = after[uid].since(before[uid])
    assert spent.cpu_seconds == pytest.approx(used_after - used_before, abs=0.05)
    # A process that always wants a CPU spends each second in exactly one way.
    assert spent.throttled_seconds > 0.4 * (ended - started)
    if spent.wait_seconds is not None:
        total = spent.cpu_seconds + spent.throttled_seconds + spent.wait_seconds
        assert total == pytest.approx(ended - started, rel=0.15)

    everything = report(agent, usage="true").pods
    assert everything[other].usage.millicores.max == 0
    assert everything[uid].usage.millicores.mean == pytest.approx(100, rel=0.15)
    assert everything[uid].usage.milli_vcores.mean == pytest.approx(100 * 4 / psutil.cpu_count(), rel=0.15)


def test_metrics_pass_promtool(cluster, pods):
    uid, _ = pods.add_pod()
    agent = cluster.start_agent("worker", f"--cgroup-root={pods.root}")
    text = eventually(lambda: uid in (text := agent.get("/metrics").text) and text)
    run(tool("promtool"), "check", "metrics", stdin=text)
    assert "nodecpu_agent_profile_writes_total 1.0" in text


def test_being_asked_never_makes_it_probe(cluster, tmp_path):
    agent = cluster.start_agent("worker", f"--cgroup-root={tmp_path}", "--probe-interval=180")
    reports = [report(agent) for _ in range(30)]
    assert len({each.speed for each in reports}) == 1
    assert reports[-1].pods == {}
    assert reports[-1].speed.peak >= reports[-1].speed.typical > 0
    families = {family.name: family for family in text_string_to_metric_families(agent.get("/metrics").text)}
    assert families["nodecpu_agent_probe_rounds"].samples[0].value == 0
    assert agent.get("/other").status_code == 404
