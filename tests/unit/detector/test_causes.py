import pytest

from tools.generators.windows import COUNTERS, Pod, Simulation, change, fleet

FAULTS = {
    "slower model": ({"slowness": 1.3, "model": "slow"}, "SlowerCpu"),
    "lower clock": ({"slowness": 1.3}, "SlowerCpu"),
    "busy siblings": ({"sharing": 1.3}, "NodeContention"),
    "run queue": ({"wait": 0.3}, "NodeContention"),
    "steal": ({"steal": 0.3}, "NodeContention"),
    "own limit": ({"throttled": 0.3}, "Throttled"),
}
each_fault = pytest.mark.parametrize(("fault", "cause"), FAULTS.values(), ids=FAULTS)


@each_fault
@pytest.mark.parametrize("replicas", [2, 3, 20])
def test_a_fault_is_named_at_its_size_and_cleared_after_recovery(replicas, fault, cause):
    simulation = Simulation(change(fleet(replicas), luck=1)).run(30)
    change(simulation.pods[:1], **fault)
    while not simulation.changes and simulation.tick < 50:
        simulation.run(1)
    assert simulation.causes == {"p0": cause}
    assert simulation.detector.findings["p0"].slowdown == pytest.approx(0.27, rel=0.25)
    simulation.run(40)
    simulation.pods[0] = Pod("p0", "n0", age=simulation.pods[0].age)
    simulation.run(30)
    assert [each[1:] for each in simulation.changes] == [("p0", cause), ("p0", None)]


@each_fault
@pytest.mark.parametrize(("replicas", "slow"), [(2, 1), (4, 1), (4, 2), (10, 9)])
@pytest.mark.parametrize("onset", range(30, 34))
def test_a_doubling_is_flagged_in_four_windows(onset, replicas, slow, fault, cause):
    simulation = Simulation(fleet(replicas)).run(onset)
    change(
        simulation.pods[:slow],
        **{name: 1.1 if value == 0.3 else 2.1 if value == 1.3 else value for name, value in fault.items()},
    )
    assert simulation.run(4).causes == {f"p{i}": cause for i in range(slow)}
    assert simulation.detector.findings["p0"].slowdown == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize(("first", "then"), [(0.12, 8.5), (8.5, 0.2)])
@pytest.mark.parametrize("onset", range(60, 64))
def test_a_findings_size_follows_a_large_change_in_two_windows(onset, first, then):
    simulation = Simulation(fleet(4, 1, wait=first, luck=1)).run(onset)
    simulation.pods[0].wait = then
    finding = simulation.run(2).detector.findings["p0"]
    assert (1 + finding.slowdown, finding.measured_at) == (pytest.approx(1 + 0.9 * then, rel=0.08), 60 * (onset + 2))
    assert len(simulation.run(60).changes) == 1


@pytest.mark.parametrize(
    "degrees",
    [
        [{"slowness": 1.3}, {"slowness": 1.3}, {"slowness": 1.3}, {"slowness": 2}],
        [{"work": 1.4}, {"work": 1.4}, {"work": 1.4}, {"work": 1.9}],
        [{"slowness": 1.3}, {"wait": 0.3}, {"work": 1.4}, {"throttled": 1}],
    ],
    ids=["of node speed", "of timing alone", "of several causes"],
)
def test_with_several_degrees_of_slowness_each_gap_is_to_the_healthy_pods(degrees):
    pods = [Pod(f"p{i}", f"n{i}", luck=1, **each) for i, each in enumerate([*degrees, {}, {}])]
    simulation = Simulation(pods).run(30)
    assert simulation.detector.findings["p3"].slowdown == pytest.approx(0.9, rel=0.1)
    assert [f"p{i}" for i in range(4)] == sorted(simulation.causes)
    assert all("than 2 peers" in each.evidence for each in simulation.detector.findings.values())


@pytest.mark.parametrize(
    ("hot", "cause"),
    [
        ({"io": 0.06}, "UnevenLoad"),
        ({"throttled": 0.6, "fields": {"limit_cores": 0.5}}, "UnevenLoad"),
        ({"throttled": 0.6, "fields": {"limit_cores": 0.02}}, "Throttled"),
        ({"wait": 0.6}, "NodeContention"),
        ({"slowness": 1.6}, "SlowerCpu"),
    ],
)
def test_uneven_load_outranks_only_what_the_load_brings_about(hot, cause):
    pods = change(fleet(5), messages=20)
    change(pods[:1], messages=320, **hot)
    assert Simulation(pods).run(60).opened == {("p0", cause)}


@each_fault
def test_an_unknown_unit_hides_no_cause_and_prints_no_time(fault, cause):
    simulation = Simulation(fleet(4, 1, **fault))
    for _ in range(30):
        windows = simulation.step()
        for window in windows:
            window.sum_seconds, window.unit_unknown = 1000 * window.sum_seconds, True
        simulation.detector.observe(windows)
    assert simulation.causes == {"p0": cause}
    assert "than 3 peers; " in simulation.detector.findings["p0"].evidence
    assert {pod.mean_seconds for pod in simulation.status.slowest_pods} == {None}


