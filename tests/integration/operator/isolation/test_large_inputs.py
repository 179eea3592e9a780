"""Whatever one tenant's pages, pods and monitors hold, the operator and the other tenants are unharmed."""

import json
import os
import time

import pytest

from nodecpu_core import names
from tests.integration.operator.isolation.crowd import TENANT, page_of
from tests.integration.operator.reading import (
    VERDICT_SECONDS,
    conditions,
    flags,
    monitor_status,
    wait_for_reason,
    wait_for_verdict,
)
from tools.generators.stored_pods import store_bystanders
from tools.harness.client import monitors, pods
from tools.harness.installation import OPERATOR_USER
from tools.harness.objects import ensure_namespace, make_monitor, make_pod
from tools.harness.simulated_fleet import METRIC
from tools.harness.waiting import consistently, eventually

# Runs until the histories are full, and with every pod of the largest cluster. That takes about ten minutes more.
FULL_LOAD = bool(os.environ.get("NODECPU_FULL_LOAD"))
FULL_HISTORY_WINDOWS = 65
LONG_LABELS = ("route", "client", "queue", "topic")


def metric(**settings):
    return {"name": METRIC, "port": names.PORT_NAME} | settings


def condition_of(api, name, kind):
    return conditions(api.get(f"{monitors(TENANT)}/{name}"))[kind]


def with_long_labels(kind):
    return ",".join(f'{label}="{kind:0100}"' for label in LONG_LABELS)


@pytest.mark.parametrize(
    ("pod_count", "kinds", "group_by", "window_seconds", "windows"),
    [
        pytest.param(1000, [f'route="/api/v1/things/{n}"' for n in range(200)], ["route"], 5, 5, id="200 routes"),
        pytest.param(40, [with_long_labels(n) for n in range(500)], LONG_LABELS, 1, 20, id="500 long-named kinds"),
    ],
)
def test_many_kinds_of_message_are_judged(api, crowd, unharmed, pod_count, kinds, group_by, window_seconds, windows):
    windows = FULL_HISTORY_WINDOWS if FULL_LOAD else windows
    crowd.page = page_of(kinds)
    plans = crowd.add("large", pod_count)
    with unharmed() as operator:
        make_monitor(api, "large", namespace=TENANT, window=f"{window_seconds}s", metric=metric(groupBy=group_by))
        patience = 30 + 2 * windows * window_seconds
        eventually(lambda: min(crowd.scrapes[plan.ip] for plan in plans) >= windows, patience, interval=0.5)
        wait_for_reason(api, "large", "Ready", "Comparing", TENANT)
        eventually(lambda: condition_of(api, "large", "MetricsAvailable")["status"] == "True")
        recording = operator.get(f"/v1/namespaces/{TENANT}/monitors/large/recording").content

    latest = [json.loads(line) for line in recording.splitlines()[-3 * pod_count :]]
    assert {window["pod"] for window in latest if window["count"] >= 100 * len(kinds)} == {plan.name for plan in plans}


def empty_labels(count):
    return ",".join(f'{chr(ord("a") + number % 26)}{number // 26:x}=""' for number in range(count))


@pytest.mark.parametrize(
    ("pod_count", "label_sets"),
    [
        pytest.param(40, [f'b="x",{empty_labels(31_000)}'], id="31,000 labels"),
        pytest.param(60, [f'b="x",a="{n}",{empty_labels(n % 2 * 150)}' for n in range(900)], id="0.9 MB pages"),
    ],
)
def test_absurd_pages_are_read_or_get_a_condition(api, crowd, unharmed, pod_count, label_sets):
    crowd.page = page_of(label_set.rstrip(",") for label_set in label_sets)
    crowd.add("absurd", pod_count)
    picking = {"selector": {"matchLabels": {"app": "absurd"}}, "metric": metric(matchLabels={"b": "x"}, groupBy=["b"])}
    windows = ("60s", "1s")  # A long window allows each page more time.
    with unharmed():
        for window in windows:
            make_monitor(api, f"every-{window}", namespace=TENANT, window=window, **picking)
        time.sleep(8)
        found = eventually(lambda: [condition_of(api, f"every-{window}", "MetricsAvailable") for window in windows])
    assert crowd.scrapes.total() >= pod_count
    assert all(each["status"] == "True" or "absurd-" in each["message"] for each in found)


def selector_of(expressions):
    """Each expression takes 17 kB, and the CRD allows 64."""
    values = [f"{number:063}" for number in range(256)]
    return {"matchExpressions": [{"key": f"key-{n}", "operator": "In", "values": values} for n in range(expressions)]}


def test_the_largest_selectors_are_refused_by_name_and_large_ones_are_followed(api, unharmed):
    def add_monitors(numbers):
        for number in numbers:
            make_monitor(api, f"largest-{number}", namespace=TENANT, selector=selector_of(64))
            make_monitor(api, f"large-{number}", namespace=TENANT, selector=selector_of(2))

    ensure_namespace(api, TENANT)
    add_monitors(range(95))
    with unharmed():
        add_monitors(range(95, 100))
        for number in range(100):
            assert "64 KiB" in wait_for_reason(api, f"largest-{number}", "Ready", "SpecTooLarge", TENANT)
            wait_for_reason(api, f"large-{number}", "Ready", "NoPods", TENANT)


