"""What each identity can do, by the real API server's RBAC and admission."""

import pytest

from nodecpu_core import names
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, PROFILES, ApiError, Client, monitors, pods
from tools.harness.objects import ensure_namespace, make_monitor, make_node, make_pod, make_profile, profile_for
from tools.harness.waiting import eventually

CHANGE = {"spec": {"cpu": {"logicalCPUs": 64}}}
OURS = {names.CPU_CLASS: "zen3-3200"}


def test_an_agent_writes_its_own_profile_and_no_other(cluster, api):
    own, other, bare = (make_node(api, name) for name in ("own", "other", "bare"))
    theirs = make_profile(api, other)
    agent = Client(cluster.agent_kubeconfig("own"))

    make_profile(agent, own)
    assert agent.patch(f"{PROFILES}/own", CHANGE)["spec"]["cpu"]["logicalCPUs"] == 64
    for attempt in (
        lambda: make_profile(agent, bare),
        lambda: agent.patch(f"{PROFILES}/other", CHANGE),
        lambda: agent.delete(f"{PROFILES}/other"),
    ):
        with pytest.raises(ApiError, match="the agent on own may write only the profile of that name"):
            attempt()
    assert api.get(f"{PROFILES}/other") == theirs


def test_an_agent_token_without_a_pod_writes_nothing(cluster, api, plane):
    agent = Client(plane.write_kubeconfig("loose", cluster.token("nodecpu-agent")))
    with pytest.raises(ApiError, match="token names no node"):
        agent.create(PROFILES, profile_for(make_node(api, "own")))


