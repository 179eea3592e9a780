import json
import re
import statistics
import time

import pytest

from nodecpu_core import names
from tools.harness.installation import BIN
from tools.harness.waiting import consistently, eventually


def assert_size_is_as_the_consumers_measure(workloads, placed, slow):
    """The finding's current size against the consumers' own histograms, both over the last 15 windows.

    The stored status follows only large changes, and a shared host's clock drifts from minute to minute.
    """
    before = {pod: workloads.tally(pod) for pod in placed}
    time.sleep(15)
    means = {pod: workloads.tally(pod).mean_since(before[pod]) for pod in placed}
    peers = statistics.mean(mean for pod, mean in means.items() if pod not in slow)
    why = [BIN / "kubectl-nodecpu", "why", "deployment/consumer", "-n", workloads.namespace, "-o", "json"]
    current = json.loads(workloads.api.run(*why).stdout)["status"]
    reported = {pod["name"]: pod.get("slowdownPercent") for pod in current["slowestPods"]}
    for pod in slow:
        measured = 100 * (means[pod] / peers - 1)
        print(f"{pod}: reported {reported[pod]}% slower, measured {measured:.0f}%")
        assert reported[pod] == pytest.approx(measured, rel=0.25)


def resize(workloads, pod, **resources):
    patch = json.dumps({"spec": {"containers": [{"name": "main", "resources": resources}]}})
    workloads.api.kubectl("patch", "pod", pod, "-n", workloads.namespace, "--subresource=resize", f"--patch={patch}")


def advised(workloads):
    """The figure to which the status says to raise a request or a limit."""
    return re.search(r"from \d+m to (?:about )?(\d+m)", workloads.status()["advice"])[1]


def test_an_even_workload_is_left_alone(workloads):
    workloads.start_consumers()
    workloads.wait_for_verdict("Even")

    consistently(lambda: workloads.status()["verdict"] == "Even", 20, interval=1, what="the verdict Even")
    assert workloads.flags() == {}
    assert workloads.warnings() == set()
    conditions = {condition["type"]: condition["status"] for condition in workloads.status()["conditions"]}
    assert conditions["Ready"] == conditions["CpuCountersAvailable"] == "True"


def test_a_busy_neighbour_is_flagged_and_cleared(api, workloads):
    placed = workloads.start_consumers(pinned=True)
    workloads.wait_for_verdict("Even")
    node = workloads.nodes[0]
    expected = {pod: "NodeContention" for pod in placed if placed[pod] == node}

    workloads.start_burner(1, "300m", nodeName=node)

    eventually(lambda: workloads.flags() == workloads.findings() == expected, 90, interval=0.5, what="the flags")
    assert workloads.status()["verdict"] == "UnevenNodeCpu"
    for pod in expected:
        assert node in api.get(f"{workloads.pods}/{pod}")["metadata"]["annotations"][names.EVIDENCE]
    assert_size_is_as_the_consumers_measure(workloads, placed, expected)
    assert workloads.warnings() == set(expected.items())

    api.request("DELETE", f"{workloads.pods}/burner")

    workloads.wait_for_verdict("Even")
    eventually(lambda: workloads.flags() == {}, what="the flags to go")


def test_the_advised_request_ends_a_finding(workloads):
    placed = workloads.start_consumers(pinned=True)
    workloads.wait_for_verdict("Even")
    helped, left = (pod for pod in placed if placed[pod] == workloads.nodes[0])
    workloads.start_burner(1, "100m", nodeName=workloads.nodes[0])
    eventually(lambda: workloads.flags().keys() == {helped, left}, 90, interval=0.5, what="the flags")

    resize(workloads, helped, requests={"cpu": advised(workloads)})

    eventually(lambda: workloads.flags().keys() == {left}, 90, interval=0.5, what="one flag to go")


def test_a_pod_at_its_own_limit_is_reported_and_not_labelled_and_the_advised_limit_frees_it(workloads):
    placed = workloads.start_consumers()
    workloads.wait_for_verdict("Even")
    pod = min(placed)

    resize(workloads, pod, requests={"cpu": "50m"}, limits={"cpu": "50m"})

    eventually(lambda: workloads.findings() == {pod: "Throttled"}, 90, interval=0.5, what="the finding")
    assert workloads.status()["verdict"] == "UnevenOther"
    assert_size_is_as_the_consumers_measure(workloads, placed, [pod])
    assert workloads.flags() == {}
    assert workloads.warnings() == {(pod, "Throttled")}

    resize(workloads, pod, requests={"cpu": "100m"}, limits={"cpu": advised(workloads)})

    workloads.wait_for_verdict("Even")
