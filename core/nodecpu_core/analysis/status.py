"""Reads a detector's verdict as a monitor's status."""

from collections import Counter
from collections.abc import Sequence
from heapq import nsmallest
from math import exp, expm1, isfinite, isnan
from statistics import covariance, median

from nodecpu_core.analysis.comparison import Cohort, Comparison
from nodecpu_core.analysis.detector import Detector
from nodecpu_core.analysis.history import CORES, SECONDS, VARIABILITY
from nodecpu_core.analysis.signals import CLOCK, CPU_SIGNALS, LOAD, SIGNALS, THROTTLING, TIMING
from nodecpu_core.analysis.wording import NODES_MARK, raise_limit, times_the_load
from nodecpu_core.formats import counted, some, timestamp
from nodecpu_core.verdict import MAX_LISTED, NODE_CAUSES, Cause, MonitorStatus, PodSummary

_CAUSES: dict[Cause, str] = {
    "SlowerCpu": "on a slower CPU",
    "NodeContention": "short of CPU time on the node",
    "Throttled": "held back by the CPU limit",
    "UnevenLoad": "given more than a fair share of the messages",
    "Unexplained": "for a reason that cannot be put down to the node or the CPU limit",
}


def _whole(value: float | None, scale: int = 100) -> int | None:
    return round(value * scale) if value is not None and isfinite(value * scale) else None


