"""A watch that dies is replaced, or the process makes way. kopf watches the profiles, and the operator the rest."""

import functools
import itertools
import time
from contextlib import ExitStack

import pytest

from nodecpu_core import names
from tests.integration.operator.isolation.bystander import LABEL_SECONDS, LEASE, NODES_IN_A_ROW, seconds_to_label_a_node
from tests.integration.operator.reading import class_of, conditions, wait_for_reason
from tools.harness.chart import NAMESPACE
from tools.harness.client import monitors
from tools.harness.fault_proxy import HANG, FaultProxy
from tools.harness.objects import ensure_namespace, make_monitor
from tools.harness.waiting import consistently, eventually

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
serial = itertools.count()


def failing(resource, status):
    """A fault for every list and watch of that resource."""
    return lambda request: status if request.method == "GET" and request.path.endswith(f"/{resource}") else None


def is_ready(operator):
    operator.require_running()
    return operator.get("/readyz").ok


def is_unready_for(operator, resource):
    reply = operator.get("/readyz")
    return reply.status_code == 503 and resource in reply.text


def assert_every_kind_is_seen_within_a_minute(api, fleet, operator):
    def labelled_and_compared():
        operator.require_running()
        ready = conditions(api.get(f"{monitors()}/{app}"))["Ready"]
        return class_of(api, f"{app}-node-0") and ready["reason"] == "Comparing" and is_ready(operator)

    app = f"later-{next(serial)}"
    fleet.add_workload(app, ["fast"] * 2)
    make_monitor(api, app)
    eventually(labelled_and_compared, 60)
    assert min(seconds_to_label_a_node(api) for _ in range(NODES_IN_A_ROW)) < LABEL_SECONDS
    assert api.get(LEASE)["spec"]["leaseTransitions"] == 0


def answer_404_for_a_while(proxy, operator, resource):
    proxy.fault = failing(resource, 404)
    proxy.drop_watches()
    eventually(lambda: is_unready_for(operator, resource), 10, what=f"/readyz to name {resource}")
    consistently(lambda: operator.get("/readyz").status_code == 503, 3)
    proxy.fault = lambda request: None


def test_a_passing_404_for_monitors_or_pods_holds_up_no_label_and_no_window(api, fleet, proxy, unharmed):
    with unharmed(server=proxy.url) as operator:
        for resource in (names.MONITORS, "pods"):
            answer_404_for_a_while(proxy, operator, resource)
            assert_every_kind_is_seen_within_a_minute(api, fleet, operator)


def test_labelling_resumes_after_a_passing_404_for_nodes_or_profiles(cluster, api, fleet, proxy):
    operator = cluster.start_operator(server=proxy.url)
    for resource in ("nodes", names.PROFILES):
        answer_404_for_a_while(proxy, operator, resource)
        assert_every_kind_is_seen_within_a_minute(api, fleet, operator)


@pytest.mark.parametrize("resource", [names.MONITORS, names.PROFILES])
def test_a_crd_that_is_deleted_and_made_again_is_watched_again(cluster, api, fleet, resource):
    fleet.add_workload("consumer", ["fast"] * 2)
    make_monitor(api, "consumer")
    operator = cluster.start_operator()
    wait_for_reason(api, "consumer", "Ready", "Comparing")
    name = f"{resource}.{names.GROUP}"
    crd = api.get(f"{CRDS}/{name}")

    api.delete(f"{CRDS}/{name}")
    eventually(lambda: not api.find(f"{CRDS}/{name}"))
    time.sleep(1)
    api.create(CRDS, {"metadata": {"name": name}, "spec": crd["spec"]})
    eventually(lambda: api.get(f"/apis/{names.API_VERSION}/{resource}"))

    assert_every_kind_is_seen_within_a_minute(api, fleet, operator)


def test_watches_that_fall_silent_are_replaced(cluster, api, fleet, proxy):
    operator = cluster.start_operator(server=proxy.url)
    assert_every_kind_is_seen_within_a_minute(api, fleet, operator)
    proxy.silence_watches()
    assert seconds_to_label_a_node(api) > LABEL_SECONDS
    assert_every_kind_is_seen_within_a_minute(api, fleet, operator)


def test_a_leader_whose_watch_stays_down_makes_way_for_the_standby(cluster, plane, api):
    """Both kinds of watch fail at once, to share the wait, in two pairs of replicas with a Lease each."""

    def start_pair(stack, namespace):
        ensure_namespace(api, namespace)
        within, account = f"--namespace={namespace}", f"--serviceaccount={NAMESPACE}:nodecpu-operator"
        api.kubectl("create", "role", "leader", within, "--verb=get,create,update", "--resource=leases")
        api.kubectl("create", "rolebinding", "leader", within, "--role=leader", account)
        proxy = stack.enter_context(FaultProxy(plane))
        return proxy, cluster.start_operator(within, server=proxy.url), cluster.start_operator(within)

    def leads(operator):
        return "\nnodecpu_operator_leader 1.0" in operator.get("/metrics").text

    with ExitStack() as stack:
        pairs = {resource: start_pair(stack, f"without-{resource}") for resource in ("nodes", names.PROFILES)}
        for resource, (proxy, leader, standby) in pairs.items():
            assert leads(leader) and not leads(standby)
            proxy.fault = failing(resource, HANG)
            proxy.drop_watches()
        failed_at = time.monotonic()

        for resource, (_, leader, _) in pairs.items():
            eventually(functools.partial(is_unready_for, leader, resource), 28, what=f"/readyz to name {resource}")
        patience = failed_at + 60 - time.monotonic()
        eventually(lambda: not any(leader.running for _, leader, _ in pairs.values()), patience, what="both to end")
        for resource, (_, leader, standby) in pairs.items():
            assert leader.wait() != 0
            assert resource in leader.log().splitlines()[-1]
            eventually(lambda standby=standby: leads(standby) and is_ready(standby))
    assert min(seconds_to_label_a_node(api) for _ in range(NODES_IN_A_ROW)) < LABEL_SECONDS
