"""One clock for all targets. Those that are due at the same tick share a round, which asks each node once.

A tick is a second. A window of N seconds is due at every multiple of N, so windows of one length share every round,
and so do those that are multiples of the operator's own.
"""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Protocol

from nodecpu_operator.runtime.pods.pod import CachedPod
from nodecpu_operator.sampling.lanes import Lane
from nodecpu_operator.sampling.sources.agents import Agents, NodeSample
from nodecpu_operator.sampling.sources.reading import SourceError

_MAX_REQUEST_SECONDS = 10
_REQUEST_SHARE = 0.7
_MAX_LEAD_SECONDS = 6
_LEAD_SHARE = 0.1
# Somewhat more than a request costs, so that a round leaves the event loop time for other work.
_SECONDS_BETWEEN_REQUESTS = 0.0005
# Fewer, larger batches cost less CPU time.
_LEAST_PAUSE_SECONDS = 0.05
_PULL_CPU_SECONDS = 0.0003
# Time for the targets that start with the operator to join its first round.
_FIRST_ROUND_SECONDS = 0.5


def request_seconds(window_seconds: int) -> float:
    """How long one request may take."""
    return min(_MAX_REQUEST_SECONDS, _REQUEST_SHARE * window_seconds)


def lead_seconds(window_seconds: int) -> float:
    """The last part of a window, in which a target works out its pods for the next round."""
    return min(_MAX_LEAD_SECONDS, _LEAD_SHARE * window_seconds)


class PodReader(Protocol):
    """A target, as a round sees it."""

    window_seconds: int
    lane: Lane

    async def read(self, pod: CachedPod, visit: "NodeVisit") -> None:
        """Runs in the reader's lane, and must not raise."""


@dataclass(slots=True)
class NodeVisit:
    """One node's part in one round."""

    node: str
    agents: Agents
    window_seconds: int
    """The shortest among its readers'."""
    reads: list[tuple[PodReader, CachedPod]] = field(default_factory=list)
    _pull: asyncio.Task[NodeSample | SourceError] | None = None
    _pull_started_at: float = 0.0
    _pull_seconds: float = 0.0

    def start_pull(self, lane: Lane) -> None:
        """The first lane to get here starts it, so that no namespace waits behind another's backlog."""
        if self._pull is None:
            lane.cpu.charge(_PULL_CPU_SECONDS)
            cgroup_ids = {pod.state().cgroup_id for _, pod in self.reads}
            longest = max([reader.window_seconds for reader, _ in self.reads], default=self.window_seconds)
            self._pull_started_at, self._pull_seconds = time.monotonic(), request_seconds(longest)
            self._pull = asyncio.create_task(self.agents.sample(self.node, cgroup_ids, self._pull_seconds))

    async def sample(self, window_seconds: int) -> NodeSample | SourceError:
        """Each reader waits as long as its own window allows."""
        assert self._pull, "start_pull comes first"
        if not self._pull.done() and (seconds := request_seconds(window_seconds)) < self._pull_seconds:
            await asyncio.wait([self._pull], timeout=self._pull_started_at + seconds - time.monotonic())
            if not self._pull.done():
                return SourceError("AgentUnreachable", f"has an agent that did not answer within {seconds:.2g} s")
        return await self._pull


class Rounds:
    def __init__(self, agents: Agents, nodes: Callable[[], Collection[str]], window_seconds: int, lane: Lane) -> None:
        """Every node is visited in each `window_seconds`. `lane` is for those on which no target has a pod."""
        self._agents = agents
        self._nodes = nodes
        self._window_seconds = window_seconds
        self._lane = lane
        self._planned: dict[int, dict[str, NodeVisit]] = {}
        self._tick_zero_at = math.inf
        self.next_tick = 0

    def seconds_until(self, tick: float) -> float:
        return self._tick_zero_at + tick - time.monotonic()

    def join(self, tick: int, reader: PodReader, pods: Sequence[CachedPod]) -> None:
        """`tick` is `next_tick` or later."""
        visits, seconds = self._planned.setdefault(tick, {}), reader.window_seconds
        for pod in pods:
            visit = visits.get(pod.node) or visits.setdefault(pod.node, NodeVisit(pod.node, self._agents, seconds))
            visit.window_seconds = min(visit.window_seconds, seconds)
            visit.reads.append((reader, pod))

    async def run(self) -> None:
        self._tick_zero_at = time.monotonic() + _FIRST_ROUND_SECONDS
        async with asyncio.TaskGroup() as sweeps:
            while True:
                await asyncio.sleep(self.seconds_until(self.next_tick))
                for seconds, visits in self._begin_round().items():
                    sweeps.create_task(self._sweep(seconds, visits))

    def _begin_round(self) -> dict[int, list[NodeVisit]]:
        """The visits by window, in an order that stays the same, so that each pod's samples are evenly spaced."""
        # After a stall, the rounds that were missed are not made up for one by one.
        last = max(self.next_tick, math.floor(-self.seconds_until(0)))
        ticks, self.next_tick = range(self.next_tick, last + 1), last + 1
        visits = [visit for tick in ticks for visit in self._planned.pop(tick, {}).values()]
        if any(tick % self._window_seconds == 0 for tick in ticks) and not self._lane.backlog:
            others = set(self._nodes()).difference(visit.node for visit in visits)
            visits += [NodeVisit(node, self._agents, self._window_seconds) for node in others]
        visits.sort(key=lambda visit: (visit.window_seconds, visit.node), reverse=True)
        return {seconds: list(each) for seconds, each in groupby(visits, key=lambda visit: visit.window_seconds)}

    async def _sweep(self, window_seconds: int, visits: list[NodeVisit]) -> None:
        """Node by node, so that a pod's metric and its counters are read close together. Empties `visits`."""
        spare_seconds = window_seconds - max(
            window_seconds / 2, lead_seconds(window_seconds) + request_seconds(window_seconds)
        )
        step = min(_SECONDS_BETWEEN_REQUESTS, spare_seconds / sum(1 + len(visit.reads) for visit in visits))
        due = time.monotonic()
        while visits:
            if (ahead := due - time.monotonic()) > _LEAST_PAUSE_SECONDS:
                await asyncio.sleep(ahead)
            visit = visits.pop()
            for reader, pod in visit.reads:
                reader.lane.submit(partial(reader.read, pod, visit))
            if not visit.reads:
                self._lane.submit(partial(self._pull_alone, visit))
            due += step * (1 + len(visit.reads))

    async def _pull_alone(self, visit: NodeVisit) -> None:
        visit.start_pull(self._lane)
        await visit.sample(self._window_seconds)
