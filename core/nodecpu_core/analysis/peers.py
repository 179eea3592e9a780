"""Chooses whom a pod, or a class of nodes, is compared with."""

from collections.abc import Callable, Container, Iterator, Sequence
from math import inf, isnan

from nodecpu_core.analysis.comparison import Cohort, Comparison
from nodecpu_core.analysis.history import PodHistory
from nodecpu_core.analysis.rules import is_behind, passes
from nodecpu_core.analysis.signals import CLOCK, LOAD, TIMING, Kind, Signal
from nodecpu_core.analysis.thresholds import Thresholds


def _lowest(pods: Sequence[Cohort], figure: Callable[[Cohort], float], width: float, rank: int) -> list[Cohort]:
    """The pods up to `width` above the one at `rank` from the low end, so that flukes do not set the standard."""
    known = [(value, pod) for pod in pods if not isnan(value := figure(pod))]
    end = sorted([value for value, _ in known])[rank * len(known) // len(pods)] if known else 0
    return [pod for value, pod in known if value <= end + width]


class Revision:
    """The pods of one revision that can be judged, at one moment."""

    def __init__(self, pods: list[Cohort], limits: Thresholds, explained: Container[str]) -> None:
        """`explained` names the pods that are known to be slow, and why."""
        self._explained = explained
        self.pods = pods
        self._limits = limits
        # When most pods jump, the level follows them, and it is the others that seem to fall.
        self._since_fall = min([pod.history.since_jump for pod in pods if pod.history.jumped_down], default=inf)
        self._calm: dict[tuple[Signal, int, str | None], set[PodHistory]] = {}
        self._groups: dict[object, Cohort] = {}
        self._timings: dict[Signal, float] = {}
        self._passed: dict[object, bool] = {}

    def calm(self, signal: Signal, span: int, benchmark: str | None) -> set[PodHistory]:
        """The pods that have least of the signal. Scores of different benchmarks are never compared."""
        if (key := (signal, span, benchmark)) not in self._calm:
            pods, width = self.pods, self._limits.like_gap
            if signal.kind is Kind.NODE_SPEED:
                pods = [pod for pod in pods if pod.history.benchmark == benchmark]
            elif signal.kind is Kind.LOST_TIME:  # where all lose much, the calmest alone is too strict a standard
                width += min([value for pod in pods if (value := pod[signal, span]) >= 0], default=0) / 3
            else:
                width = max(self._limits.large_gap, self._limits.tolerance)
            # One pod that fails fast, or serves only health checks, does not make four others slow.
            rank = max((len(pods) - 1) // (2 if signal is LOAD else 20), signal is TIMING and len(pods) > 4)
            found = _lowest(pods, lambda pod: pod[signal, span], width, rank)
            self._calm[key] = {pod.history for pod in found}
        return self._calm[key]

    def peers(self, signal: Signal, span: int, benchmark: str | None) -> Cohort:
        """The calm pods, less those that something else holds back."""
        if (key := (signal, span, benchmark)) not in self._groups:
            calm = self.calm(signal, span, benchmark)
            self._groups[key] = Cohort.of([pod for pod in self.pods if pod.history in calm]).without(self._explained)
        return self._groups[key]

    def compare(self, pod: Cohort, signal: Signal, span: int, strictness: float) -> Comparison | None:
        """None if the pod has as little of the signal as any, or if the signal is not measured."""
        model, benchmark = hardware = pod.history.last.cpu_model, pod.history.benchmark
        calm = self.calm(signal, span, benchmark)
        if pod.history in calm or isnan(pod[signal, span]):
            return None
        if signal.kind is Kind.NODE_SPEED:  # all pods on like nodes are witnesses
            width = self._limits.like_gap
            middle = round(2 * pod[signal, span] / width) * width / 2
            if (key := (signal, span, hardware, middle)) not in self._groups:
                near = (p for p in self.pods if p.history not in calm and abs(p[signal, span] - middle) <= 1.5 * width)
                alike = [p for p in near if p.history.last.cpu_model == model and p.history.benchmark == benchmark]
                self._groups[key] = Cohort.of(alike)
            pod = self._groups[key]
        return Comparison(signal, pod, self.peers(signal, span, benchmark), span, self._limits, strictness)

    def since_jump(self, pod: Cohort) -> float:
        """How many samples ago the pod's gap to the others may have jumped."""
        return min(pod.history.since_jump, self._since_fall)

    def spans(self, pod: Cohort, signal: Signal, strictness: float) -> Sequence[int]:
        """The spans to try, in order. The shortest serves only to open a finding with a cause."""
        short, usual, long = self._limits.spans
        sudden = strictness == 1 and signal is not TIMING
        if pod.history in self.calm(signal, usual, pod.history.benchmark):
            # The longest span, which costs most, could only show what has ended.
            return (short,) if sudden and self.since_jump(pod) <= usual else ()
        if strictness < 1 and pod.history.noise < self._limits.tolerance:
            return usual, long
        return (long, usual, short) if sudden else (long, usual)

    def proven(self, pod: Cohort, strictness: float, signals: Sequence[Signal]) -> Iterator[Comparison]:
        """The pod's comparisons that pass their rules, at most one for each signal."""
        for signal in signals:
            for span in self.spans(pod, signal, strictness):
                if c := self.compare(pod, signal, span, strictness):
                    if (key := (signal, span, strictness, id(c.slow))) not in self._passed:
                        self._passed[key] = passes(c)
                    if self._passed[key] and is_behind(c, pod)[0]:
                        yield c
                        break

    def cannot_tell(self, pod: Cohort, signal: Signal) -> bool:
        """Whether the pod is still behind, while it or all faster pods lack the signal, as when an agent is down."""
        span, least = self._limits.spans[1], self._limits.tolerance * self._limits.holding
        fastest, measured = self._least_timing(TIMING), self._least_timing(signal)
        no_witness = isnan(pod[signal, span]) or pod[TIMING, span] - measured < least
        return pod[TIMING, span] - fastest >= least and no_witness

    def _least_timing(self, signal: Signal) -> float:
        """Among the pods for which the signal is measured."""
        if signal not in self._timings:
            span = self._limits.spans[1]
            self._timings[signal] = min((p[TIMING, span] for p in self.pods if not isnan(p[signal, span])), default=inf)
        return self._timings[signal]

    def is_slower(self, pods: Sequence[Cohort], strictness: float) -> bool:
        """Whether most of a class's pods, taken together, pass the rules for a pod on a slower CPU."""
        benchmark = pods[0].history.benchmark
        if all(pod.history in self.calm(CLOCK, self._limits.spans[1], benchmark) for pod in pods):
            return False
        for span in self._limits.spans[1:]:
            calm = self.calm(CLOCK, span, benchmark)
            slow = [p for p in pods if p.history not in calm and p.history.benchmark == benchmark]
            if calm and 2 * len(slow) > len(pods):
                peers = self.peers(CLOCK, span, benchmark)
                if passes(Comparison(CLOCK, Cohort.of(slow), peers, span, self._limits, strictness)):
                    return True
        return False
