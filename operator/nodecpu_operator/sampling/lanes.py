"""Gives each namespace a lane of its own, so that its slow pods or large pages hold up no other."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import TypeVar

from nodecpu_operator.runtime.budget import Budget
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance

T = TypeVar("T")
Job = Callable[[], Awaitable[None]]
"""It must not raise."""

_ALL_REQUESTS, _NAMESPACE_REQUESTS = 1024, 256
# A query's readings are held until the last of them has become a window.
NAMESPACE_QUERIES = 3


class Cost(Enum):
    """Roughly how long a computation takes: up to 30 ms, up to 300 ms, or more."""

    SMALL = auto()
    MODERATE = auto()
    LARGE = auto()

    @staticmethod
    def of_judging(pods: int, kinds: int) -> "Cost":
        seconds = 100e-6 * pods + 4e-6 * kinds
        return Cost.SMALL if seconds <= 0.03 else Cost.MODERATE if seconds <= 0.3 else Cost.LARGE


class LaneCapacity:
    """What the lanes share."""

    def __init__(self) -> None:
        self.requests = Budget(_ALL_REQUESTS, _NAMESPACE_REQUESTS)
        self.turns = {cost: asyncio.Lock() for cost in Cost}


class Lane:
    def __init__(self, namespace: str, capacity: LaneCapacity) -> None:
        self._namespace = namespace
        self._capacity = capacity
        self._jobs: deque[Job] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._computing = asyncio.Lock()
        self.cpu = CpuAllowance()
        self.selecting = asyncio.Lock()
        self.queries = asyncio.Semaphore(NAMESPACE_QUERIES)

    @property
    def backlog(self) -> int:
        return len(self._jobs)

    def submit(self, job: Job) -> None:
        self._jobs.append(job)
        self._add_task()

    def _add_task(self) -> None:
        if not self._tasks or self._capacity.requests.allows(self._namespace, 1):
            self._capacity.requests.take(self._namespace, 1)
            self._tasks.add(asyncio.create_task(self._work()))

    async def _work(self) -> None:
        requests = self._capacity.requests
        try:
            while self._jobs:
                await self._jobs.popleft()()
                if len(self._jobs) > len(self._tasks):
                    self._add_task()
                if self._jobs and len(self._tasks) > 1 and not requests.allows(self._namespace, 0):
                    break  # Other namespaces have come to need some.
        finally:
            self._tasks.discard(asyncio.current_task())
            requests.give_back(self._namespace, 1)

    async def compute(self, work: Callable[[], T], cost: Cost = Cost.SMALL) -> T:
        """Namespaces take turns with work of like cost. All but the small runs on a thread, beside the event loop."""

        def timed() -> tuple[T, float]:
            started = time.thread_time()
            return work(), time.thread_time() - started

        async def in_turn() -> T:
            async with self._capacity.turns[cost]:
                await asyncio.sleep(0)
                result, cpu_seconds = timed() if cost is Cost.SMALL else await asyncio.to_thread(timed)
            self.cpu.charge(cpu_seconds)
            return result

        await self._computing.acquire()
        try:
            await self.cpu.pace()
        except asyncio.CancelledError:
            self._computing.release()
            raise
        # A thread cannot be cancelled, so the turn is held and paid for even if the caller goes.
        running = asyncio.create_task(in_turn())
        running.add_done_callback(lambda _: self._computing.release())
        return await asyncio.shield(running)
