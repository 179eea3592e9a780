"""A finding, and the sentences that go with it."""

import re
from dataclasses import dataclass
from math import ceil, exp, expm1, inf, isnan

from nodecpu_core.analysis.comparison import Cohort, Comparison
from nodecpu_core.analysis.history import CORES, CPU_SHARE, SECONDS
from nodecpu_core.analysis.signals import CPU_SIGNALS, LOAD, SIGNALS, THROTTLING, TIMING, Signal, SignalKind
from nodecpu_core.formats import counted, duration, millicores, percent, timestamp
from nodecpu_core.verdict import Cause, Reason

NODES_MARK = "<nodes>"
_LIMIT_HEADROOM = 1.2
_USUAL_NODE_CPUS = 16
UNDATED = " (measured before the operator restarted)"


@dataclass(frozen=True, slots=True)
class Finding:
    """A pod that is slow, and why."""

    cause: Cause
    reason: Reason | None
    slowdown: float
    """0.31 is 31% slower than its peers."""
    evidence: str
    advice: str = ""
    """With NODES_MARK in place of the nodes."""
    signal: Signal | None = None
    measured_at: float | None = None
    """With `signal`: None for a finding that was taken over from before a restart."""

    @staticmethod
    def stored(cause: Cause, reason: Reason | None, dated_evidence: str) -> "Finding":
        size = re.match(r"([0-9]{1,9})%", dated_evidence)
        return Finding(cause, reason, int(size[1]) / 100 if size else 0, dated_evidence)

    @property
    def label(self) -> str:
        return f"{self.cause} ({self.reason})" if self.reason else self.cause

    @property
    def dated_evidence(self) -> str:
        if self.measured_at is not None:
            return f"{self.evidence} (measured {timestamp(self.measured_at)})"
        return self.evidence + ("" if " (measured " in self.evidence else UNDATED)


def describe(c: Comparison, time: float) -> Finding:
    """The peers' time is what they take for this pod's mix of jobs, so the two times bear out the percentage."""
    seconds, fields = c.slow[SECONDS, c.span], Fields(c)
    times = (
        "" if c.slow.history.last.unit_unknown else f" ({duration(seconds)} against {duration(seconds / exp(c.gap))})"
    )
    head = f"{percent(c.gap)} slower than {counted(len(c.peers.pods), 'peer')}{times}"
    evidence, advice = f"{head}; {c.signal.evidence.format(fields)}", c.signal.advice.format(fields)
    if others := [signal.name for signal in SIGNALS if signal not in (c.signal, TIMING) and _may_add(c, signal)]:
        evidence += f"; {' and '.join(others)} may {'account for some of' if c.signal is TIMING else 'add to'} that"
    return Finding(c.signal.cause, c.signal.reason, expm1(c.gap), evidence, advice, c.signal, time)


def _may_add(c: Comparison, signal: Signal) -> bool:
    difference = c.difference(signal)
    if signal.kind is SignalKind.LOST_TIME:  # waiting can read several times too low for a pool of threads on many CPUs
        return difference >= max(c.limits.like_gap, c.peers[signal, c.span])
    if signal is LOAD:
        return difference >= c.limits.load_gap * c.limits.holding
    one_scale = c.slow.history.benchmark == c.peers.history.benchmark
    return one_scale and difference * c.peers.cpu_bound_share(c.span) >= c.limits.tolerance


def _limit_cores(pod: Cohort) -> float | None:
    return limit if 0 < (limit := pod.history.last.limit_cores or 0) < 1e6 else None


def _rounded_up(cores: float) -> str:
    return millicores(ceil(cores * 10 - 1e-3) / 10)


