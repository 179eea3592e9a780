"""The clean-up and `helm test`, each under the rights that the chart gives it."""

import sys
from contextlib import aclosing

import pytest
import yaml

from nodecpu_core import names
from nodecpu_core.kube.client import PAGE_SIZE, KubeClient
from nodecpu_core.kube.credentials import Credentials
from nodecpu_operator.hooks import selftest
from tools.harness import chart
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, PROFILES, Client, monitors, pods
from tools.harness.objects import make_monitor, make_node, make_pod, make_profile
from tools.harness.waiting import eventually

LABELS = {names.CPU_CLASS: "zen3-3200", names.MAX_MHZ: "3200"}


@pytest.fixture
def clean_up(cluster, api, plane):
    rights = [o for o in chart.render() if o["metadata"]["name"] == "nodecpu-cleanup" and o["kind"] != "Job"]
    api.kubectl("apply", "--filename=-", stdin=yaml.safe_dump_all(rights))
    hook = Client(plane.write_kubeconfig("cleanup", cluster.token("nodecpu-cleanup")))
    eventually(lambda: hook.get(NODES))
    return lambda: hook.run(sys.executable, "-m", "nodecpu_operator.uninstall").stdout


def labelled_node(api, name):
    node = make_node(api, name, labels=LABELS)
    api.patch(f"{NODES}/{name}", {"metadata": {"annotations": {names.LABELED: "true"}}})
    return node


def test_the_clean_up_removes_what_nodecpu_wrote_and_nothing_else(api, clean_up):
    count = PAGE_SIZE + 10
    for number in range(count):
        make_profile(api, labelled_node(api, f"node-{number}"))
    override, admins = {names.MACHINE_TYPE_OVERRIDE: "rack-7"}, {f"{names.PREFIX}note": "mine"}
    api.patch(f"{NODES}/node-0", {"metadata": {"annotations": override, "labels": admins}})
    templated = make_node(api, "from-a-pool-template", labels=LABELS)
    notes = {"annotations": {names.EVIDENCE: "slow", names.FLAGGED_BY: "app", "team": "a"}}
    make_pod(api, "slow", "node-0", labels={"app": "app", names.UNEVEN_CPU: "SlowerCpu"}, metadata=notes)
    monitor = make_monitor(api, "app")
    api.patch(f"{monitors()}/app/status", {"status": {"verdict": "UnevenNodeCpu"}})

    assert f"{count} Nodes unlabelled, 1 pods unflagged, {count} profiles deleted" in clean_up()

    assert api.items(NODES, labelSelector=names.CPU_CLASS) == [
        {key: value for key, value in templated.items() if key not in ("kind", "apiVersion")}
    ]
    assert api.get(f"{NODES}/node-0")["metadata"]["annotations"] == override
    assert api.labels(f"{NODES}/node-0") == admins
    pod = api.get(f"{pods()}/slow")["metadata"]
    assert (pod["labels"], pod["annotations"]) == ({"app": "app"}, {"team": "a"})
    assert api.items(PROFILES) == []
    kept = api.get(f"{monitors()}/app")
    assert (kept["spec"], kept["status"]["verdict"]) == (monitor["spec"], "Collecting")
    assert "0 Nodes unlabelled, 0 pods unflagged, 0 profiles deleted" in clean_up()


def test_the_clean_up_spares_a_live_install(api, clean_up):
    labelled_node(api, "one")
    operator = next(o for o in chart.render() if o["kind"] == "Deployment")
    api.create(f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments", operator)

    assert "nothing was removed" in clean_up()
    assert api.labels(f"{NODES}/one") == LABELS


async def test_the_self_test_names_each_fault(cluster, api, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.operator_kubeconfig()))
    async with aclosing(KubeClient(Credentials())) as kube:
        assert "no agent is on any node" in (await selftest.faults(kube, NAMESPACE))[0]
        for name, ready in {"good": "True", "stale": "False", "waiting": None}.items():
            make_profile(api, labelled_node(api, name))
            conditions = [{"type": "Ready", "status": ready, "reason": "Any", "message": "it rebooted"}]
            api.patch(f"{PROFILES}/{name}/status", {"status": {"conditions": conditions if ready else []}})
        make_node(api, "silent")
        make_node(api, "without-agent")
        for name in ("good", "stale", "waiting", "silent"):
            cluster.agent_pod(name, 8080)

        assert await selftest.faults(kube, NAMESPACE) == [
            "silent has no profile: see its agent's log",
            "stale has a profile that is not Ready: it rebooted",
            "waiting has not been labelled: see the operator's log",
        ]
