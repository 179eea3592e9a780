import json
import os
import re
from collections import Counter

import pytest
import yaml

from nodecpu_core import names
from tests.integration.operator.reading import class_of, wait_for_verdict
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, PROFILES, monitors, pods
from tools.harness.objects import make_monitor, make_pod, mark_running
from tools.harness.processes import run
from tools.harness.simulated_fleet import METRIC
from tools.harness.tools import tool
from tools.harness.waiting import eventually

DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
ONE_CPU = {"containers": [{"name": "main", "image": "none", "resources": {"limits": {"cpu": "1"}}}]}


def deploy(api, replicas, **pod_spec):
    template = {"metadata": {"labels": {"app": "consumer"}}, "spec": ONE_CPU | pod_spec}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "consumer"}}, "template": template}
    api.create(DEPLOYMENTS, {"metadata": {"name": "consumer"}, "spec": spec})


def wait_until_labelled(api):
    eventually(lambda: all(class_of(api, profile["metadata"]["name"]) for profile in api.items(PROFILES)))
    eventually(lambda: all("status" in profile for profile in api.items(PROFILES)))


def fix_of(plugin, *flags):
    return json.loads(plugin("why", "deployment/consumer", "-o", "json", *flags).stdout)["fix"]


def rolled_out(api, replicas):
    """Play the kubelets until the rollout is over, and count the replicas on each kind of node."""

    def finished():
        for pod in (listed := api.items(pods(), labelSelector="app=consumer")):
            if "deletionTimestamp" in pod["metadata"]:
                api.delete(f"{pods()}/{pod['metadata']['name']}")
            elif pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                mark_running(api, pod)
        deployment = api.get(f"{DEPLOYMENTS}/consumer")
        status = deployment["status"]
        assert status["observedGeneration"] == deployment["metadata"]["generation"]
        assert status["updatedReplicas"] == status["readyReplicas"] == len(listed) == replicas
        assert len({pod["metadata"]["labels"]["pod-template-hash"] for pod in listed}) == 1
        return Counter(pod["spec"]["nodeName"].rpartition("-")[0] for pod in listed)

    return eventually(finished, 60)


@pytest.mark.parametrize(
    ("flags", "fast_cpus", "lands_on"), [([], 4, "fast"), (["--require"], 4, "fast"), (["--require"], 2, "slow")]
)
def test_the_printed_fix_evens_out_a_split_workload_under_the_real_scheduler(
    api, plugin, operator, fleet, scheduler, controller_manager, flags, fast_cpus, lands_on
):
    for number in range(2):
        fleet.add_node(f"fast-{number}", "fast", cpus=fast_cpus)
        fleet.add_node(f"slow-{number}", "slow")
    wait_until_labelled(api)
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    deploy(api, 4, topologySpreadConstraints=[spread | {"labelSelector": {"matchLabels": {"app": "consumer"}}}])
    assert rolled_out(api, 4).keys() == {"fast", "slow"}

    text = plugin("why", "deployment/consumer", *flags).stdout
    assert ("faster, but without room" in text) == (lands_on == "slow")
    api.run("sh", "-c", re.search("^kubectl .* patch .*$", text, re.MULTILINE)[0])
    assert rolled_out(api, 4) == {lands_on: 4}
    for_git = yaml.safe_load(re.search(r"^spec:\n( .*\n)+", text, re.MULTILINE)[0])["spec"]["template"]["spec"]
    assert for_git["affinity"] == api.get(f"{DEPLOYMENTS}/consumer")["spec"]["template"]["spec"]["affinity"]
    assert "fix" not in json.loads(plugin("why", "consumer", "-o", "json").stdout)


def test_room_counts_other_pods_taints_and_the_autoscalers_maximum(api, plugin, operator, fleet):
    fleet.add_workload("consumer", ["fast", "slow"], spec=ONE_CPU)
    fleet.add_node("tainted")
    fleet.add_node("arm", labels={"kubernetes.io/arch": "arm64"})
    api.patch(f"{NODES}/tainted", {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}})
    wait_until_labelled(api)
    deploy(api, 2)
    assert fix_of(plugin)["cpuClass"] == "icelake-3500"
    for number in range(2):
        make_pod(api, f"neighbour-{number}", "consumer-node-0", spec=ONE_CPU | {"nodeName": "consumer-node-0"})
    assert fix_of(plugin, "--require")["cpuClass"] == "broadwell-2700"
    api.kubectl("autoscale", "deployment/consumer", "--max=4")
    assert fix_of(plugin, "--require") == {
        "summary": "No CPU class has room for 5 pods (the replicas and a rollout's surge). "
        "Add nodes of icelake-3500, the fastest, and ask again."
    }


