from tools.harness import chart
from tools.harness.chart import NAMESPACE
from tools.harness.client import ApiError, pods
from tools.harness.objects import make_node
from tools.harness.waiting import eventually


def test_the_agent_goes_to_every_node_that_can_host_it(api, scheduler, controller_manager):
    for name, labels in {
        "plain": {},
        "tainted": {},
        "windows": {"kubernetes.io/os": "windows"},
        "fargate": {"eks.amazonaws.com/compute-type": "fargate"},
        "virtual": {"type": "virtual-kubelet"},
    }.items():
        make_node(api, name, labels=labels)
    api.kubectl("taint", "node", "tainted", "gpu=true:NoSchedule", "dedicated=true:NoExecute")
    daemon_sets = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"

    api.create(daemon_sets, next(o for o in chart.render() if o["kind"] == "DaemonSet"))

    eventually(lambda: {pod["spec"]["nodeName"] for pod in api.items(pods(NAMESPACE))} == {"plain", "tainted"}, 60)
    assert eventually(lambda: api.items(daemon_sets)[0]["status"]["desiredNumberScheduled"]) == 2


def refused_at_restricted_level(api, **values):
    refused = set()
    for each in chart.render(values=values):
        if pod := each if each["kind"] == "Pod" else each.get("spec", {}).get("template"):
            try:
                api.create(pods("strict"), {"metadata": {"name": "pod"}, "spec": pod["spec"]}, dryRun="All")
            except ApiError as error:
                assert "violates PodSecurity" in str(error)
                refused.add(each["metadata"]["name"])
    return refused


def test_only_the_cgroup_mount_and_the_pmu_probe_need_more_than_restricted(api):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.create("/api/v1/namespaces", {"metadata": {"name": "strict", "labels": labels}})

    assert refused_at_restricted_level(api) == {"nodecpu-agent"}
    assert refused_at_restricted_level(api, agent={"cgroupRoot": "", "pmuProbe": {"privilege": "none"}}) == set()
