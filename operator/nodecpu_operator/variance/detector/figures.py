"""The status's figures for the replicas of one revision."""

from math import sqrt
from statistics import fmean, median

from nodecpu_operator.variance.detector import losses
from nodecpu_operator.variance.detector.estimate import Estimate
from nodecpu_operator.variance.detector.peers import Peers, Pool, centre
from nodecpu_operator.variance.detector.robust import clamp
from nodecpu_operator.variance.detector.speed import JOINT_SCORE


def spread(peers: Peers) -> float:
    """The gap between the slowest and the fastest replica."""
    times = [pod.time for pod in peers.pods]
    return max(times) - min(times)


def detectable(peers: Peers, tolerance: float) -> float:
    """The gap at which one pod's timing stands out from the others' as far as a finding needs."""
    noise = median([pod.variance for pod in peers.pods])
    variance = max(peers.scatter, peers.node_scatter) + noise + peers.variance(Pool(peers.pods[1:]))
    return max(tolerance, JOINT_SCORE * sqrt(variance))


def node_share(peers: Peers) -> float | None:
    """The share of the replicas' variance that goes away without CPU wait and the gaps between cohorts of nodes."""
    pods = peers.pods
    if all(pod.speed is None and pod.waiting is None for pod in pods):
        return None
    mean = fmean([pod.time for pod in pods])
    total = sum([(pod.time - mean) ** 2 for pod in pods])
    if total < 1e-9:
        return 0.0
    # A cohort is credited only with a gap in the direction of its probe's, and no more than the probe makes likely.
    reference = peers.cohorts[0]
    net = {cohort: [pod.time - _waiting_gap(pod, peers) for pod in cohort.pods] for cohort in peers.cohorts}
    rest: list[float] = []
    for cohort in peers.cohorts:
        gap = centre(net[cohort]) - centre(net[reference])
        one, other = cohort.pods[0].track, reference.pods[0].track
        if one.cpu_model == other.cpu_model or min(cohort.nodes, reference.nodes) < 2:
            probed = cohort.speed is not None and reference.speed is not None and one.benchmark == other.benchmark
            most = 2 * ((reference.speed or 0) - (cohort.speed or 0)) if probed else 0.0
            gap = clamp(gap, min(most, 0), max(most, 0))
        rest += [value - gap for value in net[cohort]]
    mean = fmean(rest)
    return clamp(1 - sum([(value - mean) ** 2 for value in rest]) / total, 0, 1)


def _waiting_gap(pod: Estimate, peers: Peers) -> float:
    loss = losses.waiting(pod, peers, 0.0, 1.0)
    return loss.gap if loss else 0.0
