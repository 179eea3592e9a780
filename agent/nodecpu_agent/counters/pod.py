"""One pod's counters, and the little history that makes sense of them."""

import os
import time
from collections import deque
from collections.abc import Sequence, Set

from nodecpu_agent.counters.cgroups import Cgroups
from nodecpu_agent.counters.discovery import containers_in
from nodecpu_agent.counters.stalls import StallTotal
from nodecpu_agent.counters.throttling import PodThrottling
from nodecpu_agent.counters.usage import NodeCapacity, UsageSample, usage
from nodecpu_core.report import Counters, PodReport

_RATES = 12
_SAMPLES_PER_MARK = 12
# Less stalled time than this for each second of CPU, or less time than this in a sample, is not worth a closer look.
_NOTABLE_STALL_SHARE = 0.02
_NOTABLE_SECONDS = 0.02


class PodCgroup:
    def __init__(self, cgroups: Cgroups, path: str) -> None:
        self.path = path
        self.recent_stall_seconds = 0.0
        """Between the last two samples, or 0 if that was negligible."""
        self._cgroups = cgroups
        self._count_id = os.urandom(4).hex()
        self._samples: deque[UsageSample] = deque(maxlen=_RATES + 1)
        # Full readings cost several files for each container, so the shares rest on a few of them.
        self._marks: deque[Counters] = deque(maxlen=2)
        self._samples_since_mark = 0
        self._throttling = PodThrottling(cgroups, path)
        self._stalls = {path: StallTotal(cgroups, path)}
        self._stalled_at_sample = 0.0

    def sample(self) -> None:
        """Note the CPU time used so far, and whether the pod is stalling."""
        if (cpu_seconds := self._cgroups.cpu_seconds(self.path)) is None:
            return
        used = cpu_seconds - self._samples[-1].cpu_seconds if self._samples else 0
        if used < 0:
            self._samples.clear()
            self._marks.clear()
        self._samples.append(UsageSample(time.monotonic(), cpu_seconds))
        stalls = self._stalls[self.path]
        if used > _NOTABLE_SECONDS:  # Most pods are idle, and the next full reading catches up with them.
            stalls.update(by_cpu=self._followed)
        growth, self._stalled_at_sample = (stalls.seconds or 0) - self._stalled_at_sample, stalls.seconds or 0
        self.recent_stall_seconds = growth if growth > max(_NOTABLE_STALL_SHARE * used, _NOTABLE_SECONDS) else 0
        self._samples_since_mark += 1
        if (not self._marks or self._samples_since_mark >= _SAMPLES_PER_MARK) and (totals := self.totals()):
            self._marks.append(totals)
            self._samples_since_mark = 0

    @property
    def _followed(self) -> bool:
        return self.recent_stall_seconds > 0

    def stalled_cgroups(self) -> list[str]:
        return [path for path, stalls in self._stalls.items() if stalls.seconds]

    def follow(self) -> None:
        """Update the stalled time of the pod, and of those containers that have been reported on and ever stalled."""
        for path in self.stalled_cgroups():
            self._stalls[path].update(by_cpu=True)

    def _counters(self, path: str, throttled_seconds: float | None, limited_by: Sequence[str]) -> Counters | None:
        stalls = self._stalls[path]
        if (now := stalls.update(by_cpu=self._followed)) is None:
            return None
        return Counters(
            cpu_seconds=now.cpu_seconds,
            throttled_seconds=throttled_seconds,
            stalled_seconds=stalls.seconds,
            pressure_seconds=now.some_seconds,
            limit_cores=min(filter(None, map(self._cgroups.limit_cores, limited_by)), default=None),
            count_id=self._count_id,
        )

    def totals(self) -> Counters | None:
        """The whole pod's counters at this moment, or None if it has gone."""
        throttled_seconds, _ = self._throttling.read(containers_in(self._cgroups.hierarchy, self.path))
        return self._counters(self.path, throttled_seconds, ())

    def report(self, shared_cpus: Set[int], capacity: NodeCapacity | None) -> PodReport | None:
        """The same with its containers, and with its recent use if given the node's capacity."""
        found = containers_in(self._cgroups.hierarchy, self.path)
        paths = [self.path, *(nested[0] for nested in found.values())]
        self._stalls = {path: self._stalls.get(path) or StallTotal(self._cgroups, path) for path in paths}
        throttled_seconds, by_container = self._throttling.read(found)
        if (totals := self._counters(self.path, throttled_seconds, [self.path])) is None:
            return None
        guaranteed = "burstable" not in self.path and "besteffort" not in self.path
        containers, exclusive = {}, False
        for key, nested in found.items():
            if counters := self._counters(nested[0], by_container.get(key), nested):
                containers[key] = counters
                if guaranteed:
                    cpusets = filter(None, map(self._cgroups.cpus, nested))
                    exclusive |= any(cpus.isdisjoint(shared_cpus) for cpus in cpusets)
        recent = None
        if capacity and self._marks and (spent := totals.since(self._marks[0])):
            recent = usage(self._samples, spent, capacity)
        return PodReport(**dict(totals), containers=containers, exclusive_cpus=exclusive, usage=recent)