@pytest.mark.parametrize("replicas", [2, 5, 30])
def test_an_even_workload_is_left_alone_for_a_day(replicas):
    assert Simulation(fleet(replicas)).run(1440).changes == []


def test_two_thousand_replicas():
    pods = fleet(2000, 100, slowness=1.3, model="slow")
    change(pods[-1:], wait=0.4)
    assert Simulation(pods).run(20).causes == {f"p{i}": "SlowerCpu" for i in range(100)} | {"p1999": "NodeContention"}


@each_fault
def test_most_of_the_fleet_slow(fault, cause):
    assert Simulation(fleet(10, 9, **fault)).run(25).causes == {f"p{i}": cause for i in range(9)}


def test_several_pods_on_one_slow_node():
    pods = [Pod(f"p{i}", f"n{i // 3}", slowness=1.3 if i < 3 else 1) for i in range(9)]
    assert Simulation(pods).run(25).causes == dict.fromkeys(["p0", "p1", "p2"], "SlowerCpu")


def test_many_pods_on_one_node_are_one_witness_against_its_model():
    pods = [Pod(f"p{i}", f"n{i // 20}", model=f"m{i // 20}", luck=1.12 if i < 20 else 1) for i in range(40)]
    assert Simulation(pods).run(100).changes == []


def test_a_slow_pod_beside_fast_ones_on_its_node_is_not_the_nodes_fault():
    pods = [Pod(f"p{i}", f"n{i // 3}", luck=1.5 if i == 0 else None) for i in range(6)]
    assert Simulation(pods).run(40).causes == {"p0": "Unexplained"}


@each_fault
@pytest.mark.parametrize("one_lock", [False, True], ids=["processes", "threads behind one lock"])
def test_many_workers_in_one_pod(one_lock, fault, cause):
    pods = change(fleet(4, 1, **fault), workers=10, one_lock=one_lock)
    simulation = Simulation(pods).run(30)
    assert simulation.causes == {"p0": cause}
    assert simulation.detector.findings["p0"].slowdown == pytest.approx(0.28, rel=0.25)


@pytest.mark.parametrize("workers", [1, 10])
def test_slower_nodes_do_not_matter_to_pods_that_wait_on_io(workers):
    pods = change(fleet(6, 3, slowness=1.3, model="slow"), cpu=0.008, io=0.1, workers=workers)
    assert Simulation(pods).run(300).changes == []


@each_fault
@pytest.mark.parametrize("busy", [0.35, 0.7])
def test_a_timer_that_includes_the_queue_hides_no_cause(busy, fault, cause):
    simulation = Simulation(change(fleet(4, 1, **fault), io=0, luck=1, messages=busy * 60 / 0.09), load_noise=0)
    for _ in range(40):
        windows = simulation.step()
        for window in windows:
            window.sum_seconds /= 1 - min(0.97, window.sum_seconds / window.seconds)
        simulation.detector.observe(windows)
    assert simulation.causes == {"p0": cause}


def test_a_load_that_comes_with_throttling_keeps_one_cause():
    simulation = Simulation(change(fleet(5), messages=50, fields={"limit_cores": 0.3})).run(60)
    change(simulation.pods[:1], messages=200, throttled=1)
    assert simulation.run(80).opened == {("p0", "UnevenLoad")}


def test_polling_does_not_turn_a_farther_zone_into_a_slower_cpu():
    pods = change(fleet(6), cpu=0.002, io=0.1, messages=100, idle_cores=0.3)
    change(pods[:3], io=0.13, slowness=1.3, model="slow")
    assert {cause for _, cause in Simulation(pods).run(100).opened} <= {"Unexplained"}


def test_a_load_that_was_always_uneven_does_not_explain_a_new_gap():
    pods = change(fleet(4), messages=60)
    pods[0].messages = 200
    simulation = Simulation(pods).run(100)
    pods[0].wait = 1.5
    assert simulation.run(40).opened == {("p0", "NodeContention")}


def test_many_workers_that_wait_on_io_are_not_taken_to_queue_for_the_cpu():
    pods = change(fleet(6, 3, slowness=1.3, model="slow", work=1.1), cpu=0.008, io=0.1, workers=16)
    assert Simulation(pods).run(100).changes == []


@pytest.mark.parametrize("told", [True, False])
def test_exclusive_cores_do_not_feel_a_busy_shared_pool(told):
    pods = fleet(4, 2, fields={"speed": 650, "exclusive_cpus": told})
    assert Simulation(pods).run(200).changes == []


@pytest.mark.parametrize("told", [True, False])
def test_exclusive_cores_are_judged_by_the_peak_speed(told):
    pods = change(fleet(4, 1, slowness=1.3), fields={"speed": 650, "exclusive_cpus": told})
    assert Simulation(pods).run(25).causes == {"p0": "SlowerCpu"}


@each_fault
def test_a_sidecar_does_not_hide_a_fault(fault, cause):
    pods = change(fleet(4, 1, **fault), idle_cores=0.4)
    pods[1].idle_cores = 1.5
    assert Simulation(pods).run(30).causes == {"p0": cause}


