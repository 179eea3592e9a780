"""Holds one unit for all of a monitor's pods, from window to window. No I/O."""

from collections.abc import Sequence

from msgspec.structs import replace

from nodecpu_core import units
from nodecpu_core.monitor import Metric
from nodecpu_core.units import Figures, TimeUnit
from nodecpu_core.window import Window
from nodecpu_operator.sampling.snapshots import short
from nodecpu_operator.sampling.sources.reading import SourceError, family_name, given_unit

# A unit that the figures gave is dropped only when this many windows in a row speak against it.
_WINDOWS_TO_DROP = 10
# An idle or starting pod's CPU use is not its messages', so far busier windows must give the same unit again.
_FAR_BUSIER = 10
_FEWEST_MESSAGES = 3


class UnitChoice:
    def __init__(self, metric: Metric) -> None:
        self._name = family_name(metric)
        self._given = given_unit(metric)
        self._stated: set[TimeUnit] = set()
        self._inferred: TimeUnit | None = None
        self._busy_when_inferred = 0.0
        self._windows_against = 0
        self._pending: list[Window] = []
        self._unsettled = False

    @property
    def unit(self) -> TimeUnit | None:
        if self._given or len(self._stated) > 1:
            return self._given
        return next(iter(self._stated), self._inferred)

    @property
    def problem(self) -> SourceError | None:
        if self.unit or not (self._stated or self._unsettled):
            return None
        why = "neither its name, its page nor its figures settle it"
        if self._stated:
            why = f"the pods say {' and '.join(sorted(self._stated))}"
        effect = "Pods are still compared, but no time is shown and no cause is ruled out; set metric.unit"
        return SourceError("UnitUnknown", f"The unit of {self._name} is not known: {why}. {effect}")

    def observe(self, stated: set[TimeUnit], bounds: Sequence[float], windows: Sequence[Window]) -> None:
        """Take the units that the pages state, the buckets' bounds, and the windows, all in the metric's own unit."""
        self._stated = stated or self._stated
        if self._given or self._stated:
            return
        self._pending += [replace(window, groups=None) for window in windows if window.count >= 1]
        if sum(window.count for window in self._pending) < _FEWEST_MESSAGES:
            return
        figures, self._pending = _pooled(bounds, self._pending), []
        suggested, busy = units.from_figures(figures), figures.busy or 0
        outgrown = busy > _FAR_BUSIER * self._busy_when_inferred
        against = (
            self._inferred and suggested != self._inferred and (outgrown or units.ruled_out(self._inferred, figures))
        )
        self._windows_against = self._windows_against + 1 if against else 0
        if self._inferred is None or self._windows_against >= _WINDOWS_TO_DROP:
            # One window without a unit lies between two units, so that no history mixes them.
            self._inferred = None if self._inferred else suggested
            self._windows_against, self._busy_when_inferred = 0, busy
        elif suggested == self._inferred:
            self._busy_when_inferred = max(self._busy_when_inferred, busy)
        self._unsettled = self._inferred is None

    def convert_to_seconds(self, window: Window) -> None:
        """Put the window's sums in seconds, or else mark it as being in an unknown unit."""
        unit = self.unit
        scale = units.SECONDS_IN[unit] if unit else 1
        for group in (window.groups or {}).values():
            group.sum_seconds = short(group.sum_seconds * scale)
        window.sum_seconds, window.unit_unknown = short(window.sum_seconds * scale), unit is None


def _pooled(bounds: Sequence[float], windows: Sequence[Window]) -> Figures:
    # Busy time is compared with CPU time, so both must be of the same pods.
    counted = [window for window in windows if window.cpu_seconds is not None]
    windows = counted or windows
    total, seconds = sum(each.sum_seconds for each in windows), sum(each.seconds for each in windows)
    wanted = sum((each.cpu_seconds or 0) + (each.throttled_seconds or 0) + (each.wait_seconds or 0) for each in counted)
    return Figures(
        mean=total / sum(each.count for each in windows),
        bounds=bounds,
        busy=total / seconds,
        wanted_cores=wanted / seconds if counted else None,
    )
