"""Counters that real kernels gave over about 6 s on two CPUs, beside what the tasks' own `schedstat` said."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from nodecpu_agent.counters import short_averages, stalls
from nodecpu_agent.counters.ledger import PodLedger
from nodecpu_core.report import Counters, Spent
from tools.generators.machines import cgroup, write

UID, WORKER = "0a1b2c3d-0000-4000-8000-00000000abcd", "a" * 64
POD = f"kubepods/pod{UID}"
SCOPE = f"{POD}/crio-{WORKER}.scope"
LEVELS = (POD, SCOPE, f"{SCOPE}/container")


class Scene(NamedTuple):
    elapsed: float
    cpu: float
    full: float
    throttled: tuple[float, ...] = (0, 0)
    """`cpu.stat` of the pod, of its container and of crun's cgroup within that."""
    local: tuple[float, ...] | None = None
    some: float | None = None


# The percentages throttled and waiting. Their sum is schedstat's run delay, but where a pod queues behind itself.
MEASURED = {
    "7.3, two threads with rivals": (Scene(6.004, 5.883, 3.047, local=(0, 0)), 0, 51),
    "6.12, two threads with rivals": (Scene(6.143, 5.735, 3.276, local=(0, 0)), 0, 53),
    "6.1, two threads with rivals": (Scene(6.04, 5.788, 3.141), 0, 52),
    "7.3, the same with a limit": (Scene(6.004, 2.998, 4.505, (5.683, 0.397), (5.683, 6.08)), 51, 24),
    "6.12, the same with a limit": (Scene(6.049, 3.012, 4.543, (5.388, 0.932), (5.388, 6.23)), 51, 24),
    "6.1, the same with a limit": (Scene(6.025, 3.029, 4.514, (6.505, 6.509)), 54, 21),
    "7.3, two threads with only a limit": (Scene(6.001, 3.001, 4.5, (4.786, 6.187), (4.786, 8.934)), 75, 0),
    "6.1, two threads with only a limit": (Scene(6.023, 3.02, 4.511, (9.043, 9.048)), 75, 0),
    "6.1, equal limits and a rival": (Scene(6.014, 1.503, 4.511, (3.318, 3.32)), 55, 20),
    "6.1, bursts with a limit and a rival": (Scene(6.035, 0.648, 1.118, (0.556, 0.181)), 31, 32),
    "7.3, crun and a rival": (Scene(6.001, 1.5, 4.501, (2.09, 1.669, 2.142), (2.09, 2.796, 2.997)), 50, 25),
    "6.12, crun and a rival": (Scene(6.043, 1.507, 4.536, (1.4, 0.806, 0.867), (1.4, 2.206, 3.032)), 50, 25),
    "6.1, crun and a rival": (Scene(6.038, 1.496, 4.54, (3.406, 3.471, 3.471)), 57, 18),
    "6.12, one thread in bursts": (Scene(6.073, 1.086, 0.601, local=(0, 0)), 0, 35),
    "7.3, six processes alone": (Scene(6.003, 11.938, 0.026, local=(0, 0), some=6.003), 0, 0),
}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(stalls, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(stalls, "_CPUS", 2)
    return clock


def files_of(scene, share=1):
    tree = {}
    for level, (path, throttled) in enumerate(zip(LEVELS, scene.throttled, strict=False)):
        times = {"cpu": scene.cpu, "full": scene.full, "pressure": scene.some or scene.full, "throttled": throttled}
        times |= {"local": scene.local[level]} if scene.local else {}
        tree |= cgroup(path, **{name: share * seconds for name, seconds in times.items()})
    return tree


def report(pods):
    return pods.reports([UID], None)[UID]


@pytest.mark.parametrize("name", MEASURED)
def test_a_pod_and_its_container_read_as_schedstat_does(tmp_path, clock, name):
    scene, *percentages = MEASURED[name]
    write(tmp_path, files_of(scene))
    pods = PodLedger(tmp_path)
    before = report(pods)
    clock.now += scene.elapsed
    write(tmp_path, files_of(scene, 2))
    after = report(pods)
    for spent in (after.since(before), after.containers[WORKER].since(before.containers[WORKER])):
        lost = [spent.throttled_seconds, spent.wait_seconds]
        assert [100 * each / (spent.cpu_seconds + sum(lost)) for each in lost] == pytest.approx(percentages, abs=2)


def sample(at, cpu, full, by_cpu=(), took=0):
    return stalls.PressureSample(at, cpu, full, full, by_cpu, at + took)


@pytest.mark.parametrize(("elapsed", "seconds"), [(1, 0.21), (10, 0.105)], ids=["two threads", "one that moved"])
def test_use_by_cpu_tells_how_far_bursts_spread_only_within_the_kernels_own_interval(clock, elapsed, seconds):
    bursts = sample(elapsed, 0.3, 0.105, (0.15, 0.15))
    assert stalls.stalled_between(sample(0, 0, 0, (0, 0)), bursts) == pytest.approx(seconds)


def test_a_delay_in_the_agents_own_reading_adds_no_cpus(clock):
    assert stalls.stalled_between(sample(0, 0, 0), sample(0.8, 0.25, 0.75, took=0.2)) == pytest.approx(0.75)


def test_a_busy_spell_between_two_samples_is_not_averaged_away(tmp_path, clock, monkeypatch):
    def sleep(seconds):
        clock.now += seconds
        busy_seconds = min(clock.now, 4)
        write(tmp_path, cgroup(POD, cpu=busy_seconds, pressure=busy_seconds / 2))

    monkeypatch.setattr(short_averages, "time", SimpleNamespace(sleep=sleep))
    sleep(0)
    pods = PodLedger(tmp_path)
    pods.sample()
    sleep(1)
    pods.sample()
    before = report(pods)
    pods.follow_for(10)
    assert clock.now == pytest.approx(11)
    assert tuple(report(pods).since(before)) == pytest.approx((3, 0, 3), rel=0.05)


@pytest.mark.parametrize(("version", "reads"), [("v2", 3 * 9), ("hybrid", 0)])
def test_only_a_few_stalled_pods_are_read_often_and_those_asked_for_come_first(tmp_path, monkeypatch, version, reads):
    def counters(seconds):
        tree = cgroup(POD, version=version, cpu=seconds, pressure=seconds)
        for number in range(20):
            tree |= cgroup(f"kubepods/pod{number:032}", version=version, cpu=seconds, pressure=2 * seconds)
        write(tmp_path, tree)
        pods.sample()

    write(tmp_path, cgroup(POD, version=version))
    pods, read = PodLedger(tmp_path), []
    counters(0)
    report(pods)
    counters(1)
    monkeypatch.setattr(short_averages, "time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr(os, "pread", lambda file, *_: read.append(str(Path(f"/proc/self/fd/{file}").readlink())))
    pods.follow_for(1)
    assert (len(read), sum(UID in path for path in read)) == (reads, reads / 3)


def test_cruns_limit_and_cores_are_found_within_the_scope(tmp_path):
    tree = cgroup(POD) | cgroup(SCOPE) | cgroup(LEVELS[2], quota=25_000)
    write(tmp_path, tree | {f"{LEVELS[2]}/cpuset.cpus.effective": "16000"})
    found = report(PodLedger(tmp_path))
    assert (found.containers[WORKER].limit_cores, found.exclusive_cpus) == (0.25, True)


def test_a_kernel_without_full_pressure_leaves_waiting_unknown(tmp_path):
    write(tmp_path, cgroup(POD) | {f"{POD}/cpu.pressure": "some avg10=0.00 total=5"})
    pods = PodLedger(tmp_path)
    before = report(pods)
    write(tmp_path, {f"{POD}/cpu.pressure": "some avg10=0.00 total=5000000"})
    assert report(pods).since(before) == Spent(0, 0, None)


def test_totals_from_before_the_agent_started_are_not_subtracted(tmp_path):
    write(tmp_path, cgroup(POD, pressure=4))
    now = report(PodLedger(tmp_path))
    assert now.since(report(PodLedger(tmp_path))) is None
    assert now.since(Counters(cpu_seconds=0, throttled_seconds=0, pressure_seconds=0)) is None


def test_the_report_of_release_0_1_0_is_still_read_and_still_sent(tmp_path):
    def old(cpu, throttled, pressure):
        return {"cpuSeconds": cpu, "throttledSeconds": throttled, "pressureSeconds": pressure}

    assert Counters.model_validate(old(3, 2, 7)).since(Counters.model_validate(old(0, 0, 0))) == Spent(3, 2, 5)
    write(tmp_path, cgroup(POD, cpu=3, throttled=2, pressure=7, full=4))
    assert report(PodLedger(tmp_path)).wire().items() >= old(3, 2, 7).items()
