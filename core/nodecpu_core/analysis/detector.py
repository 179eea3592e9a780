"""Follows one workload, window by window. Only `observe` and `adopt` change anything."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, isnan

from nodecpu_core import names
from nodecpu_core.analysis.classes import Ranking
from nodecpu_core.analysis.comparison import Cohort, Comparison
from nodecpu_core.analysis.history import Levels, PodHistory
from nodecpu_core.analysis.peers import Revision
from nodecpu_core.analysis.signals import CLOCK, CPU_SIGNALS, SIGNALS, THROTTLING, TIMING, Signal
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.analysis.wording import Finding, describe
from nodecpu_core.verdict import NODE_CAUSES, GroupSummary, Verdict
from nodecpu_core.window import Window


@dataclass(frozen=True, slots=True)
class Change:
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
        self.findings: dict[str, Finding] = {}
        self.all_throttled = False
        self.classes = Ranking(names.CPU_CLASS, lambda window: window.cpu_class)
        self.machine_types = Ranking(names.MACHINE_TYPE, lambda window: window.machine_type)
        self._levels: dict[str, Levels] = {}
        self._departed: deque[PodHistory] = deque(maxlen=limits.departed_pods)
        self._held_at: dict[str, int] = {}
        self._slow_pod_left_at = -limits.idle_windows
        self._changes: list[Change] = []

    def adopt(self, pod: str, finding: Finding) -> None:
        """Take over a finding from before a restart. It stays until there are data to judge it by."""
        self.findings[pod], self._held_at[pod] = finding, self.tick

    def observe(self, windows: Sequence[Window]) -> list[Change]:
        """Take the pods' windows for one time. Without any, nothing happens, since a recording shows nothing."""
        if not windows:
            return []
        self.tick, self.time, self._changes = self.tick + 1, windows[0].time, []
        limits, usable = self.limits, dict[str, list[tuple[PodHistory, Window]]]()
        for window in windows:
            pod = self.pods.get(window.pod)
            if window.gone or (pod and (window.node, window.revision) != (pod.last.node, pod.last.revision)):
                self._depart(window.pod)
            if not window.gone:
                pod = self.pods.get(window.pod) or self.pods.setdefault(window.pod, PodHistory(window, self.tick))
                pod.seen_at = self.tick
                if sample := pod.take(window, limits):
                    usable.setdefault(window.revision, []).append((pod, sample))
        for revision, samples in usable.items():
            self._levels.setdefault(revision, Levels()).sample(samples, self.tick, limits)
        for name in [name for name, pod in self.pods.items() if self.tick - pod.seen_at >= limits.absent_windows]:
            last = self.pods[name].last
            if not abs(self.time - last.time) < (limits.absent_windows - 0.5) * last.seconds:
                self._depart(name)
        jumped = any(pod.since_jump <= limits.spans[0] for samples in usable.values() for pod, _ in samples)
        if jumped or self.tick % limits.round_windows == 0:
            self._judge()
        return self._changes

    def revisions(self) -> list[list[PodHistory]]:
        """The pods that can be judged, by revision, the largest first."""
        found: dict[str, list[PodHistory]] = {}
        for pod in self.pods.values():
            if pod.samples >= self.limits.lasting_samples and self.tick - pod.sampled_at < self.limits.idle_windows:
                found.setdefault(pod.last.revision, []).append(pod)
        return sorted((pods for pods in found.values() if len(pods) > 1), key=len, reverse=True)

    def is_idle(self, pod: PodHistory) -> bool:
        return self.tick - max(pod.worked_at, pod.first_seen_at) >= self.limits.idle_windows

    def new_pods(self) -> list[PodHistory]:
        """Those that have yet to be judged, less any that have long had nothing to be judged on."""
        since = self.tick - self.limits.idle_windows
        return [pod for pod in self.pods.values() if not pod.judged and pod.first_seen_at > since]

    def is_judged(self) -> bool:
        """Whether the pods can be called even. New ones must not be half, a rollout, or in a slow one's place."""
        judged = [pod for pods in self.revisions() for pod in pods if pod.judged]
        revisions, new = {pod.last.revision for pod in judged}, self.new_pods()
        awaited = self.tick - self._slow_pod_left_at < self.limits.idle_windows and (
            new or self.tick - self._slow_pod_left_at < self.limits.warm_up_windows
        )
        return len(judged) > max(1, len(new)) and not awaited and all(pod.last.revision in revisions for pod in new)

    def slowing(self) -> tuple[Ranking, GroupSummary] | None:
        """The CPU class, or else the machine type, that makes the running pods uneven."""
        rankings = self.classes, self.machine_types
        return next(((each, group) for each in rankings if (group := each.slowing(self.pods.values()))), None)

    @property
    def verdict(self) -> Verdict:
        if self.slowing() or any(finding.cause in NODE_CAUSES for finding in self.findings.values()):
            return "UnevenNodeCpu"
        return "UnevenOther" if self.findings else "Even" if self.is_judged() else "Collecting"

    def compared(self, pods: list[Cohort]) -> Revision:
        return Revision(pods, self.limits, {name for name, each in self.findings.items() if each.signal is not TIMING})

    def _depart(self, name: str) -> None:
        if name in self.findings:
            self._slow_pod_left_at = self.tick
        self._close(name)
        if (pod := self.pods.pop(name, None)) and pod.samples >= self.limits.lasting_samples:
            self._departed.append(pod)

    def _close(self, name: str) -> None:
        if self.findings.pop(name, None):
            del self._held_at[name]
            self._changes.append(Change(name, None))

    def _judge(self) -> None:
        limits, revisions, self.judged_at = self.limits, self.revisions(), self.tick
        all_due = self.tick % limits.round_windows == 0
        for pods in revisions:
            revision = self.compared([Cohort(pod) for pod in pods])
            due = (pod for pod in revision.pods if all_due or revision.since_jump(pod) <= limits.spans[0])
            fresh = (pod for pod in due if self.tick - pod.history.sampled_at < limits.round_windows)
            self._measure({pod.history.last.pod: (pod, c) for pod in fresh if (c := self._review(revision, pod))})
            # A pod on a slower CPU needs its advice at once, and the advice needs the classes.
            on_slower_cpu = any(change.finding and change.finding.signal is CLOCK for change in self._changes)
            if pods is revisions[0] and (on_slower_cpu or self.tick % (2 * limits.round_windows) == 0):
                self._rank(revision)
        replicas = Counter(pod.last.revision for pod in self.pods.values())
        self._levels = {revision: levels for revision, levels in self._levels.items() if replicas[revision]}
        for name, at in list(self._held_at.items()):
            pod = self.pods.get(name)
            alone = pod and (replicas[pod.last.revision] == 1 or pod.worked_at - pod.sampled_at > limits.spans[1])
            if self.tick - at >= (limits.idle_windows if alone else inf if pod else limits.absent_windows):
                self._close(name)
        if all_due:
            self.all_throttled = self._are_all_throttled()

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
        if not (finding := self.findings.get(name)):
            return _weightiest(revision, pod, SIGNALS)
        own = [finding.signal] if finding.signal else [signal for signal in SIGNALS if signal.cause == finding.cause]
        held = next(revision.proven(pod, limits.holding, own), None)
        rivals = CPU_SIGNALS if held and held.signal is not TIMING else SIGNALS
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
        flagged, standards = slow.keys() | self.findings, {id(c.peers): c.peers for _, c in slow.values()}
        healthy = {key: peers.without(flagged) for key, peers in standards.items()}
        for name, (pod, c) in slow.items():
            sized, before = replace(c, slow=pod, peers=healthy[id(c.peers)]).latest(), self.findings.get(name)
            if not (sized.gap > 0.01 and sized.difference(c.signal) > 0.01):
                sized = replace(c, slow=pod).latest()
            self.findings[name] = finding = describe(sized, self.time)
            self._held_at[name] = self.tick
            if not before or before.label != finding.label:
                self._changes.append(Change(name, finding))

    def _rank(self, revision: Revision) -> None:
        name, since = revision.pods[0].history.last.revision, self.tick - self.limits.spans[-1]
        while self._departed and self._departed[0].sampled_at < since:
            self._departed.popleft()
        if departed := [Cohort(pod) for pod in self._departed if pod.last.revision == name]:
            revision = self.compared(revision.pods + departed)
        for ranking in (self.classes, self.machine_types):
            ranking.update(revision, self.time, self.limits)


def _weightiest(revision: Revision, pod: Cohort, signals: Sequence[Signal]) -> Comparison | None:
    """Of several causes, the one that accounts for most. Load comes after those, and timing alone last."""
    best = max(revision.proven(pod, 1.0, [s for s in signals if s.measure]), key=lambda c: c.predicted, default=None)
    return best or next(revision.proven(pod, 1.0, [signal for signal in signals if not signal.measure]), None)
