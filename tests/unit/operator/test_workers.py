"""Whose age, counters, request and limit a window carries."""

from datetime import UTC, datetime

import pytest

from tests.unit.operator.building import Collection, pod, replicas, totals


def cpu(request=None, limit=None):
    return {kind: {"cpu": amount} for kind, amount in {"requests": request, "limits": limit}.items() if amount}


SERVING = {"name": "serving", "ports": [{"containerPort": 80}], "resources": cpu("10m", "50m")}
WORKER = {"name": "worker", "resources": cpu("500m", "2")}
NATIVE = WORKER | {"restartPolicy": "Always"}


def counters(seconds):
    """`seconds` is by container ID."""
    parts = {f"id-{name}": {"cpu_seconds": value, "pressure_seconds": 0} for name, value in seconds.items()}
    return {"cpu_seconds": sum(seconds.values()), "pressure_seconds": 0, "containers": parts}


@pytest.mark.parametrize(
    ("used", "container", "expected"),
    [
        ({"serving": 6, "worker": 4}, None, (6, 0.01, 0.05)),
        ({"serving": 0.1, "worker": 9}, None, (9, 0.5, 2)),
        ({"serving": 6, "worker": 4}, "worker", (4, 0.5, 2)),
        ({"serving": 0.1, "worker": 9, "istio-proxy": 20}, None, (9, 0.5, 2)),
        ({"serving": 0.1, "worker": 9, "second": 8}, None, (17.1, 0.51, None)),
    ],
    ids=["a busy sidecar is left out", "an exporter is not the worker", "named", "nor is a proxy", "two workers"],
)
@pytest.mark.parametrize("native", [False, True])
async def test_the_workers_counters_request_and_limit(used, container, expected, native):
    others = [{"name": name} for name in list(used)[2:]]
    shape = {"containers": [SERVING, *others], "spec": {"initContainers": [NATIVE]}}
    pods = replicas(**shape if native else {"containers": [SERVING, WORKER, *others]})
    collection = Collection(container=container)
    await collection.step(totals(0, 0), counters(dict.fromkeys(used, 0)), pods)
    collected = await collection.step(totals(9, 9), counters(used), pods)
    window = collected.windows[0]
    assert (window.cpu_seconds, window.request_cores, window.limit_cores, window.node_cpus) == (*expected, 8)
    assert collected.counters.status == "True"


@pytest.mark.parametrize("native", [False, True])
async def test_a_worker_that_restarts_behind_its_exporter_is_young_again(native):
    shape = {"containers": [SERVING], "spec": {"initContainers": [NATIVE]}} if native else {}
    shape = shape or {"containers": [SERVING, WORKER]}
    collection = Collection()
    for minute in range(2):
        used = counters({"serving": 500 + minute / 10, "worker": 9000 + 30 * minute})
        collected = await collection.step(totals(minute, minute), used, replicas(**shape))
    assert collected.windows[0].age_seconds == 3660

    started = datetime.fromtimestamp(collection.now + 50, UTC).isoformat()
    again = {"worker": {"containerID": "containerd://id-again", "state": {"running": {"startedAt": started}}}}
    pods = replicas(**shape, statuses=again)
    assert not (await collection.step(totals(2, 2), counters({"serving": 500.2, "again": 5}), pods)).windows
    window = (await collection.step(totals(3, 3), counters({"serving": 500.3, "again": 35}), pods)).windows[0]
    assert (window.age_seconds, window.cpu_seconds) == (70, 30)


@pytest.mark.parametrize(
    ("options", "request_and_limit"),
    [
        ({"containers": [{"name": "worker"}]}, (0, None)),
        ({}, (0.5, 2)),
        ({"statuses": {"worker": {"resources": cpu("250m", "1")}}}, (0.25, 1)),
        ({"status": {"resources": cpu("7", "7")}}, (0.5, 2)),
        ({"spec": {"initContainers": [{"name": "setup", "resources": cpu("3", "4")}]}}, (3, 2)),
        ({"spec": {"resources": cpu("1", "3")}}, (1, 2)),
        ({"containers": [{"name": "worker"}], "spec": {"resources": cpu("1", "3")}}, (1, 3)),
        (
            {
                "containers": [{"name": "worker"}],
                "spec": {"resources": cpu("1", "3")},
                "status": {"resources": cpu("750m", "1500m")},
            },
            (0.75, 1.5),
        ),
    ],
    ids=[
        "none",
        "plain",
        "resize pending",
        "a total",
        "large init",
        "pod-level too",
        "pod-level",
        "pod resize pending",
    ],
)
def test_the_request_in_force_and_the_limit_to_edit(options, request_and_limit):
    layout = pod(**{"containers": [WORKER]} | options).template.layout
    assert (layout.request_cores(None), layout.limit_cores(["worker"])) == request_and_limit
