"""The thresholds of the rules."""

from dataclasses import dataclass
from functools import cached_property
from math import log, log1p


@dataclass(frozen=True)
class Thresholds:
    tolerance_percent: float = 7
    """Smaller slowdowns are accepted."""
    warm_up_windows: int = 5
    """A process's first windows are not sampled."""
    spans: tuple[int, int, int] = (4, 12, 48)
    """How many samples are averaged to find a sudden fault, an ordinary one, and one among much noise."""
    memory_samples: int = 200
    """Running means of a pod's timing and of its node's speed reach back about this far."""
    lasting_samples: int = 9
    """A pod needs this many samples to be judged, and a fault that is not sudden must show in as many."""
    unexplained_samples: int = 11
    """A gap without a cause must show in this many, since timing can move before a signal shows why."""
    round_windows: int = 4
    """Pods are judged this often, and in every window just after a pod's time has jumped."""
    closing_windows: int = 8
    """A finding closes once it has failed its rules for this long."""
    absent_windows: int = 15
    """A pod that is missing from this many windows in a row has gone."""
    idle_windows: int = 30
    """A pod without a sample for this long is not compared, and one without a peer for this long loses its finding."""
    departed_pods: int = 24
    """This many pods that have gone still count for their CPU class, for as long as the longest span."""
    holding: float = 0.6
    """An open finding stays while it passes its rules at this share of their thresholds."""
    sudden_gap: float = log(1.6)
    """The least gap that the shortest span can show."""
    large_gap: float = log(1.25)
    """The least gap that is a finding without a known cause, and the least step that is a jump."""
    load_gap: float = log(2.5)
    """The least gap in messages handled that is uneven load."""
    times_peers: float = 1.5
    """A pod must lose this many times as much as its peers, since on a busy cluster all lose some."""
    explained_share: float = 0.25
    """The least share of a gap that its cause must account for, and of lost time that messages must show."""
    unfaded_share: float = 0.75
    """The share of a gap that must be left in the latest samples."""
    unfaded_share_when_young: float = 0.92
    """The same for a process that is younger than the longest span, and so may be warming up slowly."""
    standard_errors: float = 2.8
    """How far from zero the evidence must lie."""
    timing_part: float = 1 / 4
    signal_part: float = 1 / 8
    """With `timing_part`: the least part of those standard errors that each witness must reach alone."""
    outweighs: float = 1.5
    """How many times as much of the gap another cause must account for, to take an open finding's place."""
    process_scatter: float = 0.035
    """How much identical processes are taken to differ for good, until enough of them show otherwise."""
    drift_share: float = 0.3
    """The share of a pod's noise that drifts too slowly to average out over the longest span."""
    node_scatter: float = 0.02
    """How much like nodes differ in ways that the probe misses."""
    like_gap: float = 0.04
    """Pods whose signal lies this close are alike in it."""
    signal_error: float = 0.03
    """How far a signal typically lies from what a workload feels."""
    model_error: float = 0.08
    """The same for the speed probe, between two CPU models."""

    @cached_property
    def tolerance(self) -> float:
        return log1p(self.tolerance_percent / 100)
