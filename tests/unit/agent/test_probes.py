import ctypes
import errno
import os
import struct
import types
import zlib

import pytest

from nodecpu_agent.probes import clock, speed
from nodecpu_agent.probes.prober import Prober
from nodecpu_agent.spec import Measured, build_spec
from nodecpu_core.profile import Pmu
from tools.generators.machines import inventory_of, machine
from tools.harness.processes import run
from tools.harness.tools import tool

EVERY_CPU = [os.sched_getaffinity(0)]


def test_the_native_code_does_every_addition():
    assert clock.ClockProbe().add_up(1000, 3) == 1000 * clock.ADDS_PER_LOOP * 3


def arm64_program(function, loops, step):
    """A static executable that calls the function, and writes the eight bytes of its result."""
    caller = [
        0xD2800000 | loops << 5,  # mov x0, #loops
        0xD2800001 | step << 5,  # mov x1, #step
        0x9400000A,  # bl to just after this list
        0xF81F0FE0,  # str x0, [sp, #-16]!
        *(0xD2800020, 0x910003E1, 0xD2800102, 0xD2800808, 0xD4000001),  # write(1, sp, 8)
        *(0xD2800000, 0xD2800BA8, 0xD4000001),  # exit(0)
    ]
    code, base, headers = struct.pack("<12I", *caller) + function, 0x400000, 64 + 56
    elf = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 2, 183, 1, base + headers, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    segment = struct.pack("<IIQQQQQQ", 1, 5, 0, base, base, headers + len(code), headers + len(code), 0x1000)
    return elf + segment + code


def test_the_arm64_code_does_every_addition_under_an_emulator(tmp_path):
    program = tmp_path / "probe"
    program.write_bytes(arm64_program(clock.machine_code("aarch64"), 1000, 3))
    program.chmod(0o755)
    output = run(tool("qemu-aarch64"), program, encoding="latin-1").stdout.encode("latin-1")
    assert struct.unpack("<Q", output) == (1000 * clock.ADDS_PER_LOOP * 3,)


def test_the_code_is_never_writable_and_executable_at_once():
    probe = clock.ClockProbe()
    address = ctypes.cast(probe.add_up, ctypes.c_void_p).value
    with open("/proc/self/maps") as maps:  # noqa: PTH123
        regions = [(*(int(end, 16) for end in row.split()[0].split("-")), row.split()[1]) for row in maps]
    assert [rights for start, end, rights in regions if start <= address < end] == ["r-xp"]


def refuse_executable_memory(monkeypatch):
    def mprotect(*_):
        ctypes.set_errno(errno.EACCES)
        return -1

    monkeypatch.setattr(ctypes, "CDLL", lambda *_, **__: types.SimpleNamespace(mprotect=mprotect))


def be_a_mainframe(monkeypatch):
    monkeypatch.setattr(os, "uname", lambda: types.SimpleNamespace(machine="s390x"))


@pytest.mark.parametrize(("obstacle", "reason"), [(refuse_executable_memory, "executable"), (be_a_mainframe, "s390x")])
def test_without_a_clock_probe_the_profile_says_why_and_keeps_the_speed(monkeypatch, tmp_path, obstacle, reason):
    obstacle(monkeypatch)
    prober = Prober()
    measured = Measured(prober.survey(EVERY_CPU, 0.01), prober.benchmark, prober.unmeasured_reason)
    spec = build_spec(inventory_of(tmp_path, machine()), Pmu(level="none"), None, measured)
    assert spec.frequency.measured_mhz is None
    assert reason in spec.frequency.unmeasured_reason
    assert spec.speed.score > 0


def test_rounds_visit_every_cpu_and_leave_the_affinity_alone(monkeypatch):
    visited = set()
    monkeypatch.setattr(speed, "_work", lambda page: visited.add(frozenset(os.sched_getaffinity(0))))
    prober = Prober()
    for _ in EVERY_CPU[0]:
        prober.round(EVERY_CPU)
    assert visited == {frozenset([cpu]) for cpu in EVERY_CPU[0]}
    assert os.sched_getaffinity(0) == EVERY_CPU[0]


def test_a_kind_of_core_that_is_out_of_reach_is_not_measured():
    peaks = Prober().survey([{16_000}, *EVERY_CPU], 0.01)
    assert peaks.mhz[0] is None
    assert peaks.mhz[1] > 0 < peaks.score


def test_the_benchmark_changes_with_the_builds_that_do_the_work(monkeypatch):
    before = speed.benchmark()
    monkeypatch.setattr(zlib, "ZLIB_RUNTIME_VERSION", "1.3.1.zlib-ng")
    assert speed.benchmark() != before


def test_the_input_is_that_of_its_version():
    assert (speed.benchmark()[:3], zlib.crc32(b"".join(speed._pages()))) == ("v1-", 952070334)
