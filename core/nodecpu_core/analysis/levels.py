"""Takes out of each window what a revision's pods shared in it: the load, and the cost of each kind of job."""

from collections import defaultdict
from collections.abc import Mapping
from math import exp, log, nan, sqrt
from statistics import median

from nodecpu_core.analysis.history import PodHistory, is_plausible
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.window import Window


class Levels:
    def __init__(self) -> None:
        self._known: dict[str | None, tuple[float, float, int]] = {}
        """For each kind of job: its typical time, the log of that, and the window in which it was measured."""

    def sample(self, windows: Mapping[PodHistory, Window], tick: int, limits: Thresholds) -> None:
        self._vote(windows, tick)
        # A recent level serves a pod that is alone in finishing a kind of job, but never for long enough to blame it.
        self._known = {kind: known for kind, known in self._known.items() if tick - known[2] <= limits.spans[0]}
        for pod, window in windows.items():
            total = weights = 0.0
            for kind, part in window.groups.items() if window.groups else ((None, window),):
                if (known := self._known.get(kind)) and is_plausible(part):
                    (seconds, level, _), count = known, part.count
                    # Long jobs matter most and frequent ones are measured best; neither may drown out the other.
                    weight = sqrt(count * seconds) * count / (count + 20.0)
                    total += weight * (log(part.sum_seconds / count) - level)
                    weights += weight
            pod.add(window, total / weights if weights else nan, tick, limits)

    def _vote(self, windows: Mapping[PodHistory, Window], tick: int) -> None:
        """Each pod votes net of its usual gap, so that the level stays put when a slow pod comes or goes."""
        of_sampled: dict[str | None, list[float]] = defaultdict(list)
        of_new: dict[str | None, list[float]] = defaultdict(list)
        for pod, window in windows.items():
            votes, usual = (of_sampled, pod.usual) if pod.samples else (of_new, 0.0)
            for kind, part in window.groups.items() if window.groups else ((None, window),):
                if is_plausible(part):
                    votes[kind].append(log(part.sum_seconds / part.count) - usual)
        for kind, deciding in (of_new | of_sampled).items():
            if len(of_sampled[kind]) + len(of_new[kind]) > 1:
                level = median(deciding)
                self._known[kind] = exp(min(level, 50)), level, tick
