"""Whether a cohort is slow because its nodes execute code slowly."""

from dataclasses import dataclass
from math import expm1, log, log1p, sqrt

from nodecpu_operator.variance.detector.peers import USUAL_SCATTER, Peers, Pool

# How far the probe's gap typically lies from a workload's.
_PROBE_ERROR_ACROSS_MODELS, _PROBE_ERROR_WITHIN_MODEL = 0.08, 0.03
_MIN_PROBE_GAP_ACROSS_MODELS, _MIN_PROBE_GAP_WITHIN_MODEL = 0.04, 0.065
_CLEAR_PROBE_GAP_WITHIN_MODEL = 0.12  # from here on, the workload may feel it much more than the probe
_PROBE_GAP_PER_LUCK = 0.02
_PROBE_NOISE = 0.03
_LASTING_MARGIN = 0.01
JOINT_SCORE = 3.0
_TIMING_ALONE_SCORE = 4.5
_LEAST_EFFECT = 0.8  # of the tolerance, for estimates of what the CPU alone costs
_MAX_OWN_CPU_SHARE = 1.2


@dataclass(slots=True)
class SpeedGap:
    """A cohort's lag behind a faster one."""

    reference: Pool
    gap: float
    predicted: float | None
    """The part that the probe accounts for."""


def probe_gap(slow_speed: float | None, slow_peak: float | None, fast: Pool) -> float | None:
    """The peak counts too: a pod with cores of its own does not feel the load that holds the typical score down."""
    if slow_speed is None or slow_peak is None or fast.speed is None or fast.peak is None:
        return None
    return max(fast.speed - slow_speed, fast.peak - slow_peak - _PROBE_NOISE)


def speed_gap(cohort: Pool, peers: Peers, tolerance: float, strictness: float) -> SpeedGap | None:
    """The cohort's lag behind the largest reference against which its nodes can be blamed."""
    for reference in peers.references:
        if cohort.net - reference.net < tolerance * strictness or _model_keeps_up(cohort, reference, peers, tolerance):
            continue
        if found := _compare(cohort, reference, peers, tolerance * strictness, strictness):
            return found
    return None


def _scaled(gap: float, share: float) -> float:
    """The gap in the whole time, when only a share of it is slower by `gap`."""
    return log1p(share * expm1(gap)) if share < 1 else gap


def _lasting_gap(slow: Pool, fast: Pool) -> float:
    """Nodes that have not changed cannot explain a gap that is new. This also keeps passing noise from adding up."""
    gap = slow.net - fast.net
    if slow.speed is not None and fast.speed is not None:
        widened = (fast.speed - slow.speed) - (fast.usual_speed - slow.usual_speed)
        if widened > _PROBE_NOISE:
            return gap
    return min(gap, slow.usual_time - fast.usual_time + _LASTING_MARGIN)


def _models_differ(slow: Pool, fast: Pool, gap: float, error: float, strictness: float) -> bool:
    """Whether timing settles it. With nothing else to go by, wild pods count in full towards the error."""
    if min(slow.nodes, fast.nodes) < 2:
        return False
    squares = sum([residual**2 for residual in slow.node_residuals + fast.node_residuals])
    scatter = max(USUAL_SCATTER**2, squares / (slow.nodes + fast.nodes - 2))
    error = max(error, sqrt(scatter / slow.nodes + scatter / fast.nodes + slow.noise_variance + fast.noise_variance))
    return gap >= _TIMING_ALONE_SCORE * strictness * error


def _least_probe_gap(slow: Pool, fast: Pool, other_model: bool, agrees: bool) -> float:
    """Nodes of one model differ a little by chance, and the luckiest of many by more."""
    if other_model:
        least = _MIN_PROBE_GAP_ACROSS_MODELS
    else:
        least = _MIN_PROBE_GAP_WITHIN_MODEL if agrees else _CLEAR_PROBE_GAP_WITHIN_MODEL
    return least + (_PROBE_GAP_PER_LUCK * log(slow.nodes) if fast.nodes == 1 else 0)


def _model_keeps_up(cohort: Pool, reference: Pool, peers: Peers, tolerance: float) -> bool:
    """Whether most nodes of the cohort's model match a reference of another model. They are then the fairer test."""
    model = cohort.pods[0].track.cpu_model
    if model == reference.pods[0].track.cpu_model:
        return False
    usual = next(each for each in peers.cohorts if each.pods[0].track.cpu_model == model)
    return usual.nodes > 2 * cohort.nodes and usual.net - reference.net < tolerance / 2


def _compare(slow: Pool, fast: Pool, peers: Peers, tolerance: float, strictness: float) -> SpeedGap | None:
    one, other = slow.pods[0].track, fast.pods[0].track
    other_model = bool(one.cpu_model and other.cpu_model and one.cpu_model != other.cpu_model)
    probe = probe_gap(slow.speed, slow.peak, fast) if one.benchmark == other.benchmark else None
    if probe is None and not other_model:
        return None
    gap = slow.net - fast.net
    error = sqrt(peers.variance(slow) + peers.variance(fast))
    lasting = _lasting_gap(slow, fast) if strictness == 1 else gap
    if lasting < _LEAST_EFFECT * tolerance:
        return None
    score = lasting / error

    share = fast.on_cpu_share
    confirmed = False
    if share is not None and (slow_share := slow.on_cpu_share) is not None:
        cpu_gap = gap + log(slow_share / share)
        if max(share, slow_share) <= _MAX_OWN_CPU_SHARE:  # otherwise much of the CPU time is not the messages'
            if fast.workers > 1.5 and gap >= 0.6 * strictness * cpu_gap:
                share *= fast.workers  # workers that take turns on one core, or one lock, all wait for the CPU
            if _scaled(cpu_gap, share) < max(gap / 2 * strictness, _LEAST_EFFECT * tolerance):
                return None
            confirmed = True
    share = 1.0 if share is None else min(share, 1.0)

    # Several nodes of each model that all agree need no probe, though one that firmly disagrees is heeded.
    alone = other_model and confirmed and _models_differ(slow, fast, lasting, error, strictness)
    if probe is None:
        return SpeedGap(fast, gap, None) if alone else None
    predicted = _scaled(probe, share)
    if alone and probe > -_PROBE_ERROR_ACROSS_MODELS:
        return SpeedGap(fast, gap, predicted)

    if probe < _least_probe_gap(slow, fast, other_model, gap <= 1.5 * predicted + _PROBE_NOISE) * strictness:
        return None
    if gap * strictness > 3 * predicted + 0.05:
        return None  # most of the gap is something else
    if gap < predicted * (0.3 if confirmed else 0.6) * strictness and score < 3 * strictness:
        return None  # the workload hardly feels what the probe does, and chance explains the rest
    probe_error = share * (_PROBE_ERROR_ACROSS_MODELS if other_model else _PROBE_ERROR_WITHIN_MODEL)
    precision = 1 / error**2 + 1 / probe_error**2
    effect = (lasting / error**2 + predicted / probe_error**2) / precision  # both estimates of the gap, as one
    if effect < _LEAST_EFFECT * tolerance:
        return None
    joint = effect * sqrt(precision)
    needed = JOINT_SCORE
    if fast.nodes == 1:  # among many, a lone fast node may just be the luckiest
        needed += 0.6 * log(max(1, len(peers.pods) / len(fast.pods) / 2))
    if all(cohort.nodes == 1 for cohort in peers.cohorts):  # nothing shows how much like nodes differ
        needed += 0.5
    return SpeedGap(fast, gap, predicted) if joint >= needed * strictness and score >= strictness else None
