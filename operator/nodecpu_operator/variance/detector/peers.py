"""The pods of one revision, grouped so that like can be set against like."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from math import exp
from statistics import median

from nodecpu_operator.variance.detector.estimate import Estimate, span_for
from nodecpu_operator.variance.detector.track import Track

_SPEED_WIDTH, _PEAK_WIDTH = 0.04, 0.1
_CALM_WIDTH = 0.03
# How much identical processes differ until a workload shows its own figure. Those that are steady from window to
# window also agree better with each other.
USUAL_SCATTER, _STEADY_SCATTER, _SCATTER_PER_NOISE, _NOISY_SCATTER = 0.04, 0.02, 0.2, 0.06
_USUAL_SCATTER_PODS = 3
_MAX_RESIDUAL = 0.12
_FAST_WIDTH = 0.12
_MAX_REFERENCES = 6
_MIN_REFERENCE_SHARE = 0.02


def _middle(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if len(known) > 1 else known[0] if known else None


def centre(values: list[float]) -> float:
    """A mean in which no value counts as farther from the median than healthy pods ever are."""
    if len(values) < 3:
        return sum(values) / len(values)
    middle = median(values)
    low, high = middle - _MAX_RESIDUAL / 2, middle + _MAX_RESIDUAL / 2
    return sum([low if value < low else high if value > high else value for value in values]) / len(values)


def scatter_of(residuals: list[list[float]], usual: float) -> float:
    """The variance between like pods, from each pod's distance to the centre of its group."""
    squares = sum([min(value * value, _MAX_RESIDUAL**2) for group in residuals for value in group])
    freedom = sum([len(group) - 1 for group in residuals])
    return (_USUAL_SCATTER_PODS * usual**2 + squares) / (_USUAL_SCATTER_PODS + freedom)


class Pool:
    """Some pods taken together. Most figures are needed only once a pod is under suspicion."""

    def __init__(self, pods: Sequence[Estimate]) -> None:
        self.pods = pods
        self.net = centre([pod.net for pod in pods])
        self._mean_times: dict[int, float] = {}

    @cached_property
    def time(self) -> float:
        return centre([pod.time for pod in self.pods])

    @cached_property
    def recent_time(self) -> float:
        return centre([pod.recent_time for pod in self.pods])

    @cached_property
    def usual_time(self) -> float:
        return centre([pod.track.usual_time for pod in self.pods])

    @cached_property
    def usual_speed(self) -> float:
        return median([pod.track.usual_speed for pod in self.pods])

    @cached_property
    def node_residuals(self) -> list[float]:
        """For each node, how far its pods lie from the pool's centre."""
        by_node: dict[str, list[float]] = {}
        for pod in self.pods:
            by_node.setdefault(pod.track.last.node, []).append(pod.net - self.net)
        return [sum(values) / len(values) for values in by_node.values()]

    @cached_property
    def own_scatter(self) -> float:
        """The variance between its nodes, from their median distance to the centre."""
        return (1.48 * median(map(abs, self.node_residuals))) ** 2 if self.nodes > 2 else 0.0

    @property
    def nodes(self) -> int:
        return len(self.node_residuals)

    @cached_property
    def noise_variance(self) -> float:
        return sum([pod.variance for pod in self.pods]) / len(self.pods) / self.nodes

    @cached_property
    def cpu_ratio(self) -> float | None:
        return _middle([pod.cpu_ratio for pod in self.pods])

    @cached_property
    def throttled(self) -> float | None:
        return _middle([pod.throttled for pod in self.pods])

    @cached_property
    def waiting(self) -> float | None:
        return _middle([pod.waiting for pod in self.pods])

    @cached_property
    def lost(self) -> float:
        return (self.throttled or 0.0) + (self.waiting or 0.0)

    @cached_property
    def speed(self) -> float | None:
        return _middle([pod.speed for pod in self.pods])

    @cached_property
    def peak(self) -> float | None:
        return _middle([pod.peak for pod in self.pods])

    @cached_property
    def cpu_cores(self) -> float:
        return median([pod.track.cpu_cores for pod in self.pods])

    @cached_property
    def benchmarks(self) -> set[str | None]:
        return {pod.track.benchmark for pod in self.pods if pod.speed is not None}

    @cached_property
    def workers(self) -> float:
        return median([pod.track.workers for pod in self.pods])

    @cached_property
    def on_cpu_share(self) -> float | None:
        """CPU time over processing time net of throttling and waiting. Above 1, CPU goes on more than messages."""
        return None if self.cpu_ratio is None else exp(self.cpu_ratio) / max(1 - self.lost, 0.05)

    def mean_time(self, span: int) -> float:
        if span not in self._mean_times:
            self._mean_times[span] = centre([pod.mean_time(span) for pod in self.pods])
        return self._mean_times[span]


