"""One pod's counters, and the little history that makes sense of them."""

import time
from collections import deque
from collections.abc import Set

from nodecpu_agent import files
from nodecpu_agent.pods.cgroups import Cgroups
from nodecpu_agent.pods.discovery import container_id
from nodecpu_agent.pods.throttling import PodThrottling
from nodecpu_agent.pods.usage import Capacity, Sample, usage
from nodecpu_core.report import Counters, PodReport

_RATES = 12
_SAMPLES_PER_MARK = 12


class Pod:
    def __init__(self, cgroups: Cgroups, path: str) -> None:
        self.path = path
        self._cgroups = cgroups
        self._samples: deque[Sample] = deque(maxlen=_RATES + 1)
        # Full readings cost several files for each container, so the shares rest on a few of them.
        self._marks: deque[Counters] = deque(maxlen=2)
        self._samples_since_mark = 0
        self._throttling = PodThrottling(cgroups, path)

    def sample(self) -> None:
        """Note the CPU time used so far."""
        cpu_seconds = self._cgroups.cpu_seconds(self.path)
        if cpu_seconds is None:
            return
        if self._samples and cpu_seconds < self._samples[-1].cpu_seconds:
            self._samples.clear()
            self._marks.clear()
        self._samples.append(Sample(time.monotonic(), cpu_seconds))
        self._samples_since_mark += 1
        if (not self._marks or self._samples_since_mark >= _SAMPLES_PER_MARK) and (totals := self.totals()):
            self._marks.append(totals)
            self._samples_since_mark = 0

    def _counters(self, path: str, throttled_seconds: float | None, *, limit: bool) -> Counters | None:
        cpu_seconds = self._cgroups.cpu_seconds(path)
        if cpu_seconds is None:
            return None
        return Counters(
            cpu_seconds=cpu_seconds,
            throttled_seconds=throttled_seconds,
            pressure_seconds=self._cgroups.pressure_seconds(path),
            limit_cores=self._cgroups.limit_cores(path) if limit else None,
        )

    def totals(self) -> Counters | None:
        """The whole pod's counters at this moment, or None if it has gone."""
        return self._counters(self.path, self._throttling.read()[0], limit=False)

    def report(self, shared_cpus: Set[int], capacity: Capacity | None) -> PodReport | None:
        """The same with its containers, and with its recent use if given the node's capacity."""
        throttled_seconds, by_container = self._throttling.read()
        if (totals := self._counters(self.path, throttled_seconds, limit=True)) is None:
            return None
        guaranteed = "burstable" not in self.path and "besteffort" not in self.path
        containers, exclusive = {}, False
        for name in by_container or files.folders(self._cgroups.hierarchy + self.path):
            path = f"{self.path}/{name}"
            if (key := container_id(name)) and (counters := self._counters(path, by_container.get(name), limit=True)):
                containers[key] = counters
                if guaranteed and (cpus := self._cgroups.cpus(path)):
                    exclusive |= cpus.isdisjoint(shared_cpus)
        recent = None
        if capacity and self._marks and (spent := totals.since(self._marks[0])):
            recent = usage(self._samples, spent, capacity)
        return PodReport(**dict(totals), containers=containers, exclusive_cpus=exclusive, usage=recent)
