"""Upgrades from the chart of 0.1.0, whose agent preempted, with real Helm and the real scheduler."""

import json
from pathlib import Path

import pytest

from tools.harness import CHART, ROOT
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, pods
from tools.harness.control_plane import ControlPlane
from tools.harness.installation import BIN
from tools.harness.objects import make_node, make_pod, make_profile, mark_running
from tools.harness.tools import KUBERNETES_VERSION, tool
from tools.harness.waiting import eventually

OLD_CHART = Path(__file__).with_name("nodecpu-0.1.0.tgz")
PREEMPT = "--set=agent.priorityClass.preemptionPolicy=PreemptLowerPriority"
WHOLE_NODE = {"containers": [{"name": "main", "image": "none", "resources": {"requests": {"memory": "16Gi"}}}]}


@pytest.fixture
def plane():
    """An empty cluster, since Helm takes over nothing that it did not make."""
    with ControlPlane(audit=False) as plane:
        yield plane


@pytest.fixture
def api(plane):
    return plane.api


@pytest.fixture
def controllers(plane):
    started = [plane.start_scheduler(), plane.start_controller_manager()]
    yield
    for process in started:
        process.kill()


def release(api, helm="helm"):
    def run(verb, *arguments):
        return api.run(tool(helm), verb, "nodecpu", *arguments, f"--namespace={NAMESPACE}").stdout

    return run


def agent_priority(api):
    template = api.get(f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/nodecpu-agent")["spec"]["template"]
    found = api.get(f"/apis/scheduling.k8s.io/v1/priorityclasses/{template['spec']['priorityClassName']}")
    return found["value"], found["preemptionPolicy"]


def agent_pods(api):
    return api.items(pods(NAMESPACE), labelSelector="app.kubernetes.io/component=agent")


@pytest.mark.parametrize("program", ["helm3", "helm"])
def test_every_way_to_upgrade_stops_preemption_and_can_be_rolled_back(api, program):
    helm = release(api, program)
    helm("install", OLD_CHART, "--create-namespace", "--set=agent.priorityClass.value=500")
    for flags in ([], ["--reuse-values"], ["--reset-then-reuse-values"]):
        notes = helm("upgrade", CHART, *flags)
        assert agent_priority(api) == (500, "Never")
        assert ("no longer evicts" in notes) == (flags == ["--reuse-values"])
        helm("rollback", 1)
        assert agent_priority(api) == (500, "PreemptLowerPriority")

    helm("upgrade", CHART, "--reuse-values")
    assert "evicts a pod" in helm("upgrade", CHART, "--reset-then-reuse-values", PREEMPT)
    assert agent_priority(api) == (500, "PreemptLowerPriority")
    helm("upgrade", CHART, "--reuse-values", "--set=agent.priorityClass.value=-5")
    assert agent_priority(api) == (-5, "PreemptLowerPriority")
    assert api.kubectl("get", "priorityclasses", "--output=name").count("nodecpu") == 1


def test_the_manifests_apply_over_the_old_ones(api):
    old = release(api)("template", OLD_CHART, "--no-hooks", f"--kube-version={KUBERNETES_VERSION}")
    api.kubectl("create", "namespace", NAMESPACE)
    api.kubectl("apply", "--filename=-", stdin=old)
    api.kubectl("apply", f"--kustomize={ROOT / 'manifests'}")
    assert agent_priority(api) == (1000, "Never")


def test_an_agent_that_loses_its_place_in_an_upgrade_evicts_nobody_and_is_reported(api, controllers):
    def nodes(*flags):
        return api.run(BIN / "nodecpu", "nodes", *flags).stdout

    def waiting():
        return json.loads(nodes("--output=json"))["agentNotScheduled"]

    helm = release(api)
    helm("install", OLD_CHART, "--create-namespace")
    make_profile(api, make_node(api, "full"))
    api.patch(f"{NODES}/full", {"spec": {"taints": [{"key": "no-operator", "effect": "NoSchedule"}]}})
    old_agent = mark_running(api, eventually(lambda: [p for p in agent_pods(api) if "nodeName" in p["spec"]], 60)[0])

    helm("upgrade", CHART)
    eventually(lambda: "deletionTimestamp" in agent_pods(api)[0]["metadata"], 60)
    eventually(lambda: make_pod(api, "work", "full", spec=WHOLE_NODE))  # It takes the room that the old agent leaves.
    api.delete(f"{pods(NAMESPACE)}/{old_agent['metadata']['name']}")

    (entry,) = eventually(waiting, 60)
    assert (entry["nodes"], entry["reason"]) == (["full"], "The node has no room for the agent: insufficient memory.")
    assert f"full: {entry['reason']} {entry['fix']}" in nodes()
    assert "deletionTimestamp" not in api.get(f"{pods()}/work")["metadata"]

    helm("upgrade", CHART, f"--set={entry['fix'].split()[-1].rstrip('.')}")
    eventually(lambda: "deletionTimestamp" in api.get(f"{pods()}/work")["metadata"], 60)
    api.delete(f"{pods()}/work")
    eventually(lambda: [pod["spec"].get("nodeName") for pod in agent_pods(api)] == ["full"], 60)
    assert waiting() == []
