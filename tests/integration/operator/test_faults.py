"""Throughout each fault, no label may be lost or wrong and no flag may flap."""

import itertools
import shutil
import time

import pytest

from nodecpu_core import names
from tests.integration.operator.reading import VERDICT_SECONDS, class_of, flags, profile_condition
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, PROFILES, monitors, pods
from tools.harness.fault_proxy import HANG
from tools.harness.installation import OPERATOR_USER
from tools.harness.objects import make_monitor, make_node, make_pod, make_profile
from tools.harness.simulated_fleet import spec_of
from tools.harness.waiting import consistently, eventually

LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{names.LEASE}"
serial = itertools.count()


def labels_a_new_node(api, within=60):
    name = f"new-{next(serial)}"
    make_profile(api, make_node(api, name), **spec_of("fast"))
    return eventually(lambda: class_of(api, name) == "icelake-3500", within, what=f"labels on {name}")


def leads(operator):
    return "\nnodecpu_operator_leader 1.0" in operator.get("/metrics").text


def rewritten(plane):
    """The labelled Nodes and flagged pods from before the fault that were written again."""
    writes = plane.writes(OPERATOR_USER)
    return [each for each in writes if each.resource in ("nodes", "pods") and not each.name.startswith("new-")]


@pytest.fixture
def flagged(cluster, plane, api, fleet, proxy):
    """An operator behind the proxy, with three labelled nodes and one flagged pod."""
    fleet.add_workload("consumer", ["slow", "fast", "fast"])
    make_monitor(api, "consumer")
    operator = cluster.start_operator(server=proxy.url)
    eventually(lambda: flags(api) == {"consumer-0": "SlowerCpu"}, VERDICT_SECONDS)
    plane.forget_requests()
    return operator


def test_it_outlives_every_outage_of_the_api_server(plane, api, proxy, flagged):
    def outlived():
        assert labels_a_new_node(api, within=120)
        assert flagged.running and rewritten(plane) == [] and flags(api) == {"consumer-0": "SlowerCpu"}

    for status in (500, 401, 403, 429):
        proxy.fail_with(status)
        consistently(lambda: flagged.get("/healthz").ok, 6)
        proxy.fail_with(None)
        outlived()

    plane.api_server.pause()
    consistently(lambda: flagged.get("/healthz").ok, 22)  # Longer than the Lease lasts.
    assert not leads(flagged)
    plane.api_server.resume()
    outlived()

    proxy.fail_with(HANG)
    api.patch(f"{NODES}/consumer-node-1", {"metadata": {"labels": {"history": "moves-on"}}})
    plane.compact()
    plane.restart_api_server()
    proxy.fail_with(None)
    outlived()
    assert len(flagged.log().splitlines()) < 25


def test_retry_after_is_honoured(cluster, api, proxy):
    cluster.start_operator(server=proxy.url)
    proxy.retry_after_seconds = 3
    proxy.fault = lambda request: 429 if request.method == "PATCH" else None
    make_profile(api, make_node(api, "a"), **spec_of("fast"))
    tries = eventually(lambda: len(found := [at for at, verb, _ in proxy.seen if verb == "PATCH"]) >= 3 and found)
    assert min(later - earlier for earlier, later in itertools.pairwise(tries)) >= 3
    proxy.fail_with(None)
    eventually(lambda: class_of(api, "a"))


def test_a_rotated_token_is_picked_up(cluster, plane, api):
    holder = make_pod(api, "holder", "any", namespace=NAMESPACE, spec={"serviceAccountName": "nodecpu-operator"})
    kubeconfig = plane.write_kubeconfig("rotating", cluster.token("nodecpu-operator", holder))
    operator = cluster.start_operator(env={"KUBECONFIG": kubeconfig})
    shutil.copy(cluster.operator_kubeconfig(), kubeconfig)
    api.delete(f"{pods(NAMESPACE)}/holder")
    eventually(lambda: 'code="401"' in operator.get("/metrics").text, what="the old token to be refused")
    assert labels_a_new_node(api)


