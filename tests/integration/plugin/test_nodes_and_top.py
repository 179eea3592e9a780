import json

import pytest
import yaml

from nodecpu_core import names
from tools.harness import chart
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, PROFILES, pods
from tools.harness.installation import labels_of
from tools.harness.objects import ensure_namespace, make_node, make_pod, make_profile
from tools.harness.processes import free_port
from tools.harness.simulated_fleet import spec_of
from tools.harness.waiting import eventually


def refusal(result):
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    return line


def test_nodes_groups_the_fleet_and_points_out_the_odd(api, plugin, operator):
    refused = {"level": "unknown", "reason": "Refused", "message": "set agent.pmuProbe.privilege \x1b[31m"}
    specs = {
        "fast-1": spec_of("fast"),
        "fast-2": spec_of("fast"),
        "tired": spec_of("fast", speed={"score": 1000, "benchmark": "v1"}),
        "upgraded": spec_of("fast", speed={"score": 5, "benchmark": "v2"}),
        "disguised": spec_of("slow", machine=spec_of("fast")["machine"], pmu=refused),
        "rebooted": spec_of("slow", bootID="earlier"),
    }
    for name, spec in specs.items():
        make_profile(api, make_node(api, name, labels={"pool": name[:4]}), **spec)
    make_node(api, "bare")
    eventually(lambda: all("status" in profile for profile in api.items(PROFILES)))

    text = plugin("nodes").stdout
    fast, slow = (line.split() for line in text.splitlines()[1:3])
    assert fast == ["icelake-3500", "none", "4", "3500", "3500", "2300", "1400", "100%", "█" * 16]
    assert slow == ["broadwell-2700", "unknown", "1", "2700", "2700", "2300", "1000", "71%", "█" * 11]
    assert "m6i.xlarge: icelake-3500 on 4 nodes, broadwell-2700 on 1 node" in text
    assert "tired takes 40% longer" in text and "upgraded" not in text
    assert "disguised: set agent.pmuProbe.privilege" in text and "\x1b" not in text
    assert "rebooted: It was measured before" in text and "bare: check that an agent" in text
    assert "Platinum 8375C" in plugin("nodes", "-o", "wide").stdout
    narrowed = json.loads(plugin("nodes", "-l", "pool=fast", "-o=json").stdout)
    assert [group["nodes"] for group in narrowed["groups"]] == [["fast-1", "fast-2"]]
    assert yaml.safe_load(plugin("nodes", "-l=pool=fast", "-oyaml").stdout) == narrowed


def test_busy_twins_are_relabelled_when_an_idle_one_shows_that_the_kernel_overstates(api, plugin, operator):
    def add(name, max_mhz, measured_mhz):
        rates = {"maxMHz": max_mhz, "measuredMHz": measured_mhz, "reportedMaxMHz": 6400}
        make_profile(api, make_node(api, name), **spec_of("fast", machine={"type": "desktop"}, frequency=rates))

    def groups():
        found = json.loads(plugin("nodes", "-o=json").stdout)["groups"]
        return [(group["cpuClass"], group["maxMHz"], len(group["nodes"])) for group in found]

    add("busy-1", 6400, 4200)
    add("busy-2", 6400, 4300)
    eventually(lambda: groups() == [("icelake-6400", 6400, 2)])
    add("idle", 4690, 4690)
    eventually(lambda: groups() == [("icelake-4700", 4700, 3)])


