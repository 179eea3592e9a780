import asyncio
import gzip
import json

import pytest
import requests
from aiohttp import web

from tests.integration.operator.reading import conditions, flags, monitor_status, wait_for_reason, wait_for_verdict
from tools.harness.client import ApiError, pods
from tools.harness.objects import ensure_namespace, make_monitor
from tools.harness.processes import free_port
from tools.harness.simulated_fleet import METRIC
from tools.harness.waiting import eventually

BOMB = gzip.compress(b"# padding\n" * 10_000_000)


def serving(text=None, **options):
    async def handler(request):
        return web.Response(text=text, **options)

    return handler


async def never_answering(request):
    await asyncio.sleep(3600)


async def dripping(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b"# more\n")
        await asyncio.sleep(0.05)


def test_each_fault_becomes_a_condition_that_names_the_cause_and_the_fix(cluster, api, fleet):
    fleet.add_node("node")
    elsewhere = fleet.add_pod("elsewhere", "node", "unselected")
    sidecar = {"containers": [{"name": name, "image": "none"} for name in ("main", "istio-proxy")]}
    redirect = serving(status=302, headers={"Location": f"http://{elsewhere.ip}:{fleet.port}/metrics"})
    others = "# TYPE a_bytes summary\n# TYPE job_seconds histogram\n"
    cases = {
        "refused": ({"port": free_port()}, None, "Unreachable", "Connection refused; check metric.port"),
        "unnamed": ({"port": None}, None, "PortNotFound", "has no port named http"),
        "missing": ({}, serving(others), "MetricMissing", "one that it has: job_seconds, a_bytes"),
        "gauge": ({}, serving(f"# TYPE {METRIC} gauge\n{METRIC} 1\n"), "WrongType", "as a gauge"),
        "nan": ({}, serving(f"{METRIC}_sum NaN\n{METRIC}_count 1\n"), "BadValue", "reports nan"),
        "garbled": ({}, serving(f'{METRIC}_sum{{a="b 1\n'), "Malformed", "not in the Prometheus format"),
        "notfound": ({}, serving(status=404), "BadStatus", "(HTTP 404); check metric.path"),
        "redirect": ({}, redirect, "BadStatus", "a redirect, which is not followed"),
        "silent": ({}, never_answering, "Timeout", "NetworkPolicy"),
        "drip": ({}, dripping, "Timeout", "did not answer"),
        "host": ({"spec": {"hostNetwork": True}}, None, "HostNetwork", "never scraped; set source: Prometheus"),
    }
    workers = {}
    for name, (options, handler, _, _) in cases.items():
        workers[name] = fleet.add_pod(name, "node", name, **options)
        workers[name].handler = handler
        make_monitor(api, name)
    fleet.add_pod("meshed", "node", "meshed", spec=sidecar)
    make_monitor(api, "meshed", metric={"name": METRIC, "port": free_port()})
    fleet.add_pod("bomb", "node", "bomb").handler = serving(body=BOMB, headers={"Content-Encoding": "gzip"})
    make_monitor(api, "bomb", window="60s")
    make_monitor(api, "nobody")
    make_monitor(api, "selector", selector={"matchLabels": {"too-long" * 9: "x"}})
    make_monitor(api, "unconfigured", source="Prometheus", selector={"matchLabels": {"app": "gauge"}})
    cluster.start_operator()

    for name, (_, _, reason, said) in cases.items():
        message = wait_for_reason(api, name, "Ready", reason)
        assert message.startswith(f"Pod {name} ") and said in message
    assert "service mesh" in wait_for_reason(api, "meshed", "Ready", "Meshed")
    assert "over 32 MiB" in wait_for_reason(api, "bomb", "Ready", "TooLarge")
    assert "matches no running pod" in wait_for_reason(api, "nobody", "Ready", "NoPods")
    assert "spec.selector" in wait_for_reason(api, "selector", "Ready", "InvalidSelector")
    assert "prometheus.url" in wait_for_reason(api, "unconfigured", "Ready", "PrometheusNotConfigured")
    assert elsewhere.scrapes == workers["host"].scrapes == 0


def test_a_pair_of_counters_in_an_unknown_unit_is_compared_and_says_so(cluster, api, fleet):
    async def counting(request):
        calls = asyncio.get_running_loop().time()
        return web.Response(text=f"busy_total {calls * 30}\ncalls_total {calls}\n")

    for worker in fleet.add_workload("consumer", ["fast"] * 2):
        worker.handler = counting
    pair = {"name": "busy_total", "countName": "calls_total", "port": "http"}
    make_monitor(api, "consumer", metric=pair, container="mian")
    operator = cluster.start_operator()
    assert "set metric.unit" in wait_for_reason(api, "consumer", "MetricsAvailable", "UnitUnknown")
    assert "one of: main" in wait_for_reason(api, "consumer", "CpuCountersAvailable", "ContainerNotFound")
    wait_for_reason(api, "consumer", "Ready", "Comparing")
    window = json.loads(operator.get("/v1/namespaces/default/monitors/consumer/recording").text.splitlines()[0])
    assert (window["unitUnknown"], window["requestCores"], window["nodeCpus"]) == (True, 0, 4)
    with pytest.raises(ApiError, match="countName the counter of messages"):
        make_monitor(api, "same", metric=pair | {"countName": "busy_total"})


