"""Makes one CPU really slower for whatever runs on it, with a stream of timer interrupts."""

import ctypes
import os
import statistics
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from nodecpu_agent.probes.affinity import pinned
from nodecpu_agent.probes.speed import SpeedProbe
from tools.harness.processes import LIBC

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_SOFTWARE, _CPU_CLOCK, _ATTRIBUTE_BYTES, _CLOSE_ON_EXEC = 1, 0, 64, 8
# What an interrupt costs depends on the machine. Linux allows no period under 10 microseconds.
_PERIODS_NANOSECONDS = range(30_000, 9_999, -2_000)


@contextmanager
def _interrupted(cpu: int, period_nanoseconds: int) -> Iterator[None]:
    """Sample the CPU as a profiler would, and keep no samples. It ends with this process at the latest."""
    fields = struct.pack("IIQQ", _SOFTWARE, _ATTRIBUTE_BYTES, _CPU_CLOCK, period_nanoseconds)
    attributes = ctypes.create_string_buffer(fields, _ATTRIBUTE_BYTES)
    every_process_on_that_cpu = map(ctypes.c_long, (-1, cpu, -1, _CLOSE_ON_EXEC))
    descriptor = LIBC.syscall(_PERF_EVENT_OPEN[os.uname().machine], attributes, *every_process_on_that_cpu)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"cannot sample CPU {cpu}: {os.strerror(ctypes.get_errno())}")
    try:
        yield
    finally:
        os.close(descriptor)


def _score(cpu: int) -> float:
    with pinned(cpu):
        return statistics.median(SpeedProbe().scores(50))


@contextmanager
def slowed(cpu: int, factor: float) -> Iterator[None]:
    """Work on this CPU takes at least `factor` times its usual CPU time."""
    usual = _score(cpu)
    for period in _PERIODS_NANOSECONDS:
        with _interrupted(cpu, period):
            if (reached := usual / _score(cpu)) >= factor:
                yield
                return
    raise SystemExit(
        f"error: interrupts make CPU {cpu} only {reached:.2f} times slower, not {factor}. Use a virtual machine, "
        "where they cost more, with a kernel that counts them as the task's time (no CONFIG_IRQ_TIME_ACCOUNTING)."
    )
