"""The pods on this node, shared between the sampler and the HTTP server."""

import math
import threading
from collections.abc import Collection
from pathlib import Path

from nodecpu_agent.counters.cgroups import Cgroups
from nodecpu_agent.counters.discovery import PodFinder
from nodecpu_agent.counters.pod import PodCgroup
from nodecpu_agent.counters.short_averages import read_often
from nodecpu_agent.counters.usage import NodeCapacity
from nodecpu_agent.probes.affinity import allowed_cpus
from nodecpu_core.report import Counters, PodReport

_MOST_FOLLOWED = 3  # Each costs about a fifth of a millicore.
_FOLLOW_SECONDS = 1.5


class PodLedger:
    def __init__(self, cgroup_root: Path) -> None:
        self._cgroups = Cgroups(cgroup_root)
        self._finder = PodFinder(self._cgroups.hierarchy)
        self._pods: dict[str, PodCgroup] = {}
        self._asked_for: set[str] = set()
        self._followed: list[PodCgroup] = []
        self._lock = threading.Lock()

    def _refresh(self, *, missing: bool = False) -> None:
        known = {pod.path: pod for pod in self._pods.values()}
        paths = self._finder.pods(missing=missing)
        self._pods = {uid: known.get(path) or PodCgroup(self._cgroups, path) for uid, path in paths.items()}
        self._asked_for &= self._pods.keys()

    def sample(self) -> None:
        with self._lock:
            self._refresh()
            for pod in self._pods.values():
                pod.sample()
            stalled = [uid for uid, pod in self._pods.items() if pod.recent_stall_seconds]
            stalled.sort(key=lambda uid: (uid in self._asked_for, self._pods[uid].recent_stall_seconds), reverse=True)
            self._followed = [self._pods[uid] for uid in stalled[:_MOST_FOLLOWED]]

    def follow_for(self, seconds: float) -> None:
        """Pass this time, reading a few stalled pods more often: longer intervals blur their bursts."""
        steps = max(1, math.ceil(seconds / _FOLLOW_SECONDS)) if self._followed else 1
        with self._lock:
            # Where use is counted by CPU, that already tells how far a pod spreads.
            pods = [] if self._cgroups.counts_by_cpu else self._followed
            pressure_files = [self._cgroups.pressure_file(path) for pod in pods for path in pod.stalled_cgroups()]
        for _ in range(steps):
            read_often(pressure_files, seconds / steps)
            with self._lock:
                for pod in self._followed:
                    pod.follow()

    def totals(self) -> dict[str, Counters]:
        with self._lock:
            return {uid: totals for uid, pod in self._pods.items() if (totals := pod.totals())}

    def reports(self, uids: Collection[str], capacity: NodeCapacity | None) -> dict[str, PodReport]:
        """Read the counters of these pods now, or of all if none is named."""
        shared_cpus = allowed_cpus()
        with self._lock:
            if not uids or not self._pods.keys() >= set(uids):
                self._refresh(missing=bool(uids))
            self._asked_for |= self._pods.keys() & uids
            pods = {uid: self._pods[uid] for uid in uids if uid in self._pods} if uids else self._pods
            return {uid: report for uid, pod in pods.items() if (report := pod.report(shared_cpus, capacity))}
