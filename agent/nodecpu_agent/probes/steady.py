"""Turns noisy readings into figures that move only on a lasting change."""

import statistics
from collections import deque

from nodecpu_agent.hardware.inventory import Inventory
from nodecpu_agent.probes.prober import Peaks

PERIOD_SECONDS = 180
# Noise mostly makes a probe read low, so a rise is believed sooner than a fall.
_RISE, _RISE_PERIODS = 1.03, 3
_FALL, _TYPICAL_FALL, _FALL_PERIODS = 0.97, 0.95, 7
TURBO_BUSY_SHARE = 0.1
_SIBLINGS_BUSY_SHARE = 0.5


class _SteadyFigure:
    def __init__(self, value: float | None) -> None:
        self.value = value
        self._readings: deque[float] = deque(maxlen=_FALL_PERIODS)

    def add(self, reading: float | None, at_least: float = 0) -> None:
        if reading is None:
            return
        self._readings.append(max(reading, at_least))
        latest = list(self._readings)[-_RISE_PERIODS:]
        if self.value is None:
            self.value = reading
        elif len(latest) == _RISE_PERIODS and min(latest) > self.value * _RISE:
            self.value = statistics.median(latest)
        elif len(self._readings) == _FALL_PERIODS and max(self._readings) < self.value * _FALL:
            typical = statistics.median(self._readings)
            if typical < self.value * _TYPICAL_FALL:
                self.value = typical


def siblings_busy(inventory: Inventory, busy_share: float) -> bool:
    """Whether the node's own work is likely to share a core with any probe."""
    cpu = inventory.cpu
    return busy_share > _SIBLINGS_BUSY_SHARE and cpu.logical_cpus > (cpu.cores or cpu.logical_cpus)


class SteadyPeaks:
    """Takes the best readings of each period, and gives the peaks to publish."""

    def __init__(self, start: Peaks) -> None:
        self._clocks = [_SteadyFigure(mhz) for mhz in start.mhz]
        self._score = _SteadyFigure(start.score)

    @property
    def peaks(self) -> Peaks:
        return Peaks(tuple(clock.value for clock in self._clocks), self._score.value)

    def resume(self, published: Peaks) -> None:
        """Carry on from an earlier agent's figures, where it had any."""
        for figure, value in zip([*self._clocks, self._score], [*published.mhz, published.score], strict=True):
            if figure.value and value:
                figure.value = value

    def add(self, reading: Peaks, inventory: Inventory, busy_share: float) -> None:
        """A drop that the node's own load explains is no change in the machine, however long the load lasts."""
        held, rates = self.peaks, inventory.frequency
        pairs = [(new, old) for new, old in zip(reading.mhz, held.mhz, strict=True) if new and old]
        new_mhz, old_mhz = pairs[0] if pairs else (1.0, 1.0)
        # Busy cores share one turbo budget. Only on bare metal is this node's load all the load there is.
        in_turbo = bool(pairs) and new_mhz > (1.03 * rates.base_mhz if rates.base_mhz else 0.75 * old_mhz)
        turbo_shared = in_turbo and not inventory.machine.hypervisor and busy_share > TURBO_BUSY_SHARE
        for clock, mhz in zip(self._clocks, reading.mhz, strict=True):
            clock.add(mhz, (clock.value or 0) if turbo_shared else 0)

        explained = 0.0
        if turbo_shared:
            explained = 1.0
        elif siblings_busy(inventory, busy_share):
            explained = min(1.0, new_mhz / old_mhz)
        self._score.add(reading.score, explained * (held.score or 0))
