"""Each pod's recent samples. A sample is a window in which it finished messages that a peer's can be compared with."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import exp, inf, isnan, log, nan, sqrt
from statistics import median

from msgspec.structs import replace

from nodecpu_core.analysis.signals import CLOCK, CPU_SIGNALS, LOAD, TIMING, Signal
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.window import Window

# Besides the signals: the mean time, the log of the CPU time's share of it, the share of it in which a CPU was
# wanted, the cores used, and the window's variability.
Column = Signal | str
_OTHERS = SECONDS, CPU_SHARE, BUSY_SHARE, CORES, VARIABILITY = "seconds", "cpu", "busy", "cores", "variability"
_MEASURES = [signal.measure for signal in CPU_SIGNALS if signal.measure]
_ORDER: list[Column] = [*CPU_SIGNALS, LOAD, TIMING, *_OTHERS]
_INDEX, _WIDTH = {column: index for index, column in enumerate(_ORDER)}, len(_ORDER)
_KEPT = Thresholds.spans[-1]
_SUMMED = ("seconds", "cpu_seconds", "throttled_seconds", "wait_seconds", "steal_seconds")
_TINY, _HUGE = 1e-12, 1e15  # no real figure lies outside, and NaN fails any comparison with them


@dataclass(slots=True, eq=False)
class PodHistory:
    last: Window
    first_seen_at: int
    seen_at: int = 0
    worked_at: int = 0
    sampled_at: int = 0
    """These four count the workload's windows."""
    samples: int = 0
    """How many of its rows have had a timing, which takes a peer."""
    judged: bool = False
    """Whether every kind of finding has had its chance to open."""
    since_jump: int = 10**9
    jumped_down: bool = False
    usual: float = 0.0
    """A running mean of its timing."""
    noise: float = 0.0
    """The mean step in its timing from one sample to the next, which a lasting change hardly raises."""
    benchmark: str | None = None
    _mean_timing: float = 0.0
    _mean_clock: float = nan
    _previous: float = 0.0
    _rows: "array[float]" = field(default_factory=lambda: array("f"))
    _unfinished: Window | None = None

    @property
    def rows(self) -> int:
        return len(self._rows) // _WIDTH

    def values(self, column: Column, span: int) -> list[float]:
        """The latest, sorted. Where half of them are missing, the rest no longer describe the pod."""
        if span > _KEPT < self.samples and column in (TIMING, CLOCK):
            return [self._mean_timing if column is TIMING else self._mean_clock]
        values = self._rows[max(0, len(self._rows) - span * _WIDTH) + _INDEX[column] :: _WIDTH]
        if not isnan(sum(values)):
            return sorted(values)
        known = sorted([value for value in values if value == value])
        return known if 2 * len(known) > len(values) else []

    def take(self, window: Window, limits: Thresholds) -> Window | None:
        """The window, if it is fit to be sampled. What a long message costs belongs to the one in which it ends."""
        if (window.speed and window.benchmark != self.benchmark) or window.unit_unknown != self.last.unit_unknown:
            self.benchmark, self.samples = window.benchmark if window.speed else self.benchmark, 0
            del self._rows[:]  # figures on two scales cannot be averaged
        if (window.limit_cores, window.request_cores) != (self.last.limit_cores, self.last.request_cores):
            self.since_jump = 0  # advice must not pair old samples with a new limit
        self.last, before, self._unfinished = window, self._unfinished, None
        if not (_is_possible(window) and window.age_seconds > limits.warm_up_windows * window.seconds):
            return None
        if before and before.seconds < limits.idle_windows * window.seconds:
            pairs = ((name, getattr(window, name), getattr(before, name)) for name in _SUMMED)
            window = replace(window, **{name: now + (then or 0) for name, now, then in pairs if now is not None})
        if window.count == 0:
            self._unfinished = window
        return window if _plausible(window.count, window.sum_seconds) else None

    def add(self, window: Window, timing: float, tick: int, limits: Thresholds) -> None:
        """Its rows all have a timing, or it has long had no peer and its latest rows have none."""
        self.worked_at = tick
        if isnan(timing) and self.samples and tick - self.sampled_at < limits.idle_windows:
            return
        if isnan(timing):
            self.samples, self.judged = 0, False
        elif not self.samples:
            del self._rows[:]
        rows, total, cpu = self._rows, window.sum_seconds, window.cpu_seconds or nan
        busy = cpu + (window.throttled_seconds or 0) + (window.wait_seconds or 0)
        rows.extend([measure(window) for measure in _MEASURES])
        # Load is the time that its messages would take a typical pod, so that heavy kinds count for more.
        load = log(total / window.seconds) - timing
        rows.extend((load, timing, total / window.count, log(cpu / total), busy / total, cpu / window.seconds))
        rows.append(nan if window.variability is None else window.variability)
        del rows[: -_KEPT * _WIDTH]
        if not isnan(timing):
            self._follow(timing, limits)
            # Twice the weight of a plain mean, so that the first samples, which may still hold warm-up, fade soonest.
            weight, clock = 2 / (min(self.samples, limits.memory_samples) + 2), rows[_INDEX[CLOCK] - _WIDTH]
            self._mean_timing += weight * (self.usual - self._mean_timing)
            if not isnan(clock):
                known = self.samples and not isnan(self._mean_clock)
                self._mean_clock = self._mean_clock + weight * (clock - self._mean_clock) if known else clock
            self._previous, self.sampled_at, self.samples = timing, tick, self.samples + 1

    def _follow(self, timing: float, limits: Thresholds) -> None:
        """`usual` lags by one sample, so that two in a row can be set against what came before both."""
        samples, settled = self.samples, self.samples > limits.spans[0]
        if not samples:
            self.usual = timing
            return
        least, steps = max(limits.large_gap, 3 * self.noise), (self._previous - self.usual, timing - self.usual)
        self.since_jump += 1
        if settled and (min(steps) > least or max(steps) < -least):
            self.since_jump, self.jumped_down, self.usual = 2, timing < self.usual, timing
        elif not settled or abs(steps[0]) < least:
            self.usual += steps[0] / min(samples, 6)
        step = min(abs(timing - self._previous), 4 * self.noise + 0.02 if settled else inf)
        self.noise += (step - self.noise) / min(samples, 24)


