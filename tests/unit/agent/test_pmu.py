import errno
import json
import os
import sys

import pytest

from nodecpu_agent import files, pmu
from nodecpu_agent.hardware.cpuinfo import read_cpuinfo
from nodecpu_agent.probes import perf_event
from nodecpu_agent.probes.perf_event import HARDWARE, RAW, SOFTWARE
from tools.generators.machines import EPYC, XEON, arm, machine, write
from tools.harness.processes import run
from tools.harness.tools import tool

DEVICES = "sys/bus/event_source/devices"
GENERIC = {(HARDWARE, 0), (HARDWARE, 1)}
INTEL = machine(XEON) | {f"{DEVICES}/cpu/type": RAW}
# Each machine, then the events that each level adds.
LADDERS = {
    "intel": (INTEL, GENERIC, {(RAW, 0x81D0), (RAW, 0xFF24)}, {(RAW, 0x4F2E), (RAW, 0x412E)}),
    "amd": (machine(EPYC) | {f"{DEVICES}/cpu/type": RAW}, GENERIC, {(RAW, 0x129), (RAW, 0x964)}, {(RAW, 0x243)}),
    "arm": (
        machine(arm("0xd0c")) | {f"{DEVICES}/armv8_pmuv3_0/type": 9},
        {(9, 0x11), (9, 0x08)},
        {(9, 0x16), (9, 0x17)},
        {(9, 0x2B)},
    ),
}


def probe(root, contents, count):
    tree = write(root, contents)
    return pmu.probe_pmu(tree, read_cpuinfo(tree), count)


def failing(code):
    def count(kind, config):
        raise OSError(code, os.strerror(code))

    return count


def counting(events, otherwise=lambda kind, config: 0):
    return lambda kind, config: 1000 if (kind, config) in events else otherwise(kind, config)


@pytest.mark.parametrize("others", [lambda kind, config: 0, failing(errno.ENOENT)], ids=["count zero", "do not open"])
@pytest.mark.parametrize(("rungs", "level"), list(enumerate(["none", "architectural", "standard", "enhanced"])))
@pytest.mark.parametrize("vendor", LADDERS)
def test_each_level(tmp_path, vendor, rungs, level, others):
    contents, *ladder = LADDERS[vendor]
    events = set().union(*ladder[:rungs])
    found = probe(tmp_path, contents, counting(events, others))
    assert (found.level, len(found.events or ())) == (level, len(events))


def test_a_level_needs_those_below_it(tmp_path):
    found = probe(tmp_path, INTEL, counting(GENERIC | {(RAW, 0x4F2E), (RAW, 0x81D0)}))
    assert (found.level, found.events) == ("architectural", ["cycles", "instructions", "loads"])


def test_hybrid_intel_counts_on_the_cores_within_reach(tmp_path):
    devices = {"cpu_core/cpus": 16_000, "cpu_core/type": RAW, "cpu_atom/cpus": "0-15999", "cpu_atom/type": 10}
    contents = machine() | {f"{DEVICES}/{name}": value for name, value in devices.items()}
    events = {(HARDWARE, 10 << 32), (HARDWARE, 10 << 32 | 1), (10, 0x81D0), (10, 0xFF24)}
    assert probe(tmp_path, contents, counting(events)).level == "standard"


def test_no_core_pmu_needs_no_privilege(tmp_path):
    found = probe(tmp_path, machine() | {f"{DEVICES}/software/type": 1}, failing(errno.EPERM))
    assert (found.level, found.reason) == ("none", "NoCorePmu")


@pytest.mark.parametrize(("code", "paranoia", "value"), [(errno.EPERM, 2, "perfmon"), (errno.EACCES, 4, "sysAdmin")])
def test_a_refusal_is_unknown_and_names_the_helm_value(tmp_path, code, paranoia, value):
    found = probe(tmp_path, INTEL | {"proc/sys/kernel/perf_event_paranoid": paranoia}, failing(code))
    assert (found.level, found.reason) == ("unknown", "Refused")
    assert f"agent.pmuProbe.privilege to {value}" in found.message


def test_busy_counters_are_unknown(tmp_path):
    assert probe(tmp_path, INTEL, failing(errno.EBUSY)).level == "unknown"


def test_the_system_call_counts_software_events():
    page_faults, never_counts = 2, 9
    try:
        assert perf_event.count(SOFTWARE, page_faults) > 4
    except PermissionError:
        pytest.skip("this user may not call perf_event_open")
    assert perf_event.count(SOFTWARE, never_counts) == 0
    with pytest.raises(FileNotFoundError):
        perf_event.count(SOFTWARE, 9999)


def test_agrees_with_perf_stat():
    tree = files.Tree()
    info = read_cpuinfo(tree)
    found = pmu.probe_pmu(tree, info)
    if found.level == "unknown" or found.reason == "NoCorePmu":
        pytest.skip(found.message)
    for events in pmu._event_table(info)[: 1 + ["none", "architectural", "standard", "enhanced"].index(found.level)]:
        for name, config in events.items():
            event = name if events is pmu._GENERIC else f"r{config:x}"
            work = [sys.executable, "-c", "bytearray(b'x' * 2**26).count(0)"]
            rows = run(tool("perf"), "stat", "-x,", "-e", f"{event}:u", *work, check=False).stderr.splitlines()
            counted = any(files.number(row.partition(",")[0]) for row in rows)
            assert counted == (name in (found.events or ())), name


def test_the_init_containers_result_serves_this_boot_only(tmp_path):
    path = tmp_path / "pmu.json"
    printed = run(sys.executable, "-m", "nodecpu_agent.pmu", path).stdout
    assert pmu.saved_pmu(path, files.Tree().boot_id()).wire() == json.loads(printed)["pmu"]
    assert pmu.saved_pmu(path, "another boot") is None
    path.write_text('{"bootID": ')
    assert pmu.saved_pmu(path, files.Tree().boot_id()) is None


def test_the_init_container_never_fails(tmp_path):
    assert "cannot save" in run(sys.executable, "-m", "nodecpu_agent.pmu", tmp_path / "absent/pmu.json").stderr
