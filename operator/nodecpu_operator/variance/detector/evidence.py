"""The sentence that goes with a finding."""

from math import exp, expm1
from statistics import median

from nodecpu_operator.variance.detector.causes import Suspicion
from nodecpu_operator.variance.detector.estimate import RECENT_SPAN
from nodecpu_operator.variance.detector.robust import steady_mean, trimmed_mean

_SAMPLED_PEERS = 5


def percent(gap: float) -> int:
    """How much longer something takes, from the log of the ratio."""
    return round(100 * expm1(gap))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def millicores(cores: float) -> str:
    return f"{cores * 1000:.0f}m"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:,.0f} {unit}" if seconds >= size * 99.95 else f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def describe(suspicion: Suspicion, gap: float, span: int) -> str:
    """The peers' time is what they take for this pod's mix of jobs, so the two times bear out the percentage."""
    seconds = steady_mean(suspicion.pod.track.mean_seconds[-span:])
    peers = counted(len(suspicion.reference.pods), "peer")
    head = f"{percent(gap)}% slower than {peers} ({duration(seconds)} against {duration(seconds / exp(gap))})"
    return f"{head}; {_reason(suspicion, span)}"


def _reason(suspicion: Suspicion, span: int) -> str:
    pod, peers = suspicion.pod, suspicion.reference
    track = pod.track
    if suspicion.speed:
        return _speed_reason(suspicion)
    if suspicion.cause != "Unexplained":
        which = 0 if suspicion.cause == "Throttled" else 1
        own = track.held_back(span)[which]
        others = median([peer.track.held_back(span)[which] for peer in peers.pods[:_SAMPLED_PEERS]])
        shares = f"{own:.0%} of the time (peers: {others:.0%})"
        if suspicion.cause == "Throttled":
            limit = f" of {millicores(track.limit_cores)}" if track.limit_cores else ""
            return f"its own CPU limit{limit} holds it back {shares}"
        if own < 1.2 * others:
            cores = f"{millicores(track.cpu_cores)} of CPU (peers: {millicores(peers.cpu_cores)})"
            return f"on its node, {track.last.node}, its workers queue for {cores}"
        return f"on its node, {track.last.node}, it waits for a CPU {shares}"
    figures = {"speed probe": pod.speed, "throttling counter": pod.throttled, "CPU wait counter": pod.waiting}
    if missing := [name for name, figure in figures.items() if figure is None]:
        return f"its node, {track.last.node}, gives no {' or '.join(missing)} to tell why"
    return f"throttling, CPU wait and the speed of its node, {track.last.node}, do not account for that"


def _speed_reason(suspicion: Suspicion) -> str:
    track, peers = suspicion.pod.track, suspicion.reference
    other = peers.pods[0].track
    own_cpu, other_cpu = track.last.cpu_class, other.last.cpu_class
    if not own_cpu or not other_cpu or own_cpu == other_cpu:
        own_cpu, other_cpu = track.cpu_model, other.cpu_model
    cpus = f" ({own_cpu} against {other_cpu})" if own_cpu and other_cpu and own_cpu != other_cpu else ""
    node = f"its node, {track.last.node},"
    if peers.speed is not None and peers.peak is not None and track.speed and track.benchmark == other.benchmark:
        typical = peers.speed - trimmed_mean(track.speed[-RECENT_SPAN:])
        peak = peers.peak - trimmed_mean(track.peak[-RECENT_SPAN:])
        if suspicion.cause == "NodeContention":
            return (
                f"{node} typically runs the speed probe {percent(typical)}% slower but at best "
                f"{f'only {percent(peak)}% slower' if percent(peak) > 0 else 'as fast'}, so its cores are shared"
            )
        if (slower := percent(typical if typical > peak / 2 else peak)) > 2:
            return f"{node} runs the speed probe {slower}% slower{cpus}"
    return f"{node} has a CPU model on which this workload needs more CPU time for each message{cpus}"
