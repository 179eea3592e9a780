import re

import pytest

from nodecpu_core.analysis.status import Assessment
from nodecpu_core.formats import duration
from tools.generators.windows import COUNTERS, Pod, Simulation, change, fleet

OLD = {"cpu_class": "broadwell-2700", "machine_type": "m4.xlarge"}
NEW = {"cpu_class": "icelake-3500", "machine_type": "m6i.xlarge"}


def two_classes(slowness=1.3):
    pods = change(fleet(6), fields=NEW | {"variability": 0.4})
    change(pods[:2], slowness=slowness, model="old", fields=OLD | {"variability": 0.5})
    return Simulation(pods)


def test_the_status_names_the_pods_the_size_the_cause_and_the_fix():
    status = two_classes().run(30).status
    assert (status.verdict, status.findings) == ("UnevenNodeCpu", {"SlowerCpu": 2})
    assert status.summary == "2 pods are slow: on a slower CPU."
    assert status.advice == "Prefer nodes with nodecpu.dev/cpu-class=icelake-3500, through node affinity."
    assert status.preferred_cpu_class == "icelake-3500"
    assert status.spread_percent == pytest.approx(30, abs=6)
    assert status.node_cpu_share_percent > 90
    assert [(each.name, each.pods, each.slower) for each in status.machine_types] == [
        ("m6i.xlarge", 4, False),
        ("m4.xlarge", 2, True),
    ]
    pod = status.slowest_pods[0]
    assert (pod.node, pod.cpu_class, pod.variability_percent) == (f"n{pod.name[1]}", "broadwell-2700", 50)
    assert pod.mean_seconds == pytest.approx(0.127, rel=0.15)
    assert pod.cpu_millicores == pytest.approx(870, rel=0.05)
    sentence = (
        r"(\d+)% slower than 4 peers \(([\d.]+) ms against ([\d.]+) ms\); its node, n\d, "
        r"runs the speed probe (\d+)% slower \(broadwell-2700 against icelake-3500\) \(measured 1680 s\)"
    )
    slower, own, peers, probe = map(float, re.fullmatch(sentence, pod.evidence).groups())
    assert slower == pod.slowdown_percent == pytest.approx(100 * (own / peers - 1), abs=1.5)
    assert probe == pytest.approx(30, abs=3)


@pytest.mark.parametrize(
    ("fault", "verdict", "evidence", "advice"),
    [
        ({"wait": 0.5}, "UnevenNodeCpu", "on its node, n0, it waits for a CPU 33% of the time", "neighbours off n0."),
        ({"sharing": 1.4}, "UnevenNodeCpu", "so its cores are shared", "share the cores of n0."),
        ({"steal": 2}, "UnevenNodeCpu", "withholds the CPU (steal) 67% of the time", "check the CPU credits"),
        ({"work": 1.5}, "UnevenOther", "the time goes on the CPU", "Profile the process"),
        ({"slowness": 1.4}, "UnevenNodeCpu", "runs the speed probe", "Move the pods off n0"),
        ({"throttled": 0.5}, "UnevenOther", "limit of 500m holds it back 33% of the time", "from 500m to about 900m"),
        ({"io": 0.08}, "UnevenOther", "the time goes off the CPU", "metric.groupBy"),
    ],
)
def test_each_cause_has_its_evidence_and_advice(fault, verdict, evidence, advice):
    status = Simulation(change(fleet(4, 1, **fault), fields={"limit_cores": 0.499999})).run(40).status
    assert status.verdict == verdict
    assert evidence in status.slowest_pods[0].evidence
    assert advice in status.advice
    assert status.node_cpu_share_percent == pytest.approx(100 if verdict == "UnevenNodeCpu" else 0, abs=15)


@pytest.mark.parametrize(
    ("request_cores", "cpus", "advice"),
    [
        (0.1, 16, "from 100m to 2200m, with a limit as high, would also end it."),
        (0.1, 2, "from 100m to 1000m would take half the node, and cut the slowdown to about 4%."),
        (0.0, 16, "They have no CPU request"),
        (None, None, "about 22 times the present one"),
    ],
)
def test_advice_on_a_request_has_a_figure(request_cores, cpus, advice):
    fields = {"request_cores": request_cores, "node_cpus": cpus, "limit_cores": 1}
    assert advice in Simulation(change(fleet(4, 1, wait=0.5), fields=fields)).run(30).status.advice


