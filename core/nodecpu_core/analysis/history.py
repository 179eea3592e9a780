"""Each pod's recent samples. A sample is a window in which it finished messages that a peer's can be compared with."""

from array import array
from dataclasses import dataclass, field
from math import inf, isnan, log, nan

from msgspec import Struct
from msgspec.structs import replace

from nodecpu_core.analysis.signals import CLOCK, CPU_SIGNALS, LOAD, TIMING, Signal
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.window import Group, Window

# Besides the signals: the mean time, the log of the CPU time's share of it, the share of it in which a CPU was
# wanted, the cores used, and the window's variability.
Column = Signal | str
SECONDS, CPU_SHARE, BUSY_SHARE, CORES, VARIABILITY = "seconds", "cpu", "busy", "cores", "variability"
_MEASURED = [CLOCK, *(signal for signal in CPU_SIGNALS if signal is not CLOCK)]
_MEASURES = [signal.measure for signal in _MEASURED if signal.measure]
# A pod's columns lie end to end in one array of a fixed size, each with its latest sample last. The first is
# shorter, since only a status reads it, and those up to CLOCK are all that a comparison of classes reads.
_ORDER: list[Column] = [VARIABILITY, TIMING, CPU_SHARE, BUSY_SHARE, CORES, *_MEASURED, LOAD, SECONDS]
_KEPT_OF_FIRST, _KEPT = Thresholds.spans[1:]
_END = {column: _KEPT_OF_FIRST + index * _KEPT for index, column in enumerate(_ORDER)}
_SUMMED = ("seconds", "cpu_seconds", "throttled_seconds", "wait_seconds", "steal_seconds")
_TINY, _HUGE = 1e-12, 1e15  # no real figure lies outside, and NaN fails any comparison with them


class PodFacts(Struct, gc=False):
    """What is still read of a window once it has been sampled."""

    pod: str
    revision: str
    node: str
    time: float
    seconds: float
    age_seconds: float
    has_messages: bool
    has_groups: bool
    unit_unknown: bool
    limit_cores: float | None
    request_cores: float | None
    node_cpus: int | None
    cpu_model: str | None
    cpu_class: str | None
    machine_type: str | None

    @staticmethod
    def of(w: Window) -> "PodFacts":
        return PodFacts(
            w.pod, w.revision, w.node, w.time, w.seconds, w.age_seconds, w.count != 0, bool(w.groups), w.unit_unknown,
            w.limit_cores, w.request_cores, w.node_cpus, w.cpu_model, w.cpu_class, w.machine_type,
        )  # fmt: skip


@dataclass(slots=True, eq=False)
class PodHistory:
    last: PodFacts
    first_seen_at: int
    seen_at: int = 0
    worked_at: int = 0
    sampled_at: int = 0
    """These four count the workload's windows."""
    rows: int = 0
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
    _columns: "array[float]" = field(default_factory=lambda: array("f", [nan]) * _END[_ORDER[-1]])
    _unfinished: Window | None = None

    def values(self, column: Column, span: int) -> list[float]:
        """The latest, sorted. Where half of them are missing, the rest no longer describe the pod."""
        if span > _KEPT < self.samples and column in (TIMING, CLOCK):
            return [self._mean_timing if column is TIMING else self._mean_clock]
        end = _END[column]
        values = self._columns[end - (span if span < self.rows else self.rows) : end].tolist()
        if isnan(sum(values)):
            known = [value for value in values if value == value]
            values = known if 2 * len(known) > len(values) else []
        values.sort()
        return values

    def retire(self) -> None:
        """Keep only the columns by which classes are compared."""
        self._columns, self._unfinished = self._columns[: _END[CLOCK]], None

    def take(self, window: Window, limits: Thresholds) -> Window | None:
        """The window, if it is fit to be sampled. What a long message costs belongs to the one in which it ends."""
        last = self.last
        if (window.speed and window.benchmark != self.benchmark) or window.unit_unknown != last.unit_unknown:
            self.benchmark = window.benchmark if window.speed else self.benchmark
            self.rows = self.samples = 0  # figures on two scales cannot be averaged
        if window.limit_cores != last.limit_cores or window.request_cores != last.request_cores:
            self.since_jump = 0  # advice must not pair old samples with a new limit
        self.last, before, self._unfinished = PodFacts.of(window), self._unfinished, None
        if not (_is_possible(window) and window.age_seconds > limits.warm_up_windows * window.seconds):
            return None
        if before and before.seconds < limits.idle_windows * window.seconds:
            pairs = ((name, getattr(window, name), getattr(before, name)) for name in _SUMMED)
            window = replace(window, **{name: now + (then or 0) for name, now, then in pairs if now is not None})
        if window.count == 0:
            self._unfinished = replace(window, groups=None)
        return window if is_plausible(window) else None

    def add(self, window: Window, timing: float, tick: int, limits: Thresholds) -> None:
        """Its rows all have a timing, or it has long had no peer and its latest rows have none."""
        self.worked_at, has_peer = tick, not isnan(timing)
        if not has_peer:
            if self.samples and tick - self.sampled_at < limits.idle_windows:
                return
            self.samples, self.judged = 0, False
        elif not self.samples:
            self.rows = 0
        total, cpu = window.sum_seconds, window.cpu_seconds or nan
        busy = cpu + (window.throttled_seconds or 0.0) + (window.wait_seconds or 0.0)
        variability = nan if window.variability is None else window.variability
        row = [variability, timing, log(cpu / total), busy / total, cpu / window.seconds]
        for measure in _MEASURES:
            row.append(measure(window))
        # Load is the time that its messages would take a typical pod, so that heavy kinds count for more.
        row += log(total / window.seconds) - timing, total / window.count
        # Moving everything up by one frees each column's last place.
        del self._columns[0]
        self._columns.append(nan)
        self._columns[_KEPT_OF_FIRST - 1 :: _KEPT] = array("f", row)
        self.rows += self.rows < _KEPT
        if has_peer:
            self._follow(timing, limits)
            # Twice the weight of a plain mean, so that the first samples, which may still hold warm-up, fade soonest.
            weight, clock = 2 / (min(self.samples, limits.memory_samples) + 2), self._columns[_END[CLOCK] - 1]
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
        least = 3 * self.noise if 3 * self.noise > limits.large_gap else limits.large_gap
        first, second = self._previous - self.usual, timing - self.usual
        self.since_jump += 1
        if settled and (first > least < second or first < -least > second):
            self.since_jump, self.jumped_down, self.usual = 2, timing < self.usual, timing
        elif not settled or -least < first < least:
            self.usual += first / (samples if samples < 6 else 6)
        step, most = abs(timing - self._previous), 4 * self.noise + 0.02 if settled else inf
        self.noise += ((step if step < most else most) - self.noise) / (samples if samples < 24 else 24)


def is_plausible(messages: Window | Group) -> bool:
    return _TINY < messages.count < _HUGE and _TINY < messages.sum_seconds < _HUGE


def _is_possible(w: Window) -> bool:
    throttled, wait, steal = w.throttled_seconds or 0.0, w.wait_seconds or 0.0, w.steal_seconds or 0.0
    cpu, speed, peak = w.cpu_seconds or 1.0, w.speed or 1.0, w.peak_speed or 1.0
    divisible = w.seconds > _TINY and cpu > _TINY and speed > _TINY and peak > _TINY
    total = throttled + wait + steal + w.seconds + cpu + speed + peak
    return divisible and throttled >= 0.0 and wait >= 0.0 and steal >= 0.0 and total < _HUGE
