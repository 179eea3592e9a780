import math

import pytest
from msgspec import to_builtins
from msgspec.structs import asdict

from nodecpu_core.report import NodeSpeed, PodReport, Report
from nodecpu_operator.sampling import snapshots
from nodecpu_operator.sampling.sources.reading import Reading
from tests.unit.operator.building import node_sample, pod

SERVES_METRIC = {"name": "main", "ports": [{"name": "http", "containerPort": 80}]}


def reading(at, kinds, buckets=(), series=2):
    bounds = [1, 3, math.inf][: len(buckets)]
    return Reading(at, "", series, kinds if isinstance(kinds, dict) else {"": kinds}, tuple(bounds), buckets)


def snapshot(metric, at=None, worker=None, node=None, **counters):
    report = Report(node="n", pods={"u": PodReport(**counters)} if counters else {}, **node or {})
    return snapshots.snapshot((worker or pod()).state(), metric, node_sample(metric.at if at is None else at, report))


def measure(before, after):
    window = snapshots.measure(before, after, pod().template.layout, ["main"])
    return {name: value for name, value in asdict(window).items() if value is not None or name == "variability"}


def test_waiting_leaves_out_throttling_and_takes_a_share_of_steal():
    zero = {"cpu_seconds": 0, "throttled_seconds": 0, "pressure_seconds": 0}
    before = snapshot(reading(0, (0, 0)), node={"busy_seconds": 100, "steal_seconds": 1}, **zero)
    later = {"cpu_seconds": 30, "throttled_seconds": 6, "pressure_seconds": 10}
    window = measure(before, snapshot(reading(60, (100, 50)), node={"busy_seconds": 220, "steal_seconds": 9}, **later))
    assert (window["cpu_seconds"], window["throttled_seconds"], window["wait_seconds"]) == (30, 6, 4 + 8 * 30 / 120)
    assert window["steal_seconds"] == 2


def test_steal_is_seen_without_pressure_files_but_is_not_taken_for_all_the_waiting():
    before = snapshot(reading(0, (0, 0)), node={"busy_seconds": 0, "steal_seconds": 0}, cpu_seconds=0)
    window = measure(
        before, snapshot(reading(60, (9, 9)), node={"busy_seconds": 40, "steal_seconds": 80}, cpu_seconds=10)
    )
    assert (window["steal_seconds"], "wait_seconds" in window) == (20, False)


def test_counters_are_stretched_to_the_metrics_interval():
    window = measure(snapshot(reading(0, (0, 0)), cpu_seconds=0), snapshot(reading(90, (9, 9)), at=60, cpu_seconds=30))
    assert (window["seconds"], window["cpu_seconds"], "wait_seconds" in window) == (90, 45, False)


@pytest.mark.parametrize(
    "after",
    [
        snapshot(reading(60, {"a": (9, 20), "b": (50, 50)})),
        snapshot(reading(60, {"a": (20, 9), "b": (50, 50)})),
        snapshot(reading(60, {"b": (50, 50)})),
        snapshot(reading(60, {"a": (20, 20)}, series=1)),
        snapshot(reading(60, {"a": (20, 20)}), worker=pod(containers=[{"name": "restarted"}])),
    ],
)
def test_no_window_spans_a_reset(after):
    assert snapshots.interruption(snapshot(reading(0, {"a": (10, 10)})), after, pod().state(), ["main"], 300)


def test_a_cgroup_reset_costs_only_the_counters_and_a_new_kind_counts_from_zero():
    window = measure(
        snapshot(reading(0, {"a": (1, 1)}), cpu_seconds=9),
        snapshot(reading(9, {"a": (1, 1), "b": (2, 3)}), cpu_seconds=1),
    )
    assert (window["count"], window["sum_seconds"], list(window["groups"])) == (2, 3, ["b"])
    assert "cpu_seconds" not in window


@pytest.mark.parametrize(
    ("buckets", "total", "expected"), [((5, 10, 10), 12.5, 0.6), ((10, 10, 10), 5, None), ((1, 1, 2), 10, 0.9)]
)
def test_variability(buckets, total, expected):
    before, after = reading(0, (0, 0), (0, 0, 0)), reading(1, (buckets[-1], total), buckets)
    assert measure(snapshot(before), snapshot(after))["variability"] == expected


@pytest.mark.parametrize("label", ["pod-template-hash", "controller-revision-hash"])
def test_deployments_statefulsets_and_daemonsets_have_their_templates_revision(label):
    assert pod(metadata={"labels": {label: "abc"}}).template.layout.revision == "abc"


def test_pods_of_different_jobs_are_peers_if_they_run_the_same_code():
    def revision(job, image):
        return pod(
            containers=[{"name": "c", "image": image}], metadata={"labels": {"job-name": job}}
        ).template.layout.revision

    assert revision("monday", "v1") == revision("tuesday", "v1") != revision("tuesday", "v2")


@pytest.mark.parametrize(
    ("port", "found"),
    [("http", (80, "main")), (80, (80, "main")), ("80", (80, "main")), ("81", (81, None)), ("99999", (None, None))],
)
def test_ports_by_name_number_or_quoted_number(port, found):
    assert pod(containers=[SERVES_METRIC]).template.layout.find_port(port) == found


def test_only_a_static_pods_hash_replaces_the_uid():
    hashes = ["0" * 32, "591a67d3-0782-4113-973a-37d47d813b27"]
    assert [pod(metadata={"annotations": {"kubernetes.io/config.hash": h}}).state().cgroup_id for h in hashes] == [
        "0" * 32,
        "u",
    ]


def test_a_round_reads_each_field_that_it_needs_under_the_name_that_the_agent_gives_it():
    counters = {"cpu_seconds": 1, "throttled_seconds": 2, "stalled_seconds": 3, "pressure_seconds": 4, "count_id": "c"}
    pods = {"u": PodReport(**counters, containers={"id": counters}, exclusive_cpus=True)}
    speed = NodeSpeed(typical=5, peak=6, benchmark="v1")
    report = Report(node="n", speed=speed, busy_seconds=7, steal_seconds=8, pods=pods)
    assert to_builtins(node_sample(9, report)) == report.wire() | {"at": 9}
