"""Removes from each window what all pods shared in it: the load, and the cost of each kind of job."""

from math import exp, log, sqrt
from statistics import median

from nodecpu_operator.variance.detector.track import Track, plausible

_KEPT_WINDOWS = 10  # how long a level serves a pod that is alone in finishing a kind of job
_HALF_WEIGHT_COUNT = 20  # beyond about this many messages, more of them no longer make a kind's mean much surer


class Levels:
    """The log of a typical pod's time for each kind of job, within one revision. Ungrouped messages are kind None."""

    def __init__(self) -> None:
        self._known: dict[str | None, tuple[float, int]] = {}

    def sample(self, tracks: list[Track], tick: int) -> None:
        """Give each track the sample of its last window."""
        plain: list[tuple[Track, float]] = []
        kinds: dict[str, list[tuple[Track, float]]] = {}
        for track in tracks:
            window = track.last
            if not window.groups:
                plain.append((track, log(window.sum_seconds / window.count)))
                continue
            for kind, group in window.groups.items():
                if plausible(group.count, group.sum_seconds):
                    kinds.setdefault(kind, []).append((track, log(group.sum_seconds / group.count)))
        if plain and (level := self._level(None, plain, tick)) is not None:
            for track, value in plain:
                track.add_time(value - level, tick)
        if kinds:
            self._sample_kinds(kinds, tick)

    def _sample_kinds(self, kinds: dict[str, list[tuple[Track, float]]], tick: int) -> None:
        sums: dict[Track, list[float]] = {}
        for kind, values in kinds.items():
            if (level := self._level(kind, values, tick)) is None:
                continue
            typical_seconds = exp(level)
            for track, value in values:
                count = (track.last.groups or {})[kind].count
                # Long jobs matter most and frequent ones are measured best; neither may drown out the other.
                weight = sqrt(count * typical_seconds) * count / (count + _HALF_WEIGHT_COUNT)
                entry = sums.setdefault(track, [0.0, 0.0])
                entry[0] += weight * (value - level)
                entry[1] += weight
        for track, (total, weight) in sums.items():
            track.add_time(total / weight, tick)
        if tick % _KEPT_WINDOWS == 0 or len(self._known) > _KEPT_WINDOWS * len(kinds):
            self._known = {kind: known for kind, known in self._known.items() if tick - known[1] < _KEPT_WINDOWS}

    def _level(self, kind: str | None, values: list[tuple[Track, float]], tick: int) -> float | None:
        if len(values) == 1:
            level, at = self._known.get(kind, (None, tick))
            return level if tick - at <= _KEPT_WINDOWS else None
        # Each pod votes net of its usual gap, so that the level stays put when a slow pod comes or goes.
        votes = [value - track.anchor for track, value in values if track.samples]
        level = median(votes or [value for _, value in values])
        self._known[kind] = level, tick
        return level