def test_deletions_during_a_dead_watch_are_noticed(plane, api, fleet, proxy, flagged):
    fleet.add_node("leaving")
    eventually(lambda: class_of(api, "leaving"))
    proxy.fail_with(HANG)
    for path in (f"{PROFILES}/consumer-node-1", f"{NODES}/leaving", f"{monitors()}/consumer", f"{pods()}/consumer-2"):
        api.delete(path)
    deleted_at = time.monotonic()
    plane.compact()
    plane.restart_api_server()  # Now the watches cannot replay the deletions.
    proxy.fail_with(None)

    eventually(lambda: api.labels(f"{NODES}/consumer-node-1") == {}, 120)
    assert time.monotonic() - deleted_at > 30
    assert names.LABELED not in api.get(f"{NODES}/consumer-node-1")["metadata"].get("annotations", {})
    assert flags(api) == {}
    assert profile_condition(api, "leaving") == ("False", "NodeNotFound")
    assert class_of(api, "consumer-node-0") == "broadwell-2700"
    assert flagged.running


def test_a_half_filled_cache_and_a_kill_in_mid_work_lose_nothing(cluster, plane, api, proxy):
    for number in range(400):
        make_profile(api, make_node(api, f"node-{number}"), **spec_of("slow"))

    def labelled():
        return len(api.items(NODES, labelSelector=f"{names.CPU_CLASS}=broadwell-2700"))

    patches = itertools.count()
    proxy.fault = lambda request: HANG if request.method == "PATCH" and next(patches) >= 100 else None
    first = cluster.start_operator(server=proxy.url)
    eventually(lambda: labelled() == 100)
    first.kill()

    proxy.fault = lambda request: HANG if "continue" in request.query and names.PROFILES in request.path else None
    plane.forget_requests()
    first.start()
    eventually(lambda: first.get("/healthz").ok)
    consistently(lambda: not first.get("/readyz").ok and plane.writes(OPERATOR_USER) == [], 5)
    proxy.fail_with(None)
    eventually(lambda: labelled() == 400, 60)
    assert sum(write.resource == "nodes" for write in plane.writes(OPERATOR_USER)) == 300


@pytest.mark.parametrize("event", ["deleted", "rebuilt", "rebooted"])
def test_a_patch_in_flight_never_lands_on_another_machine(cluster, api, proxy, event):
    make_profile(api, make_node(api, "a"), **spec_of("slow"))
    proxy.fault = lambda request: HANG if request.method == "PATCH" else None
    cluster.start_operator(server=proxy.url)
    eventually(lambda: any(verb == "PATCH" for _, verb, _ in proxy.seen))
    if event == "rebooted":
        api.patch(f"{NODES}/a/status", {"status": {"nodeInfo": {"bootID": "other-hardware"}}})
    else:
        api.delete(f"{NODES}/a")
    if event == "rebuilt":
        make_node(api, "a")
    proxy.fail_with(None)
    eventually(lambda: profile_condition(api, "a")[0] == "False")
    assert api.items(NODES, labelSelector=names.CPU_CLASS) == []
    assert len(api.items(NODES)) == (event != "deleted")


def test_two_replicas_never_both_lead(cluster, plane, api, proxy, flagged):
    def takeover(old, new, seconds):
        def only_the_new_one_leads():
            new_leads, old_leads = leads(new), old.running and leads(old)
            if new_leads and old_leads:
                pytest.fail("two leaders")
            return new_leads

        eventually(only_the_new_one_leads, seconds)
        assert labels_a_new_node(api)

    second = cluster.start_operator()
    assert leads(flagged) and not leads(second)
    proxy.fail_with(HANG)
    takeover(flagged, second, 30)

    proxy.seen.clear()
    proxy.fail_with(None)
    eventually(lambda: "standing by" in flagged.log())
    assert labels_a_new_node(api)
    assert [path for _, verb, path in proxy.seen if verb != "GET" and path != LEASE] == []

    assert second.stop() == 0
    takeover(second, flagged, 10)  # Well before the Lease would have run out.
    third = cluster.start_operator()
    flagged.kill()
    takeover(flagged, third, 30)
    assert api.get(LEASE)["spec"]["leaseTransitions"] == 3
    assert rewritten(plane) == [] and flags(api) == {"consumer-0": "SlowerCpu"}