class Fields:
    """What the signals' templates can name."""

    nodes = NODES_MARK

    def __init__(self, c: Comparison) -> None:
        self._c, self._window = c, c.slow.history.last
        self.node = self._window.node

    @property
    def signal_percent(self) -> str:
        return percent(self._c.difference(self._c.signal))

    @property
    def times_the_load(self) -> str:
        return times_the_load(self._c.slow, self._c.difference(self._c.signal))

    @property
    def lost_shares(self) -> str:
        own, peers = (-expm1(-side[self._c.signal, self._c.span]) for side in (self._c.slow, self._c.peers))
        return f"{own:.0%} of the time (peers: {peers:.0%})"

    @property
    def cpus(self) -> str:
        own, other = self._window, self._c.peers.history.last
        pairs = (own.cpu_class, other.cpu_class), (own.cpu_model, other.cpu_model)
        return next((f" ({one} against {two})" for one, two in pairs if one and two and one != two), "")

    @property
    def of_limit(self) -> str:
        return f" of {millicores(limit)}" if (limit := _limit_cores(self._c.slow)) else ""

    @property
    def raise_limit(self) -> str:
        return raise_limit(self._c.slow, self._c.span)

    @property
    def raise_request(self) -> str:
        """Rivals share a CPU in proportion to their requests, so waiting falls as the request rises."""
        c, request, cpus = self._c, self._window.request_cores, self._window.node_cpus
        waiting = expm1(c.slow[c.signal, c.span]) - expm1(c.peers[c.signal, c.span])
        factor = max(2, ceil(waiting * c.felt_share / (c.limits.tolerance * c.limits.holding / 2)))
        if request is None or not 0 <= request < 1e6:
            return f"A CPU request would have to be about {factor} times the present one to end it."
        if request == 0:
            return "They have no CPU request, so they get only what others leave: give them one, and ask again."
        wanted = min(request * factor, most := (cpus or _USUAL_NODE_CPUS) / 2)
        if wanted < 2 * request:
            return "They already request much of the node, so a larger request would hardly help."
        with_limit = ", with a limit as high," if wanted > (self._window.limit_cores or wanted) else ""
        change = f"Raising the CPU request from {millicores(request)} to {_rounded_up(wanted)}{with_limit} would"
        if wanted < most:
            return f"{change} also end it."
        return (
            f"{change} take half the node, and cut the slowdown to about {waiting * c.felt_share * request / most:.0%}."
        )

    @property
    def _burns_cpu(self) -> bool:
        c = self._c
        more_cpu = c.peers.cpu_bound_share(c.span) * expm1(min(c.gap + c.difference(CPU_SHARE), 30))
        return more_cpu >= expm1(c.gap) / 2 and c.slow[CORES, c.span] > 0

    @property
    def where_time_goes(self) -> str:
        c = self._c
        missing = [signal.name for signal in CPU_SIGNALS if not signal.reason and isnan(c.difference(signal))]
        if missing := missing or ["node speed on one scale"] * (c.slow.history.benchmark != c.peers.history.benchmark):
            return f"without figures for {' or '.join(missing)}, the cause on its node, {self.node}, cannot be told"
        if self._burns_cpu:
            return (
                f"the time goes on the CPU, of which it uses {percent(c.gap + c.difference(CPU_SHARE))} more a message"
            )
        if self._window.unit_unknown:
            return "the metric's unit is not known, so the cause cannot be told"
        return "the time goes off the CPU"

    @property
    def where_to_look(self) -> str:
        if self._burns_cpu:
            return (
                "Profile the process in a slow pod and in a fast one. If the slow pods get heavier messages, "
                "metric.groupBy compares like with like."
            )
        return (
            "Look at what the unexplained pods are given and wait for: heavier messages (metric.groupBy compares like "
            "with like), I/O, locks or garbage collection."
        )


def times_the_load(pod: Cohort, gap: float) -> str:
    return f"{exp(gap):.1f} times as {'much work' if pod.history.last.has_groups else 'many messages'}"


def raise_limit(pod: Cohort, span: int) -> str:
    if not (limit := _limit_cores(pod)):
        return "Raise the CPU limit, or remove it."
    wanted = _rounded_up(min(_LIMIT_HEADROOM * limit * exp(pod[THROTTLING, span]), pod.history.last.node_cpus or inf))
    return f"Raise the CPU limit from {millicores(limit)} to about {wanted}, or remove it."
