"""The rules that a comparison must pass to become a finding. Each gives its answer, and why."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import exp, expm1, hypot, isnan, log, nan, sqrt

from nodecpu_core.analysis.comparison import Cohort, Comparison, middle_mean
from nodecpu_core.analysis.history import CORES, CPU_SHARE
from nodecpu_core.analysis.signals import CLOCK, LOAD, THROTTLING, TIMING, SignalKind
from nodecpu_core.formats import percent

Answer = tuple[bool, str]
Rule = Callable[[Comparison], Answer]


def _least_gap(c: Comparison) -> float:
    if c.strictness == 1 and c.span == c.limits.spans[0]:
        return max(c.limits.tolerance, c.limits.sudden_gap)
    return c.strictness * max(c.limits.tolerance, c.limits.large_gap if c.signal is TIMING else 0)


def _least_signal(c: Comparison) -> float:
    if c.signal is LOAD:
        return c.strictness * c.limits.load_gap
    if c.span == c.limits.spans[0] or _across_models(c):
        return _least_gap(c) * (1 - c.felt_share / 2)  # the signal can miss half of what work on a CPU feels
    # Nodes of one model differ a little by chance, and the luckiest of many by more.
    luck = log(max(1, c.slow.nodes / c.peers.nodes)) * c.limits.node_scatter
    return _least_gap(c) + luck * c.strictness


def _across_models(c: Comparison) -> bool:
    return c.signal is CLOCK and c.slow.history.last.cpu_model != c.peers.history.last.cpu_model


def slower(c: Comparison) -> Answer:
    least = _least_gap(c)
    lasts = c.signal.measure and c.span > c.limits.spans[0] and not _across_models(c)
    if lasts and c.difference(c.signal) > least and c.predicted > least:  # the difference is the cheaper, and larger
        least = max(least / 2, 2 * least - c.predicted)  # a lucky pod can hide a part of what the signal shows
    return c.gap >= least, f"the gap in timing is {percent(c.gap)}, and {percent(least)} is needed"


def signalled(c: Comparison) -> Answer:
    """Timing alone never blames a node."""
    if isnan(c.predicted):
        return False, f"{c.signal.name} is not measured on both sides"
    least = _least_signal(c)
    why = f"{c.signal.name} predicts a gap of {percent(c.predicted)}, and {percent(least)} is needed"
    return c.predicted >= least, why


def stands_out(c: Comparison) -> Answer:
    """On a busy cluster all pods lose some time, and how much varies from window to window."""
    own, peers = (expm1(side[c.signal, c.span]) for side in (c.slow, c.peers))
    error = c.peers.quartile_range(c.signal) * sqrt(2.5 / min(c.span, c.slow.samples))
    sure = c.difference(c.signal) >= c.limits.standard_errors * c.strictness * error
    why = f"it loses {own:.2f} s for each second on a CPU, and its peers lose {peers:.2f} s"
    return sure and own >= peers * c.limits.times_peers**c.strictness, why + ", which varies too much" * (not sure)


def explains_gap(c: Comparison) -> Answer:
    """Otherwise most of the gap is something else."""
    share = c.predicted / c.unqueued_gap
    return share >= c.limits.explained_share * c.strictness, f"{c.signal.name} accounts for {share:.0%} of the gap"


def is_felt(c: Comparison) -> Answer:
    """Time that is lost without slowing the messages is lost elsewhere, as in a sidecar."""
    share, sure = c.gap / c.predicted, c.gap >= c.limits.standard_errors * c.strictness * c.error
    return sure or share >= c.limits.explained_share * c.strictness, f"its messages feel {share:.0%} of the lost time"


def on_cpu(c: Comparison) -> Answer:
    """A slow CPU makes each message use more CPU time, as a farther zone does not."""
    if isnan(more := c.gap + c.difference(CPU_SHARE)):
        return True, "CPU time is not measured"
    # A pod that also polls uses more CPU time than its messages take, and that hides their rise.
    share = max(c.felt_share, 0 if c.slow.history.last.unit_unknown else exp(c.peers[CPU_SHARE, c.span]))
    extra = share * expm1(more)
    least = expm1(max(c.unqueued_gap / 2 * c.strictness, _least_gap(c) * c.limits.unfaded_share))
    return extra >= least, f"more CPU time for each message accounts for a gap of {extra:.0%}"


def not_own_load(c: Comparison) -> Answer:
    """A limit that would do for a fair share of the messages is not the cause."""
    enough = c.signal is THROTTLING and not (c.slow.history.last.limit_cores or nan) <= c.peers[CORES, c.span]
    load = max(c.over(span).difference(LOAD) for span in c.limits.spans if span <= c.span)
    return not (enough and load >= c.limits.load_gap), f"its load is {exp(load):.1f} times its peers'"


def beyond_chance(c: Comparison) -> Answer:
    """Timing and the signal are two witnesses, and are weighed together."""
    timing_error, signal_error = c.error, c.limits.signal_error
    if _across_models(c):  # the probe is a weak witness here, so timing that wanders must not settle it
        wander = max(side.quartile_range(TIMING) - side.noise for side in (c.slow, c.peers))
        timing_error, signal_error = hypot(c.error, max(0, wander)), c.limits.model_error
    score = c.gap / timing_error
    if c.signal.measure:
        signal_score = min(c.predicted, c.gap / c.limits.explained_share) / (c.felt_share * signal_error)
        score = min(hypot(score, signal_score), score / c.limits.timing_part, signal_score / c.limits.signal_part)
    least = c.limits.standard_errors * c.strictness
    return score >= least, f"the evidence is {score:.1f} standard errors from zero, and {least:.1f} are needed"


def lasting(c: Comparison) -> Answer:
    """Bursts pass."""
    needed = min(c.span, c.limits.unexplained_samples if c.signal is TIMING else c.limits.lasting_samples)
    least, base = max(_least_signal(c), c.predicted / 2) * 0.7, c.peers[c.signal, c.span]

    def showing(pod: Cohort) -> int:
        return sum([c.felt(value - base) >= least for value in pod.history.values(c.signal, c.span)])

    shown = middle_mean(sorted(map(showing, c.slow.pods[:20])))
    return shown >= needed, f"{c.signal.name} shows in {shown:.0f} of the samples, and {needed} are needed"


def not_fading(c: Comparison) -> Answer:
    """The gap of a process that is warming up, or of a fault that has ended, is shrinking."""
    short, usual, long = c.limits.spans
    recent = c.over(usual if min(c.span, c.slow.samples) > 2 * usual else short)
    left = min(recent.gap / c.gap, recent.predicted / c.predicted)
    young = c.slow.history.last.age_seconds < long * c.slow.history.last.seconds
    least = c.limits.unfaded_share_when_young if young else c.limits.unfaded_share
    return left >= least, f"{min(left, 1):.0%} of the gap is left in the latest samples, and {least:.0%} is needed"


def is_new(c: Comparison) -> Answer:
    """A signal that has not changed cannot explain a gap that is new, so then the longest memory decides."""
    longest = c.limits.memory_samples if c.signal is CLOCK else c.limits.spans[-1]
    if c.span == longest or c.signal is TIMING:
        return True, "there is no longer memory of a signal to judge by"
    longer = c.over(longest)
    changed = not abs(longer.predicted / c.predicted - 1) < 1 - c.limits.unfaded_share
    why = f"over up to {longest} samples the gap is {percent(longer.gap)} and the signal {percent(longer.predicted)}"
    return changed or (slower(longer)[0] and beyond_chance(longer)[0]), why


def is_behind(c: Comparison, pod: Cohort) -> Answer:
    """The pod itself must share in the gap of the pods on like nodes, and its present gap must fit the cause."""
    own = replace(c, slow=pod).latest()
    least = c.limits.tolerance * c.strictness * (0.8 if _across_models(c) else 0.5)
    needed = own.unqueued_gap * c.limits.explained_share * c.strictness if c.signal.measure else 0
    fits = own.predicted >= max(needed, _least_signal(c) / c.strictness * c.limits.holding)
    why = f"over its last {min(own.span, pod.history.samples)} samples its own gap is {percent(own.gap)}"
    return own.gap >= least and fits, why + f", of which {c.signal.name} accounts for too little" * (not fits)


CHAINS: dict[SignalKind, tuple[Rule, ...]] = {
    SignalKind.LOST_TIME: (slower, signalled, stands_out, explains_gap, is_felt, not_own_load, beyond_chance),
    SignalKind.NODE_SPEED: (slower, signalled, explains_gap, on_cpu, beyond_chance),
    SignalKind.LOAD: (slower, signalled, beyond_chance),
    SignalKind.TIMING: (slower, beyond_chance),
}
TO_OPEN: tuple[Rule, ...] = (is_new, not_fading, lasting)


@dataclass(slots=True)
class Ruling:
    rule: str
    accepted: bool
    why: str


def rulings(c: Comparison) -> list[Ruling]:
    """Each rule's answer, up to the first that rejects."""
    found = []
    for rule in CHAINS[c.signal.kind] + (TO_OPEN if c.strictness == 1 else ()):
        found.append(Ruling(rule.__name__, *rule(c)))
        if not found[-1].accepted:
            break
    return found
