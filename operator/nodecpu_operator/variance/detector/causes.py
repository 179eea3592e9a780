"""Names the cause, if any, for which a pod is slow."""

from dataclasses import dataclass
from math import log, sqrt

from nodecpu_core.verdict import Cause
from nodecpu_operator.variance.detector import losses
from nodecpu_operator.variance.detector.estimate import Estimate
from nodecpu_operator.variance.detector.peers import Peers, Pool
from nodecpu_operator.variance.detector.speed import SpeedGap, probe_gap, speed_gap

HOLDING = 0.6  # an open finding stays while it passes the same tests at this share of their thresholds
UNEXPLAINED_GAP = log(1.25)
UNEXPLAINED_SCORE = 3.0


@dataclass(slots=True)
class Suspicion:
    """A test that a pod failed in one round."""

    cause: Cause
    pod: Estimate
    reference: Pool
    explained: float
    """The part of its gap that the cause accounts for."""
    speed: SpeedGap | None = None
    """Present if the cause is how fast its node executes code."""


class Judge:
    """One round of tests on one revision's pods."""

    def __init__(self, peers: Peers, tolerance: float) -> None:
        self._peers = peers
        self.tolerance = tolerance
        self.span = peers.span
        self._fastest = min([pod.time for pod in peers.pods])
        self._speed_gaps: dict[tuple[Pool, float], SpeedGap | None] = {}

    def suspicions(self, pod: Estimate, cohort: Pool, strictness: float) -> list[Suspicion]:
        """The causes whose tests the pod fails, the weightiest first."""
        if pod.time - self._fastest < self.tolerance * strictness / 2:
            return []
        found = self._lost_time(pod, strictness)
        if slow_node := self._slow_node(pod, cohort, strictness):
            found.append(slow_node)
        found.sort(key=lambda suspicion: -suspicion.explained)
        if unexplained := self._unexplained(pod, strictness):
            found.append(unexplained)
        return found

    def is_behind(self, pod: Estimate) -> bool:
        """Whether timing alone still shows a gap."""
        return pod.time - self._peers.fastest.time >= self.tolerance * HOLDING

    def lacks_data(self, pod: Estimate, cause: Cause, probed: bool | None) -> bool:
        """Whether the pod, or every faster peer, is without the figure on which a finding of this cause rests."""
        peers = self._peers.fastest
        no_probe = pod.speed is None or pod.track.benchmark not in peers.benchmarks
        no_wait = pod.waiting is None or peers.waiting is None
        match cause:
            case "SlowerCpu":
                return no_probe
            case "NodeContention":
                return (no_probe or no_wait) if probed is None else no_probe if probed else no_wait
            case "Throttled":
                return pod.throttled is None or peers.throttled is None
        return False

    def _error(self, pod: Estimate, reference: Pool) -> float:
        peers = self._peers
        return sqrt(max(peers.scatter, peers.node_scatter) + pod.variance + peers.variance(reference))

    def _slow_node(self, pod: Estimate, cohort: Pool, strictness: float) -> Suspicion | None:
        key = cohort, strictness
        if key not in self._speed_gaps:
            self._speed_gaps[key] = speed_gap(cohort, self._peers, self.tolerance, strictness)
        if not (lag := self._speed_gaps[key]):
            return None
        reference = lag.reference
        if min(pod.net - reference.net, pod.time - reference.time) < self.tolerance * strictness / 2:
            return None
        cause: Cause = "SlowerCpu"
        probe = probe_gap(pod.speed, pod.peak, reference)
        if lag.predicted is not None and probe and pod.peak is not None and reference.peak is not None:
            # Shared cores lower the typical score and leave the best one. Healthy nodes have some such dip too.
            peak_gap = reference.peak - pod.peak
            if probe - peak_gap > self.tolerance * HOLDING and peak_gap < min(probe, lag.gap) / 2:
                cause = "NodeContention"
        return Suspicion(cause, pod, reference, lag.gap, lag)

    def _lost_time(self, pod: Estimate, strictness: float) -> list[Suspicion]:
        if not pod.lost:
            return []
        tolerance = self.tolerance * strictness
        parts: dict[Cause, losses.Loss | None] = {
            "Throttled": losses.throttling(pod, self._peers, tolerance, strictness),
            "NodeContention": losses.waiting(pod, self._peers, tolerance, strictness),
        }
        whole = sum([loss.gap for loss in parts.values() if loss])
        if whole < tolerance:
            return []
        found = []
        for cause, loss in parts.items():
            if not loss or loss.gap < whole / 3:
                continue
            gap = pod.time - loss.reference.time
            # Time that is lost without slowing the messages is lost elsewhere, as in a sidecar.
            felt = gap >= 0.3 * strictness * whole or gap >= 3 * strictness * self._error(pod, loss.reference)
            if felt and gap >= tolerance / 2 and whole >= gap / 3 * strictness:
                found.append(Suspicion(cause, pod, loss.reference, loss.gap))
        return found

    def _unexplained(self, pod: Estimate, strictness: float) -> Suspicion | None:
        least = max(UNEXPLAINED_GAP, self.tolerance) * strictness
        if pod.time - self._fastest < least:
            return None
        reference = self._peers.faster_half
        gap = pod.time - reference.time
        if gap < least or gap < UNEXPLAINED_SCORE * strictness * self._error(pod, reference):
            return None
        return Suspicion("Unexplained", pod, reference, 0.0)
