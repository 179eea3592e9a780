"""The real meter over simulated time. Only the probes' readings and the node's load are made up."""

import math
import random

import pytest

from nodecpu_agent import files
from nodecpu_agent.hardware.cpuinfo import read_cpuinfo
from nodecpu_agent.probes import meter
from nodecpu_agent.probes.current_speed import CurrentSpeed
from nodecpu_agent.probes.prober import Peaks, ProbeRound
from nodecpu_agent.probes.steady import PERIOD_SECONDS
from nodecpu_core.profile import Pmu
from tools.generators.machines import CPUS, XEON, XEON_GUEST, cpufreq, machine, per_cpu, write

DAY = 86_400
VM = machine(XEON_GUEST, 2)
METAL = machine(XEON, 2) | cpufreq(2, cpuinfo_max_freq=3_200_000) | {f"{CPUS}/intel_pstate/no_turbo": 0}
DESKTOP = XEON | {"model": 151, "model name": "12th Gen Intel(R) Core(TM) i5-12600"}
OVERSTATED = machine(DESKTOP) | cpufreq(
    cpuinfo_max_freq=6_400_000,
    base_frequency=3_300_000,
    scaling_driver="intel_pstate",
    scaling_governor="powersave",
    energy_performance_preference="balance_performance",
)
HYBRID = per_cpu("cpufreq/cpuinfo_max_freq", 6_400_000, 6_400_000, 3_600_000, 3_600_000)


class Host:
    """Stands in for the prober. Readings wobble, and a fifth of them are far too low."""

    benchmark, unmeasured_reason = "test", None

    def __init__(self, root, contents, monkeypatch, seed=0, mhz=3200, busy_share=0.0):
        self.tree, self.chance = write(root, contents), random.Random(seed)
        self.mhz, self.work_per_mhz, self.busy_share = mhz, 0.5, busy_share
        self.seconds = self.busy_seconds = 0
        self.tree.boot_id = lambda: "this boot"
        monkeypatch.setattr(meter, "node_times", self.times)
        self.restart()

    def restart(self):
        self.meter = meter.Meter(self.tree, read_cpuinfo(self.tree), Pmu(level="none"), self, rounds_per_period=1)

    def times(self):
        return meter.NodeTimes(self.busy_seconds, 0, self.seconds - self.busy_seconds)

    def noise(self):
        return self.chance.uniform(0.988, 1.012) * (self.chance.uniform(0.5, 1) if self.chance.random() < 0.2 else 1)

    def round(self, kinds):
        return ProbeRound(self.mhz * self.noise(), self.mhz * self.work_per_mhz * self.noise())

    def survey(self, kinds, seconds):
        self.seconds += seconds
        self.busy_seconds += seconds * min(1, self.busy_share + 1 / sum(map(len, kinds)))
        rounds = [self.round(kinds) for _ in range(8 if seconds > 1 else 1)]
        mhz = max(one.mhz for one in rounds)
        return Peaks(tuple(mhz * 0.75**rank for rank in range(len(kinds))), max(one.score for one in rounds))

    def changes(self, seconds, each_period=lambda: None):
        """When the spec changed, in minutes from now."""
        minutes = []
        for elapsed in range(PERIOD_SECONDS, seconds + 1, PERIOD_SECONDS):
            each_period()
            self.seconds += PERIOD_SECONDS
            self.busy_seconds += PERIOD_SECONDS * self.busy_share
            before = self.meter.spec
            self.meter.probe()
            if self.meter.spec != before:
                minutes.append(elapsed / 60)
        return minutes

    def require_true_figures(self):
        assert self.meter.spec.frequency.measured_mhz == pytest.approx(self.mhz, rel=0.02)
        assert self.meter.spec.speed.score == pytest.approx(self.mhz * self.work_per_mhz, rel=0.03)


@pytest.fixture
def host(tmp_path, monkeypatch):
    return lambda contents, **state: Host(tmp_path, contents, monkeypatch, **state)


def test_in_a_week_noise_causes_no_write_and_each_migration_shows_within_half_an_hour(host):
    node = host(VM)
    for mhz, work_per_mhz in [(2700, 0.5), (3500, 0.55), (3500, 0.45), (3250, 0.45), (3400, 0.5), (3200, 0.5)]:
        assert node.changes(DAY) == []
        node.mhz, node.work_per_mhz = mhz, work_per_mhz
        assert 1 <= len(node.changes(1800)) <= 2
        node.require_true_figures()
    assert node.changes(DAY) == []


@pytest.mark.parametrize(("contents", "turbo_loss"), [(METAL, 0.2), (VM, 0)], ids=["metal", "vm"])
def test_a_week_of_the_nodes_own_daily_load_causes_no_write(host, contents, turbo_loss):
    node = host(contents)

    def daily_load():
        node.busy_share = math.sin(math.pi * node.seconds / DAY) ** 2
        node.mhz = 3200 * (1 - turbo_loss * node.busy_share)
        node.work_per_mhz = 0.35 if node.busy_share > 0.8 else 0.5

    assert node.changes(7 * DAY, daily_load) == []


@pytest.mark.parametrize("kernel_knows", [True, False])
def test_turbo_switched_off_on_a_busy_server_shows_within_half_an_hour(host, tmp_path, kernel_knows):
    node = host(METAL)
    node.busy_share, node.mhz = 0.4, 2300
    if kernel_knows:
        write(tmp_path, {f"{CPUS}/intel_pstate/no_turbo": 1} | cpufreq(2, cpuinfo_max_freq=2_300_000))
    assert node.changes(1800)
    node.require_true_figures()
    assert node.meter.spec.frequency.boost is not kernel_knows