class Peers:
    """The pods of one revision that have enough samples: two or more."""

    def __init__(self, tracks: list[Track]) -> None:
        noise = median([track.noise for track in tracks])
        self._usual = min(_STEADY_SCATTER + _SCATTER_PER_NOISE * noise, _NOISY_SCATTER)
        self.span = span_for(noise)
        self.pods = [Estimate(track, self.span, noise) for track in tracks]

    @cached_property
    def cohorts(self) -> list[Pool]:
        """Pods whose nodes have one CPU model and about one speed, largest cohort first."""
        by_model: dict[tuple[str | None, str | None, bool], list[Estimate]] = {}
        for pod in self.pods:
            by_model.setdefault((pod.track.cpu_model, pod.track.benchmark, pod.speed is None), []).append(pod)
        cohorts = [
            Pool(cohort)
            for pods in by_model.values()
            for alike in _split(pods, lambda pod: pod.speed or 0.0, _SPEED_WIDTH)
            for cohort in _split(alike, lambda pod: pod.peak or 0.0, _PEAK_WIDTH)
        ]
        return sorted(cohorts, key=lambda cohort: -len(cohort.pods))

    @cached_property
    def references(self) -> list[Pool]:
        """The cohorts that others are measured against. In a large fleet a few lucky nodes set no standard."""
        large = [cohort for cohort in self.cohorts if len(cohort.pods) >= _MIN_REFERENCE_SHARE * len(self.pods)]
        return (large or self.cohorts)[:_MAX_REFERENCES] + sorted(large[_MAX_REFERENCES:], key=lambda c: c.net)[:2]

    @cached_property
    def scatter(self) -> float:
        """The variance between pods on like nodes, which no number of messages averages away."""
        return scatter_of([[pod.net - cohort.net for pod in cohort.pods] for cohort in self.cohorts], self._usual)

    @cached_property
    def node_scatter(self) -> float:
        """The same between like nodes. Pods on one node share its luck, so they are not so many witnesses."""
        return scatter_of([cohort.node_residuals for cohort in self.cohorts], self._usual)

    def variance(self, pool: Pool) -> float:
        """Of a pool's time, were nothing wrong."""
        between_nodes = max(self.node_scatter, pool.own_scatter) / pool.nodes
        return max(self.scatter / len(pool.pods), between_nodes) + pool.noise_variance

    @cached_property
    def least_throttled(self) -> Pool:
        return _lowest(
            [(pod.throttled * pod.overlap, pod) for pod in self.pods if pod.throttled is not None], _calm_width
        )

    @cached_property
    def least_waiting(self) -> Pool:
        # Throttling hides waiting, since it is taken out of the pressure that holds both.
        return _lowest([(pod.lost * pod.overlap, pod) for pod in self.pods if pod.waiting is not None], _calm_width)

    @cached_property
    def fastest(self) -> Pool:
        """The pods at the fast end, however few they are."""
        return _lowest([(pod.time, pod) for pod in self.pods], lambda _: _FAST_WIDTH)

    @cached_property
    def faster_half(self) -> Pool:
        return Pool(sorted(self.pods, key=lambda pod: pod.time)[: (len(self.pods) + 1) // 2])


def _calm_width(least: float) -> float:
    """Where even the calmest pod loses much, the figure is noisy, and that pod alone would be too strict a standard."""
    return min(max(_CALM_WIDTH, least / 2), 3 * _CALM_WIDTH)


def _lowest(figures: list[tuple[float, Estimate]], width: Callable[[float], float]) -> Pool:
    """The pods whose figure is near the lowest, leaving aside a large fleet's flukes in finding that."""
    least = sorted([figure for figure, _ in figures])[len(figures) // 20]
    return Pool([pod for figure, pod in figures if figure <= least + width(least)])


def _split(pods: list[Estimate], score: Callable[[Estimate], float], width: float) -> list[list[Estimate]]:
    """The pods around the median score, then the same again on either side of them."""
    if len(pods) < 2:
        return [pods] if pods else []
    pods = sorted(pods, key=score)
    middle = score(pods[len(pods) // 2])
    start, end = bisect_left(pods, middle - width, key=score), bisect_right(pods, middle + width, key=score)
    return [pods[start:end], *_split(pods[:start], score, width), *_split(pods[end:], score, width)]
