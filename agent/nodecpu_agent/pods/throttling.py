"""Totals a pod's throttled time. Its cgroup and its containers' each have a quota, and either or both may bite."""

from nodecpu_agent import files
from nodecpu_agent.pods.cgroups import Cgroups


class _Union:
    """Time under either of two quotas, on kernels that count each apart.

    It lies between the larger count and their sum. Pressure counts each such second once, so it says where.
    """

    def __init__(self) -> None:
        self._seconds = 0.0
        self._last = (0.0, 0.0, 0.0)

    def update(self, outer_seconds: float, inner_seconds: float, pressure_seconds: float | None) -> float:
        now = (outer_seconds, inner_seconds, pressure_seconds or 0)
        outer, inner, pressure = (max(0, new - old) for new, old in zip(now, self._last, strict=True))
        self._seconds += max(outer, inner, min(outer + inner, pressure))
        self._last = now
        return self._seconds


class PodThrottling:
    def __init__(self, cgroups: Cgroups, path: str) -> None:
        self._cgroups, self._path = cgroups, path
        self._by_container: dict[str, float] = {}
        self._departed_seconds = 0.0
        self._unions: dict[str, _Union] = {}

    def read(self) -> tuple[float | None, dict[str, float]]:
        """The pod's throttled seconds, and each container's by its directory."""
        found = {
            name: throttling
            for name in files.folders(self._cgroups.hierarchy + self._path)
            if (throttling := self._cgroups.throttling(f"{self._path}/{name}"))
        }
        latest = {name: throttling.seconds for name, throttling in found.items()}
        # A restarted container takes its count with it, and the pod's total must not fall.
        self._departed_seconds += sum(seconds for name, seconds in self._by_container.items() if name not in latest)
        self._by_container = latest
        in_containers = self._departed_seconds + sum(latest.values())
        if any(throttling.by_any_quota for throttling in found.values()):
            return in_containers, latest
        own = self._cgroups.throttling(self._path)
        if own is None:
            return None, {}
        if own.by_any_quota:
            return max(own.seconds, in_containers), {}

        inner = latest | {".": in_containers}
        self._unions = {name: self._unions.get(name) or _Union() for name in inner}
        totals = {}
        for name, seconds in inner.items():
            pressure = self._cgroups.pressure_seconds(f"{self._path}/{name}")
            totals[name] = self._unions[name].update(own.seconds, seconds, pressure)
        return totals.pop("."), totals
