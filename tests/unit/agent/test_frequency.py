import pytest

from nodecpu_agent.probes.prober import Peaks
from tools.generators.machines import CPUS, DMI, EPYC, XEON, XEON_GUEST, arm, cpufreq, machine, per_cpu


def test_the_momentary_clock_changes_nothing(spec):
    moments = [machine(XEON | {"cpu MHz": mhz}) | cpufreq(scaling_cur_freq=mhz * 1000) for mhz in (1200, 2300, 3512)]
    first, *others = map(spec, moments)
    assert others == [first, first]
    assert first["frequency"].keys().isdisjoint({"maxMHz", "reportedMaxMHz", "totalMHz"})


def test_base_and_turbo_are_both_published(spec):
    found = spec(machine() | cpufreq(cpuinfo_max_freq=3_800_000, base_frequency=2_000_000))["frequency"]
    assert (found["baseMHz"], found["maxMHz"], found["maxSource"]) == (2000, 3800, "Cpufreq")


def test_smbios_and_bogomips_give_no_clock(spec):
    smbios = {"sys/firmware/dmi/entries/4-0/raw": "\x04\x2a 2000", f"{DMI}/sys_vendor": "QEMU"}
    assert spec(machine(arm("0xd0c")) | smbios)["frequency"] == {"unmeasuredReason": "no probe was run"}


def test_the_maximum_is_the_highest_of_any_cpu(spec):
    limits = per_cpu("cpufreq/cpuinfo_max_freq", 4_300_000, None, "<unknown>", 4_410_811)
    assert spec(machine() | limits)["frequency"]["reportedMaxMHz"] == 4411


@pytest.mark.parametrize(("measured", "expected"), [(4501, (4501, "Measured")), (3500, (3800, "Cpufreq"))])
def test_the_higher_of_the_measurement_and_the_kernels_figure_wins(spec, measured, expected):
    found = spec(machine() | cpufreq(cpuinfo_max_freq=3_800_000), Peaks((measured,), 1000))["frequency"]
    assert (found["maxMHz"], found["maxSource"]) == expected


def test_machines_that_measure_alike_have_one_capacity_with_or_without_cpufreq(spec):
    m4 = machine(XEON_GUEST, 16)
    r4 = m4 | cpufreq(16, cpuinfo_max_freq=3_000_000)
    assert [spec(tree, Peaks((2694.2,), 1000))["frequency"]["totalMHz"] for tree in (m4, r4)] == [43104, 43104]


ACPI = cpufreq(scaling_driver="acpi-cpufreq", scaling_available_frequencies="2801000 2100000 1500000 ")


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (machine() | cpufreq(base_frequency=1_800_000), (1800, "Cpufreq")),
        (machine() | cpufreq(base_frequency=2_100_000) | cpufreq(1, base_frequency=2_700_000), (2300, "ModelName")),
        (machine(EPYC) | per_cpu("acpi_cppc/nominal_freq", 3200), (3200, "CPPC")),
        (machine() | per_cpu("acpi_cppc/nominal_freq", 0), (2300, "ModelName")),
        (machine(EPYC) | ACPI, (2800, "Cpufreq")),
        (machine(EPYC) | cpufreq(cpuinfo_max_freq=3_700_000), (None, None)),
    ],
)
def test_base_clock(spec, tree, expected):
    found = spec(tree)["frequency"]
    assert (found.get("baseMHz"), found.get("baseSource")) == expected


@pytest.mark.parametrize(
    ("policy", "cap"),
    [
        (cpufreq(scaling_max_freq=3_700_000), None),
        (cpufreq(scaling_max_freq=2_000_000), 2000),
        (cpufreq(scaling_max_freq=3_700_000) | cpufreq(1, scaling_max_freq=2_000_000), None),
        (ACPI | cpufreq(scaling_max_freq=2_801_000), None),
        (ACPI | cpufreq(scaling_max_freq=2_100_000), 2100),
        ({f"{CPUS}/intel_pstate/max_perf_pct": 50}, 1850),
    ],
)
def test_a_policy_cap_is_shown_and_is_never_the_maximum(spec, policy, cap):
    found = spec(machine() | cpufreq(cpuinfo_max_freq=3_700_000) | policy)["frequency"]
    assert (found["maxMHz"], found.get("policyCapMHz")) == (3700, cap)


@pytest.mark.parametrize(
    ("switch", "boost"),
    [
        ({f"{CPUS}/intel_pstate/no_turbo": 1}, False),
        ({f"{CPUS}/intel_pstate/no_turbo": 0}, True),
        ({f"{CPUS}/cpufreq/boost": 1}, True),
        ({f"{CPUS}/cpufreq/boost": 1} | cpufreq(boost=0), False),
        ({}, None),
    ],
)
def test_driver_governor_and_boost(spec, switch, boost):
    found = spec(machine() | cpufreq(scaling_driver="some", scaling_governor="powersave") | switch)["frequency"]
    assert (found["driver"], found["governor"], found.get("boost")) == ("some", "powersave", boost)
