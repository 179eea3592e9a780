"""Turns a cgroup's `full` pressure, which the kernel averages over CPUs, into a sum over them.

The kernel does not say how many CPUs went into the average, so that is inferred for each interval.
"""

import os
import time
from typing import NamedTuple

from nodecpu_agent.counters.cgroups import Cgroups

# The kernel averages every 2 s. Over longer, one thread that moves between CPUs would pass for several threads.
_AVERAGING_SECONDS = 2
_CPUS = os.cpu_count() or 1


class PressureSample(NamedTuple):
    started_at: float
    cpu_seconds: float
    full_seconds: float | None
    some_seconds: float | None
    seconds_by_cpu: tuple[float, ...]
    ended_at: float


def stalled_between(before: PressureSample, after: PressureSample) -> float:
    """Exact for threads that always want a CPU, and for work on one CPU. Otherwise it errs low."""
    if before.full_seconds is None or after.full_seconds is None:
        return 0
    full = max(0, after.full_seconds - before.full_seconds)
    # The longest that the interval can have been: on a full node the agent itself waits between two files.
    elapsed = after.ended_at - before.started_at
    # The average CPU had no more than the rest of the interval in which to run the cgroup.
    cpus = (after.cpu_seconds - before.cpu_seconds) / (elapsed - full) if elapsed > full else 1
    used = [new - old for old, new in zip(before.seconds_by_cpu, after.seconds_by_cpu, strict=False)]
    if any(used) and elapsed <= _AVERAGING_SECONDS:
        # The kernel weights each CPU by how long the cgroup was active on it.
        cpus = max(cpus, sum(used) ** 2 / sum(seconds**2 for seconds in used))
    return full * min(max(1, cpus), _CPUS)


class StallTotal:
    """One cgroup's running total."""

    def __init__(self, cgroups: Cgroups, path: str) -> None:
        self._cgroups, self._path = cgroups, path
        self._last: PressureSample | None = None
        self._seconds = 0.0

    @property
    def seconds(self) -> float | None:
        """None where the kernel has no `full` line. `some` is no substitute: it counts a pod's own queue too."""
        return self._seconds if self._last and self._last.full_seconds is not None else None

    def update(self, *, by_cpu: bool = False) -> PressureSample | None:
        """None if the cgroup has gone. `by_cpu` is worth its cost only where updates are frequent."""
        started_at = time.monotonic()
        if (cpu_seconds := self._cgroups.cpu_seconds(self._path)) is None:
            return None
        some, full = self._cgroups.pressure_seconds(self._path)
        spread = self._cgroups.seconds_by_cpu(self._path) if by_cpu else ()
        sample = PressureSample(started_at, cpu_seconds, full, some, spread, time.monotonic())
        if self._last:
            self._seconds += stalled_between(self._last, sample)
        self._last = sample
        return sample
