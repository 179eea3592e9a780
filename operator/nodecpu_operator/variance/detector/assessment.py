"""The verdict on a workload as a whole."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import expm1
from operator import attrgetter

from nodecpu_core import names
from nodecpu_core.verdict import MAX_LISTED, NODE_CAUSES, Cause, GroupSummary, MonitorStatus, PodSummary, Verdict
from nodecpu_operator.variance.detector import figures, wording
from nodecpu_operator.variance.detector.causes import HOLDING
from nodecpu_operator.variance.detector.estimate import SHORTEST_SPAN, stretch
from nodecpu_operator.variance.detector.evidence import percent
from nodecpu_operator.variance.detector.findings import Finding
from nodecpu_operator.variance.detector.hardware import Comparison
from nodecpu_operator.variance.detector.peers import Peers
from nodecpu_operator.variance.detector.robust import steady_mean, trimmed_mean
from nodecpu_operator.variance.detector.track import MIN_SAMPLES, Track

_ROUNDS_TO_FIRST_VERDICT = 4  # as many as any finding needs, so that Even is not said just before one opens
_KEPT_ROUNDS = 30  # how long a verdict outlasts its data, as through a rollout


@dataclass(frozen=True)
class Roster:
    """Every pod with data, to be summed up on demand."""

    tracks: Mapping[str, Track]
    slowdowns: Mapping[str, float]
    findings: Mapping[str, Finding]

    def slowest(self, limit: int) -> list[PodSummary]:
        """Pods with a finding, then the rest, each slowest first."""
        known = [name for name, track in self.tracks.items() if track.mean_seconds]
        ranked = heapq.nsmallest(limit, known, key=lambda n: (n not in self.findings, -self.slowdowns.get(n, -1), n))
        return [self._summary(name) for name in ranked]

    def _summary(self, name: str) -> PodSummary:
        track, finding, slowdown = self.tracks[name], self.findings.get(name), self.slowdowns.get(name)
        return PodSummary(
            name=name,
            node=track.last.node,
            cpu_class=track.last.cpu_class,
            mean_seconds=float(f"{steady_mean(track.mean_seconds[-SHORTEST_SPAN:]):.3g}"),
            slowdown_percent=_rounded(slowdown, 100),
            variability_percent=_rounded(track.variability, 100),
            cpu_millicores=_rounded(track.cpu_cores if track.cpu_ratio else None, 1000),
            cause=finding.cause if finding else None,
            evidence=finding.evidence if finding else None,
        )


@dataclass(frozen=True)
class Assessment:
    status: MonitorStatus
    """Complete but for `pods` and `conditions`."""
    all_throttled: bool
    judged: bool
    """Whether the verdict rests on the detector's own data, and not only on adopted findings."""
    _roster: Roster

    @cached_property
    def pods(self) -> list[PodSummary]:
        """Every pod with data, in the order of `slowestPods`."""
        return self._roster.slowest(len(self._roster.tracks))


