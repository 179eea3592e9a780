"""Compares CPU classes, or machine types, over more pods than are running at any one time."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

from nodecpu_core.verdict import MAX_LISTED, GroupSummary
from nodecpu_core.window import Window
from nodecpu_operator.variance.detector.causes import HOLDING
from nodecpu_operator.variance.detector.evidence import percent
from nodecpu_operator.variance.detector.peers import USUAL_SCATTER, Peers, centre, scatter_of

_MAX_GONE_PODS = 40  # for each group
_MAX_GROUPS = 32  # without a running pod
_MEMORY_ROUNDS = 20
_IN_USE_ROUNDS = 15
_SCORE = 3.0


@dataclass(slots=True)
class _Member:
    group: str
    node: str
    time: float = 0.0
    rounds: int = 0


class Comparison:
    """Each pod's time on a scale that outlives it. A pod counts only while it runs beside pods of another group."""

    def __init__(self, group_of: Callable[[Window], str | None], tolerance: float) -> None:
        self._group_of = group_of
        self._tolerance = tolerance
        self._running: dict[str, _Member] = {}
        self._gone: dict[str, deque[_Member]] = {}
        self._times: dict[str, float] = {}
        self._slower: set[str] = set()
        self._compared_at: dict[str, int] = {}

    def note(self, peers: Peers, round_number: int) -> None:
        """Take in one round of one revision."""
        pods = [(pod, group) for pod in peers.pods if (group := self._group_of(pod.track.last))]
        if len({group for _, group in pods}) < 2:
            return
        # Load and revisions move all times together. Groups that are already known tie this round to earlier ones.
        known = [pod.net - self._times[group] for pod, group in pods if group in self._times]
        if not known:
            self._running.clear()
            self._gone.clear()
        base = centre(known or [pod.net for pod, _ in pods])
        for pod, group in pods:
            window = pod.track.last
            member = self._running.get(window.pod)
            if member is None or member.group != group:
                member = self._running[window.pod] = _Member(group, window.node)
            self._compared_at[group] = round_number
            member.rounds += 1
            member.time += (pod.net - base - member.time) / min(member.rounds, _MEMORY_ROUNDS)
        self._times = {group: centre([member.time for member in members]) for group, members in self._groups().items()}
        self._compared_at = {group: at for group, at in self._compared_at.items() if group in self._times}

    def is_in_use(self, group: str, round_number: int) -> bool:
        """Whether pods have lately run there beside pods elsewhere. A gap that no replica feels any more is history."""
        return round_number - self._compared_at[group] <= _IN_USE_ROUNDS

    def retire(self, pod: str) -> None:
        if member := self._running.pop(pod, None):
            gone = self._gone.pop(member.group, None) or deque(maxlen=_MAX_GONE_PODS)
            gone.append(member)
            self._gone[member.group] = gone
            if len(self._gone) > _MAX_GROUPS:
                del self._gone[next(iter(self._gone))]

    def summaries(self, blamed: set[str]) -> list[GroupSummary]:
        """The groups, fastest first. The pods in `blamed` are known to be slow because of their CPU."""
        groups = self._groups()
        if len(groups) < 2:
            return []
        times = {group: [member.time for member in members] for group, members in groups.items()}
        centres = {group: centre(values) for group, values in times.items()}
        scatter = scatter_of(
            [[value - centres[group] for value in values] for group, values in times.items()], USUAL_SCATTER
        )
        variances = {group: scatter / len({member.node for member in members}) for group, members in groups.items()}
        proven = {member.group for pod in blamed if (member := self._running.get(pod))}
        order = sorted(groups, key=centres.__getitem__)

        def is_slower(group: str, other: str) -> bool:
            strictness = HOLDING if group in self._slower else 1.0
            gap = centres[group] - centres[other]
            # One pod may simply have been given heavier messages.
            sure = len(groups[group]) > 1 and gap >= _SCORE * strictness * sqrt(variances[group] + variances[other])
            return gap >= self._tolerance * strictness and (sure or group in proven)

        self._slower = {group for rank, group in enumerate(order) if any(is_slower(group, o) for o in order[:rank])}
        listed = order if len(order) <= MAX_LISTED else order[: MAX_LISTED // 2] + order[-MAX_LISTED // 2 :]
        return [
            GroupSummary(
                name=group,
                pods=len(groups[group]),
                slowdown_percent=percent(centres[group] - centres[order[0]]),
                slower=group in self._slower,
            )
            for group in listed
        ]

    def _groups(self) -> dict[str, list[_Member]]:
        groups = {group: list(members) for group, members in self._gone.items()}
        for member in self._running.values():
            groups.setdefault(member.group, []).append(member)
        return groups
