"""Follows one workload, window by window. Only `observe` and `adopt` change anything."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, isnan
from operator import attrgetter

from nodecpu_core import names
from nodecpu_core.analysis.classes import Ranking
from nodecpu_core.analysis.comparison import Cohort, Comparison
from nodecpu_core.analysis.history import PodFacts, PodHistory
from nodecpu_core.analysis.levels import Levels
from nodecpu_core.analysis.peers import Revision
from nodecpu_core.analysis.signals import CLOCK, SIGNALS, THROTTLING, TIMING, Signal
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.analysis.wording import Finding, describe
from nodecpu_core.verdict import NODE_CAUSES, GroupSummary, Verdict
from nodecpu_core.window import Window


@dataclass(frozen=True, slots=True)
class FindingChange:
    """A finding that opened or changed its cause or reason, or with None one that closed."""

    pod: str
    finding: Finding | None


class Detector:
    def __init__(self, limits: Thresholds) -> None:
        self.limits = limits
        self.tick = self.judged_at = 0
        """Both count windows."""
        self.time = 0.0
        self.pods: dict[str, PodHistory] = {}
        self.revisions: list[list[PodHistory]] = []
        """The pods that can be judged, by revision, the largest first."""
        self.findings: dict[str, Finding] = {}
        self.all_throttled = False
        self.classes = Ranking(names.CPU_CLASS, attrgetter("cpu_class"))
        self.machine_types = Ranking(names.MACHINE_TYPE, attrgetter("machine_type"))
        self._levels: dict[str, Levels] = defaultdict(Levels)
        self._departed: list[PodHistory] = []
        self._held_at: dict[str, int] = {}
        self._slow_pod_left_at = -limits.idle_windows
        self._changes: list[FindingChange] = []

    def adopt(self, pod: str, finding: Finding) -> None:
        """Take over a finding from before a restart. It stays until there are data to judge it by."""
        self.findings[pod], self._held_at[pod] = finding, self.tick

    def observe(self, windows: Sequence[Window]) -> list[FindingChange]:
        """Take each pod's window for one time. Without any, nothing happens, since a recording shows nothing."""
        if not windows:
            return []
        self.tick, self.time, self._changes = self.tick + 1, windows[0].time, []
        limits, tick = self.limits, self.tick
        usable: dict[str, dict[PodHistory, Window]] = defaultdict(dict)
        for window in windows:
            pod = self.pods.get(window.pod)
            if window.gone or (pod and (window.node != pod.last.node or window.revision != pod.last.revision)):
                self._depart(window.pod)
                pod = None
            if not window.gone:
                pod = pod or self.pods.setdefault(window.pod, PodHistory(PodFacts.of(window), tick))
                pod.seen_at = tick
                if sample := pod.take(window, limits):
                    usable[window.revision][pod] = sample
        for revision, samples in usable.items():
            self._levels[revision].sample(samples, tick, limits)
        for last in [pod.last for pod in self.pods.values() if tick - pod.seen_at >= limits.absent_windows]:
            if not abs(self.time - last.time) < (limits.absent_windows - 0.5) * last.seconds:
                self._depart(last.pod)
        if not usable:  # no window may come again, and with it no round of judging
            self._forget_revisions()
        while self._departed and self._departed[0].sampled_at < tick - limits.spans[-1]:
            del self._departed[0]
        self.revisions = self._find_revisions()
        jumped = [pod for samples in usable.values() for pod in samples if pod.since_jump <= limits.spans[0]]
        if jumped or tick % limits.round_windows == 0:
            self._judge()
        return self._changes

    def _find_revisions(self) -> list[list[PodHistory]]:
        found, since = defaultdict(list), self.tick - self.limits.idle_windows
        for pod in self.pods.values():
            if pod.samples >= self.limits.lasting_samples and pod.sampled_at > since:
                found[pod.last.revision].append(pod)
        return sorted([pods for pods in found.values() if len(pods) > 1], key=len, reverse=True)

    def is_idle(self, pod: PodHistory) -> bool:
        return self.tick - max(pod.worked_at, pod.first_seen_at) >= self.limits.idle_windows

    def is_judged(self) -> bool:
        """Whether the pods can be called even. New ones must not be half, a rollout, or in a slow one's place."""
        judged = [pod.last.revision for pods in self.revisions for pod in pods if pod.judged]
        since = self.tick - self.limits.idle_windows  # older ones have long had nothing to be judged on
        new = [pod.last.revision for pod in self.pods.values() if not pod.judged and pod.first_seen_at > since]
        awaited = self.tick - self._slow_pod_left_at < self.limits.idle_windows and (
            new or self.tick - self._slow_pod_left_at < self.limits.warm_up_windows
        )
        return len(judged) > max(1, len(new)) and not awaited and (not new or set(new) <= set(judged))

    def slowing(self) -> tuple[Ranking, GroupSummary] | None:
        """The CPU class, or else the machine type, that makes the running pods uneven."""
        for ranking in self.classes, self.machine_types:
            if group := ranking.slowing(self.pods.values()):
                return ranking, group
        return None

    @property
    def verdict(self) -> Verdict:
        if self.slowing() or any(finding.cause in NODE_CAUSES for finding in self.findings.values()):
            return "UnevenNodeCpu"
        return "UnevenOther" if self.findings else "Even" if self.is_judged() else "Collecting"

    def compared(self, pods: list[Cohort]) -> Revision:
        found = self.findings.keys() & [pod.history.last.pod for pod in pods] if self.findings else ()
        return Revision(pods, self.limits, {name for name in found if self.findings[name].signal is not TIMING})

    def _forget_revisions(self) -> None:
        for name in self._levels.keys() - {pod.last.revision for pod in self.pods.values()}:
            del self._levels[name]

    def _depart(self, name: str) -> None:
        if name in self.findings:
            self._slow_pod_left_at = self.tick
        self._close(name)
        if (pod := self.pods.pop(name, None)) and pod.samples >= self.limits.lasting_samples:
            pod.retire()
            self._departed = [*self._departed, pod][-self.limits.departed_pods :]

    def _close(self, name: str) -> None:
        if self.findings.pop(name, None):
            del self._held_at[name]
            self._changes.append(FindingChange(name, None))

    def _judge(self) -> None:
        limits, revisions, self.judged_at = self.limits, self.revisions, self.tick
        all_due = self.tick % limits.round_windows == 0
        for pods in revisions:
            revision = self.compared([Cohort(pod) for pod in pods])
            due = revision.pods if all_due else [p for p in revision.pods if revision.since_jump(p) <= limits.spans[0]]
            fresh = [pod for pod in due if self.tick - pod.history.sampled_at < limits.round_windows]
            if slow := {pod.history.last.pod: (pod, c) for pod in fresh if (c := self._review(revision, pod))}:
                self._measure(slow)
            # A pod on a slower CPU needs its advice at once, and the advice needs the classes.
            if pods is revisions[0] and (
                self.tick % (2 * limits.round_windows) == 0
                or any(change.finding and change.finding.signal is CLOCK for change in self._changes)
            ):
                self._rank(revision)
        self._forget_revisions()
        if self.findings:
            self._close_unjudged()
        if all_due:
            self.all_throttled = self._are_all_throttled()

    def _close_unjudged(self) -> None:
        """A finding ends in time if its pod has no peer, or never reports."""
        limits, replicas = self.limits, Counter(pod.last.revision for pod in self.pods.values())
        for name, at in list(self._held_at.items()):
            pod = self.pods.get(name)
            alone = pod and (replicas[pod.last.revision] == 1 or pod.worked_at - pod.sampled_at > limits.spans[1])
            if self.tick - at >= (limits.idle_windows if alone else inf if pod else limits.absent_windows):
                self._close(name)

    def _are_all_throttled(self) -> bool:
        """Comparing peers cannot see what all of them suffer alike. Most must be known to, and none not to."""
        limits, throttled = self.limits, 0
        for pod in self.pods.values():
            if pod.rows >= limits.lasting_samples and not self.is_idle(pod):
                gap = Cohort(pod).felt_gap(THROTTLING, limits.spans[1])
                if gap < limits.tolerance * (limits.holding if self.all_throttled else 1):
                    return False
                throttled += not isnan(gap)
        return 2 * throttled > len(self.pods)

    def _review(self, revision: Revision, pod: Cohort) -> Comparison | None:
        """What the pod's finding now rests on. Without anything, the finding closes in time."""
        name, limits = pod.history.last.pod, self.limits
        pod.history.judged |= pod.history.samples >= limits.unexplained_samples
        suspected = revision.suspects.get(pod.history, ())
        if not (finding := self.findings.get(name)):
            return _weightiest(revision, pod, suspected) if suspected else None
        own = [finding.signal] if finding.signal else [signal for signal in SIGNALS if signal.cause == finding.cause]
        held = next(revision.proven(pod, limits.holding, own), None)
        rivals = [signal for signal in suspected if signal.measure] if held and held.signal is not TIMING else suspected
        best = _weightiest(revision, pod, [signal for signal in rivals if not (held and signal is held.signal)])
        if held:
            return (
                best
                if best and (not held.signal.measure or best.predicted > limits.outweighs * held.predicted)
                else held
            )
        if best and best.signal is not TIMING:
            return best
        if revision.cannot_tell(pod, own[0]):
            self._held_at[name] = self.tick
        if self.tick - self._held_at[name] < limits.closing_windows:
            return None
        if not best:
            self._close(name)
        return best

    def _measure(self, slow: dict[str, tuple[Cohort, Comparison]]) -> None:
        """A finding's size is the pod's own gap to the healthy peers."""
        standards = {id(c.peers): c.peers for _, c in slow.values()}
        healthy = {key: peers.without(slow, self.findings) for key, peers in standards.items()}
        for name, (pod, c) in slow.items():
            sized, before = replace(c, slow=pod, peers=healthy[id(c.peers)]).latest(), self.findings.get(name)
            if not (sized.gap > 0.01 and sized.difference(c.signal) > 0.01):
                sized = replace(c, slow=pod).latest()
            self.findings[name] = finding = describe(sized, self.time)
            self._held_at[name] = self.tick
            if not before or before.label != finding.label:
                self._changes.append(FindingChange(name, finding))

    def _rank(self, revision: Revision) -> None:
        name = revision.pods[0].history.last.revision
        if departed := [Cohort(pod) for pod in self._departed if pod.last.revision == name]:
            revision = self.compared(revision.pods + departed)
        for ranking in (self.classes, self.machine_types):
            ranking.update(revision, self.time, self.limits)


def _weightiest(revision: Revision, pod: Cohort, signals: Sequence[Signal]) -> Comparison | None:
    """Of several causes, the one that accounts for most. Load comes after those, and timing alone last."""
    best = max(revision.proven(pod, 1.0, [s for s in signals if s.measure]), key=lambda c: c.predicted, default=None)
    return best or next(revision.proven(pod, 1.0, [signal for signal in signals if not signal.measure]), None)
