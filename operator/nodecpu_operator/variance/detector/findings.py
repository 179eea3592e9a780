"""When findings open, change and close."""

from dataclasses import dataclass
from math import expm1
from statistics import median

from nodecpu_core.verdict import Cause
from nodecpu_operator.variance.detector.causes import HOLDING, Judge, Suspicion
from nodecpu_operator.variance.detector.estimate import RECENT_SPAN, SHORTEST_SPAN, Estimate
from nodecpu_operator.variance.detector.evidence import describe
from nodecpu_operator.variance.detector.peers import Pool
from nodecpu_operator.variance.detector.robust import trimmed_mean

ROUND_WINDOWS = 2  # pods are judged this often: one more window hardly moves a mean of fifteen
_ROUNDS_TO_OPEN = 2
_ROUNDS_TO_CHANGE = 3
_ROUNDS_TO_CLOSE = 5
_ROUNDS_ALONE_TO_CLOSE = 15
_OUTWEIGHS = 1.5
_SETTLED_WINDOWS = 30


@dataclass(frozen=True, slots=True)
class Finding:
    """A pod that is slow, and why."""

    cause: Cause
    slowdown: float
    """0.31 is 31% slower than its peers. It is 0 for an adopted finding that has not been measured again."""
    evidence: str
    opened_at: float


@dataclass(frozen=True, slots=True)
class Change:
    """A finding that opened or changed its cause, or with None one that closed."""

    pod: str
    finding: Finding | None


class Case:
    """The run of test results for a pod that is under suspicion or has a finding."""

    __slots__ = ("_candidate", "_clear_rounds", "_lone_rounds", "_open_rounds", "_passes", "_probed", "finding")

    def __init__(self, finding: Finding | None = None) -> None:
        self.finding = finding
        self._candidate: Cause | None = None
        self._passes = self._clear_rounds = self._lone_rounds = self._open_rounds = 0
        self._probed: bool | None = None
        """Whether the finding rests on the probe or on counters. Unknown for an adopted one."""

    @property
    def is_over(self) -> bool:
        return self.finding is None and self._candidate is None

    def alone(self) -> None:
        """Count a round without any peer. A finding outlasts a rollout, but not a workload that shrank to one pod."""
        self._candidate = None
        self._lone_rounds += 1
        if self._lone_rounds >= _ROUNDS_ALONE_TO_CLOSE:
            self.finding = None

    def review(self, judge: Judge, pod: Estimate, cohort: Pool, strict: list[Suspicion], time: float) -> None:
        """Count a round in which the pod failed the tests in `strict`."""
        self._lone_rounds = 0
        leading = strict[0] if strict and _is_current(strict[0]) else None
        if finding := self.finding:
            self._open_rounds += 1
            held = _with_cause(strict, finding.cause) or _with_cause(
                judge.suspicions(pod, cohort, HOLDING), finding.cause
            )
            if held:
                self._clear_rounds = 0
                self._measure(held, finding.opened_at, judge)
                if leading and leading.explained <= _OUTWEIGHS * held.explained:
                    leading = None
            elif judge.lacks_data(pod, finding.cause, self._probed) and judge.is_behind(pod):
                if leading and leading.cause == "Unexplained":
                    leading = None
            else:
                self._clear_rounds += 1
            if leading and leading.cause == finding.cause:
                leading = None
        cause = leading.cause if leading else None
        self._passes = self._passes + 1 if cause == self._candidate else 1
        self._candidate = cause
        if leading and self._passes >= self._rounds_needed(leading):
            self._candidate, self._clear_rounds, self._open_rounds = None, 0, 0
            self._measure(leading, time, judge)
        elif self._clear_rounds >= _ROUNDS_TO_CLOSE and not leading:
            self.finding = None

    def _rounds_needed(self, leading: Suspicion) -> int:
        # Timing can move a few windows before the probe or the counters show why.
        if leading.cause == "Unexplained":
            return _ROUNDS_TO_CLOSE if self.finding else _ROUNDS_TO_CHANGE + 1
        if self.finding and self.finding.cause != "Unexplained":
            return _ROUNDS_TO_CHANGE
        return _ROUNDS_TO_OPEN if leading.speed else _ROUNDS_TO_OPEN + 1  # waiting comes in bursts, on any node

    def _measure(self, suspicion: Suspicion, opened_at: float, judge: Judge) -> None:
        """While older samples still date from before the fault, only the recent ones show its size."""
        pod, reference = suspicion.pod, suspicion.reference
        span = RECENT_SPAN if self._open_rounds * ROUND_WINDOWS < judge.span - RECENT_SPAN else judge.span
        gap = pod.mean_time(span) - reference.mean_time(span)
        self._probed = suspicion.speed is not None
        if gap < judge.tolerance / 2:
            if self.finding and self.finding.cause == suspicion.cause:
                return  # it is recovering, and keeps its last figures until it closes
            gap, span = pod.time - reference.time, judge.span
        self.finding = Finding(suspicion.cause, expm1(gap), describe(suspicion, gap, span), opened_at)


def _with_cause(suspicions: list[Suspicion], cause: Cause) -> Suspicion | None:
    return next((suspicion for suspicion in suspicions if suspicion.cause == cause), None)


def _is_current(suspicion: Suspicion) -> bool:
    """Whether the gap is still there in the last few samples, which that of a warm-up or a burst is not."""
    pod, reference = suspicion.pod, suspicion.reference
    if suspicion.cause != "Unexplained" and not suspicion.speed:
        losses = pod.track.throttled if suspicion.cause == "Throttled" else pod.track.waiting
        latest: float = median(losses[-5:])
        return latest >= 0.6 * trimmed_mean(losses[-SHORTEST_SPAN:])
    young = pod.track.last.age_seconds < _SETTLED_WINDOWS * pod.track.last.seconds
    return pod.recent_time - reference.recent_time >= (0.8 if young else 0.6) * (pod.time - reference.time)