def test_on_autoscaled_nodes_the_fix_names_the_instance_type(api, plugin, operator, fleet):
    for name, cpu in {"new": "fast", "old": "slow"}.items():
        fleet.add_node(name, cpu, labels={"karpenter.sh/nodepool": "default", names.INSTANCE_TYPE: "big.1"})
        fleet.add_pod(f"consumer-{name}", name)
    wait_until_labelled(api)
    deploy(api, 2)
    mixed = fix_of(plugin)
    assert '{"key":"node.kubernetes.io/instance-type","operator":"In","values":["big.1"]}' in mixed["command"]
    assert "big.1 hides several classes (broadwell-2700, icelake-3500)" in mixed["warnings"][0]
    fleet.add_node("pure", labels={"karpenter.sh/nodepool": "default", names.INSTANCE_TYPE: "big.2"})
    wait_until_labelled(api)
    pure = fix_of(plugin)
    assert '"values":["big.2"]' in pure["command"] and "warnings" not in pure


def test_from_no_monitor_to_a_verdict_a_page_and_a_recording(cluster, plane, api, plugin, operator, fleet, tmp_path):
    noise = "# TYPE go_gc_duration_seconds summary\n# TYPE http_seconds histogram\n# TYPE size_bytes histogram\n"
    _, _, limited = fleet.add_workload("consumer", ["slow", "fast", "fast"], padding=noise)
    limited.throttled = 0.02
    wait_until_labelled(api)
    deploy(api, 3)

    before = plugin("why", "deploy", "consumer").stdout
    print(before)
    assert "Prediction, not a measurement" in before and "take 40% longer" in before
    assert re.search(r"consumer-2 +\+0% +█+ +882m +2% +0%", before)
    assert f"Its duration metrics: {METRIC}, http_seconds." in before
    api.run("sh", "-c", before[before.index("kubectl apply") :])
    api.patch(f"{monitors()}/consumer", {"spec": {"window": "1s"}})
    make_monitor(api, "another")
    wait_for_verdict(api, "consumer", "UnevenNodeCpu")

    def flagged():
        text = plugin("why", "deployment/consumer", "--html", tmp_path / "why.html").stdout
        return "SlowerCpu" in text and text

    after = eventually(flagged)
    print(after)
    assert after.startswith("deployment/consumer: UnevenNodeCpu (3 replicas, monitor consumer)")
    assert re.search(r"broadwell-2700 +consumer-node-0 +consumer-0 +[\d.]+ ms +█{16} .* SlowerCpu", after)
    assert "runs the speed probe" in after and "Fix: icelake-3500 is the fastest class" in after
    assert "Prediction" not in after

    recording = plugin("record", "ptm/consumer").stdout
    assert "consumer-0: SlowerCpu" in plugin("replay", "-", stdin=recording).stdout

    api.kubectl("create", "serviceaccount", "viewer", f"--namespace={NAMESPACE}")
    api.kubectl("create", "role", "viewer", "--verb=get,list", "--resource=pods,deployments,processingtimemonitors")
    api.kubectl("create", "rolebinding", "viewer", "--role=viewer", f"--serviceaccount={NAMESPACE}:viewer")
    tenant = plane.write_kubeconfig("viewer", cluster.token("viewer"))
    limited_view = plugin("why", "consumer", f"--kubeconfig={tenant}", f"--operator={NAMESPACE}")
    assert "runs the speed probe" in limited_view.stdout and limited_view.stderr.count("you lack a right") == 2

    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--disable-quic", "--no-first-run", "--disable-sync", f"--user-data-dir={tmp_path}/profile"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    shown = run(tool("chromium"), *flags, "--dump-dom", (tmp_path / "why.html").as_uri(), timeout=90).stdout
    assert shown.count("<svg") == 2 and ">consumer-0 (broadwell-2700)</text>" in shown
