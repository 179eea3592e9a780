"""The figures by which some pods are set against their peers."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from math import exp, expm1, isnan, log, log1p, nan, sqrt
from statistics import fmean

from nodecpu_core.analysis.history import BUSY_SHARE, CORES, CPU_SHARE, Column, PodHistory
from nodecpu_core.analysis.signals import TIMING, Signal, SignalKind
from nodecpu_core.analysis.thresholds import Thresholds

# From the mean step between samples to their standard deviation, widened because neighbouring windows are alike.
_STEP_TO_DEVIATION = 1.25
_PRIOR_PODS = 3
_SAMPLED_PODS = 8


def middle_mean(ordered: Sequence[float]) -> float:
    """The mean without the lowest and the highest quarter, which a few wild values do not move."""
    size = len(ordered)
    cut = (size + 1) >> 2
    return sum(ordered[cut : size - cut]) / (size - 2 * cut) if size else nan


class Cohort(dict[tuple[Column, int], float]):
    """One pod or several. `group[column, span]` is their typical value over the last `span` samples."""

    def __init__(self, history: PodHistory, members: "Sequence[Cohort]" = ()) -> None:
        self.history = history
        """Of its first pod."""
        self._members = members

    def __bool__(self) -> bool:
        return True

    @staticmethod
    def of(pods: "Sequence[Cohort]") -> "Cohort":
        return Cohort(pods[0].history, pods) if len(pods) > 1 else pods[0]

    @property
    def pods(self) -> "Sequence[Cohort]":
        return self._members or [self]

    def without(self, names: Container[str], more: Container[str] = ()) -> "Cohort":
        """The rest of its pods, or all if none would be left."""
        rest = [pod for pod in self.pods if (name := pod.history.last.pod) not in names and name not in more]
        return Cohort.of(rest) if 0 < len(rest) < len(self.pods) else self

    def __missing__(self, key: tuple[Column, int]) -> float:
        if self._members:
            values = sorted(filterfalse(isnan, typical_values(self._members, *key)))
        else:
            values = self.history.values(*key)
        self[key] = value = middle_mean(values)
        return value

    @cached_property
    def nodes(self) -> int:
        return len({pod.history.last.node for pod in self.pods})

    @cached_property
    def noise(self) -> float:
        """The standard deviation of one sample of one pod's timing."""
        return _STEP_TO_DEVIATION * middle_mean(sorted([pod.history.noise for pod in self.pods]))

    @cached_property
    def samples(self) -> float:
        return middle_mean(sorted([min(pod.history.samples, pod.history.rows) for pod in self.pods]))

    @cached_property
    def since_jump(self) -> int:
        """How many samples ago all of them had jumped."""
        return max(1, *[pod.history.since_jump for pod in self.pods])

    def squared_residuals(self, span: int, most: float) -> float:
        """How far its pods' timings lie from their centre, with none counting as farther than `most`."""
        if (key := ("residuals", span)) not in self:
            centre, timings = self[TIMING, span], typical_values(self.pods, TIMING, span)
            self[key] = sum([min(abs(timing - centre), most) ** 2 for timing in timings])
        return self[key]

    def quartile_range(self, signal: Signal) -> float:
        """How much the samples of one of its pods typically vary."""
        if (key := ("range of " + signal.name, 0)) not in self:
            samples = [pod.history.values(signal, pod.history.rows) or [0] for pod in self.pods[:_SAMPLED_PODS]]
            self[key] = fmean([each[3 * len(each) // 4] - each[len(each) // 4] for each in samples])
        return self[key]

    def felt_gap(self, signal: Signal, span: int) -> float:
        return log1p(self.cpu_bound_share(span) * expm1(self[signal, span]))

    def lost_gap(self, span: int) -> float:
        """The gap that comes of all the time in which it wanted a CPU and had none."""
        lost = self[BUSY_SHARE, span] - exp(self[CPU_SHARE, span])
        return -log1p(-min(lost / self[BUSY_SHARE, span] * self.cpu_bound_share(span), 0.99)) if lost > 0 else 0.0

    def in_flight(self, span: int) -> float:
        """How many messages it has in hand, on average."""
        return self[CORES, span] / exp(self[CPU_SHARE, span])

    def busy_cores(self, span: int) -> float:
        """How many cores it uses or waits for."""
        return self[BUSY_SHARE, span] * self.in_flight(span)

    def cpu_bound_share(self, span: int) -> float:
        """The share of a message's time in which it wants a CPU. Where that is not known, all of it may be."""
        share = self[BUSY_SHARE, span]
        return share if share < 1 and not self.history.last.unit_unknown else 1.0


def typical_values(pods: Sequence[Cohort], column: Column, span: int) -> list[float]:
    """`pod[column, span]` of single pods, without a call of `__missing__` for each."""
    key, values = (column, span), []
    for pod in pods:
        if (value := pod.get(key)) is None:
            value = pod[key] = middle_mean(pod.history.values(column, span))
        values.append(value)
    return values


@dataclass
class Comparison:
    """The claim that `slow` is behind `peers` because of `signal`, on the last `span` samples."""

    signal: Signal
    slow: Cohort
    peers: Cohort
    span: int
    limits: Thresholds
    strictness: float = 1.0
    """1 for opening a finding, and less for keeping one."""

    def __post_init__(self) -> None:
        self.gap = self.difference(TIMING)

    def over(self, span: int) -> "Comparison":
        if span == self.span:
            return self
        return Comparison(self.signal, self.slow, self.peers, span, self.limits, self.strictness)

    def latest(self) -> "Comparison":
        """Over the samples that show the gap's present size: none from before a jump, or before a clear change."""
        c = self.over(min(self.span, self.slow.since_jump, self.peers.since_jump))
        for span in self.limits.spans[1::-1]:
            least = max(self.limits.like_gap, self.limits.standard_errors * c.slow.noise / sqrt(span))
            if span < c.span and abs((shorter := c.over(span)).gap - c.gap) > least:
                c = shorter
        return c

    def difference(self, column: Column) -> float:
        return self.slow[column, self.span] - self.peers[column, self.span]

    @cached_property
    def predicted(self) -> float:
        """The gap that the signal accounts for."""
        return self.felt(self.difference(self.signal))

    @cached_property
    def felt_share(self) -> float:
        """The share of a message's time that depends on the CPU.

        Workers that take turns on one core or lock all wait for it. Their time then grows in step with its demand.
        """
        share, busy = self.peers.cpu_bound_share(self.span), self.peers[BUSY_SHARE, self.span]
        queued = min(self.peers.in_flight(self.span), 1 / max(1 - self.peers.busy_cores(self.span), 0.01))
        in_step = log(self.slow[BUSY_SHARE, self.span] / busy) <= self.gap * self.limits.explained_share
        return min(1.0, share * queued) if queued > 1 and in_step else share

    @cached_property
    def unqueued_gap(self) -> float:
        """The gap less what a longer queue adds. A timer that includes the queue multiplies a busy pod's slowdown."""
        own, usual = self.slow.busy_cores(self.span), self.peers.busy_cores(self.span)
        own = min(own, usual * exp(self.difference(self.signal)), 0.97)
        queued = own > usual and self.peers.cpu_bound_share(self.span) >= (1 - usual) * self.limits.holding
        return max(self.gap - log((1 - usual) / (1 - own)), self.gap / 10) if queued else self.gap

    def felt(self, gap: float) -> float:
        """The gap in a message's time, when its work on the CPU is stretched by `gap`."""
        if self.signal.kind in (SignalKind.LOAD, SignalKind.TIMING) or not -30 < gap < 30:
            return gap
        return log1p(self.felt_share * expm1(gap))

    @cached_property
    def error(self) -> float:
        """The standard error of `gap`, were nothing wrong. Pods on one node share its luck."""
        limits, sides = self.limits, (self.slow, self.peers)
        noise = max(side.noise**2 / min(self.span, side.samples) for side in sides)
        squares = sum(side.squared_residuals(self.span, limits.large_gap) for side in sides)
        freedom = _PRIOR_PODS + len(self.slow.pods) + len(self.peers.pods) - 2
        scatter = (_PRIOR_PODS * (limits.process_scatter**2 + noise) + squares) / freedom
        drift = limits.drift_share * min(
            self.slow.noise * sqrt(limits.spans[-1] / self.slow.samples), limits.sudden_gap
        )
        of_pod, of_node = max(scatter, noise) + drift**2, limits.node_scatter**2
        return sqrt(sum(of_pod / len(side.pods) + of_node / side.nodes for side in sides))
