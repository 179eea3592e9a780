import json
import shutil

import yaml

from nodecpu_core import names
from tests.e2e import release
from tools.harness import CHART, ROOT, chart
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, PROFILES, pods
from tools.harness.installation import BIN
from tools.harness.objects import ensure_namespace
from tools.harness.waiting import eventually

PROFILE_CRD = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{names.PROFILES}.{names.GROUP}"
POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"


def daemon_uids(api):
    return {pod["metadata"]["uid"] for pod in api.items(pods(NAMESPACE)) if pod["status"]["phase"] == "Running"}


def label_history(api, since):
    """Each node's name and labels, at each change to it after that resource version."""
    lines = api.request("GET", NODES, params={"watch": "true", "resourceVersion": since, "timeoutSeconds": 2}).text
    for line in lines.splitlines():
        metadata = json.loads(line)["object"]["metadata"]
        yield metadata["name"], {key: value for key, value in metadata["labels"].items() if names.PREFIX in key}


def assert_nothing_is_left(api):
    assert not any(release.labels_by_node(api).values())
    assert not any(names.LABELED in node["metadata"]["annotations"] for node in api.items(NODES))
    assert api.items(PROFILES) == []
    kinds = "clusterroles,clusterrolebindings,priorityclasses,validatingadmissionpolicies,serviceaccounts,jobs"
    assert api.kubectl("get", kinds, "-A", "-oname", "-lapp.kubernetes.io/name=nodecpu") == ""


def test_uninstall_cleans_up_and_keeps_monitors(api, workloads):
    workloads.start_consumers(pinned=True)
    workloads.start_burner(1, "300m", nodeName=workloads.nodes[0])
    eventually(workloads.flags, 90, interval=0.5)
    api.request("DELETE", f"{workloads.pods}/burner")
    spec = api.get(workloads.monitor)["spec"]

    release.uninstall(api)

    assert_nothing_is_left(api)
    assert workloads.flags() == {}
    assert names.PREFIX not in json.dumps([pod["metadata"].get("annotations") for pod in api.items(workloads.pods)])
    assert api.get(workloads.monitor)["spec"] == spec
    assert workloads.findings() == {}


def test_reinstall_upgrade_and_uninstall_without_cleanup(api, tmp_path):
    release.uninstall(api)
    older = shutil.copytree(CHART, tmp_path / "older")
    crd = yaml.safe_load((older / f"generated/{names.PROFILES}.yaml").read_text())
    columns = crd["spec"]["versions"][0].pop("additionalPrinterColumns")
    (older / f"generated/{names.PROFILES}.yaml").write_text(yaml.safe_dump(crd))
    release.install(api, helm="helm3", chart=older)
    assert "additionalPrinterColumns" not in api.get(PROFILE_CRD)["spec"]["versions"][0]
    labels, replaced, since = (
        release.labels_by_node(api),
        daemon_uids(api),
        api.get(NODES)["metadata"]["resourceVersion"],
    )

    release.install(api, "--set=log.format=json,operator.replicas=2,uninstall.cleanup=false")

    eventually(lambda: replaced.isdisjoint(daemon_uids(api)), 90, interval=0.5, what="new daemons")
    api.kubectl("rollout", "status", "daemonset/nodecpu-agent", f"--namespace={NAMESPACE}", "--timeout=2m")
    assert api.get(PROFILE_CRD)["spec"]["versions"][0]["additionalPrinterColumns"] == columns

    release.uninstall(api)

    assert len(api.items(PROFILES)) == len(labels)
    for node, seen in [*label_history(api, since), *release.labels_by_node(api).items()]:
        assert seen == labels[node]


def test_plain_manifests_give_the_same_install(api):
    release.uninstall(api)
    remove_by_hand = [BIN / "python", "-m", "nodecpu_operator.uninstall"]
    api.run(*remove_by_hand)
    assert not any(release.labels_by_node(api).values())

    api.kubectl("apply", "--kustomize", ROOT / "manifests")

    release.wait_for_labels(api)
    assert {binding["metadata"]["name"] for binding in api.items(POLICIES)} >= {"nodecpu-agent", "nodecpu-operator"}
    assert api.items(f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs") == []

    api.kubectl("delete", "--filename", ROOT / "manifests/install.yaml")
    api.run(*remove_by_hand)

    assert_nothing_is_left(api)


def test_a_rendered_chart_can_be_applied_with_its_hooks(api):
    release.uninstall(api)
    ensure_namespace(api, NAMESPACE)
    rendered = chart.render_text(helm="helm3")

    api.kubectl("apply", "--filename=-", stdin=rendered)

    release.wait_for_labels(api)
    api.kubectl("wait", "job/nodecpu-cleanup", f"--namespace={NAMESPACE}", "--for=condition=Complete", "--timeout=1m")
    assert "nothing was removed" in api.kubectl("logs", "job/nodecpu-cleanup", f"--namespace={NAMESPACE}")
    api.kubectl("delete", "--filename=-", stdin=rendered)
