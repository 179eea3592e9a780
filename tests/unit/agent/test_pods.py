import shutil

import pytest

from nodecpu_agent.counters import discovery, pod
from nodecpu_agent.counters.ledger import PodLedger
from nodecpu_agent.counters.usage import NodeCapacity
from tools.generators.machines import cgroup, write

UID = "0a1b2c3d-0000-4000-8000-00000000abcd"
SLICE = UID.replace("-", "_")
HASH = "f" * 32
MAIN, SIDECAR = "a" * 64, "b" * 64
POD = f"kubepods/pod{UID}"
FOUR_CPUS = NodeCapacity(logical_cpus=4, total_mhz=12_000, advertised_cpus=8)


def reports(root, contents):
    write(root, contents)
    return PodLedger(root).reports([], None)


@pytest.mark.parametrize("version", ["v1", "v2", "hybrid"])
@pytest.mark.parametrize(
    ("path", "container", "uid"),
    [
        (POD, MAIN, UID),
        (f"kubepods/burstable/pod{UID}", MAIN, UID),
        (f"docker/{SIDECAR}/kubelet/kubepods/besteffort/pod{UID}", f"crio-{MAIN}", UID),
        (f"kubepods/burstable/pod{HASH}", MAIN, HASH),
        (f"kubepods.slice/kubepods-pod{SLICE}.slice", f"cri-containerd-{MAIN}.scope", UID),
        (f"kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{HASH}.slice", f"docker-{MAIN}.scope", HASH),
        (
            "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/"
            f"kubelet-kubepods-burstable-pod{SLICE}.slice",
            f"crio-{MAIN}.scope",
            UID,
        ),
    ],
)
def test_finds_pods_in_every_layout(tmp_path, version, path, container, uid):
    tree = cgroup(path, version=version, cpu=5, pressure=4, quota=50_000)
    tree |= cgroup(f"{path}/{container}", version=version, cpu=4.5, throttled=2)
    tree |= cgroup(f"{path}/crio-conmon-{SIDECAR}.scope", version=version)
    tree |= cgroup(f"system.slice/pod{'e' * 32}", version=version)
    ((key, found),) = reports(tmp_path, tree).items()
    assert (key, found.cpu_seconds, found.throttled_seconds, found.limit_cores) == (uid, 5, 2, 0.5)
    assert found.pressure_seconds == (None if version == "v1" else 4)
    assert {key: (own.cpu_seconds, own.limit_cores) for key, own in found.containers.items()} == {MAIN: (4.5, None)}


@pytest.mark.parametrize(
    ("version", "file", "text", "seconds"),
    [
        ("v1", f"cpu,cpuacct/{POD}/cpu.stat", "throttled_time 127918677", 0.128),
        ("v2", f"{POD}/cpu.stat", "usage_usec 1\nthrottled_usec 139381", 0.139),
    ],
)
def test_throttled_time_is_in_seconds_under_either_version(tmp_path, version, file, text, seconds):
    found = reports(tmp_path, cgroup(POD, version=version) | {file: text})[UID]
    assert round(found.throttled_seconds, 3) == seconds


def test_where_the_kernel_counts_all_throttling_in_one_place_it_is_not_added_again(tmp_path):
    tree = cgroup(POD, throttled=2.9, local=2.9) | cgroup(f"{POD}/{MAIN}", throttled=3.4, local=6.3)
    found = reports(tmp_path, tree)[UID]
    assert found.throttled_seconds == found.containers[MAIN].throttled_seconds == 6.3


def test_a_container_restart_loses_no_throttling(tmp_path):
    write(tmp_path, cgroup(POD) | cgroup(f"{POD}/{MAIN}", throttled=5))
    ledger = PodLedger(tmp_path)
    assert ledger.reports([UID], None)[UID].throttled_seconds == 5
    shutil.rmtree(tmp_path / POD / MAIN)
    write(tmp_path, cgroup(f"{POD}/{SIDECAR}", throttled=1))
    assert [ledger.reports([UID], None)[UID].throttled_seconds for _ in range(2)] == [6, 6]


def test_pods_of_a_cluster_within_a_pod_are_not_this_nodes(tmp_path):
    assert reports(tmp_path, cgroup(POD) | cgroup(f"{POD}/{MAIN}/kubepods/pod{HASH}")).keys() == {UID}


@pytest.mark.parametrize(("cpus", "exclusive"), [("16000-16001", True), ("0-16001", False)])
def test_exclusive_cpus_are_those_that_the_agent_cannot_use(tmp_path, cpus, exclusive):
    tree = cgroup(POD) | cgroup(f"{POD}/{MAIN}") | {f"{POD}/{MAIN}/cpuset.cpus.effective": cpus}
    assert reports(tmp_path, tree)[UID].exclusive_cpus is exclusive


def test_pods_come_and_go(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "_MISS_SEARCH_SECONDS", -1)
    write(tmp_path, {"cgroup.controllers": "cpu"})
    ledger = PodLedger(tmp_path)
    assert ledger.reports([], None) == {}
    write(tmp_path, cgroup(POD) | cgroup(f"kubepods/pod{HASH}"))
    assert ledger.reports([UID, "../unknown"], None).keys() == {UID}
    shutil.rmtree(tmp_path / POD)
    assert ledger.reports([UID], None) == {}


@pytest.fixture
def usage_after(tmp_path, monkeypatch):
    """Samples a pod every ten seconds, with its counters as given."""

    def sample(*readings, capacity=FOUR_CPUS):
        write(tmp_path, cgroup(POD))
        ledger = PodLedger(tmp_path)
        for index, counters in enumerate(readings):
            monkeypatch.setattr(pod.time, "monotonic", lambda index=index: 10.0 * index)
            write(tmp_path, cgroup(POD, **counters))
            ledger.sample()
        return ledger.reports([UID], capacity)[UID].usage

    return sample


def test_three_busy_cores_of_four_in_every_unit(usage_after):
    used = usage_after({"cpu": 100}, {"cpu": 130})
    units = [used.core_percent, used.millicores, used.node_percent, used.mhz, used.milli_vcores]
    assert [unit.mean for unit in units] == [300, 3000, 75, 9000, 6000]


def test_prorating_to_a_huge_advertised_capacity(usage_after):
    used = usage_after({"cpu": 0}, {"cpu": 29.984116}, capacity=NodeCapacity(4, None, 8192))
    assert (round(used.milli_vcores.mean), used.mhz) == (6_140_747, None)


def test_spread_of_recent_samples(usage_after):
    used = usage_after(*({"cpu": cpu} for cpu in (0, 10, 40, 60)))
    assert used.millicores.wire() == {"current": 2000, "min": 1000, "mean": 2000, "max": 3000, "stddev": 816.497}


def test_a_first_sample_or_a_reset_yields_no_value(usage_after):
    assert usage_after({"cpu": 50}) is None
    assert usage_after({"cpu": 50}, {"cpu": 60}, {"cpu": 2}) is None
    after_reset = usage_after({"cpu": 50}, {"cpu": 60}, {"cpu": 2}, {"cpu": 7})
    assert (after_reset.samples, after_reset.millicores.min) == (1, 500)


def test_no_second_is_both_throttled_and_waiting(usage_after):
    used = usage_after({"cpu": 0}, {"cpu": 3, "throttled": 6, "pressure": 7})
    assert (used.throttled_percent, used.waiting_percent) == (60, 10)
