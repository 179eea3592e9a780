"""Each namespace's share of the operator, so that no tenant's monitors can starve another's."""

import asyncio
import time

MAX_PODS = 15_000
_LEAST_PODS_COUNTED = 10
_MAX_SCRAPES = 256
_MAX_API_REQUESTS = 3
_CORES = 0.5
_BURST_SECONDS = 5


class Share:
    def __init__(self) -> None:
        self.scrapes = asyncio.Semaphore(_MAX_SCRAPES)
        self.api = asyncio.Semaphore(_MAX_API_REQUESTS)
        self._paid_until = 0.0
        self._pods: dict[str, int] = {}

    @property
    def in_debt(self) -> bool:
        return self._paid_until > time.monotonic()

    def charge(self, cpu_seconds: float) -> None:
        self._paid_until = max(self._paid_until, time.monotonic()) + cpu_seconds / _CORES

    async def pace(self) -> None:
        """Let others run, and wait if this namespace has used more than its share of CPU time."""
        await asyncio.sleep(max(0.0, self._paid_until - time.monotonic() - _BURST_SECONDS))

    def admit(self, monitor: str, pods: int) -> bool:
        """Reserve memory for a monitor's pods. Monitors that were here first keep theirs."""
        self.release(monitor)
        pods = max(pods, _LEAST_PODS_COUNTED)
        if sum(self._pods.values()) + pods > MAX_PODS:
            return False
        self._pods[monitor] = pods
        return True

    def release(self, monitor: str) -> None:
        self._pods.pop(monitor, None)