def test_nodes_says_which_are_full_to_those_who_may_list_the_agents_pods(
    cluster, plane, api, plugin, scheduler, controller_manager
):
    for name in ("roomy", "crowded", "busy"):
        make_node(api, name, labels={"pool": name})
    api.patch(f"{NODES}/crowded/status", {"status": {"allocatable": {"pods": "1"}}})
    make_pod(api, "small", "crowded")
    greedy = {"name": "main", "image": "none", "resources": {"requests": {"cpu": "4"}}}
    make_pod(api, "large", "busy", spec={"containers": [greedy]})
    agent = next(each for each in chart.render() if each["kind"] == "DaemonSet")
    api.create(f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets", agent)

    def causes(*flags):
        found = json.loads(plugin("nodes", "-o=json", *flags).stdout).get("agentNotScheduled")
        return found and {node: each["reason"].rpartition(": ")[2] for each in found for node in each["nodes"]}

    both = {"busy": "insufficient cpu.", "crowded": "too many pods."}
    eventually(lambda: causes() == both, 60)
    assert not any("deletionTimestamp" in pod["metadata"] for pod in api.items(pods()))
    assert causes("-l=pool=roomy") == []
    assert plugin("nodes").stdout.endswith("  roomy: check that an agent pod runs there\n")

    account, user = "node-reader", f"--serviceaccount={NAMESPACE}:node-reader"
    api.kubectl("create", "serviceaccount", account, f"--namespace={NAMESPACE}")
    api.kubectl("create", "clusterrole", account, "--verb=list", "--resource=nodes,nodecpuprofiles")
    api.kubectl("create", "clusterrolebinding", account, f"--clusterrole={account}", user)
    as_reader = f"--kubeconfig={plane.write_kubeconfig(account, cluster.token(account))}"
    text = eventually(lambda: plugin("nodes", as_reader, check=False).stdout)
    assert "busy, crowded, roomy: check" in text and "you may not list the agent's pods" in text
    assert causes(as_reader) is None
    api.kubectl("create", "role", account, "--verb=list", "--resource=pods", f"--namespace={NAMESPACE}")
    api.kubectl("create", "rolebinding", account, f"--role={account}", user, f"--namespace={NAMESPACE}")
    eventually(lambda: causes(as_reader) == both)


def test_top_shows_use_and_lost_time(api, plugin, operator, fleet):
    calm, limited = fleet.add_workload("consumer", ["fast", "fast"])
    limited.throttled, limited.waiting = 0.6, 0.4
    ensure_namespace(api, "other")
    fleet.add_node("agentless", agent=False)
    fleet.add_pod("elsewhere", "agentless", "other", namespace="other")

    assert [line.split() for line in plugin("top").stdout.splitlines()] == [
        ["POD", "CPU", "THROTTLED", "WAITING"],
        [calm.name, "900m", "0%", "0%"],
        [limited.name, "450m", "30%", "20%"],
    ]
    everywhere = plugin("top", "-A", "-o", "wide")
    assert everywhere.stdout.splitlines()[1].split()[-5:] == ["90%", "22%", "2700", "900", "consumer-node-0"]
    assert everywhere.stdout.splitlines()[-1].split()[:3] == ["other", "elsewhere", "-"]
    assert "agentless: the node has no running agent" in everywhere.stderr
    (entry,) = json.loads(plugin("top", "pod/consumer-1", "-o", "json").stdout)["pods"]
    assert {"corePercent", "millicores", "nodePercent", "mhz", "milliVcores", "throttledPercent"} < entry.keys()
    assert plugin("top", "-n", "other", "-l", "app=consumer").stderr == "No running pods found in other.\n"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["nodes", "--kubeconfig", "/nowhere"], "there is no kubeconfig at /nowhere"),
        (["nodes", "--context", "typo"], "typo"),
        (["nodes", "-l", "a b"], "answered 400"),
        (["why", "deploy/typo"], "there is no deployment/typo in the namespace default"),
        (["why", "service", "x"], "service/x is not a workload"),
        (["top", "typo"], "there is no running pod typo"),
        (["top", "-n", "a/../b"], "is not a namespace's name"),
        (["record", "typo"], "there is no monitor typo"),
        (["top"], "no nodecpu operator is running: install the Helm chart"),
        (["top", "--operator", "{closed}"], "cannot reach the operator at"),
    ],
)
def test_errors_are_one_line(api, plugin, words, said):
    make_pod(api, "any", "node")
    closed = f"http://127.0.0.1:{free_port()}"
    assert said in refusal(plugin(*(word.format(closed=closed) for word in words), check=False))


def test_a_missing_right_install_or_server_is_named(cluster, plane, api, plugin, proxy):
    def nodes_as(token, server=None):
        return refusal(plugin("nodes", "--kubeconfig", plane.write_kubeconfig("user", token, server), check=False))

    api.kubectl("create", "serviceaccount", "nobody", f"--namespace={NAMESPACE}")
    assert "you lack a right: nodecpuprofiles.nodecpu.dev is forbidden" in nodes_as(cluster.token("nobody"))
    assert "does not accept your credentials" in nodes_as("expired")
    assert "Connection refused" in nodes_as("any", f"https://127.0.0.1:{free_port()}")
    proxy.fault = lambda request: 404 if names.GROUP in request.path else None
    assert "nodecpu is not installed" in nodes_as(plane.admin_token, proxy.url)


def test_a_tenants_pod_cannot_pose_as_the_operator(api, plugin):
    for namespace in (NAMESPACE, "default"):
        make_pod(api, "operator", "node", namespace=namespace, labels=labels_of(names.OPERATOR_SELECTOR), port=8080)
    assert "name its namespace with --operator" in refusal(plugin("top", check=False))


def test_the_contexts_namespace_is_the_default(plane, api, plugin, tmp_path):
    settings = yaml.safe_load(plane.kubeconfig.read_text())
    settings["contexts"].append({"name": "team", "context": {"cluster": "test", "user": "test", "namespace": "team"}})
    (tmp_path / "config").write_text(yaml.safe_dump(settings))
    result = plugin("--context", "team", "top", "--kubeconfig", tmp_path / "config")
    assert result.stderr == "No running pods found in team.\n"


def test_kubectl_completes_commands_and_names(api, plugin):
    def offered(*words):
        return api.run("kubectl", "__complete", "nodecpu", *words).stdout.split()[:-1]

    api.kubectl("create", "deployment", "consumer", "--image=none")
    assert offered("re") == ["record", "replay"]
    assert offered("why", "") == ["deployment/consumer"]
    assert offered("why", "-n", "kube-system", "") == []
    assert offered("top", "-n", "kube-s") == ["kube-system"]
