"""The node's speed right now, and what it would be with a core to itself."""

import statistics
from collections import deque

from nodecpu_agent.probes.prober import ProbeRound, upper_decile
from nodecpu_core.report import NodeSpeed

_RECENT_ROUNDS = 6
_REMEMBERED_ROUNDS = 180


class CurrentSpeed:
    """A shared core does less in each cycle, while a lower clock does not.

    So the peak is the best work per cycle in memory, at the present clock. A neighbour that stays busy for many
    windows leaves it high, and a drop in the clock takes it down together with the typical score.
    """

    def __init__(self, benchmark: str) -> None:
        self._benchmark = benchmark
        self._recent: deque[ProbeRound] = deque(maxlen=_RECENT_ROUNDS)
        self._scores_per_mhz: deque[float] = deque(maxlen=_REMEMBERED_ROUNDS)

    def add(self, latest: ProbeRound, *, siblings_busy: bool, ramped_mhz: float | None) -> NodeSpeed:
        """`ramped_mhz` is the clock under lasting work, where a governor keeps idle CPUs slower than that."""
        if ramped_mhz and latest.mhz and latest.mhz < ramped_mhz:
            latest = ProbeRound(ramped_mhz, latest.score * ramped_mhz / latest.mhz)
        self._recent.append(latest)
        score_per_mhz = latest.score / (latest.mhz or 1)
        if siblings_busy and self._scores_per_mhz:  # the node's own load never wears the memory down
            score_per_mhz = max(score_per_mhz, upper_decile(self._scores_per_mhz))
        self._scores_per_mhz.append(score_per_mhz)

        typical = statistics.median(one.score for one in self._recent)
        peak = upper_decile(self._scores_per_mhz) * statistics.median(one.mhz or 1 for one in self._recent)
        return NodeSpeed(typical=round(typical, 1), peak=round(max(typical, peak), 1), benchmark=self._benchmark)
