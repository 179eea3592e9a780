"""The table of what can slow a pod. A new signal is one row."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from math import log, log1p, nan

from nodecpu_core.verdict import Cause, Reason
from nodecpu_core.window import Window


class SignalKind(Enum):
    """Chooses a signal's chain of rules."""

    LOST_TIME = auto()
    NODE_SPEED = auto()
    LOAD = auto()
    TIMING = auto()


@dataclass(frozen=True, eq=False)
class Signal:
    name: str
    cause: Cause
    reason: Reason | None
    kind: SignalKind
    measure: Callable[[Window], float] | None
    """The gap by which it stretches work on a CPU in one window. Without one, the sampler supplies the figure."""
    evidence: str
    advice: str
    """With `evidence`: templates, whose fields are the properties of `wording.Fields`."""


def _lost(window: Window, seconds: float | None, less: float | None = None) -> float:
    if seconds is None or not window.cpu_seconds:
        return nan
    return log1p(seconds / window.cpu_seconds) if (seconds := seconds - (less or 0.0)) > 0.0 else 0.0


def _clock(window: Window) -> float:
    return -log(window.peak_speed or window.speed or nan)


def _sharing(window: Window) -> float:
    """Busy siblings lower the probe's typical score and leave its best one. It never runs on exclusive cores."""
    return 0.0 if window.exclusive_cpus else -log(window.speed or window.peak_speed or nan) - _clock(window)


# fmt: off
SIGNALS = (
    THROTTLING := Signal(
        "throttling", "Throttled", None, SignalKind.LOST_TIME, lambda w: _lost(w, w.throttled_seconds),
        "its own CPU limit{0.of_limit} holds it back {0.lost_shares}",
        "{0.raise_limit}",
    ),
    WAITING := Signal(
        "waiting", "NodeContention", None, SignalKind.LOST_TIME, lambda w: _lost(w, w.wait_seconds, w.steal_seconds),
        "on its node, {0.node}, it waits for a CPU {0.lost_shares}",
        "Move the pods or their busy neighbours off {0.nodes}. {0.raise_request}",
    ),
    Signal(
        "steal", "NodeContention", "Steal", SignalKind.LOST_TIME, lambda w: _lost(w, w.steal_seconds),
        "on its node, {0.node}, the hypervisor withholds the CPU (steal) {0.lost_shares}",
        "No CPU request helps against steal. If {0.nodes} can burst, check the CPU credits. "
        "Otherwise the host is overloaded, so move the virtual machine or replace the node.",
    ),
    CLOCK := Signal(
        "node speed", "SlowerCpu", None, SignalKind.NODE_SPEED, _clock,
        "its node, {0.node}, runs the speed probe {0.signal_percent} slower{0.cpus}",
        "Move the pods off {0.nodes}, or check the clock and power settings there.",
    ),
    Signal(
        "core sharing", "NodeContention", "SharedCores", SignalKind.NODE_SPEED, _sharing,
        "its node, {0.node}, loses {0.signal_percent} more of its best speed than theirs do, so its cores are shared",
        "Other threads or virtual machines share the cores of {0.nodes}. Move the pods away, "
        "or give them whole cores with the kubelet's static CPU policy.",
    ),
    LOAD := Signal(
        "load", "UnevenLoad", None, SignalKind.LOAD, None,
        "it gets {0.times_the_load} as each of them",
        "Spread the load: one pod gets {0.times_the_load} as its peers. "
        "Look for long-lived connections, session affinity or a hot partition key.",
    ),
    TIMING := Signal(
        "timing", "Unexplained", None, SignalKind.TIMING, None,
        "{0.where_time_goes}",
        "{0.where_to_look}",
    ),
)
# fmt: on
CPU_SIGNALS = tuple(signal for signal in SIGNALS if signal.measure)