def test_flags_are_cleared_everywhere_however_large_the_annotations(api, fleet, unharmed):
    def add_flagged(name, namespace, annotations):
        left = {"annotations": {names.EVIDENCE: "old", names.FLAGGED_BY: "gone"} | annotations}
        make_pod(api, name, "node", namespace=namespace, labels={names.UNEVEN_CPU: "SlowerCpu"}, metadata=left)

    namespaces = ("before", TENANT, "upstream")
    fleet.add_node("node")
    for namespace in namespaces:
        ensure_namespace(api, namespace)
        add_flagged("small", namespace, {})
    for number in range(420):
        key = ("theirs", names.EVIDENCE, names.FLAGGED_BY)[number % 3]
        add_flagged(f"large-{number}", TENANT, {key: f"{number:03}" * 85_000})

    with unharmed():
        eventually(lambda: flags(api, "before") == flags(api, "upstream") == {}, 10, what="the other namespaces")
        eventually(lambda: not api.items(pods(TENANT), labelSelector=names.UNEVEN_CPU, limit=1), 90, interval=1)
    assert api.get(f"{pods(TENANT)}/large-0")["metadata"]["annotations"] == {"theirs": "000" * 85_000}
    assert "annotations" not in api.get(f"{pods(TENANT)}/large-1")["metadata"]


def test_a_deeply_nested_pod_stops_no_list_and_no_watch(api, fleet, unharmed):
    def add_nested(name):
        depth, pod = 3000, {"metadata": {"name": name, "managedFields": [entry]}}
        pod["spec"] = {"containers": [{"name": "main", "image": "none"}]}
        body = json.dumps(pod).replace('"NESTED"', '{"f:a":' * depth + "{}" + "}" * depth)
        stored = api.kubectl("create", "--raw", pods(TENANT), "--filename=-", stdin=body)
        assert stored.count('"f:a"') == depth

    entry = {"manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": "NESTED"}
    ensure_namespace(api, TENANT)
    add_nested("listed")
    with unharmed() as operator:
        add_nested("watched")
        fleet.add_workload("later", ["fast"] * 2)
        make_monitor(api, "later")
        wait_for_reason(api, "later", "Ready", "Comparing")
        assert "Cannot watch" not in operator.log() and "Cannot read" not in operator.log()


def test_monitors_that_match_nothing_ask_the_api_server_for_nothing(api, plane, unharmed):
    store_bystanders(plane, 30_000, TENANT)
    with unharmed():
        for number in range(100):
            make_monitor(api, f"idle-{number}", namespace=TENANT)
        for number in range(100):
            wait_for_reason(api, f"idle-{number}", "Ready", "NoPods", TENANT)
        plane.forget_requests()
        time.sleep(5)
        asked = [each for each in plane.requests(OPERATOR_USER) if each.verb != "watch"]
    assert any(each.resource == "leases" for each in asked)
    assert [each for each in asked if not (each.name or "").startswith((names.LEASE, "new-", "bystander"))] == []


def test_a_workload_that_outgrows_the_limit_keeps_its_verdict_and_flags(api, fleet, crowd, unharmed):
    ensure_namespace(api, TENANT)
    workers = fleet.add_workload("growing", ["slow", "fast", "fast"] * 4, namespace=TENANT)
    flagged = {worker.name: "SlowerCpu" for worker in workers[::3]}
    make_monitor(api, "growing", namespace=TENANT)

    def all_is_kept():
        return flags(api, TENANT) == flagged and monitor_status(api, "growing", TENANT)["verdict"] == "UnevenNodeCpu"

    with unharmed():
        wait_for_verdict(api, "growing", "UnevenNodeCpu", TENANT)
        eventually(all_is_kept, VERDICT_SECONDS)
        api.patch(f"{monitors(TENANT)}/growing", {"spec": {"window": "5s"}})  # So that 5,000 pods can answer in time.
        newcomers = crowd.add("growing", 5001 - len(workers), watched=True)

        assert "5,000" in wait_for_reason(api, "growing", "Ready", "TooManyPods", TENANT)
        before = [worker.scrapes for worker in workers]
        consistently(all_is_kept, 11, interval=0.5)
        assert all(worker.scrapes > earlier for worker, earlier in zip(workers, before, strict=True))
        assert len(crowd.scrapes) < len(newcomers)

        api.delete(f"{pods(TENANT)}/{newcomers[0].name}")
        wait_for_reason(api, "growing", "Ready", "Comparing", TENANT)
        assert all_is_kept()


def test_the_pods_of_a_namespace_and_of_all_together_are_limited(api, crowd, unharmed):
    """Without FULL_LOAD, the three monitors of a namespace follow the same 5,000 pods."""
    namespaces = [f"{TENANT}-{number}" for number in range(4)]
    apps = ["a", "b", "c"] if FULL_LOAD else ["a"] * 3

    def add_monitor(namespace, number):
        selector = {"matchLabels": {"app": apps[number % 3]}}
        make_monitor(api, f"monitor-{number}", namespace=namespace, selector=selector, window="60s")

    def refusals(namespace):
        ready = [conditions(monitor)["Ready"] for monitor in api.items(monitors(namespace))]
        return [each["message"] for each in ready if each["reason"] == "TooManyPods"]

    def reasons(namespace):
        return [conditions(monitor)["Ready"]["reason"] for monitor in api.items(monitors(namespace))]

    for namespace in namespaces:
        for app in set(apps):
            crowd.add(app, 5000, namespace)
    with unharmed():
        for namespace in namespaces[:3]:
            for number in range(3):
                add_monitor(namespace, number)
        eventually(lambda: all(reasons(each) == ["Comparing"] * 3 for each in namespaces[:3]), 180, interval=1)

        add_monitor(namespaces[0], 3)
        assert "15,000" in eventually(lambda: refusals(namespaces[0]), 90, interval=1)[0]
        for number in range(3):
            add_monitor(namespaces[3], number)
        assert "60,000" in eventually(lambda: refusals(namespaces[3]), 90, interval=1)[0]

        time.sleep(180 if FULL_LOAD else 0)
        assert all(reasons(each)[:3] == ["Comparing"] * 3 for each in namespaces[:3])
