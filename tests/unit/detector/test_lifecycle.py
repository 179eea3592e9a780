import gc
import tracemalloc
from dataclasses import replace
from itertools import groupby
from math import exp

import pytest

from nodecpu_core.analysis.wording import Finding
from tests.unit.detector.test_causes import each_fault
from tools.generators.windows import AGENT_DOWN, Pod, Simulation, change, fleet


def roll_out(simulation, **changes):
    """The verdict in each window, until 40 after the last pod is replaced."""
    verdicts = []
    for old in list(simulation.pods):
        simulation.pods.append(replace(old, name=f"new-{old.name}", revision="r2", age=0, **changes))
        verdicts += simulation.verdicts(2)
        simulation.remove(old)
    return [verdict for verdict, _ in groupby(verdicts + simulation.verdicts(40))]


def test_a_rollout_to_slower_code_is_no_finding_and_is_even_only_once_its_pods_are_judged():
    simulation = Simulation(fleet(4)).run(30)
    assert roll_out(simulation, work=2) == ["Collecting", "Even"]
    assert simulation.changes == []


def test_a_rollout_while_a_neighbour_still_slows_one_node_is_never_even():
    assert roll_out(Simulation(fleet(4, 2, wait=6)).run(30)) == ["UnevenNodeCpu", "Collecting", "UnevenNodeCpu"]


def test_a_slow_pod_that_is_replaced_on_its_node_is_never_even():
    simulation = Simulation(fleet(8, 1, wait=1)).run(30)
    simulation.remove(simulation.pods[0])
    verdicts = simulation.verdicts(2)
    simulation.pods.append(Pod("new", "n0", age=0, wait=1))
    assert set(verdicts + simulation.verdicts(30)) == {"Collecting", "UnevenNodeCpu"}


def test_an_even_verdict_says_which_pods_it_leaves_out():
    simulation = Simulation(fleet(4)).run(30)
    simulation.pods.append(Pod("new", "n0", age=0))
    assert (simulation.run(3).status.verdict, "That leaves out 1 pod" in simulation.status.summary) == ("Even", True)
    simulation.pods += [Pod(f"new{i}", "n0", age=0) for i in range(3)]
    assert simulation.run(1).status.verdict == "Collecting"


def test_a_canary_is_compared_only_with_its_own_revision():
    assert Simulation(fleet(6, 2, revision="r2", work=2)).run(100).changes == []


def test_a_scale_up_is_no_finding_while_the_new_pods_warm_up():
    simulation = Simulation(fleet(2)).run(30)
    simulation.pods += [Pod(f"new{i}", f"m{i}", age=0, model="other", fields={"speed": 930}) for i in range(8)]
    assert simulation.run(60).changes == []


@pytest.mark.parametrize("seed", range(8))
def test_a_slow_warm_up_is_not_blamed_on_nodes_that_the_probe_finds_a_little_slower(seed):
    simulation = Simulation(fleet(6), seed=seed).run(30)
    new = [Pod(f"new{i}", f"m{i}", age=0, model="other", fields={"speed": 930, "peak_speed": 1070}) for i in range(6)]
    simulation.pods += new
    for window in range(60):
        change(new, work=1 + 0.6 * exp(-window / 10))
        assert simulation.run(1).detector.verdict != "UnevenNodeCpu"


def test_a_scale_up_onto_slow_nodes_blames_only_those():
    simulation = Simulation(fleet(2)).run(30)
    simulation.pods += [Pod(f"new{i}", f"m{i}", age=0, slowness=1.3) for i in range(8)]
    assert simulation.run(20).causes == {f"new{i}": "SlowerCpu" for i in range(8)}


def test_a_container_restart_neither_opens_nor_closes_a_finding():
    simulation = Simulation(fleet(4, 1, slowness=1.3)).run(30)
    change(simulation.pods[:2], age=0)
    assert [each[1:] for each in simulation.run(60).changes] == [("p0", "SlowerCpu")]


def test_a_statefulsets_pod_leaves_its_finding_behind_when_it_moves():
    simulation = Simulation(fleet(3, 1, slowness=1.3)).run(30)
    simulation.pods[0] = Pod("p0", "elsewhere", age=0)
    assert simulation.run(60).changes[1:] == [(31, "p0", None)]


def test_a_daemonset_over_three_models_blames_the_slower_two():
    pods = [Pod(f"p{i}", f"n{i}", model=f"m{i % 3}", slowness=(1, 1.25, 1.6)[i % 3]) for i in range(12)]
    assert Simulation(pods).run(25).causes == {f"p{i}": "SlowerCpu" for i in range(12) if i % 3}


def test_a_jobs_pods_are_judged_within_their_short_lives():
    simulation = Simulation([])
    for i in range(20):
        simulation.pods.append(Pod(f"p{i}", f"n{i % 4}", age=0, slowness=1.4 if i % 4 == 3 else 1))
        for pod in [pod for pod in simulation.run(5).pods if pod.age >= 30]:
            simulation.remove(pod)
    assert simulation.opened == {(f"p{i}", "SlowerCpu") for i in (3, 7, 11, 15)}


