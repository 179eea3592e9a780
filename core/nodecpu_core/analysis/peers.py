"""Chooses whom a pod, or a class of nodes, is compared with."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from math import inf, isnan, nan

from nodecpu_core.analysis.comparison import Cohort, Comparison, typical_values
from nodecpu_core.analysis.history import PodHistory
from nodecpu_core.analysis.rules import Ruling, is_behind, rulings
from nodecpu_core.analysis.signals import CLOCK, LOAD, SIGNALS, TIMING, Signal, SignalKind
from nodecpu_core.analysis.thresholds import Thresholds


class Revision:
    """The pods of one revision that can be judged, at one moment."""

    def __init__(self, pods: list[Cohort], limits: Thresholds, explained: Container[str]) -> None:
        """`explained` names the pods that are known to be slow, and why."""
        self._explained = explained
        self.pods = pods
        self._limits = limits
        # When most pods jump, the level follows them, and it is the others that seem to fall.
        self._since_fall = min([pod.history.since_jump for pod in pods if pod.history.jumped_down], default=inf)
        # Scores of different benchmarks are never compared.
        self._by_benchmark: dict[str | None, list[Cohort]] = defaultdict(list)
        for pod in pods:
            self._by_benchmark[pod.history.benchmark].append(pod)
        self._worse: dict[tuple[Signal, int], set[PodHistory]] = {}
        self._groups: dict[object, Cohort] = {}
        self._timings: dict[Signal, float] = {}
        self._rulings: dict[object, list[Ruling]] = {}

    def worse(self, signal: Signal, span: int) -> set[PodHistory]:
        """All but the calm pods, which have least of the signal."""
        if (key := (signal, span)) not in self._worse:
            self._worse[key] = set()
            for pods in self._by_benchmark.values() if signal.kind is SignalKind.NODE_SPEED else (self.pods,):
                values = typical_values(pods, signal, span)
                known = sorted(filterfalse(isnan, values))
                most = self._most_when_calm(signal, known, len(pods)) if known else nan
                if len(known) < len(pods) or known[-1] > most:
                    self._worse[key] |= {p.history for p, value in zip(pods, values, strict=True) if not value <= most}
        return self._worse[key]

    def _most_when_calm(self, signal: Signal, known: list[float], pods: int) -> float:
        """A little above the low end, though not the very lowest, so that flukes do not set the standard."""
        width = self._limits.like_gap
        if signal.kind is SignalKind.LOST_TIME:  # where all lose much, the calmest alone is too strict a standard
            width += known[0] / 3
        elif signal.kind is not SignalKind.NODE_SPEED:
            width = max(self._limits.large_gap, self._limits.tolerance)
        # One pod that fails fast, or serves only health checks, does not make four others slow.
        rank = (pods - 1) // (2 if signal is LOAD else 20) or (signal is TIMING and pods > 4)
        return known[rank * len(known) // pods] + width

    @cached_property
    def suspects(self) -> dict[PodHistory, list[Signal]]:
        """The only pods and signals that have `spans` to try."""
        usual, found = self._limits.spans[1], defaultdict(list)
        jumped = {pod.history for pod in self.pods if self.since_jump(pod) <= usual}
        for signal in SIGNALS:
            for pod in jumped | self.worse(signal, usual):
                found[pod].append(signal)
        return found

    def peers(self, signal: Signal, span: int, benchmark: str | None) -> Cohort:
        """The calm pods, less those that something else holds back."""
        if (key := (signal, span, benchmark)) not in self._groups:
            pods = self._by_benchmark[benchmark] if signal.kind is SignalKind.NODE_SPEED else self.pods
            worse = self.worse(signal, span)
            self._groups[key] = Cohort.of([pod for pod in pods if pod.history not in worse]).without(self._explained)
        return self._groups[key]

    def compare(self, pod: Cohort, signal: Signal, span: int, strictness: float) -> Comparison | None:
        """None if the signal is not measured, or if the pod has as little of it as any."""
        model, benchmark = pod.history.last.cpu_model, pod.history.benchmark
        if isnan(pod[signal, span]) or pod.history not in (worse := self.worse(signal, span)):
            return None
        if signal.kind is SignalKind.NODE_SPEED:  # all pods on like nodes are witnesses
            width = self._limits.like_gap
            middle = round(2 * pod[signal, span] / width) * width / 2
            if (key := (signal, span, model, benchmark, middle)) not in self._groups:
                near = (p for p in self._by_benchmark[benchmark] if abs(p[signal, span] - middle) <= 1.5 * width)
                alike = [p for p in near if p.history in worse and p.history.last.cpu_model == model]
                self._groups[key] = Cohort.of(alike)
            pod = self._groups[key]
        return Comparison(signal, pod, self.peers(signal, span, benchmark), span, self._limits, strictness)

    def rulings(self, c: Comparison, pod: Cohort) -> list[Ruling]:
        """The rules' answers for one pod. Pods on like nodes share all but the last."""
        found = self._rulings.get(key := (c.signal, c.span, c.strictness, id(c.slow))) or rulings(c)
        if c.slow is not pod:
            self._rulings[key] = found
        return [*found, Ruling("is_behind", *is_behind(c, pod))] if found[-1].accepted else found

    def since_jump(self, pod: Cohort) -> float:
        """How many samples ago the pod's gap to the others may have jumped."""
        return pod.history.since_jump if pod.history.since_jump < self._since_fall else self._since_fall

    def spans(self, pod: Cohort, signal: Signal, strictness: float) -> Sequence[int]:
        """The spans to try, in order. The shortest serves only to open a finding with a cause."""
        short, usual, long = self._limits.spans
        sudden = strictness == 1 and signal is not TIMING
        if pod.history not in self.worse(signal, usual):
            # The longest span, which costs most, could only show what has ended.
            return (short,) if sudden and self.since_jump(pod) <= usual else ()
        if strictness < 1 and pod.history.noise < self._limits.tolerance:
            return usual, long
        return (long, usual, short) if sudden else (long, usual)

    def proven(self, pod: Cohort, strictness: float, signals: Sequence[Signal]) -> Iterator[Comparison]:
        """The pod's comparisons that pass their rules, at most one for each signal."""
        for signal in signals:
            for span in self.spans(pod, signal, strictness):
                if (c := self.compare(pod, signal, span, strictness)) and self.rulings(c, pod)[-1].accepted:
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
        benchmark, (_, usual, long) = pods[0].history.benchmark, self._limits.spans
        alike = [pod for pod in pods if pod.history.benchmark == benchmark]
        if len(alike) == len(pods) and self.worse(CLOCK, usual).isdisjoint(pod.history for pod in pods):
            return False
        for span in usual, long:
            worse = self.worse(CLOCK, span)
            slow = [pod for pod in alike if pod.history in worse]
            if 2 * len(slow) > len(pods) and any(pod.history not in worse for pod in self._by_benchmark[benchmark]):
                peers = self.peers(CLOCK, span, benchmark)
                if rulings(Comparison(CLOCK, Cohort.of(slow), peers, span, self._limits, strictness))[-1].accepted:
                    return True
        return False
