"""Runs the clock and speed probes, in short rounds and in longer surveys."""

import itertools
import random
import statistics
import time
from collections.abc import Sequence, Set
from dataclasses import dataclass

from nodecpu_agent.probes.affinity import allowed_cpus, pinned
from nodecpu_agent.probes.clock import ClockProbe, ClockUnavailable
from nodecpu_agent.probes.speed import SpeedProbe

FIRST_SURVEY_SECONDS = 1.2
_CLOCK_BURSTS = 8
_SPEED_BURSTS = 5
_STAY_SECONDS = 0.15  # long enough on one CPU for a governor to raise its clock


@dataclass(frozen=True)
class ProbeRound:
    """A few milliseconds on one CPU."""

    mhz: float | None
    score: float


@dataclass(frozen=True)
class Peaks:
    """The best that the probes reached."""

    mhz: tuple[float | None, ...]
    """For each kind of core."""
    score: float | None
    """On the fastest kind that the probes may use."""


def upper_decile(values: Sequence[float]) -> float:
    return sorted(values)[len(values) * 9 // 10]


class Prober:
    def __init__(self) -> None:
        self._speed = SpeedProbe()
        self._turns = itertools.count(random.randrange(1 << 16))
        self.benchmark = self._speed.benchmark
        self.unmeasured_reason: str | None = None
        try:
            self._clock: ClockProbe | None = ClockProbe()
        except ClockUnavailable as error:
            self._clock, self.unmeasured_reason = None, str(error)

    def _rounds(self, cpus: Set[int], seconds: float) -> list[ProbeRound]:
        """At least one round, on the CPU whose turn it is."""
        rounds: list[ProbeRound] = []
        with pinned(sorted(cpus)[next(self._turns) % len(cpus)]):
            end = time.monotonic() + seconds
            while not rounds or time.monotonic() < end:
                score = statistics.median(self._speed.scores(_SPEED_BURSTS))
                rounds.append(ProbeRound(self._clock.peak_mhz(_CLOCK_BURSTS) if self._clock else None, score))
        return rounds

    def round(self, kinds: Sequence[Set[int]]) -> ProbeRound:
        """Probe the fastest kind of core only: a mix of kinds would look like shared cores."""
        allowed = allowed_cpus()
        return self._rounds(next(filter(None, (allowed & kind for kind in kinds)), allowed), 0)[0]

    def survey(self, kinds: Sequence[Set[int]], seconds: float) -> Peaks:
        """Probe every kind of core without a pause, for about `seconds` in all."""
        allowed = allowed_cpus()
        stays = max(1, int(seconds / len(kinds) / _STAY_SECONDS))
        clocks: list[float | None] = []
        score = None
        for kind in kinds:
            cpus = allowed & kind
            rounds = [one for _ in range(stays) if cpus for one in self._rounds(cpus, seconds / len(kinds) / stays)]
            clocks.append(max((one.mhz for one in rounds if one.mhz), default=None))
            if rounds and score is None:
                score = upper_decile([one.score for one in rounds])
        return Peaks(tuple(clocks), score)