def test_a_throttled_sidecar_is_no_finding():
    pods = fleet(4, 1, idle_cores=0.5, luck=1.06, fields={"throttled_seconds": 40})
    assert Simulation(pods).run(200).changes == []


@each_fault
def test_lightly_loaded_pods_that_mostly_poll(fault, cause):
    pods = change(fleet(4, 1, **fault), messages=30, idle_cores=0.2)
    assert Simulation(pods).run(30).causes == {"p0": cause}


@pytest.mark.parametrize("messages", [3, 0.5])
def test_a_few_messages_a_minute(messages):
    simulation = Simulation(change(fleet(4, 1, slowness=1.5), messages=messages)).run(300)
    assert [each[1:] for each in simulation.changes] == [("p0", "SlowerCpu")]


def test_no_messages():
    simulation = Simulation(change(fleet(4, 1, slowness=1.5), messages=0, idle_cores=0.01)).run(60)
    assert simulation.changes == []
    assert (simulation.status.verdict, simulation.status.summary) == (
        "Collecting",
        "No pod has finished a message yet.",
    )


@pytest.mark.parametrize("work", [1.15, 1.6, 5])
@pytest.mark.parametrize("replicas", [2, 6])
def test_heavier_messages_are_never_the_nodes_fault(replicas, work):
    simulation = Simulation(fleet(replicas, 1, work=work)).run(300)
    assert [each[1:] for each in simulation.changes] == ([("p0", "Unexplained")] if work > 1.25 else [])


def test_a_little_waiting_does_not_explain_much_heavier_messages():
    assert Simulation(fleet(4, 1, work=2, wait=0.09)).run(60).causes == {"p0": "Unexplained"}


def test_a_burst_of_waiting_is_no_finding():
    simulation = Simulation(fleet(4)).run(30)
    simulation.pods[0].wait = 0.5
    simulation.run(4).pods[0].wait = 0.005
    assert simulation.run(30).changes == []


@each_fault
def test_gaps_within_the_tolerance_are_accepted(fault, cause):
    assert Simulation(fleet(4, 1, **fault), tolerance_percent=50).run(100).changes == []


def test_without_cgroup_counters_the_probe_still_names_a_slow_node():
    pods = fleet(6, 1, slowness=1.3)
    pods[1].wait = 0.6
    simulation = Simulation(change(pods, fields=COUNTERS)).run(40)
    assert simulation.causes == {"p0": "SlowerCpu", "p1": "Unexplained"}
    assert "without figures for throttling or waiting" in simulation.detector.findings["p1"].evidence


def test_without_pressure_files_throttling_is_still_named():
    pods = fleet(6, 1, throttled=0.3)
    pods[1].wait = 0.6
    assert Simulation(change(pods, fields={"wait_seconds": None})).run(40).causes == {
        "p0": "Throttled",
        "p1": "Unexplained",
    }


def test_scores_of_different_benchmarks_are_never_compared():
    pods = change(fleet(4), fields={"benchmark": "v1"})
    change(pods[:1], work=1.15, fields={"benchmark": "v2", "speed": 800, "peak_speed": 920})
    assert Simulation(pods).run(100).changes == []


@pytest.mark.parametrize("seed", range(10))
def test_one_second_windows_with_a_handful_of_messages(seed):
    pods = [
        Pod(f"p{i}", f"n{i // 2}", age=0, cpu=0.12, slowness=2.5 if i < 2 else 1, fields=COUNTERS) for i in range(4)
    ]
    assert Simulation(pods, seconds=1, seed=seed).run(20).causes == {"p0": "SlowerCpu", "p1": "SlowerCpu"}


def _mixed_kinds(**fault):
    pods = fleet(4, 1, **fault)
    for pod, long_share in zip(pods, (0.002, 0.3, 0.01, 0.05), strict=True):
        pod.mix = {"ping": (1 - long_share, 0.01), "render": (long_share, 10)}
    return Simulation(pods)


def test_kinds_a_thousand_times_apart_and_mixed_differently_are_even():
    assert _mixed_kinds().run(300).changes == []


@each_fault
def test_a_slow_pod_is_found_though_it_gets_the_lightest_mix(fault, cause):
    simulation = _mixed_kinds(**fault).run(30)
    assert simulation.causes == {"p0": cause}
    assert simulation.detector.findings["p0"].slowdown == pytest.approx(0.27, rel=0.25)


def test_a_kind_that_only_one_pod_gets_is_left_out():
    pods = change(fleet(3), mix={"ping": (1, 1)})
    pods[0].mix = {"ping": (0.9, 1), "export": (0.1, 50)}
    assert Simulation(pods).run(100).changes == []


def test_one_lucky_node_does_not_condemn_the_rest_of_its_model():
    assert Simulation(fleet(20, 1, slowness=0.91, luck=0.9)).run(200).changes == []


def test_where_all_pods_wait_the_calmest_one_is_not_the_only_standard():
    pods = fleet(4)
    for pod, wait in zip(pods, (0.1, 0.15, 0.15, 0.21), strict=True):
        pod.wait, pod.luck = wait, 1
    assert Simulation(pods).run(100).changes == []
