import time

import pytest
import requests

from nodecpu_core import names
from nodecpu_core.report import REPORT_PATH, Report
from tests.e2e import release
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, PROFILES, pods
from tools.harness.processes import Process, free_port
from tools.harness.tools import tool
from tools.harness.waiting import eventually


def test_every_node_gets_a_profile_and_labels(api, installed):
    assert "Every node with an agent" in api.helm("test", *release.RELEASE, "--logs")
    for node in api.items(NODES):
        profile, labels = api.get(f"{PROFILES}/{node['metadata']['name']}"), node["metadata"]["labels"]
        spec = profile["spec"]
        assert spec["bootID"] == node["status"]["nodeInfo"]["bootID"]
        assert spec["cpu"]["logicalCPUs"] == int(node["status"]["capacity"]["cpu"])
        assert labels[names.CPU_CLASS] == profile["status"]["cpuClass"]
        assert int(labels[names.MEASURED_MHZ]) == pytest.approx(spec["frequency"]["measuredMHz"], rel=0.08)
        if spec["pmu"]["level"] == "unknown":  # only a strict kernel may refuse the init container
            assert "sysAdmin" in spec["pmu"]["message"]
    daemons = api.items(pods(NAMESPACE), labelSelector="app.kubernetes.io/component in (agent, operator)")
    assert {pod["status"]["containerStatuses"][0]["restartCount"] for pod in daemons} == {0}


def test_a_node_selector_places_a_pod(api, workloads):
    node = workloads.nodes[-1]
    api.patch(f"{NODES}/{node}", {"metadata": {"annotations": {names.MACHINE_TYPE_OVERRIDE: "rack-7"}}})
    selector = {names.MACHINE_TYPE: "rack-7", names.CPU_CLASS: api.labels(f"{NODES}/{node}")[names.CPU_CLASS]}

    assert workloads.start_burner(0.01, "10m", nodeSelector=selector)["spec"]["nodeName"] == node


def test_a_known_load_is_read_as_the_kubelet_reads_it(api, workloads, tmp_path):
    node = workloads.nodes[0]
    uid = workloads.start_burner(0.4, "400m", nodeName=node)["metadata"]["uid"]
    (agent,) = api.items(pods(NAMESPACE), labelSelector=names.AGENT_SELECTOR, fieldSelector=f"spec.nodeName={node}")

    def by_kubelet():
        summary = api.get(f"{NODES}/{node}/proxy/stats/summary", only_cpu_and_memory="true")
        cpu = {pod["podRef"]["uid"]: pod for pod in summary["pods"]}[uid]["cpu"]
        return cpu["usageNanoCores"] / 1e6

    def by_agent():
        reply = requests.get(f"http://127.0.0.1:{port}{REPORT_PATH}", {"pod": uid, "usage": "true"}, timeout=5)
        return Report.model_validate_json(reply.content).pods[uid].usage

    port = free_port()
    forward = [tool("kubectl"), "port-forward", f"--namespace={NAMESPACE}", agent["metadata"]["name"], f"{port}:8080"]
    with Process(forward, tmp_path / "forward.log", api.environment):
        time.sleep(30)  # until neither figure covers the pod's start
        usage, kubelet_millicores = eventually(by_agent), eventually(by_kubelet)

    print(f"load 400m, agent {usage.millicores.mean:.0f}m, kubelet {kubelet_millicores:.0f}m")
    assert usage.millicores.mean == pytest.approx(400, rel=0.05)
    assert usage.millicores.mean == pytest.approx(kubelet_millicores, rel=0.05)
