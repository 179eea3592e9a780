import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodecpu_agent import files
from nodecpu_agent.hardware.inventory import NoCpus
from tools.generators.machines import CPUS, XEON, arm, cpufreq, cpuinfo, machine, per_cpu

NODES = "sys/devices/system/node"


def counts(spec):
    return tuple(spec["cpu"].get(name) for name in ("sockets", "cores", "logicalCPUs"))


def test_counts_sockets_cores_and_threads(spec):
    assert counts(spec(machine(cpus=8))) == (1, 4, 8)


def test_offline_cpus_count_for_nothing(spec):
    clocks = per_cpu("cpufreq/cpuinfo_max_freq", 4_000_000, 4_000_000, 3_000_000, 3_000_000)
    found = spec(machine() | clocks | {f"{CPUS}/online": "2-3"})
    assert counts(found) == (1, 1, 2)
    assert found["frequency"]["reportedMaxMHz"] == 3000


def test_with_smt_off_some_cpus_have_no_topology(spec):
    tree = cpuinfo(XEON) | {f"{CPUS}/online": "0,2"} | per_cpu("online", None, 0, 1, 0)
    tree |= per_cpu("topology/thread_siblings_list", 0, None, 2) | per_cpu("topology/core_siblings_list", "0,2")
    assert counts(spec(tree)) == (1, 2, 2)


def test_old_kernels_have_only_masks_and_switches(spec):
    tree = per_cpu("topology/thread_siblings", "00000000,00000005", "00000000,00000002", "00000000,00000005")
    tree |= per_cpu("topology/core_siblings", 5, 2, 5) | per_cpu("online", None, 1, 1, 0)
    assert counts(spec(tree)) == (2, 2, 3)


def test_ids_that_repeat_or_are_negative_do_not_matter(spec):
    ids = per_cpu("topology/core_id", 0, 0, 0, 0) | per_cpu("topology/physical_package_id", -1, -1, -1, -1)
    packages = per_cpu("topology/core_siblings_list", "0-1", "0-1", "2-3", "2-3")
    assert counts(spec(machine() | ids | packages)) == (2, 2, 4)


def test_cpuinfo_alone_is_enough_on_x86(spec):
    ids = [{"physical id": socket, "core id": core} for socket in (0, 3) for core in (0, 1, 0, 1)]
    assert counts(spec(cpuinfo(*(XEON | each for each in ids)))) == (2, 4, 8)


def test_sibling_sets_that_contradict_each_other_give_no_count(spec):
    assert counts(spec(machine() | per_cpu("topology/thread_siblings_list", "0"))) == (1, None, 4)


def test_a_file_may_end_with_nul(spec):
    assert counts(spec(machine() | per_cpu("topology/core_siblings_list", *["0-3\n\0"] * 4))) == (1, 2, 4)


def test_numa_nodes_without_cpus_count_too(spec):
    nodes = {f"{NODES}/node0/cpulist": "0-3", f"{NODES}/node8/cpulist": "", f"{NODES}/has_cpu": "0"}
    assert spec(machine() | nodes)["cpu"]["numaNodes"] == 2
    assert "numaNodes" not in spec(machine())["cpu"]


def test_a_tree_without_cpus_is_an_error(spec):
    with pytest.raises(NoCpus):
        spec({"proc/cpuinfo": ""})


def classes(spec):
    return [(kind["name"], kind["cpus"], kind.get("reportedMaxMHz")) for kind in spec["cpu"].get("coreClasses", [])]


@pytest.mark.parametrize("lists", [{}, {"sys/devices/cpu_core/cpus": "2-5", "sys/devices/cpu_atom/cpus": "0-1"}])
def test_hybrid_intel_has_a_class_for_each_kind_of_core(spec, lists):
    limits = per_cpu("cpufreq/cpuinfo_max_freq", *[3_900_000] * 2, *[5_000_000] * 2, *[5_200_000] * 2)
    bases = per_cpu("cpufreq/base_frequency", *[1_400_000] * 2, *[1_900_000] * 4)
    found = spec(machine(cpus=6) | limits | bases | lists)
    assert classes(found) == [("performance", "2-5", 5200), ("efficiency", "0-1", 3900)]
    assert [kind["baseMHz"] for kind in found["cpu"]["coreClasses"]] == [1900, 1400]
    assert found["frequency"]["totalMHz"] == 4 * 5200 + 2 * 3900


def test_favoured_cores_are_not_a_class(spec):
    assert classes(spec(machine() | cpufreq(cpuinfo_max_freq=4_600_000) | cpufreq(2, cpuinfo_max_freq=4_900_000))) == []


def test_big_little_is_ranked_by_capacity_and_its_clusters_are_not_sockets(spec):
    tree = machine() | cpuinfo(arm("0xd46"), arm("0xd46"), arm("0xd0b"), arm("0xd0b"))
    tree |= per_cpu("cpu_capacity", 400, 400, 1024, 1024)
    found = spec(tree | per_cpu("topology/core_siblings_list", "0-1", "0-1", "2-3", "2-3"))
    assert classes(found) == [("Cortex-A76", "2-3", None), ("Cortex-A510", "0-1", None)]
    assert found["cpu"].keys().isdisjoint({"sockets", "microarchitecture"})


@settings(derandomize=True, deadline=None)
@given(st.frozensets(st.integers(0, 600), min_size=1))
def test_lists_and_masks_of_cpus_round_trip(cpus):
    assert files.cpu_list(files.format_cpu_list(cpus)) == cpus
    assert files.cpu_mask(f"{sum(1 << cpu for cpu in cpus):_x}".replace("_", ",")) == cpus


@pytest.mark.parametrize("text", ["", "0-4294967295", "3-1", "0,0", "-1", "0-", "٣"])
def test_an_odd_list_is_no_list(text):
    assert files.cpu_list(text) is None