def test_a_passing_cap_causes_no_write(host, tmp_path):
    node = host(METAL)
    caps = iter([2_000_000, 2_400_000, 3_200_000, 3_200_000])
    assert node.changes(4 * PERIOD_SECONDS, lambda: write(tmp_path, cpufreq(2, scaling_max_freq=next(caps)))) == []


def test_cpus_taken_offline_reach_the_profile(host, tmp_path):
    node = host(VM)
    write(tmp_path, {f"{CPUS}/online": "0"})
    assert node.changes(1800) == [6]
    assert node.meter.spec.cpu.logical_cpus == 1


def test_a_restart_starts_from_the_profile_of_this_boot_only(host):
    node = host(VM)
    published = node.meter.spec
    node.mhz = 2900
    node.restart()
    node.meter.resume(published.model_copy(update={"boot_id": "another boot"}))
    node.require_true_figures()
    node.meter.resume(published)
    assert node.meter.spec == published


def test_a_score_of_another_benchmark_is_not_resumed(host):
    node = host(VM)
    other = node.meter.spec.speed.model_copy(update={"benchmark": "other", "score": 5})
    node.meter.resume(node.meter.spec.model_copy(update={"speed": other}))
    node.require_true_figures()


def test_neither_cpuinfo_nor_the_current_clock_is_polled(host, monkeypatch):
    node, paths, read = host(METAL), [], files.read
    monkeypatch.setattr(files, "read", lambda path: paths.append(path) or read(path))
    node.changes(1800)
    assert paths
    assert not [path for path in paths if path.endswith(("cpuinfo", "cur_freq"))]


@pytest.mark.parametrize("kinds", [{}, HYBRID], ids=["one kind of core", "hybrid"])
def test_a_limit_that_an_idle_chip_never_reaches_gives_way_for_good(host, kinds):
    node = host(OVERSTATED | kinds, mhz=4700)
    published = node.meter.spec
    assert (published.frequency.reported_max_mhz, published.frequency.max_source) == (6400, "Measured")
    assert published.frequency.max_mhz == pytest.approx(4700, rel=0.02)
    node.busy_share, node.mhz = 0.9, 4200
    assert node.changes(DAY) == []
    node.restart()
    assert node.meter.spec.frequency.max_mhz == 6400
    node.meter.resume(published.model_copy(update={"boot_id": "another boot"}))
    assert node.meter.spec.frequency.max_mhz == published.frequency.max_mhz


def test_a_limit_is_doubted_once_the_machine_is_idle_and_believed_once_it_is_reached(host):
    node = host(OVERSTATED, mhz=4200, busy_share=0.5)
    assert (node.changes(3600), node.meter.spec.frequency.max_mhz) == ([], 6400)
    node.busy_share, node.mhz = 0.05, 4700
    node.changes(1800)
    assert node.meter.spec.frequency.max_mhz == pytest.approx(4700, rel=0.02)
    node.mhz = 6000
    node.changes(1800)
    assert node.meter.spec.frequency.max_mhz == 6400


@pytest.mark.parametrize(
    ("changes", "mhz"),
    [
        pytest.param(machine(DESKTOP | {"flags": "hypervisor"}), 4700, id="a guest"),
        pytest.param(cpufreq(energy_performance_preference="power"), 4700, id="a preference for saving power"),
        pytest.param(cpufreq(scaling_driver="acpi-cpufreq"), 4700, id="a power-saving governor"),
        pytest.param(cpufreq(scaling_max_freq=4_700_000), 4700, id="a cap"),
        pytest.param(cpufreq(boost=0), 4700, id="turbo switched off"),
        pytest.param(cpufreq(base_frequency=4_700_000), 4700, id="turbo that never sets in"),
        pytest.param(machine(XEON) | cpufreq(cpuinfo_max_freq=4_800_000), 3600, id="a server's all-core turbo"),
        pytest.param({}, 5800, id="a core that is not a favoured one"),
        pytest.param({}, 3600, id="a fault"),
    ],
)
def test_the_limit_stands_where_something_else_explains_the_gap(host, changes, mhz):
    node = host(OVERSTATED | changes, mhz=mhz)
    node.changes(DAY)
    assert node.meter.spec.frequency.max_source == "Cpufreq"


def speed_after(*spells, siblings_busy=False, ramped_mhz=None):
    current = CurrentSpeed("test")
    for rounds, mhz, score in spells:
        for _ in range(rounds):
            speed = current.add(ProbeRound(mhz, score), siblings_busy=siblings_busy, ramped_mhz=ramped_mhz)
    return speed.typical, speed.peak


def test_shared_cores_lower_the_typical_score_and_leave_the_peak():
    assert speed_after((60, 3000, 1500), (120, 3000, 1000)) == (1000, 1500)
    assert speed_after((60, None, 1500), (120, None, 1000)) == (1000, 1500)
    assert speed_after((6, 3000, 1500), (5000, 3000, 1000), siblings_busy=True) == (1000, 1500)


def test_a_lower_clock_lowers_both():
    assert speed_after((60, 3000, 1500), (6, 2000, 1000)) == (1000, 1000)


def test_one_odd_round_moves_neither():
    assert speed_after((60, 3000, 1500), (1, 1000, 1500), (1, 3000, 700)) == (1500, 1500)


def test_an_idle_cpu_that_its_governor_slows_is_not_slow():
    assert speed_after((6, 800, 400), ramped_mhz=3000) == (1500, 1500)
