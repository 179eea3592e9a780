"""Whether one pod's snapshots can be subtracted, and what to say when they keep on breaking. No I/O."""

from enum import Enum

from nodecpu_operator.sampling.sources.reading import SourceError

# After totals fall, these windows are either a new process's warm-up or jumps between processes.
_WINDOWS_HELD_AFTER_FALL = 3
_SECOND_FALL_WITHIN_WINDOWS = 20
_STEADY_WINDOWS_TO_RECOVER = 30
_RESTART_LAG_WINDOWS = 2
_LASTING_WINDOWS = 3
# Counts stop here. Python shares small numbers, so they cost no memory.
_LONG_AGO = 100


class Interruption(Enum):
    """Why there is no window between two snapshots. The value follows the pod's name in a condition."""

    Restarting = "has a container that keeps restarting or is down; see why with kubectl describe pod"
    TargetChanging = (
        "is reported by a different Prometheus target in each window; make its scrapes succeed, "
        "or choose one job with metric.matchLabels"
    )
    SeriesVanishing = "drops series of the metric in each window; stop it expiring them, or shorten spec.window"
    FellWithFewerSeries = "has either expired a series or served another registry"
    """Never shown: series expire now and then, while scrapes jump between registries all the time."""
    SamplesTooFarApart = "has samples that are out of order or over 5 minutes apart; scrape it more often"
    NoTimeRecorded = "counts messages but records no time for them; check metric.name, or record fractions of its unit"
    SeparateRegistries = (
        "has totals that keep falling or starting anew while its container runs on, as when several worker processes "
        "each serve their own registry behind one port; make them share one (PROMETHEUS_MULTIPROC_DIR in Python, "
        "AggregatorRegistry in Node.js), or run one process in each pod, and never reset or expire its series"
    )


class Continuity:
    __slots__ = (
        "_lasting", "_separate", "_windows_clean", "_windows_interrupted",
        "_windows_since_fall", "_windows_since_loss", "_windows_since_restart",
    )  # fmt: skip

    def __init__(self) -> None:
        self._lasting: Interruption | None = None
        self._windows_interrupted = self._windows_clean = 0
        self._windows_since_fall = self._windows_since_loss = self._windows_since_restart = _LONG_AGO
        self._separate = False

    def admit(self, interruption: Interruption | None, *, any_container_restarted: bool) -> bool:
        """Take how one window went, and say whether it may be judged."""
        self._windows_since_fall += self._windows_since_fall < _LONG_AGO
        self._windows_since_restart += self._windows_since_restart < _LONG_AGO
        self._windows_since_loss += self._windows_since_loss < _LONG_AGO
        if interruption is Interruption.FellWithFewerSeries:
            again = self._separate or min(self._windows_since_loss, self._windows_since_fall) <= _LASTING_WINDOWS + 1
            interruption = Interruption.SeparateRegistries if again else Interruption.SeriesVanishing
            self._windows_since_loss = 0
        # The pod's status and its metric tell of a restart at different times, and either may be first.
        if any_container_restarted:
            self._windows_since_restart = 0
            self._windows_since_fall = self._windows_since_fall if self._separate else _LONG_AGO
        if interruption is Interruption.SeparateRegistries and self._windows_since_restart <= _RESTART_LAG_WINDOWS:
            interruption = Interruption.Restarting
        self._windows_interrupted = self._windows_interrupted + 1 if interruption else 0
        self._windows_clean = 0 if interruption else min(_LONG_AGO, self._windows_clean + 1)
        if self._windows_interrupted >= _LASTING_WINDOWS or self._windows_clean >= _LASTING_WINDOWS:
            self._lasting = interruption
        # One fall is a process that restarted inside its container.
        if interruption is Interruption.SeparateRegistries:
            self._separate |= self._windows_since_fall <= _SECOND_FALL_WITHIN_WINDOWS
            self._windows_since_fall = 0
        elif self._windows_since_fall >= _STEADY_WINDOWS_TO_RECOVER:
            self._separate = False
        return not (interruption or self._separate or self._windows_since_fall <= _WINDOWS_HELD_AFTER_FALL)

    @property
    def problem(self) -> SourceError | None:
        cause = Interruption.SeparateRegistries if self._separate else self._lasting
        return SourceError(cause.name, cause.value) if cause else None