@each_fault
@pytest.mark.parametrize("down", [slice(1), slice(1, None), slice(None)], ids=["its own", "its peers'", "all"])
def test_a_finding_outlasts_agents_that_are_down(down, fault, cause):
    simulation = Simulation(fleet(4, 1, **fault)).run(30)
    change(simulation.pods[down], fields=AGENT_DOWN)
    change(simulation.run(60).pods, fields={})
    assert [each[1:] for each in simulation.run(30).changes] == [("p0", cause)]


def test_recovery_is_seen_while_the_agent_is_down():
    simulation = Simulation(fleet(4, 1, wait=0.4)).run(30)
    change(simulation.pods[:1], fields=AGENT_DOWN, wait=0)
    assert simulation.run(30).causes == {}


def test_no_node_is_blamed_while_its_agent_is_down():
    assert Simulation(fleet(4, 1, slowness=1.6, fields=AGENT_DOWN)).run(40).causes == {"p0": "Unexplained"}


def test_a_finding_outlasts_an_empty_queue_and_windows_in_which_no_pod_is_read():
    simulation = Simulation(fleet(3, 1, slowness=1.3)).run(30)
    change(simulation.pods, messages=0)
    simulation.run(100)
    assert [simulation.detector.observe([]) for _ in range(100)] == [[]] * 100
    change(simulation.pods, messages=None)
    assert len(simulation.run(30).changes) == 1


def test_a_finding_closes_once_the_pod_has_long_been_without_peers():
    simulation = Simulation(fleet(2, 1, slowness=1.4)).run(30)
    simulation.remove(simulation.pods[1])
    assert simulation.run(20).causes == {"p0": "SlowerCpu"}
    assert simulation.run(15).causes == {}
    assert simulation.run(60).status.summary == "Only one pod reports, so there is nothing to compare it with."


@pytest.mark.parametrize("seed", range(5))
def test_a_pod_that_ran_alone_can_be_joined_by_one_of_another_class(seed):
    simulation = Simulation(fleet(1, 1, fields={"cpu_class": "a"}), seed=seed).run(60)
    simulation.pods.append(Pod("new", "m", age=0, wait=1, fields={"cpu_class": "b"}))
    assert simulation.run(40).opened == {("new", "NodeContention")}
    assert len(simulation.status.cpu_classes) == 2


@pytest.mark.parametrize("seed", range(5))
def test_a_pod_whose_peers_fall_idle_gains_no_finding_and_loses_its_old_one(seed):
    simulation = Simulation(fleet(4, 1, wait=1), seed=seed).run(60)
    change(simulation.pods[:1], wait=0)
    change(simulation.pods[1:], messages=0)
    assert (simulation.run(60).opened, simulation.causes) == ({("p0", "NodeContention")}, {})


def test_an_adopted_finding_closes_if_only_its_peers_are_ever_read():
    simulation = Simulation(fleet(3))
    simulation.detector.adopt("unread", Finding.stored("SlowerCpu", None, "from before"))
    assert simulation.run(20).changes == [(16, "unread", None)]


def test_a_new_cause_is_one_change():
    simulation = Simulation(fleet(4, 1, wait=0.4)).run(30)
    change(simulation.pods[:1], wait=0, throttled=0.4)
    assert [each[2] for each in simulation.run(40).changes] == ["NodeContention", "Throttled"]


def test_two_causes_of_one_size_do_not_take_turns():
    assert len(Simulation(fleet(4, 1, wait=0.25, slowness=1.25)).run(500).changes) == 1


@each_fault
def test_an_adopted_finding_that_still_holds_never_changes(fault, cause):
    simulation = Simulation(fleet(4, 1, **fault))
    reason = {"steal": "Steal", "sharing": "SharedCores"}.get(next(iter(fault)))
    simulation.detector.adopt("p0", Finding.stored(cause, reason, "9% slower"))
    assert simulation.run(3).status.slowest_pods[0].evidence == "9% slower (measured before the operator restarted)"
    assert simulation.run(40).changes == []
    assert "slower than 3 peers" in simulation.detector.findings["p0"].evidence


def test_an_adopted_finding_closes_only_on_data():
    simulation = Simulation(change(fleet(4), messages=0))
    simulation.detector.adopt("p0", Finding.stored("SlowerCpu", None, "from before"))
    assert simulation.run(100).status.verdict == "UnevenNodeCpu"
    change(simulation.pods, messages=None)
    assert [each[1:] for each in simulation.run(20).changes] == [("p0", None)]


def _held_bytes(simulation, drive):
    tracemalloc.start()
    try:
        drive()
        simulation.changes.clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_a_pod_costs_under_six_kilobytes():
    simulation = Simulation(change(fleet(20), fields={"cpu_class": "c", "machine_type": "t"}))
    assert _held_bytes(simulation, lambda: simulation.run(112)) < 20 * 6000


def test_gone_pods_revisions_and_kinds_do_not_pile_up():
    def churn(generations):
        simulation = Simulation([])

        def drive():
            for i in range(generations):
                for hardware in "ab":
                    mix = {"usual": (0.5, 1), f"kind{i}": (0.5, 1)}
                    fields = {"cpu_class": hardware, "machine_type": f"{hardware}{i}"}
                    simulation.pods.append(Pod(f"{hardware}{i}", hardware, revision=f"r{i}", mix=mix, fields=fields))
                for pod in list(simulation.run(10).pods):
                    simulation.remove(pod)

        return _held_bytes(simulation, drive)

    assert churn(300) < 1.2 * churn(60)