class Assessor:
    """Keeps what the verdict needs beyond the current round."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._classes = Comparison(attrgetter("cpu_class"), tolerance)
        self._types = Comparison(attrgetter("machine_type"), tolerance)
        self._round = self._judged_rounds = self._blind_rounds = 0
        self._all_throttled = False
        self._percents: tuple[int | None, int | None, int | None] = None, None, None
        self._preferred: dict[Comparison, str | None] = {}

    def note(self, revisions: list[Peers]) -> None:
        """Take in a round."""
        self._round += 1
        self._blind_rounds = 0 if revisions else self._blind_rounds + 1
        self._judged_rounds = 0 if self._blind_rounds > _KEPT_ROUNDS else self._judged_rounds + bool(revisions)
        for peers in revisions:
            self._classes.note(peers, self._round)
            self._types.note(peers, self._round)

    def retire(self, pod: str) -> None:
        self._classes.retire(pod)
        self._types.retire(pod)

    def assess(
        self, tracks: Mapping[str, Track], revisions: list[Peers], findings: Mapping[str, Finding]
    ) -> Assessment:
        slow: dict[Cause, list[str]] = {}
        for pod, finding in findings.items():
            slow.setdefault(finding.cause, []).append(pod)
        judged = self._judged_rounds >= _ROUNDS_TO_FIRST_VERDICT or any(f.slowdown for f in findings.values())
        if not judged:
            self._percents = None, None, None
        elif revisions:
            self._percents = self._measure(max(revisions, key=lambda peers: len(peers.pods)))
        spread, node_share, detectable = self._percents
        blamed = set(slow.get("SlowerCpu", ()))
        classes, types = self._classes.summaries(blamed), self._types.summaries(blamed)
        slower = self._slowing(self._classes, classes) or self._slowing(self._types, types)
        self._check_throttling(tracks)

        verdict: Verdict = "Even" if judged else "Collecting"
        if (slower and judged) or not NODE_CAUSES.isdisjoint(slow):
            verdict = "UnevenNodeCpu"
        elif slow:
            verdict = "UnevenOther"
        slowdowns = {
            pod.track.last.pod: expm1(pod.time - peers.faster_half.time) for peers in revisions for pod in peers.pods
        } | {pod: finding.slowdown for pod, finding in findings.items() if finding.slowdown}
        roster = Roster(dict(tracks), slowdowns, dict(findings))
        preferred_class, preferred_type = self._prefer(self._classes, classes), self._prefer(self._types, types)
        on_class = bool(slower) and slower[0] in classes
        preferred = f"{names.CPU_CLASS}={preferred_class}" if on_class else f"{names.MACHINE_TYPE}={preferred_type}"
        status = MonitorStatus(
            verdict=verdict,
            summary=wording.collecting(list(tracks.values()))
            if verdict == "Collecting"
            else wording.summary(slow, slower, spread, detectable, self._all_throttled),
            advice=wording.advice(slow, tracks, preferred if slower else None, self._all_throttled),
            findings={cause: len(pods) for cause, pods in sorted(slow.items())} or None,
            spread_percent=spread,
            node_cpu_share_percent=node_share,
            detectable_percent=detectable,
            preferred_cpu_class=preferred_class,
            slowest_pods=roster.slowest(MAX_LISTED) or None,
            cpu_classes=classes or None,
            machine_types=types or None,
        )
        return Assessment(status, self._all_throttled, judged, roster)

    def _measure(self, peers: Peers) -> tuple[int, int | None, int]:
        return (
            percent(figures.spread(peers)),
            _rounded(figures.node_share(peers), 100),
            percent(figures.detectable(peers, self._tolerance)),
        )

    def _slowing(self, comparison: Comparison, groups: list[GroupSummary]) -> list[GroupSummary]:
        return [group for group in groups if group.slower and comparison.is_in_use(group.name, self._round)]

    def _prefer(self, comparison: Comparison, groups: list[GroupSummary]) -> str | None:
        """The fastest group if another is slower. Among equally fast ones the last choice stands."""
        fast = [
            group.name for group in groups if not group.slower and group.slowdown_percent <= percent(self._tolerance)
        ]
        if not any(group.slower for group in groups):
            self._preferred[comparison] = None
        elif self._preferred.get(comparison) not in fast:
            self._preferred[comparison] = fast[0]
        return self._preferred[comparison]

    def _check_throttling(self, tracks: Mapping[str, Track]) -> None:
        """Comparing peers cannot see what all of them suffer alike."""
        if counted := [track for track in tracks.values() if len(track.throttled) >= MIN_SAMPLES]:
            least = self._tolerance * (HOLDING if self._all_throttled else 1)
            self._all_throttled = all(_throttling(track) >= least for track in counted)
        elif self._blind_rounds > _KEPT_ROUNDS or not self._blind_rounds:
            self._all_throttled = False


def _throttling(track: Track) -> float:
    """The gap that its limit costs a pod: a share of its demand for CPU, but no more than its messages can feel."""
    felt = trimmed_mean(track.throttled[-SHORTEST_SPAN:]) * max(1.0, track.overlap)
    return stretch(min(felt, track.held_back(SHORTEST_SPAN)[0]))


def _rounded(value: float | None, scale: int) -> int | None:
    return None if value is None else round(value * scale)
