"""Keeps the machine's measurements up to date, one round of probes at a time."""

import threading
from typing import NamedTuple

import psutil

from nodecpu_agent import files
from nodecpu_agent.hardware import topology
from nodecpu_agent.hardware.cpuinfo import CpuInfo, read_cpuinfo
from nodecpu_agent.hardware.inventory import Inventory, read_inventory
from nodecpu_agent.probes.ceiling import idle_ceiling_mhz
from nodecpu_agent.probes.current_speed import CurrentSpeed
from nodecpu_agent.probes.prober import FIRST_SURVEY_SECONDS, Peaks, Prober, ProbeRound
from nodecpu_agent.probes.steady import SteadyPeaks, siblings_busy
from nodecpu_agent.spec import Measured, build_spec, peaks_in
from nodecpu_core.profile import Frequency, Pmu, ProfileSpec, bears_out
from nodecpu_core.report import NodeSpeed

_SURVEY_SECONDS = 0.02
_RAMP_SURVEY_SECONDS = 0.1  # schedutil takes about 75 ms to reach the top clock


class NodeTimes(NamedTuple):
    """CPU time since boot, over all CPUs."""

    busy_seconds: float
    steal_seconds: float
    idle_seconds: float

    def busy_share_since(self, earlier: "NodeTimes") -> float:
        elapsed = sum(self) - sum(earlier)
        return (self.busy_seconds - earlier.busy_seconds) / elapsed if elapsed > 0 else 0


def node_times() -> NodeTimes:
    times = psutil.cpu_times()
    busy = times.user + times.nice + times.system + times.irq + times.softirq
    return NodeTimes(round(busy, 2), times.steal, times.idle + times.iowait)


def _conditions(facts: Inventory | ProfileSpec) -> object:
    """What a measurement depends on. Once any of it changes, earlier measurements are void."""
    rates = facts.frequency or Frequency()
    return facts.cpu.model, len(facts.cpu.core_classes or ()), rates.reported_max_mhz, rates.boost, rates.policy_cap_mhz


class Meter:
    def __init__(self, tree: files.Tree, info: CpuInfo, pmu: Pmu, prober: Prober, rounds_per_period: int) -> None:
        self._tree, self._info, self._pmu, self._prober = tree, info, pmu, prober
        self._rounds_per_period = rounds_per_period
        self._lock = threading.Lock()
        self._boot_id = tree.boot_id()
        self._inventory = self._last_read = read_inventory(tree, info)
        self._current = CurrentSpeed(prober.benchmark)
        self._rounds: list[ProbeRound] = []
        self._round_start = self._period_start = node_times()
        self._start_afresh()
        self.speed: NodeSpeed | None = None
        self.spec = self._build()

    def _start_afresh(self) -> None:
        start = node_times()
        self._surveyed = self._prober.survey(self._inventory.kinds, FIRST_SURVEY_SECONDS)
        others_share = node_times().busy_share_since(start) - 1 / self._inventory.cpu.logical_cpus
        self._steady = SteadyPeaks(self._surveyed)
        self._ceiling_mhz = idle_ceiling_mhz(self._inventory, self._surveyed.mhz[0], others_share)

    def _build(self) -> ProfileSpec:
        peaks = self._steady.peaks
        if self._ceiling_mhz:
            best_mhz = max(self._ceiling_mhz, peaks.mhz[0] or 0)
            disproved = bears_out(best_mhz, self._inventory.frequency.reported_max_mhz or 0)
            self._ceiling_mhz = None if disproved else best_mhz
        measured = Measured(peaks, self._prober.benchmark, self._prober.unmeasured_reason, self._ceiling_mhz)
        return build_spec(self._inventory, self._pmu, self._boot_id, measured)

    @property
    def _ramps(self) -> bool:
        """Whether an idle CPU runs slower than a busy one, for longer than a round lasts."""
        return self._inventory.frequency.governor not in (None, "performance")

    def resume(self, published: ProfileSpec) -> None:
        """Start from the figures in the profile, if they were taken on this boot and under these conditions.

        A ceiling outlasts a reboot too, since the machine may never be idle enough to find it again.
        """
        with self._lock:
            if _conditions(published) != _conditions(self._inventory):
                return
            if published.boot_id == self._boot_id:
                self._steady.resume(peaks_in(published, self._prober.benchmark))
            rates = published.frequency or Frequency()
            if rates.max_mhz and rates.max_mhz < (rates.reported_max_mhz or 0):
                self._ceiling_mhz = rates.max_mhz
            self.spec = self._build()

    def probe(self) -> None:
        """Run one round. The last of each period also reconsiders `spec`."""
        with self._lock:
            now = node_times()
            latest = self._prober.round(self._inventory.kinds)
            self.speed = self._current.add(
                latest,
                siblings_busy=siblings_busy(self._inventory, now.busy_share_since(self._round_start)),
                ramped_mhz=next(filter(None, self._surveyed.mhz), None) if self._ramps else None,
            )
            self._round_start = now
            self._rounds.append(latest)
            if len(self._rounds) >= self._rounds_per_period:
                self._end_period(now.busy_share_since(self._period_start))
                self._rounds, self._period_start = [], now
                self.spec = self._build()

    def _reread(self) -> None:
        # Reading cpuinfo interrupts every CPU on some kernels, so it is read again only if CPUs came or went.
        if topology.online_cpus(self._tree, self._info) != frozenset().union(*self._last_read.kinds):
            self._info = read_cpuinfo(self._tree)
        before, self._last_read = self._last_read, read_inventory(self._tree, self._info)
        if before == self._last_read:  # a passing thermal cap or failed read is never seen twice alike
            self._inventory = before

    def _end_period(self, busy_share: float) -> None:
        self._reread()
        if _conditions(self._inventory) != _conditions(self.spec):
            self._start_afresh()
            return
        self._surveyed = self._prober.survey(
            self._inventory.kinds, _RAMP_SURVEY_SECONDS if self._ramps else _SURVEY_SECONDS
        )
        clocks = list(self._surveyed.mhz)
        if top := next(filter(None, clocks), None):
            clocks[clocks.index(top)] = max(top, *(one.mhz or 0 for one in self._rounds))
        score = max(self._surveyed.score or 0, *(one.score for one in self._rounds))
        self._steady.add(Peaks(tuple(clocks), score), self._inventory, busy_share)
        if clocks[0] and not self._ceiling_mhz:
            best_mhz = max(clocks[0], self._steady.peaks.mhz[0] or 0)
            self._ceiling_mhz = idle_ceiling_mhz(self._inventory, best_mhz, busy_share)
