"""Shares out the event loop's time, so that no namespace can hold up another, the labels or the Lease."""

import asyncio
import time

NAMESPACE_CORES = 0.5
# How far ahead of its allowance a namespace may run. It bounds how long one turn of the event loop can take.
_BURST_SECONDS = 0.05


class CpuAllowance:
    """Call `pace` before each piece of work of a few milliseconds, and `charge` after it."""

    def __init__(self, cores: float = NAMESPACE_CORES) -> None:
        self._cores = cores
        self._paid_until = 0.0
        self._turn = asyncio.Lock()

    @property
    def overdrawn(self) -> bool:
        """Whether `pace` would wait."""
        return self._turn.locked() or self._paid_until - time.monotonic() > _BURST_SECONDS

    def charge(self, cpu_seconds: float) -> None:
        began = time.monotonic() - cpu_seconds
        self._paid_until = (began if began > self._paid_until else self._paid_until) + cpu_seconds / self._cores

    async def pace(self) -> None:
        """Those who wait go on one at a time, each after the work of the one before has been charged."""
        if self.overdrawn:
            async with self._turn:
                await asyncio.sleep(self._paid_until - time.monotonic() - _BURST_SECONDS)
