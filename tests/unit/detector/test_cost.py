"""What a detector holds is bounded, and its work grows in step with its pods. Nothing here is timed."""

import cProfile
import gc
import tracemalloc
from math import log

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodecpu_core.analysis.history import SECONDS, VARIABILITY, PodFacts, PodHistory
from nodecpu_core.analysis.signals import CLOCK, TIMING
from nodecpu_core.analysis.thresholds import Thresholds
from tools.generators.windows import Pod, Simulation, change, fleet


@pytest.fixture
def held_bytes():
    def read():
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    yield read
    tracemalloc.stop()


def kinds(count, prefix=""):
    return {f"{prefix}kind-{i}": (1 / count, 1) for i in range(count)}


@pytest.mark.parametrize("mix", [None, kinds(20)])
def test_a_pod_with_a_full_history_takes_under_3_kb_whatever_its_kinds_of_job(held_bytes, mix):
    simulation = Simulation(change(fleet(60), mix=mix, luck=1))
    before = held_bytes()
    assert simulation.run(50).detector.verdict == "Even"
    assert held_bytes() - before < 60 * 3000


def test_kinds_of_job_that_never_return_are_forgotten(held_bytes):
    simulation, held = Simulation(fleet(3)), []
    for window in range(80):
        change(simulation.pods, mix=kinds(30, prefix=f"{window}-"))
        simulation.run(1)
        if window in (19, 79):
            held.append(held_bytes())
    assert simulation.detector.verdict == "Even"
    assert held[1] - held[0] < 2000


def test_pods_that_have_gone_shrink_and_are_then_forgotten_though_nothing_is_left_to_compare(held_bytes):
    simulation = Simulation(change(fleet(21), luck=1))
    before = held_bytes()
    simulation.run(20)
    running = held_bytes() - before
    for pod in simulation.pods[1:]:
        simulation.remove(pod)
    simulation.run(1)
    assert held_bytes() - before < 0.7 * running
    simulation.run(50)
    assert held_bytes() - before < 0.2 * running


def slower_class(count):
    return fleet(count, count // 10, model="slow", slowness=1.3, fields={"cpu_class": "slow"})


def revisions_with_a_finding_each(count):
    return [Pod(f"p{i}", f"n{i}", revision=f"r{i // 4}", wait=0.005 if i % 4 else 0.5) for i in range(count)]


@pytest.mark.parametrize("make", [slower_class, revisions_with_a_finding_each])
def test_five_times_the_pods_take_about_five_times_the_calls(make):
    def calls(count):
        simulation = Simulation(make(count)).run(16)
        assert len(simulation.causes) >= count // 10
        batches = [simulation.step() for _ in range(8)]
        with cProfile.Profile() as profile:
            for batch in batches:
                simulation.detector.observe(batch)
        return sum(each.callcount for each in profile.getstats())

    assert calls(400) < 6 * calls(80)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 120).flatmap(lambda size: st.lists(st.integers(1, 999), min_size=size, max_size=size)))
def test_each_column_gives_back_its_own_latest_samples(numbers):
    limits, [window] = Thresholds(), Simulation(fleet(1)).step()
    pod = PodHistory(PodFacts.of(window), 0)
    for tick, number in enumerate(numbers):
        window.count, window.sum_seconds, window.variability, window.peak_speed = 1, number, 2 * number, number
        pod.add(window, number / 1024, tick, limits)
    assert pod.values(VARIABILITY, 12) == sorted(2 * number for number in numbers[-12:])
    for span in limits.spans:
        assert pod.values(SECONDS, span) == sorted(numbers[-span:])
    pod.retire()
    for span in limits.spans:
        assert pod.values(TIMING, span) == sorted(number / 1024 for number in numbers[-span:])
        assert pod.values(CLOCK, span) == pytest.approx(sorted(-log(number) for number in numbers[-span:]))