def test_each_daemon_lacks_the_rights_that_it_does_not_use(cluster, api):
    make_profile(api, make_node(api, "own"))
    make_pod(api, "app", "own")
    make_monitor(api, "app")
    agent, operator = Client(cluster.agent_kubeconfig("own")), Client(cluster.operator_kubeconfig())
    for attempt in (
        lambda: agent.get(pods()),
        lambda: agent.patch(f"{NODES}/own", {"metadata": {"labels": OURS}}),
        lambda: agent.patch(f"{PROFILES}/own/status", {"status": {"cpuClass": "fast"}}),
        lambda: agent.delete(PROFILES),
        lambda: make_node(operator, "ghost"),
        lambda: operator.delete(f"{pods()}/app"),
        lambda: operator.patch(f"{NODES}/own/status", {}),
        lambda: operator.patch(f"{PROFILES}/own", CHANGE),
        lambda: operator.patch(f"{monitors()}/app", {"spec": {"window": "5m"}}),
        lambda: operator.get(f"/api/v1/namespaces/{NAMESPACE}/secrets"),
        lambda: operator.get(f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/other"),
    ):
        with pytest.raises(ApiError, match=r"403 .* cannot \w+ resource"):
            attempt()


@pytest.fixture(params=["node", "pod"])
def target(request, api):
    """An object's path, and a change to its spec that the API server would otherwise allow."""
    make_node(api, "one", labels={"team": "a"})
    make_pod(api, "one", "one", labels={"team": "a"})
    if request.param == "node":
        return f"{NODES}/one", {"taints": [{"key": "slow", "effect": "NoExecute"}]}
    return f"{pods()}/one", {"containers": [{"name": "main", "image": "other"}]}


def test_the_operator_sets_and_removes_its_own_keys(cluster, api, target):
    operator, (path, _) = Client(cluster.operator_kubeconfig()), target

    operator.patch(path, {"metadata": {"labels": OURS, "annotations": {names.EVIDENCE: "text"}}})
    assert api.labels(path) == OURS
    operator.patch(path, {"metadata": {"labels": dict.fromkeys(OURS), "annotations": {names.EVIDENCE: None}}})
    assert api.labels(path) == {}


def test_the_operator_changes_nothing_else(cluster, api, target):
    operator, (path, spec) = Client(cluster.operator_kubeconfig()), target
    before = api.patch(path, {"metadata": {"annotations": {"note": "kept"}}})
    for change in (
        {"metadata": {"labels": {"team": "b"}}},
        {"metadata": {"labels": {"team": None}}},
        {"metadata": {"labels": None}},
        {"metadata": {"labels": OURS | {"new": ""}}},
        {"metadata": {"labels": {f"not-{names.CPU_CLASS}": "x"}}},
        {"metadata": {"annotations": {"note": "changed"}}},
        {"metadata": {"annotations": None}},
        {"metadata": {"finalizers": ["nodecpu.dev/hold"]}},
        {"metadata": {"generateName": "other-"}},
        {"spec": spec},
    ):
        with pytest.raises(ApiError, match="the operator may change"):
            operator.patch(path, change)
    assert api.get(path) == before


def managers(resource):
    return {entry["manager"] for entry in resource["metadata"]["managedFields"]}


def test_the_operator_neither_erases_nor_forges_who_owns_a_field(cluster, api, target):
    operator, (path, _) = Client(cluster.operator_kubeconfig()), target
    notes = {"annotations": {"note": "kept", "other": "kept"}, "finalizers": ["example.com/hold"]}
    api.patch(path, {"metadata": notes}, fieldManager="team")
    before = api.get(path)
    entries = before["metadata"]["managedFields"]
    (team,) = (entry for entry in entries if entry["manager"] == "team")
    rest, owned = [entry for entry in entries if entry is not team], team["fieldsV1"]["f:metadata"]
    try:
        for replaced in (
            [{}],
            rest,
            [team],
            [*rest, team | {"manager": "renamed"}],
            [*rest, team | {"manager": "ancient-changes"}],
            [*rest, team | {"operation": "Apply"}],
            [*rest, team | {"fieldsV1": {"f:metadata": owned | {"f:annotations": {"f:note": {}}}}}],
            [*rest, team | {"fieldsV1": {"f:metadata": {"f:annotations": owned["f:annotations"]}}}],
            [*rest, team | {"fieldsV1": {"f:metadata": owned | {"f:labels": {"f:team": {}}}}}],
            [*entries, team | {"manager": "forged", "fieldsV1": {"f:spec": {"f:nodeName": {}}}}],
        ):
            for labels in ({}, OURS):
                with pytest.raises(ApiError, match="the operator may change managedFields only"):
                    operator.patch(path, {"metadata": {"managedFields": replaced, "labels": labels}})
        assert api.get(path) == before
    finally:
        api.patch(path, {"metadata": {"finalizers": None}})


@pytest.mark.parametrize("value", ["zen3-3200", None])
@pytest.mark.parametrize("others", [{}, {"theirs": "kept"}])
def test_the_operator_takes_its_keys_over_from_another_manager(cluster, api, target, others, value):
    operator, (path, _) = Client(cluster.operator_kubeconfig()), target
    stale = {names.CPU_CLASS: "stale"} | others
    api.patch(path, {"metadata": {"labels": stale, "annotations": stale}}, fieldManager="by-hand")

    ours = {names.CPU_CLASS: value}
    after = operator.patch(path, {"metadata": {"labels": ours, "annotations": ours}}, fieldManager="operator")

    assert api.labels(path).get(names.CPU_CLASS) == value
    assert ("operator" in managers(after)) == bool(value)
    assert "by-hand" in managers(after) or not others


def test_the_operator_writes_to_an_object_with_very_many_managers_and_labels(cluster, api, target):
    operator, (path, _) = Client(cluster.operator_kubeconfig()), target
    for number in range(12):
        labels = {f"app-{number}-{key}": "x" for key in range(100)}
        api.patch(path, {"metadata": {"labels": labels}}, fieldManager=f"app-{number}")

    after = operator.patch(path, {"metadata": {"labels": OURS}}, fieldManager="operator")

    assert {"ancient-changes", "operator"} <= managers(after)
    with pytest.raises(ApiError, match="the operator may change managedFields only"):
        operator.patch(path, {"metadata": {"managedFields": [{}]}})


def test_the_operator_writes_to_an_object_without_managed_fields(cluster, api, target):
    operator, (path, _) = Client(cluster.operator_kubeconfig()), target
    assert "managedFields" not in api.patch(path, {"metadata": {"managedFields": [{}]}})["metadata"]
    operator.patch(path, {"metadata": {"labels": OURS}})
    assert api.labels(path) == OURS


def test_deleting_a_node_still_removes_its_profile(cluster, api, controller_manager):
    node = make_node(api, "own")
    make_profile(Client(cluster.agent_kubeconfig("own")), node)

    api.delete(f"{NODES}/own")

    eventually(lambda: api.items(PROFILES) == [], 90, what="the garbage collector")


def test_the_built_in_roles_cover_monitors(cluster, api, plane, controller_manager):
    ensure_namespace(api, "tenant")

    def holder_of(role):
        api.kubectl("--namespace=tenant", "create", "serviceaccount", role)
        api.kubectl(
            "-ntenant", "create", "rolebinding", role, f"--clusterrole={role}", f"--serviceaccount=tenant:{role}"
        )
        return Client(plane.write_kubeconfig(role, cluster.token(role, namespace="tenant")))

    editor, viewer, path = holder_of("edit"), holder_of("view"), f"{monitors('tenant')}/app"

    eventually(lambda: make_monitor(editor, "app", namespace="tenant"), 60, what="the roles to aggregate")
    eventually(lambda: editor.get(path) and viewer.get(path))
    for attempt in (
        lambda: viewer.delete(path),
        lambda: make_monitor(editor, "elsewhere"),
        lambda: editor.patch(f"{path}/status", {"status": {"verdict": "Even"}}),
    ):
        with pytest.raises(ApiError, match="403"):
            attempt()
    editor.patch(path, {"spec": {"window": "5m"}})
    editor.delete(path)
