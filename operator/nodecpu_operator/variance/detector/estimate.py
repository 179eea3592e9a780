"""What a pod's samples say about it now. Times, speeds and gaps are natural logarithms."""

from math import exp, log

from nodecpu_operator.variance.detector.robust import clamp, steady_mean, trimmed_mean
from nodecpu_operator.variance.detector.track import MAX_SAMPLES, MIN_SAMPLES, Track

SHORTEST_SPAN = 15
RECENT_SPAN = 7
_PROBE_SPAN = 12
_MIN_COUNTER_SAMPLES = 5
_WANTED_ERROR = 0.025
# From the mean step between samples to their standard deviation, widened because neighbouring windows are alike.
_STEP_TO_DEVIATION = 0.886 * 1.4
MAX_LOST_SHARE = 0.95


def span_for(noise: float) -> int:
    """How many samples to average: noisy workloads trade delay for certainty."""
    return int(clamp((noise * _STEP_TO_DEVIATION / _WANTED_ERROR) ** 2, SHORTEST_SPAN, MAX_SAMPLES))


def stretch(lost_share: float) -> float:
    """The gap that comes of losing this share of the time."""
    return -log(1 - min(lost_share, MAX_LOST_SHARE))


class Estimate:
    """One pod's figures. One that its windows lack is None."""

    __slots__ = ("cpu_ratio", "lost", "net", "peak", "speed", "throttled", "time", "track", "variance", "waiting")

    def __init__(self, track: Track, span: int, typical_noise: float) -> None:
        self.track = track
        self.time = trimmed_mean(track.times[-span:])
        noise = max(track.noise, typical_noise) if track.samples < 3 * MIN_SAMPLES else track.noise
        self.variance = (noise * _STEP_TO_DEVIATION) ** 2 / min(span, track.samples)
        """Of `time`, from window-to-window noise alone."""
        least = _MIN_COUNTER_SAMPLES
        self.cpu_ratio = trimmed_mean(track.cpu_ratio[-span:]) if len(track.cpu_ratio) >= least else None
        self.throttled = trimmed_mean(track.throttled[-span:]) if len(track.throttled) >= least else None
        self.waiting = trimmed_mean(track.waiting[-span:]) if len(track.waiting) >= least else None
        self.lost = (self.throttled or 0.0) + (self.waiting or 0.0)
        self.net = self.time - stretch(self.lost)
        """`time` without throttling and waiting."""
        probed = len(track.speed) >= least
        self.speed = trimmed_mean(track.speed[-_PROBE_SPAN:]) if probed else None
        self.peak = trimmed_mean(track.peak[-_PROBE_SPAN:]) if probed else None

    @property
    def overlap(self) -> float:
        return max(1.0, self.track.overlap)

    def mean_time(self, span: int) -> float:
        """For the size of a gap, in which slow spells count for as much as they last."""
        return log(steady_mean(map(exp, self.track.times[-span:])))

    @property
    def recent_time(self) -> float:
        """`time` from the last few samples: noisier, but right soon after a change."""
        return trimmed_mean(self.track.times[-RECENT_SPAN:])
