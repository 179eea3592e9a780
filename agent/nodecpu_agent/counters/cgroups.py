"""Reads one cgroup's CPU counters, under cgroup v1, v2 or both at once."""

import re
from pathlib import Path
from typing import NamedTuple

from nodecpu_agent import files

_USAGE = re.compile(r"usage_usec ([0-9]{1,20})")
_THROTTLED = re.compile(r"throttled_(usec|time) ([0-9]{1,20})")
_PRESSURE = re.compile(r"(some|full) .*total=([0-9]{1,20})")
_UNITS_PER_SECOND = {"usec": 1e6, "time": 1e9}


class Throttling(NamedTuple):
    seconds: float
    by_any_quota: bool
    """Whether it includes the time held back by a parent's quota."""


class Cgroups:
    """Every method takes a cgroup's path below the hierarchy, and gives None where the kernel has no answer."""

    def __init__(self, root: Path) -> None:
        def mounted(*names: str) -> str | None:
            return next((str(root / name) for name in names if (root / name).is_dir()), None)

        # A pure v2 root may hold an ordinary cgroup with any name, so it is recognised first.
        pure_v2 = files.read(f"{root}/cgroup.controllers") is not None
        self._v1_cpu = None if pure_v2 else mounted("cpu", "cpu,cpuacct", "cpuacct,cpu")
        self._v1_usage = None if pure_v2 else mounted("cpuacct", "cpu,cpuacct", "cpuacct,cpu")
        self._v2 = f"{root}/unified" if self._v1_cpu else str(root)
        self._root = str(root)
        self.hierarchy = self._v1_cpu or self._v2
        self.counts_by_cpu = self._v1_usage is not None

    def cpu_seconds(self, path: str) -> float | None:
        if self._v1_usage and (used := files.number(files.read(f"{self._v1_usage}{path}/cpuacct.usage"))) is not None:
            return used / 1e9
        match = _USAGE.search(files.read(f"{self._v2}{path}/cpu.stat") or "")
        return int(match[1]) / 1e6 if match else None

    def throttling(self, path: str) -> Throttling | None:
        for name in ("cpu.stat.local", "cpu.stat"):
            if match := _THROTTLED.search(files.read(f"{self.hierarchy}{path}/{name}") or ""):
                return Throttling(int(match[2]) / _UNITS_PER_SECOND[match[1]], name == "cpu.stat.local")
        return None

    def seconds_by_cpu(self, path: str) -> tuple[float, ...]:
        """Only version 1 has these."""
        text = files.read(f"{self._v1_usage}{path}/cpuacct.usage_percpu") if self._v1_usage else None
        return tuple((files.number(word) or 0) / 1e9 for word in (text or "").split())

    def pressure_file(self, path: str) -> str:
        return f"{self._v2}{path}/cpu.pressure"

    def pressure_seconds(self, path: str) -> tuple[float | None, float | None]:
        """The totals of `some` and of `full`, which came with Linux 5.13."""
        lines = _PRESSURE.findall(files.read(self.pressure_file(path)) or "")
        totals = {kind: int(microseconds) / 1e6 for kind, microseconds in lines}
        return totals.get("some"), totals.get("full")

    def limit_cores(self, path: str) -> float | None:
        if self._v1_cpu:
            quota = files.read(f"{self._v1_cpu}{path}/cpu.cfs_quota_us")
            period = files.read(f"{self._v1_cpu}{path}/cpu.cfs_period_us") if quota != "-1" else None
        else:
            quota, _, period = (files.read(f"{self._v2}{path}/cpu.max") or "").partition(" ")
        quota_us, period_us = files.number(quota), files.number(period)
        return quota_us / period_us if quota_us and period_us else None

    def cpus(self, path: str) -> frozenset[int] | None:
        if self._v1_cpu:
            return files.cpu_list(files.read(f"{self._root}/cpuset{path}/cpuset.cpus"))
        return files.cpu_list(files.read(f"{self._root}{path}/cpuset.cpus.effective"))
