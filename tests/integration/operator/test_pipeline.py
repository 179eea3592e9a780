"""One pull from each node, and one cache of pods for which the labels do not wait."""

import time

import pytest

from tests.integration.operator.reading import class_of, wait_for_reason
from tools.harness.fault_proxy import HANG
from tools.harness.objects import make_monitor
from tools.harness.waiting import consistently, eventually


def test_each_node_is_pulled_once_in_each_window_whatever_runs_there(cluster, api, fleet):
    monitor_windows = {
        "unmonitored": [],
        "one": ["2s"],
        "many": ["2s"] * 8,
        "long": ["60s"],
        "short": ["1s", "1s", "2s"],
    }
    apps = {f"{node}-{n}": (node, each) for node, all_ in monitor_windows.items() for n, each in enumerate(all_)}
    for node in monitor_windows:
        fleet.add_node(node)
        fleet.add_pod(f"{node}-unselected", node, "unselected")
    for app, (node, window) in apps.items():
        for replica in range(2):
            fleet.add_pod(f"{app}-{replica}", node, app)
        make_monitor(api, app, window=window)
    cluster.start_operator("--window=2s")
    for app in apps:
        wait_for_reason(api, app, "Ready", "Comparing")

    before = {name: host.pulls for name, host in fleet.hosts.items()}
    time.sleep(10)
    pulls = {name: host.pulls - before[name] for name, host in fleet.hosts.items()}

    assert pulls == pytest.approx({"unmonitored": 5, "one": 5, "many": 5, "long": 5, "short": 10}, abs=1)


def test_labels_do_not_wait_for_the_pods_but_readiness_does(cluster, api, fleet, proxy):
    fleet.add_workload("consumer", ["slow", "fast"])
    make_monitor(api, "consumer")
    proxy.fault = lambda request: HANG if request.path.endswith("/pods") else None
    operator = cluster.start_operator(server=proxy.url, wait=False)

    eventually(lambda: class_of(api, "consumer-node-0") == "broadwell-2700", 15)
    fleet.add_node("later")
    eventually(lambda: class_of(api, "later"), 5)
    consistently(lambda: operator.get("/readyz").status_code == 503 and operator.get("/healthz").ok, 2)

    proxy.fail_with(None)
    operator.wait_until_ready()
    wait_for_reason(api, "consumer", "Ready", "Comparing")
