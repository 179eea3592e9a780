"""Runs each of a recording's workloads through a detector, and notes what the live monitor would have shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nodecpu_core.analysis.detector import Detector
from nodecpu_core.analysis.explanation import Trial, explain
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.analysis.wording import Finding
from nodecpu_core.recording import read_batches
from nodecpu_core.verdict import Verdict
from nodecpu_core.window import Window


@dataclass(slots=True)
class Episode:
    """One finding, from its opening to its end."""

    pod: str
    opening: Finding
    opened_at: float
    closed_at: float | None = None
    slowdown_sum: float = 0.0
    windows: int = 0


@dataclass(frozen=True)
class ExplainedWindow:
    """The rules' answers for one pod in one window."""

    time: float
    outcome: str
    signal: str | None
    """The one on which its finding rests."""
    trials: list[Trial]

    @property
    def rules_passed(self) -> int:
        return max(len(trial.rulings) for trial in self.trials)


class ReplayedWorkload:
    def __init__(self, name: str, limits: Thresholds, explained_pod: str | None) -> None:
        self.name = name
        self.detector = Detector(limits)
        self.episodes: list[Episode] = []
        self.verdicts: list[tuple[float, Verdict]] = []
        self._open: dict[str, Episode] = {}
        self._explained_pod = explained_pod
        self._changes: list[ExplainedWindow] = []
        self._nearest_miss: ExplainedWindow | None = None
        self._latest: ExplainedWindow | None = None

    @property
    def explanations(self) -> list[ExplainedWindow]:
        """Each change of the pod's finding, or without any the window in which it came nearest; then its last."""
        earlier = self._changes or [each for each in [self._nearest_miss] if each]
        return [*earlier, self._latest] if self._latest and self._latest.time != earlier[-1].time else earlier

    def observe(self, windows: Sequence[Window]) -> None:
        detector, pod = self.detector, self._explained_pod
        before = detector.findings.get(pod or "")
        for change in detector.observe(windows):
            if ended := self._open.pop(change.pod, None):
                ended.closed_at = detector.time
            if change.finding:
                self._open[change.pod] = Episode(change.pod, change.finding, detector.time)
                self.episodes.append(self._open[change.pod])
        for name, episode in self._open.items():
            episode.slowdown_sum += detector.findings[name].slowdown
            episode.windows += 1
        verdict = detector.verdict
        if not self.verdicts or self.verdicts[-1][1] != verdict:
            self.verdicts.append((detector.time, verdict))
        if pod and pod in detector.pods and (detector.judged_at == detector.tick or not self._latest):
            self._explain(pod, before)
        elif before and pod not in detector.pods:
            self._latest = ExplainedWindow(detector.time, "has gone, and its finding with it", None, [])

    def _explain(self, pod: str, before: Finding | None) -> None:
        after = self.detector.findings.get(pod)
        changed = (before and before.signal) != (after and after.signal)
        if after:
            outcome = f"is flagged as {after.label}" if changed else f"is still flagged as {after.label}"
        else:
            outcome = "is no longer flagged" if changed else "is not flagged"
        trials = explain(self.detector, pod, before.signal if before else None)
        if after and after.measured_at != self.detector.time and not any(trial.accepted for trial in trials):
            outcome += f", until it has failed its rules for {self.detector.limits.closing_windows} windows"
        self._latest = ExplainedWindow(
            self.detector.time, outcome, after.signal.name if after and after.signal else None, trials
        )
        if changed:
            self._changes.append(self._latest)
        if not self._nearest_miss or self._latest.rules_passed >= self._nearest_miss.rules_passed:
            self._nearest_miss = self._latest


def replay(
    lines: Iterable[str], tolerance_percent: float | None = None, explain: str | None = None
) -> list[ReplayedWorkload]:
    """The recording's workloads after their last window."""
    workloads: dict[str, ReplayedWorkload] = {}
    for batch in read_batches(lines):
        first = batch[0]
        if first.workload not in workloads:
            tolerance = tolerance_percent or first.tolerance_percent
            limits = Thresholds(tolerance) if tolerance else Thresholds()
            workloads[first.workload] = ReplayedWorkload(first.workload, limits, explain)
        workloads[first.workload].observe(batch)
    return list(workloads.values())