def _plausible(count: float, seconds: float) -> bool:
    return _TINY < count < _HUGE and _TINY < seconds < _HUGE


def _is_possible(w: Window) -> bool:
    lost = w.throttled_seconds or 0, w.wait_seconds or 0, w.steal_seconds or 0
    divisors = w.seconds, w.cpu_seconds or 1, w.speed or 1, w.peak_speed or 1
    return min(lost) >= 0 and min(divisors) > _TINY and sum(lost) + sum(divisors) < _HUGE


class Levels:
    """Takes out of each window what a revision's pods shared in it: the load, and the cost of each kind of job."""

    def __init__(self) -> None:
        self._known: dict[str | None, tuple[float, int]] = {}

    def sample(self, windows: Iterable[tuple[PodHistory, Window]], tick: int, limits: Thresholds) -> None:
        kinds: dict[str | None, list[tuple[PodHistory, float, float]]] = {}
        totals: dict[PodHistory, tuple[Window, float, float]] = {}
        for pod, window in windows:
            totals[pod] = window, 0.0, 0.0
            for kind, part in window.groups.items() if window.groups else [(None, window)]:
                if _plausible(part.count, part.sum_seconds):
                    kinds.setdefault(kind, []).append((pod, log(part.sum_seconds / part.count), part.count))
        # A recent level serves a pod that is alone in finishing a kind of job, but never for long enough to blame it.
        self._known = {kind: known for kind, known in self._known.items() if tick - known[1] <= limits.spans[0]}
        for kind, parts in kinds.items():
            if len(parts) > 1:
                # Each pod votes net of its usual gap, so that the level stays put when a slow pod comes or goes.
                votes = [value - pod.usual for pod, value, _ in parts if pod.samples]
                self._known[kind] = median(votes or [value for _, value, _ in parts]), tick
            for pod, value, count in parts if kind in self._known else ():
                level = self._known[kind][0]
                # Long jobs matter most and frequent ones are measured best; neither may drown out the other.
                weight = sqrt(count * exp(min(level, 50))) * count / (count + 20)
                window, total, weights = totals[pod]
                totals[pod] = window, total + weight * (value - level), weights + weight
        for pod, (window, total, weights) in totals.items():
            pod.add(window, total / weights if weights else nan, tick, limits)
