"""One pod's recent history."""

from array import array
from math import exp, log

from nodecpu_core.window import Window
from nodecpu_operator.variance.detector.robust import steady_mean

WARM_UP_WINDOWS = 5
MIN_SAMPLES = 8
MAX_SAMPLES = 40
_SLACK = 16  # samples beyond the maximum, so that old ones are dropped in batches
_MAX_MISSES = 4  # samples without a counter or the probe, after which its history no longer describes the pod
_MAX_CARRIED_WINDOWS = 10
_LONG_MEMORY = 160  # samples
_TINY, _HUGE = 1e-12, 1e15  # no real figure lies outside, and NaN fails any comparison with them


def plausible(count: float, seconds: float) -> bool:
    """Whether these can be a number of messages and their total time."""
    return _TINY < count < _HUGE and _TINY < seconds < _HUGE


class Series(array):  # type: ignore[type-arg]  # array takes no type argument before Python 3.12
    """The latest values of a figure that a window may lack."""

    __slots__ = ("misses",)
    misses: int

    def miss(self) -> None:
        if self:
            self.misses += 1
            if self.misses > _MAX_MISSES:
                del self[:]


def _series() -> Series:
    series = Series("f")
    series.misses = 0
    return series


class Track:
    """A pod's samples. A sample is a window in which it finished messages and a peer gave something to compare with."""

    __slots__ = (
        "_carried",
        "anchor",
        "benchmark",
        "cpu_cores",
        "cpu_model",
        "cpu_ratio",
        "last",
        "mean_seconds",
        "noise",
        "overlap",
        "peak",
        "sampled_at",
        "samples",
        "speed",
        "throttled",
        "times",
        "usual_speed",
        "usual_time",
        "variability",
        "waiting",
        "workers",
    )

    def __init__(self, window: Window) -> None:
        self.last = window
        self.samples = 0
        self.sampled_at = 0
        self.times = _series()
        """The log of its time for a message, less the level that all pods shared in that window."""
        self.anchor = 0.0
        """A running mean of `times`."""
        self.usual_time = self.usual_speed = 0.0
        """Means of `times` and `speed` with a long memory."""
        self.noise = 0.0
        """The mean step from one of `times` to the next, which a lasting change hardly raises."""
        self.mean_seconds = _series()
        self.cpu_ratio = _series()
        """The log of CPU time over processing time."""
        self.throttled = _series()
        self.waiting = _series()
        """With `throttled`: the least share of its processing time that the counters can stand for."""
        self.overlap = 1.0
        """How many times larger those shares are if each counted second held up every message in flight."""
        self.workers = 1.0
        """Messages in flight, on average."""
        self.speed = _series()
        self.peak = _series()
        """With `speed`: the logs of its node's probe scores."""
        self.benchmark = window.benchmark
        self.cpu_model = window.cpu_model
        self.cpu_cores = 0.0
        self.variability: float | None = None
        self._carried: tuple[float, float, float, float] | None = None

    @property
    def limit_cores(self) -> float | None:
        limit = self.last.limit_cores
        return limit if limit and _TINY < limit < _HUGE else None

    def held_back(self, span: int) -> tuple[float, float]:
        """The shares of the time in which it wanted a CPU that it has lately spent throttled, and waiting."""
        throttled = steady_mean(self.throttled[-span:]) if self.throttled else 0.0
        waiting = steady_mean(self.waiting[-span:]) if self.waiting else 0.0
        rest = max(1 - throttled - waiting, _TINY)
        running = min(rest, exp(steady_mean(self.cpu_ratio[-span:]))) if self.cpu_ratio else rest
        pressure = waiting * self.workers  # the kernel's figure, which cannot pass 1 as a sum over workers can
        waiting_share = max(waiting / (waiting + running), min(pressure, 1.0) if pressure < 1.1 else 0.0)
        return throttled / (throttled + running), waiting_share

    def read(self, window: Window) -> bool:
        """Take in all of a window but its timing, and say whether that timing is fit to be compared."""
        self.last = window
        seconds, total = window.seconds, window.sum_seconds
        cpu, throttled, wait = window.cpu_seconds or 0.0, window.throttled_seconds or 0.0, window.wait_seconds or 0.0
        if not (
            _TINY < seconds < _HUGE
            and window.age_seconds > WARM_UP_WINDOWS * seconds
            and 0 <= cpu < _HUGE
            and 0 <= throttled < _HUGE
            and 0 <= wait < _HUGE
        ):
            self._carried = None
            return False
        if self._carried:
            before = self._carried
            self._carried = None
            if before[0] < _MAX_CARRIED_WINDOWS * seconds:
                seconds, cpu, throttled, wait = (
                    seconds + before[0],
                    cpu + before[1],
                    throttled + before[2],
                    wait + before[3],
                )
        if not plausible(window.count, total):
            if window.count == 0:  # what a long message costs here belongs to the window in which it ends
                self._carried = seconds, cpu, throttled, wait
            return False

        means = self.mean_seconds
        means.append(total / window.count)
        weight = 1 / len(means) if len(means) < 8 else 0.125
        # Counters also run between messages and in sidecars, so they can add up to more than the processing time.
        active = max(total, cpu + throttled + wait)
        self.workers += weight * (total / seconds - self.workers)
        self.overlap += weight * (active / min(total, seconds) - self.overlap)
        if cpu > _TINY:
            self.cpu_ratio.append(log(cpu / total))
            self.cpu_ratio.misses = 0
            self.cpu_cores += (weight if self.cpu_cores else 1) * (cpu / seconds - self.cpu_cores)
        else:
            self.cpu_ratio.miss()
        if window.throttled_seconds is None:
            self.throttled.miss()
        else:
            self.throttled.append(throttled / active)
            self.throttled.misses = 0
        if window.wait_seconds is None:
            self.waiting.miss()
        else:
            self.waiting.append(wait / active)
            self.waiting.misses = 0
        self._read_probe(window)
        if (spread := window.variability) is not None and 0 <= spread < _HUGE:
            known = self.variability
            self.variability = spread if known is None else known + weight * (spread - known)
        if len(means) > MAX_SAMPLES + _SLACK:
            for series in (means, self.times, self.cpu_ratio, self.throttled, self.waiting, self.speed, self.peak):
                del series[:-MAX_SAMPLES]
        return True

    def _read_probe(self, window: Window) -> None:
        peak = window.peak_speed or window.speed or 0.0
        typical = peak if window.exclusive_cpus else window.speed or peak  # the probe never runs on exclusive cores
        if _TINY < typical < _HUGE and _TINY < peak < _HUGE:
            if window.benchmark != self.benchmark:
                self.benchmark = window.benchmark
                del self.speed[:], self.peak[:]
            self.cpu_model = window.cpu_model
            speed = log(typical)
            self.usual_speed += (speed - self.usual_speed) * (self._long_weight() if self.speed else 1)
            self.speed.append(speed)
            self.peak.append(log(peak))
            self.speed.misses = self.peak.misses = 0
        else:
            self.speed.miss()
            self.peak.miss()

    def _long_weight(self) -> float:
        # Twice the weight of a plain mean, so that the first samples, which may still hold warm-up, fade soonest.
        return 2 / (self.samples + 2) if self.samples < _LONG_MEMORY else 2 / _LONG_MEMORY

    def add_time(self, value: float, tick: int) -> None:
        """Add the timing of the window that was read last."""
        samples = self.samples
        if samples:
            step = abs(value - self.times[-1])
            if samples > 3:
                step = min(step, 4 * self.noise + 0.02)
            self.noise += (step - self.noise) / (samples if samples < 24 else 24)
        self.anchor += (value - self.anchor) / (samples + 1 if samples < 5 else 6)
        self.usual_time += (self.anchor - self.usual_time) * self._long_weight()
        self.times.append(value)
        self.samples = samples + 1
        self.sampled_at = tick
