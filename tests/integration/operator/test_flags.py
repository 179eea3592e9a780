import json
import time

import pytest
from aiohttp import web

from nodecpu_core import names
from tests.integration.operator.reading import (
    VERDICT_SECONDS,
    conditions,
    flags,
    monitor_status,
    wait_for_verdict,
    warnings,
)
from tools.harness.client import monitors, pods
from tools.harness.installation import BIN, OPERATOR_USER
from tools.harness.objects import make_monitor
from tools.harness.processes import run
from tools.harness.tools import tool
from tools.harness.waiting import consistently, eventually


def replay(recording):
    return json.loads(run(BIN / "nodecpu", "replay", "-o", "json", "-", stdin=recording).stdout)


def test_each_cause_is_published_as_designed_and_cleared_on_recovery(cluster, plane, api, fleet):
    fleet.add_workload("slower", ["slow", "fast", "fast"])
    crowded, *_ = fleet.add_workload("crowded", ["fast"] * 3)
    limited, *_ = fleet.add_workload("limited", ["fast"] * 3)
    fleet.add_workload("even", ["fast"] * 3)
    crowded.waiting = limited.throttled = 0.5
    operator = cluster.start_operator()
    for name in ("slower", "crowded", "limited", "even"):
        make_monitor(api, name)

    slower = wait_for_verdict(api, "slower", "UnevenNodeCpu")
    wait_for_verdict(api, "crowded", "UnevenNodeCpu")
    wait_for_verdict(api, "limited", "UnevenOther")
    even = wait_for_verdict(api, "even", "Even")
    eventually(lambda: flags(api) == {"slower-0": "SlowerCpu", "crowded-0": "NodeContention"})
    eventually(lambda: len(warnings(api)) == 3)
    assert warnings(api) == [("crowded-0", "NodeContention"), ("limited-0", "Throttled"), ("slower-0", "SlowerCpu")]
    evidence = api.get(f"{pods()}/slower-0")["metadata"]["annotations"][names.EVIDENCE]
    assert all(fact in evidence for fact in ("slower-node-0", "broadwell-2700", "icelake-3500"))
    assert (slower["pods"], slower["slowestPods"][0]["name"]) == (3, "slower-0")
    assert 35 <= slower["spreadPercent"] <= 45
    assert {kind: each["status"] for kind, each in conditions({"status": even}).items()} == {
        "Ready": "True",
        "MetricsAvailable": "True",
        "CpuCountersAvailable": "True",
        "AllPodsThrottled": "False",
        "OnSchedule": "True",
    }
    row = api.kubectl("get", "processingtimemonitors", "slower", "--no-headers").split()
    assert row[:3] == ["slower", "UnevenNodeCpu", "3"]

    metrics = operator.get("/metrics").text
    assert 'nodecpu_monitor_findings{cause="Throttled",monitor="limited",namespace="default"} 1.0' in metrics
    assert 'nodecpu_node_measured_hertz{node="slower-node-0"} 2.7e+09' in metrics
    run(tool("promtool"), "check", "metrics", stdin=metrics)

    recording = operator.get("/v1/namespaces/default/monitors/slower/recording").text
    assert [(each["pod"], each["cause"]) for each in replay(recording)["findings"]] == [("slower-0", "SlowerCpu")]

    crowded.waiting = 0
    api.delete(f"{monitors()}/slower")
    eventually(lambda: flags(api) == {}, VERDICT_SECONDS)
    wait_for_verdict(api, "crowded", "Even")
    assert api.get(f"{pods()}/slower-0")["metadata"].get("annotations", {}) == {}
    written = sorted(write.name for write in plane.writes(OPERATOR_USER) if write.resource == "pods")
    assert written == ["crowded-0", "crowded-0", "slower-0", "slower-0"]