class Assessment:
    """What a detector would say now. Make a new one after each window."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self._span = detector, detector.limits.spans[1]
        self._pods = {
            name: Cohort(history)
            for name, history in detector.pods.items()
            if history.rows and not detector.is_idle(history)
        }
        revisions = [[self._pods[pod.last.pod] for pod in pods] for pods in detector.revisions]
        self._replicas = revisions[0] if revisions else []
        self._counts = Counter(finding.cause for finding in detector.findings.values())
        self._slowdowns: dict[str, float] = {}
        for pods in revisions:
            faster_half = sorted([pod[TIMING, self._span] for pod in pods])[: (len(pods) + 1) // 2]
            base = median(faster_half)
            self._slowdowns |= {pod.history.last.pod: expm1(pod[TIMING, self._span] - base) for pod in pods}
        self._slowdowns |= {name: finding.slowdown for name, finding in detector.findings.items()}

    def pods(self, most: int | None = None) -> list[PodSummary]:
        """Pods with a finding, then the rest, each slowest first."""
        findings = self._detector.findings
        names = sorted(self._pods.keys() | findings, key=lambda n: (n not in findings, -self._slowdowns.get(n, -1), n))
        return [self._summary(name) for name in names[:most]]

    def _summary(self, name: str) -> PodSummary:
        fields: dict[str, object] = {"name": name, "slowdown_percent": _whole(self._slowdowns.get(name))}
        if history := self._detector.pods.get(name):
            fields |= {"node": history.last.node, "cpu_class": history.last.cpu_class}
        if pod := self._pods.get(name):
            last, span = pod.history.last, min(self._span, pod.since_jump)
            fields["cpu_millicores"] = _whole(pod[CORES, span], 1000)
            fields["mean_seconds"] = None if last.unit_unknown else float(f"{pod[SECONDS, span]:.3g}")
            fields["variability_percent"] = _whole(pod[VARIABILITY, span])
        if finding := self._detector.findings.get(name):
            fields |= {"cause": finding.cause, "reason": finding.reason, "evidence": finding.dated_evidence}
        return PodSummary.model_validate(fields)

    def status(self) -> MonitorStatus:
        """Complete but for `pods` and `conditions`."""
        detector, verdict = self._detector, self._detector.verdict
        figures = self._figures() if verdict != "Collecting" and self._replicas else {}
        remarks = self._skew() + self._outlier() + " Every pod is held back by its CPU limit." * detector.all_throttled
        return MonitorStatus(
            verdict=verdict,
            summary=(self._collecting() if verdict == "Collecting" else self._sentence(figures)) + remarks,
            advice=" ".join(self._advice()) or None,
            measured_at=timestamp(detector.time) if detector.tick else None,
            findings=dict(sorted(self._counts.items())) or None,
            spread_percent=figures.get("spread"),
            node_cpu_share_percent=figures.get("node share"),
            detectable_percent=figures.get("detectable"),
            preferred_cpu_class=detector.classes.preferred,
            slowest_pods=self.pods(MAX_LISTED) or None,
            cpu_classes=list(detector.classes.groups) or None,
            machine_types=list(detector.machine_types.groups) or None,
        )

    def _figures(self) -> dict[str, int | None]:
        limits, pods = self._detector.limits, self._replicas
        span = min(self._span, *(pod.since_jump for pod in pods))
        times = [pod[TIMING, span] for pod in pods]
        signals = [s for s in CPU_SIGNALS if s.cause in NODE_CAUSES and not any(isnan(p[s, span]) for p in pods)]
        share = None
        if signals and all(map(isfinite, times)):  # the best fit in which a pod feels 0 to 2 times what is measured
            scale = median(pod.cpu_bound_share(span) for pod in pods)
            nodes = [scale * sum(pod[signal, span] for signal in signals) for pod in pods]
            total, between, shared = covariance(times, times), covariance(nodes, nodes), covariance(nodes, times)
            slope = min(2, max(0, shared / (between or 1)))
            share = _whole(slope * (2 * shared - slope * between) / total if total > 1e-9 else 0)
        slowest, *others = sorted(pods, key=lambda pod: -pod[TIMING, self._span])
        error = Comparison(TIMING, slowest, Cohort.of(others), limits.spans[-1], limits).error
        detectable = _whole(expm1(max(limits.tolerance, limits.standard_errors * error)))
        return {"spread": _whole(expm1(max(times) - min(times))), "node share": share, "detectable": detectable}

    def _sentence(self, figures: dict[str, int | None]) -> str:
        detector = self._detector
        if counts := self._counts:
            each = [
                f"{counts[cause]:,} " * (len(counts) > 1) + text for cause, text in _CAUSES.items() if counts[cause]
            ]
            return f"{counted(counts.total(), 'pod')} {'is' if counts.total() == 1 else 'are'} slow: {'; '.join(each)}."
        if slowing := detector.slowing():
            group = slowing[1]
            return f"Pods on {group.name} take {group.slowdown_percent}% longer than on the fastest hardware."
        text = "No pod is found slow."
        if (spread := figures.get("spread")) is not None:
            text += f" The replicas lie within {spread}%, and a gap under {figures['detectable']}% could go unseen."
        if left_out := len(detector.pods) - sum(pod.judged for pods in detector.revisions for pod in pods):
            text += f" That leaves out {counted(left_out, 'pod')}: new, idle, restarting or alone in a revision."
        return text

    def _collecting(self) -> str:
        detector, limits = self._detector, self._detector.limits
        pods = list(detector.pods.values())
        if len(pods) == 1:
            return "Only one pod reports, so there is nothing to compare it with."
        if len({pod.last.revision for pod in pods}) == len(pods) > 1:
            return "No two pods are of the same revision, so there is nothing to compare."
        if detector.tick > limits.warm_up_windows + 1 and not any(pod.rows or pod.last.has_messages for pod in pods):
            return "No pod has finished a message yet."
        if detector.tick - max((pod.sampled_at for pod in pods), default=0) >= limits.idle_windows:
            return f"No two pods have finished messages in the last {limits.idle_windows} windows."
        return (
            f"Collecting: new pods each need about {limits.spans[1]} windows with messages, "
            f"after the first {limits.warm_up_windows} of their life."
        )

    def _skew(self) -> str:
        if not self._replicas or any(each.signal is LOAD for each in self._detector.findings.values()):
            return ""
        *others, busiest = sorted(self._replicas, key=lambda pod: pod[LOAD, self._span])
        gap = busiest[LOAD, self._span] - Cohort.of(others)[LOAD, self._span]
        if not self._detector.limits.load_gap <= gap < 30 or busiest.history.last.pod in self._detector.findings:
            return ""
        return f" {busiest.history.last.pod} gets {times_the_load(busiest, gap)} as its peers."

    def _outlier(self) -> str:
        if len(self._replicas) < 3:
            return ""
        fastest, following = nsmallest(2, self._replicas, key=lambda pod: pod[TIMING, self._span])
        gap = following[TIMING, self._span] - fastest[TIMING, self._span]
        if gap < 2 * self._detector.limits.sudden_gap:
            return ""
        name = fastest.history.last.pod
        return f" {name} is {exp(gap):.0f} times as fast as the rest; check that it does the same work."

    def _advice(self) -> Sequence[str]:
        detector, steps = self._detector, dict[object, str]()
        findings = detector.findings
        if slowing := detector.slowing():
            ranking = slowing[0]
            steps[ranking.label] = f"Prefer nodes with {ranking.label}={ranking.preferred}, through node affinity."
            slower = {group.name for group in ranking.groups if group.slower}
            moved = {name for name, pod in detector.pods.items() if ranking.value_of(pod.last) in slower}
            findings = {name: each for name, each in findings.items() if each.signal is not CLOCK or name not in moved}
        for signal in SIGNALS:
            if found := {name: each for name, each in findings.items() if each.signal is signal}:
                nodes = some(sorted({detector.pods[name].last.node for name in found}), 3)
                steps[signal] = max(found.values(), key=lambda each: each.slowdown).advice.replace(NODES_MARK, nodes)
        throttled = [pod for pod in self._pods.values() if pod[THROTTLING, self._span] > 0]
        if detector.all_throttled and throttled:
            worst = max(throttled, key=lambda pod: pod[THROTTLING, self._span])
            steps[THROTTLING] = raise_limit(worst, self._span)
        return list(steps.values())