def test_waiting_that_may_read_low_is_not_denied():
    [pod, *_] = Simulation(fleet(4, 1, io=0.08, wait=0.06)).run(30).status.slowest_pods
    assert (pod.cause, "waiting may account for some of that" in pod.evidence) == ("Unexplained", True)


def test_a_second_cause_is_mentioned():
    evidence = Simulation(fleet(4, 1, wait=0.8, steal=0.3)).run(30).detector.findings["p0"].evidence
    assert evidence.endswith("; steal may add to that")


def test_old_samples_are_not_paired_with_a_new_limit():
    simulation = Simulation(change(fleet(4, 1, throttled=0.2), fields={"limit_cores": 0.5})).run(30)
    change(simulation.pods[:1], throttled=0, fields={"limit_cores": 0.8})
    assert all("800m holds" not in str(simulation.run(1).status) for _ in range(12))


@pytest.mark.parametrize("replicas", [5, 12, 30])
def test_one_pod_that_fails_fast_makes_no_other_slow(replicas):
    simulation = Simulation(fleet(replicas, 1, work=0.05, messages=500)).run(40)
    assert simulation.changes == []
    assert re.search(r"p0 is (19|2[01]) times as fast as the rest", simulation.status.summary)


def test_a_large_skew_is_mentioned_where_times_are_equal():
    pods = change(fleet(5), messages=20)
    pods[0].messages = 320
    status = Simulation(pods).run(30).status
    assert (status.verdict, status.findings) == ("Even", None)
    assert re.search(r"p0 gets 1[56]\.\d times as many messages as its peers", status.summary)


def test_a_lone_pod_has_a_time_and_can_be_seen_to_be_throttled():
    simulation = Simulation(fleet(1, 1, throttled=0.9)).run(20)
    assert (simulation.detector.all_throttled, simulation.status.verdict) == (True, "Collecting")
    assert simulation.status.slowest_pods[0].mean_seconds == pytest.approx(0.18, rel=0.2)


def test_the_verdict_goes_from_collecting_straight_to_uneven():
    simulation = Simulation(fleet(4, 1, work=2))
    assert {simulation.run(1).status.verdict for _ in range(30)} == {"Collecting", "UnevenOther"}


def test_fewer_pods_and_fewer_messages_can_reveal_less():
    def detectable(replicas, messages):
        return Simulation(change(fleet(replicas), messages=messages)).run(60).status.detectable_percent

    assert 7 <= detectable(30, 500) < detectable(2, 500) < detectable(2, 2)


def test_it_says_when_every_pod_is_throttled():
    simulation = Simulation(change(fleet(3), throttled=0.9, fields={"limit_cores": 1})).run(30)
    assert (simulation.detector.all_throttled, simulation.status.verdict) == (True, "Even")
    assert simulation.status.summary.endswith("Every pod is held back by its CPU limit.")
    assert simulation.status.advice == "Raise the CPU limit from 1000m to about 2300m, or remove it."
    change(simulation.pods, throttled=0)
    assert not simulation.run(20).detector.all_throttled


@pytest.mark.parametrize(
    "others", [{"fields": COUNTERS}, {"messages": 0}, {"age": 0, "revision": "r2", "throttled": 0}]
)
def test_not_every_pod_is_said_to_be_throttled_once_most_are_not_known_to_be(others):
    simulation = Simulation(change(fleet(4), throttled=0.9)).run(30)
    change(simulation.pods[1:], **others)
    assert not simulation.run(4 if "age" in others else 34).detector.all_throttled


def test_a_pod_that_finishes_no_messages_is_left_out_and_shows_no_old_figures():
    simulation = Simulation(fleet(4)).run(30)
    simulation.pods[0].messages = 0
    status = simulation.run(40).status
    assert status.summary.endswith("That leaves out 1 pod: new, idle, restarting or alone in a revision.")
    assert "p0" not in [pod.name for pod in status.slowest_pods]


def test_advice_on_a_class_keeps_that_on_a_slow_node_outside_it():
    simulation = two_classes()
    simulation.pods[5].slowness = 2.5
    assert "through node affinity. Move the pods off n5," in simulation.run(40).status.advice


