"""The detector of one workload."""

from collections.abc import Mapping, Sequence
from math import log1p

from nodecpu_core.verdict import Cause
from nodecpu_core.window import Window
from nodecpu_operator.variance.detector.assessment import Assessment, Assessor
from nodecpu_operator.variance.detector.causes import Judge
from nodecpu_operator.variance.detector.findings import ROUND_WINDOWS, Case, Change, Finding
from nodecpu_operator.variance.detector.levels import Levels
from nodecpu_operator.variance.detector.peers import Peers
from nodecpu_operator.variance.detector.track import MIN_SAMPLES, Track

_STALE_WINDOWS = 30  # a pod without a sample for this long is neither judged nor a peer


class Detector:
    """Follows one workload's pods, window by window."""

    def __init__(self, tolerance_percent: float = 7) -> None:
        self._tolerance = log1p(tolerance_percent / 100)
        self._tick = 0
        self._time = 0.0
        self._tracks: dict[str, Track] = {}
        self._levels: dict[str, Levels] = {}
        self._cases: dict[str, Case] = {}
        self._findings: dict[str, Finding] = {}
        self._revisions: list[Peers] = []
        self._assessor = Assessor(self._tolerance)

    @property
    def findings(self) -> Mapping[str, Finding]:
        """The open findings, by pod."""
        return self._findings

    def observe(self, windows: Sequence[Window]) -> list[Change]:
        """Take the pods' windows for one time, and return the findings that opened, changed cause or closed."""
        self._tick += 1
        changes: list[Change] = []
        usable: dict[str, list[Track]] = {}
        for window in windows:
            track = self._tracks.get(window.pod)
            if track is not None and (window.node != track.last.node or window.revision != track.last.revision):
                if window.pod in self._findings:  # a StatefulSet has given its name to another pod
                    changes.append(Change(window.pod, None))
                self.forget(window.pod)
                track = None
            if track is None or window.age_seconds < track.last.age_seconds:
                track = self._tracks[window.pod] = Track(window)
            if track.read(window):
                usable.setdefault(window.revision, []).append(track)
            self._time = window.time
        for revision, tracks in usable.items():
            if revision not in self._levels:
                self._levels[revision] = Levels()
            self._levels[revision].sample(tracks, self._tick)
        if self._tick % ROUND_WINDOWS == 0:
            self._judge(changes)
        return changes

    def adopt(self, pod: str, cause: Cause, evidence: str) -> None:
        """Take over a finding from before a restart. It stays until there are data to judge it by."""
        if pod not in self._findings:
            self._findings[pod] = Finding(cause, 0.0, evidence, self._time)
            self._cases[pod] = Case(self._findings[pod])

    def forget(self, pod: str) -> None:
        """Drop a pod that has gone, with its finding. It still counts for its CPU class and machine type."""
        self._tracks.pop(pod, None)
        self._cases.pop(pod, None)
        self._findings.pop(pod, None)
        self._assessor.retire(pod)

    def assess(self) -> Assessment:
        """The workload as a whole."""
        return self._assessor.assess(self._tracks, self._revisions, self._findings)

    def _judge(self, changes: list[Change]) -> None:
        by_revision: dict[str, list[Track]] = {}
        for track in self._tracks.values():
            by_revision.setdefault(track.last.revision, []).append(track)
        if len(self._levels) > len(by_revision):
            self._levels = {revision: levels for revision, levels in self._levels.items() if revision in by_revision}
        self._revisions = []
        since = self._tick - _STALE_WINDOWS
        for tracks in by_revision.values():
            ready = [track for track in tracks if track.samples >= MIN_SAMPLES and track.sampled_at > since]
            if len(ready) > 1:
                self._revisions.append(Peers(ready))
                self._judge_peers(self._revisions[-1], changes)
            elif len(tracks) == 1 and (case := self._cases.get(pod := tracks[0].last.pod)):
                case.alone()
                self._publish(pod, case, changes)
        self._assessor.note(self._revisions)

    def _judge_peers(self, peers: Peers, changes: list[Change]) -> None:
        judge = Judge(peers, self._tolerance)
        for cohort in peers.cohorts:
            for pod in cohort.pods:
                name = pod.track.last.pod
                suspicions = judge.suspicions(pod, cohort, 1.0)
                case = self._cases.get(name)
                if case is None:
                    if not suspicions:
                        continue
                    case = self._cases[name] = Case()
                # Without a new sample, a round would only count the last one's result again.
                if self._tick - pod.track.sampled_at < ROUND_WINDOWS:
                    case.review(judge, pod, cohort, suspicions, self._time)
                self._publish(name, case, changes)

    def _publish(self, pod: str, case: Case, changes: list[Change]) -> None:
        before, after = self._findings.get(pod), case.finding
        if after:
            self._findings[pod] = after
        elif before:
            del self._findings[pod]
        if (before and before.cause) != (after and after.cause):
            changes.append(Change(pod, after))
        if case.is_over:
            del self._cases[pod]
