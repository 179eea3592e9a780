"""Gives each namespace a lane of its own, so that its slow pods or large pages hold up no other."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from nodecpu_operator.runtime.budget import Budget
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance

T = TypeVar("T")
Job = Callable[[], Awaitable[None]]
"""It must not raise."""

_ALL_REQUESTS, _NAMESPACE_REQUESTS = 1024, 256
_NAMESPACE_QUERIES = 4


class LaneCapacity:
    """What the lanes share."""

    def __init__(self) -> None:
        self.requests = Budget(_ALL_REQUESTS, _NAMESPACE_REQUESTS)
        self.event_loop_turn = asyncio.Lock()
        self.thread_turn = asyncio.Lock()


class Lane:
    def __init__(self, namespace: str, capacity: LaneCapacity) -> None:
        self._namespace = namespace
        self._capacity = capacity
        self._jobs: deque[Job] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._computing = asyncio.Lock()
        self.cpu = CpuAllowance()
        self.selecting = asyncio.Lock()
        self.queries = asyncio.Semaphore(_NAMESPACE_QUERIES)

    @property
    def backlog(self) -> int:
        return len(self._jobs)

    def submit(self, job: Job) -> None:
        self._jobs.append(job)
        self._add_worker()

    def _add_worker(self) -> None:
        if not self._workers or self._capacity.requests.allows(self._namespace, 1):
            self._capacity.requests.take(self._namespace, 1)
            self._workers.add(asyncio.create_task(self._work()))

    async def _work(self) -> None:
        requests = self._capacity.requests
        try:
            while self._jobs:
                await self._jobs.popleft()()
                if len(self._jobs) > len(self._workers):
                    self._add_worker()
                if len(self._workers) > 1 and not requests.allows(self._namespace, 0):
                    break  # Other namespaces have come to need some.
        finally:
            self._workers.discard(asyncio.current_task())
            requests.give_back(self._namespace, 1)

    async def compute(self, work: Callable[[], T], *, lengthy: bool = False) -> T:
        """Namespaces take turns. Work that would hold up the event loop runs on a thread, one piece at a time."""

        def timed() -> tuple[T, float]:
            started = time.thread_time()
            return work(), time.thread_time() - started

        async with self._computing:
            await self.cpu.pace()
            async with self._capacity.thread_turn if lengthy else self._capacity.event_loop_turn:
                await asyncio.sleep(0)
                result, cpu_seconds = await asyncio.to_thread(timed) if lengthy else timed()
            self.cpu.charge(cpu_seconds)
        return result
