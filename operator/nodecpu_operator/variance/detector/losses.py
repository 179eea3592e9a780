"""How much of a pod's gap is time in which it was throttled, or waited for a CPU.

The counters only bound that. The kernel sums throttling over CPUs and averages pressure over them, and either may
stand for one held-up message or for all in flight. Within those bounds, the rise in time spent off the CPU decides.
"""

from dataclasses import dataclass
from math import log

from nodecpu_operator.variance.detector.estimate import Estimate, stretch
from nodecpu_operator.variance.detector.peers import Peers, Pool

_PRESSURE_SHORTFALL = 1.7  # measured: one thread that lost 28% of its time while it moved between CPUs showed 17%
_ONE_CORE = 1.2
_SATURATED = 0.85


@dataclass(slots=True)
class Loss:
    reference: Pool
    gap: float
    """The part of the pod's gap to the reference that the counter accounts for."""


def throttling(pod: Estimate, peers: Peers, tolerance: float, strictness: float) -> Loss | None:
    if not pod.throttled or stretch(pod.throttled * pod.overlap) < tolerance / 2:
        return None
    calm = peers.least_throttled
    usual = peers.fastest.throttled or 0.0
    return _loss(pod, pod.throttled, calm, calm.throttled or 0.0, usual, 1.0, strictness)


def waiting(pod: Estimate, peers: Peers, tolerance: float, strictness: float) -> Loss | None:
    if not pod.waiting or stretch(pod.waiting * pod.overlap) < tolerance / 2:
        return None
    calm, fast = peers.least_waiting, peers.fastest
    if calm.waiting is None:
        return None
    if min(pod.waiting, calm.waiting) * pod.overlap >= _SATURATED * strictness and _starved(pod, fast):
        # With more workers than CPUs, one always waits on any node. What differs is how much CPU the pod gets.
        cores = log(fast.cpu_cores / pod.track.cpu_cores)
        return Loss(fast, min(cores, _off_cpu_gap(pod, fast)))
    shortfall = _PRESSURE_SHORTFALL if pod.track.cpu_cores <= _ONE_CORE else 1.0
    return _loss(pod, pod.waiting, calm, calm.waiting, fast.waiting or 0.0, shortfall, strictness)


def _starved(pod: Estimate, fast: Pool) -> bool:
    throttled = (pod.throttled or 0.0) * pod.overlap > 1 - _SATURATED
    return 0 < pod.track.cpu_cores < fast.cpu_cores and pod.lost * pod.overlap < 2 - _SATURATED and not throttled


def _loss(
    pod: Estimate, own: float, calm: Pool, calm_share: float, usual: float, shortfall: float, strictness: float
) -> Loss | None:
    if own <= calm_share:
        return None
    least = stretch(calm.lost + own - calm_share) - stretch(calm.lost)
    most = shortfall * (stretch(own * pod.overlap) - stretch(calm_share * pod.overlap))
    gap = pod.time - calm.time
    # Some waiting is normal, and on many cores its sum looks like a lot, so the upper bound needs a clear rise.
    rise, part = (1.7, 0.5) if pod.track.cpu_cores <= _ONE_CORE else (3.0, 0.6)
    if own >= max(1, rise * strictness) * usual and most >= part * strictness * gap:
        return Loss(calm, max(least, min(most, _off_cpu_gap(pod, calm))))
    return Loss(calm, least)


def _off_cpu_gap(pod: Estimate, reference: Pool) -> float:
    """The part of the gap that did not go on more CPU time."""
    gap = pod.time - reference.time
    if pod.cpu_ratio is None or reference.cpu_ratio is None:
        return gap
    return min(gap, reference.cpu_ratio - pod.cpu_ratio)