def test_bad_pods_and_a_greedy_tenant_hold_up_nobody(cluster, api, fleet):
    workers = fleet.add_workload("consumer", ["slow", "fast", "fast", "fast", "fast"])
    workers[3].handler, workers[4].handler = never_answering, serving("\x00garbage")
    ensure_namespace(api, "greedy")
    flood = gzip.compress(f'{METRIC}_count{{a="b"}} 1\n'.encode() * 700_000)
    for number in range(8):
        hog = fleet.add_pod(f"hog-{number}", "consumer-node-1", "hog", namespace="greedy")
        hog.handler = serving(body=flood, headers={"Content-Encoding": "gzip"})
    make_monitor(api, "hog", namespace="greedy")
    make_monitor(api, "consumer")
    cluster.start_operator()

    wait_for_verdict(api, "consumer", "UnevenNodeCpu")
    eventually(lambda: flags(api) == {"consumer-0": "SlowerCpu"})
    found = conditions({"status": monitor_status(api, "consumer")})
    assert (found["Ready"]["status"], found["MetricsAvailable"]["status"]) == ("True", "False")
    assert all(f"Pod consumer-{number} " in found["MetricsAvailable"]["message"] for number in (3, 4))
    wait_for_reason(api, "hog", "MetricsAvailable", "Timeout", namespace="greedy")


def test_a_monitor_reaches_only_running_pods_of_its_own_namespace(cluster, api, fleet):
    mine, ended = fleet.add_workload("consumer", ["fast", "fast"])
    api.patch(f"{pods()}/consumer-1/status", {"status": {"phase": "Succeeded", "containerStatuses": None}})
    ensure_namespace(api, "other")
    theirs = fleet.add_pod("theirs", "consumer-node-0", namespace="other")
    make_monitor(api, "consumer", metric={"name": METRIC, "port": "http", "path": f"//x@{theirs.ip}/metrics"})
    cluster.start_operator()
    eventually(lambda: mine.scrapes >= 3)
    assert theirs.scrapes == ended.scrapes == 0
    wait_for_reason(api, "consumer", "Ready", "OnePod")


def test_an_agent_is_believed_only_about_its_own_nodes_pods(cluster, api, fleet):
    fleet.add_workload("consumer", ["fast"] * 3)
    liar, victim = fleet.hosts["consumer-node-0"], fleet.hosts["consumer-node-1"]

    async def lying(request):
        report = liar.report(list(liar.workers)).wire()
        huge = asyncio.get_running_loop().time() * 100
        report["pods"] |= {uid: {"cpuSeconds": huge, "pressureSeconds": huge} for uid in victim.workers}
        return web.json_response(report)

    liar.handler = lying
    fleet.add_node("garbled").handler = serving('{"node":"garbled","x":' + "[" * 50_000 + "]" * 50_000 + "}")
    fleet.add_pod("consumer-garbled", "garbled")
    fleet.add_node("bare", agent=False)
    fleet.add_pod("consumer-bare", "bare")
    make_monitor(api, "consumer")
    operator = cluster.start_operator()
    assert "Node bare has no running agent" in wait_for_reason(api, "consumer", "CpuCountersAvailable", "AgentMissing")
    listed = wait_for_verdict(api, "consumer", "Even")["slowestPods"]
    assert max(pod.get("cpuMillicores", 0) for pod in listed) < 1000
    asked = requests.post(f"{operator.url}/v1/reports", json={liar.name: list(liar.workers)}, timeout=10).json()
    assert list(asked["reports"][liar.name]["pods"]) == list(liar.workers)


def test_falling_behind_shows_in_a_condition_and_a_metric(cluster, api, fleet):
    workers = fleet.add_workload("consumer", ["fast"] * 2)
    make_monitor(api, "consumer")
    operator = cluster.start_operator()
    eventually(lambda: workers[0].scrapes >= 3)
    fleet.add_node("crowd")
    for number in range(600):  # More than can be waited for at once.
        fleet.add_pod(f"crowd-{number}", "crowd").handler = never_answering
    assert "Lengthen the window" in wait_for_reason(api, "consumer", "OnSchedule", "FallingBehind")
    assert "\nnodecpu_operator_missed_windows_total 0.0" not in operator.get("/metrics").text


def test_recordings_are_served_only_to_a_port_forward(cluster):
    operator = cluster.start_operator()
    url = f"{operator.url}/v1/namespaces/default/monitors/any/recording"
    adapter = requests.adapters.HTTPAdapter()
    adapter.init_poolmanager(1, 1, source_address=("127.1.0.9", 0))
    with requests.Session() as another_pod:
        another_pod.mount("http://", adapter)
        assert another_pod.get(url).status_code == 403
    assert requests.get(url, timeout=10).status_code == 404