def test_stored_figures_follow_an_incident_and_replay_agrees_with_the_monitor(cluster, api, fleet):
    def stored_percents():
        annotation = api.get(f"{pods()}/consumer-0")["metadata"]["annotations"][names.EVIDENCE]
        assert "(measured 20" in annotation
        return int(annotation.partition("%")[0]), monitor_status(api, "consumer")["slowestPods"][0]["slowdownPercent"]

    crowded, *_ = fleet.add_workload("consumer", ["fast"] * 4)
    crowded.waiting = 0.15
    operator = cluster.start_operator()
    make_monitor(api, "consumer", tolerancePercent=10)
    wait_for_verdict(api, "consumer", "UnevenNodeCpu")
    assert stored_percents() == pytest.approx((15, 15), abs=4)

    crowded.waiting = 7.6
    eventually(lambda: stored_percents() == pytest.approx((760, 760), rel=0.3), 8)

    api.request("DELETE", f"{pods()}/consumer-0?gracePeriodSeconds=0")
    wait_for_verdict(api, "consumer", "Even")
    recording = operator.get("/v1/namespaces/default/monitors/consumer/recording").text
    verdicts = [each["verdict"] for each in replay(recording)["workloads"][0]["verdicts"]]
    assert verdicts == ["Collecting", "UnevenNodeCpu", "Collecting", "Even"]
    assert json.loads(recording.splitlines()[0])["tolerancePercent"] == 10


def test_two_monitors_a_restart_and_a_dead_agent_flap_nothing(cluster, plane, api, fleet):
    fleet.add_workload("consumer", ["slow", "fast", "fast"])
    operator = cluster.start_operator()
    for name in ("one", "two"):
        make_monitor(api, name, selector={"matchLabels": {"app": "consumer"}})
    for name in ("one", "two"):
        eventually(lambda name=name: monitor_status(api, name).get("findings") == {"SlowerCpu": 1}, VERDICT_SECONDS)
    time.sleep(12)  # The comparison of classes takes a few windows more.
    assert [write.name for write in plane.writes(OPERATOR_USER) if write.resource == "pods"] == ["consumer-0"]

    plane.forget_requests()
    operator.kill()
    operator.start()
    consistently(lambda: flags(api) == {"consumer-0": "SlowerCpu"}, 30)
    assert [write for write in plane.writes(OPERATOR_USER) if "monitors" not in write.resource] == []
    assert {monitor_status(api, name)["verdict"] for name in ("one", "two")} == {"UnevenNodeCpu"}

    async def down(request):
        return web.Response(status=503)

    fleet.hosts["consumer-node-0"].handler = down
    owner = api.get(f"{pods()}/consumer-0")["metadata"]["annotations"][names.FLAGGED_BY]
    api.delete(f"{monitors()}/{owner}")
    consistently(lambda: flags(api) == {"consumer-0": "SlowerCpu"}, 8)
    assert {owner, api.get(f"{pods()}/consumer-0")["metadata"]["annotations"][names.FLAGGED_BY]} == {"one", "two"}

    api.patch(f"{pods()}/consumer-0", {"metadata": {"labels": {"app": "no-longer-selected"}}})
    eventually(lambda: flags(api) == {})


def test_a_settled_monitor_causes_no_write_even_across_a_restart(cluster, plane, api, fleet):
    fleet.add_workload("consumer", ["fast"] * 4)
    operator = cluster.start_operator()
    make_monitor(api, "consumer")
    wait_for_verdict(api, "consumer", "Even")
    plane.forget_requests()
    time.sleep(3)
    operator.stop()
    cluster.start_operator()
    time.sleep(20)
    assert plane.writes(OPERATOR_USER) == []


def test_a_flag_whose_monitor_went_while_the_operator_was_down_is_cleared(cluster, api, fleet):
    left = {"annotations": {names.EVIDENCE: "old", names.FLAGGED_BY: "gone", "theirs": "kept"}}
    fleet.add_workload("consumer", ["fast"], labels={names.UNEVEN_CPU: "SlowerCpu"}, metadata=left)
    cluster.start_operator()
    eventually(lambda: flags(api) == {})
    assert api.get(f"{pods()}/consumer-0")["metadata"]["annotations"] == {"theirs": "kept"}