def test_the_list_is_bounded_and_starts_with_findings():
    pods = fleet(40, 12, work=1.18)
    pods[-1].wait = 0.15
    assessment = Assessment(Simulation(pods).run(30).detector)
    assert (len(assessment.status().slowest_pods), len(assessment.pods())) == (10, 40)
    assert assessment.pods()[:10] == assessment.status().slowest_pods
    assert assessment.pods()[0].name == "p39"


def autoscaled(slowness, seed):
    """Statuses of six pods at a time, each living 20 to 60 windows."""
    simulation, lives, born = Simulation([], seed=seed), {}, 0
    for _ in range(400):
        while len(simulation.pods) < 6:
            born += 1
            old = {"slowness": slowness, "model": "old", "fields": OLD} if born % 2 else {"fields": NEW}
            simulation.pods.append(Pod(f"p{born}", f"n{born}", age=0, cpu=0.1, io=0, **old))
            lives[f"p{born}"] = simulation.random.randint(20, 60)
        yield simulation.run(1).status
        for pod in [pod for pod in simulation.pods if pod.age >= lives[pod.name]]:
            simulation.remove(pod)


@pytest.mark.parametrize("seed", range(5))
def test_a_slower_class_is_named_within_thirty_windows_of_short_lived_pods_and_stays_named(seed):
    statuses = list(autoscaled(1.25, seed))[29:]
    assert {(status.verdict, status.preferred_cpu_class) for status in statuses} == {("UnevenNodeCpu", "icelake-3500")}
    slower = statuses[-1].cpu_classes[-1]
    assert (slower.name, slower.slower, slower.slowdown_percent) == ("broadwell-2700", True, pytest.approx(25, abs=5))
    assert slower.pods > 3


@pytest.mark.parametrize("seed", range(5))
def test_equally_fast_classes_are_never_named(seed):
    statuses = list(autoscaled(1, seed))[29:]
    assert {(status.verdict, status.preferred_cpu_class) for status in statuses} == {
        ("Even", None),
        ("Collecting", None),
    }


def test_one_pod_with_heavier_messages_does_not_condemn_its_class():
    pods = change(fleet(4), fields=NEW)
    change(pods[:1], work=2, fields=OLD)
    status = Simulation(pods).run(40).status
    assert (status.verdict, status.preferred_cpu_class) == ("UnevenOther", None)


@pytest.mark.parametrize("far", [OLD, NEW], ids=["the slower class", "the faster class"])
def test_a_class_in_a_farther_zone_is_not_blamed_on_its_cpu(far):
    simulation = two_classes()
    for pod in simulation.pods:
        change([pod], cpu=0.005, io=0.13 if pod.fields["cpu_class"] == far["cpu_class"] else 0.1)
    assert "UnevenNodeCpu" not in simulation.verdicts(100)
    assert (simulation.status.preferred_cpu_class, len(simulation.status.cpu_classes)) == (None, 2)


def test_one_slow_node_does_not_condemn_its_class():
    pods = change(fleet(6, 1, slowness=2), fields=NEW)
    change(pods[:3], fields=OLD)
    status = Simulation(pods).run(40).status
    assert (status.findings, status.preferred_cpu_class) == ({"SlowerCpu": 1}, None)
    assert status.advice.startswith("Move the pods off n0")


def test_the_verdict_is_even_once_the_pods_have_left_the_slower_class():
    simulation = two_classes().run(30)
    for pod in simulation.pods[:2]:
        simulation.remove(pod)
    status = simulation.run(40).status
    assert (status.verdict, status.advice, status.preferred_cpu_class) == ("Even", None, "icelake-3500")


def test_a_node_without_a_class_does_not_bring_an_old_comparison_back():
    simulation = two_classes().run(30)
    for pod in simulation.pods[2:]:
        simulation.remove(pod)
    simulation.run(60).pods[0].fields = {}
    assert set(simulation.verdicts(20)) == {"Even"}


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.412, "412 ms"), (0.99996, "1 s"), (1.5, "1.5 s"), (7200, "7,200 s"), (4.2e-5, "42 µs")]
)
def test_durations(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize("quiet_windows", range(8))
def test_a_pod_on_a_slower_class_has_the_class_as_its_advice_from_the_first_window(quiet_windows):
    simulation = two_classes(1.4)
    change(simulation.pods, age=-quiet_windows)
    while not simulation.run(1).causes:
        assert simulation.tick < 60
    assert simulation.status.preferred_cpu_class == "icelake-3500"
