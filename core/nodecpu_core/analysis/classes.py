"""Compares CPU classes, or machine types, over more pods than are running at any one time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import expm1, inf

from nodecpu_core.analysis.comparison import Cohort
from nodecpu_core.analysis.history import PodFacts, PodHistory
from nodecpu_core.analysis.peers import Revision
from nodecpu_core.analysis.signals import CLOCK, TIMING
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.formats import timestamp
from nodecpu_core.verdict import MAX_LISTED, GroupSummary

# Each summary would otherwise keep a set of its own, which is most of its memory.
_ALL_FIELDS = set(GroupSummary.model_fields)


@dataclass(slots=True)
class Ranking:
    """The last comparison of the values of one node label. It stands until pods run on two of them again."""

    label: str
    value_of: Callable[[PodFacts], str | None]
    groups: tuple[GroupSummary, ...] = ()
    preferred: str | None = None

    def update(self, revision: Revision, time: float, limits: Thresholds) -> None:
        members: dict[str, list[Cohort]] = {}
        for pod in revision.pods:
            if value := self.value_of(pod.history.last):
                members.setdefault(value, []).append(pod)
        if len(members) < 2:
            return
        span, before = limits.spans[-1], {group.name for group in self.groups if group.slower}
        groups = {name: Cohort.of(pods) for name, pods in members.items()}
        times = {name: group[TIMING, span] - group.lost_gap(span) for name, group in groups.items()}
        slower = [n for n, pods in members.items() if revision.is_slower(pods, limits.holding if n in before else 1)]
        order = sorted(groups, key=times.__getitem__)
        # Never a class that is ahead for another reason than its CPU. Among equals the last choice stands.
        least_clock = min((groups[name][CLOCK, span] for name in slower), default=-inf)
        least_time = min((times[name] for name in slower), default=-inf)
        fast = [name for name in order if groups[name][CLOCK, span] < least_clock and times[name] < least_time]
        if self.preferred not in fast or times[self.preferred] - times[fast[0]] > limits.tolerance:
            self.preferred = fast[0] if fast else None
        listed = order if len(order) <= MAX_LISTED else order[: MAX_LISTED // 2] + order[-MAX_LISTED // 2 :]
        self.groups = tuple(
            GroupSummary.model_construct(
                _ALL_FIELDS,
                name=name,
                pods=len(members[name]),
                slowdown_percent=round(100 * expm1(times[name] - times[order[0]])),
                slower=name in slower and self.preferred is not None,
                measured_at=timestamp(time),
            )
            for name in listed
        )

    def slowing(self, running: Iterable[PodHistory]) -> GroupSummary | None:
        """The slowest group that makes the running pods uneven. A gap that no replica feels any more is history."""
        if not (slower := [group for group in self.groups if group.slower]):
            return None
        in_use = {self.value_of(pod.last) for pod in running} & {group.name for group in self.groups}
        felt = [group for group in slower if group.name in in_use]
        return felt[-1] if felt and in_use - {group.name for group in felt} else None
