"""Bounds the memory of all Prometheus replies together, and shares it out among namespaces."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from weakref import WeakKeyDictionary

from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.sampling.lanes import NAMESPACE_QUERIES
from nodecpu_operator.sampling.sources.reading import SourceError

# These count what is kept of a reply, which is a tenth or so of its JSON.
SMALL_REPLY_BYTES = 512 * 1024
LARGE_REPLY_BYTES = 20 * 2**20
# In multiples of a query's timeout. A namespace that has used up its CPU could otherwise hold a turn for hours.
_HOLD_TIMEOUTS = 3
_WAIT_TIMEOUTS = 4


class _Turns:
    """First come, first served. A namespace, known by its allowance, has only a few places in the queue."""

    def __init__(self, in_all: int, for_a_namespace: int) -> None:
        self._all = asyncio.Semaphore(in_all)
        self._for_a_namespace = for_a_namespace
        self._namespaces: WeakKeyDictionary[CpuAllowance, asyncio.Semaphore] = WeakKeyDictionary()

    async def take(self, allowance: CpuAllowance, held: contextlib.AsyncExitStack, wait_seconds: float) -> None:
        own = self._namespaces.setdefault(allowance, asyncio.Semaphore(self._for_a_namespace))
        try:
            async with asyncio.timeout(wait_seconds):
                await held.enter_async_context(own)
                await held.enter_async_context(self._all)
        except TimeoutError as error:
            problem = f"Prometheus did not answer other queries soon enough to leave a turn within {wait_seconds:.2g} s"
            raise SourceError("PrometheusTimeout", f"{problem}; lengthen the window, or use source: Pods") from error


class QueryTurn:
    """The right to hold one reply."""

    def __init__(self, large: _Turns, allowance: CpuAllowance, seconds: float) -> None:
        self.allowance = allowance
        self.seconds = seconds
        self.held = contextlib.AsyncExitStack()
        self.time_limit = asyncio.timeout(None)
        self._large = large
        self._room_bytes = SMALL_REPLY_BYTES

    async def make_room(self, size_bytes: int) -> None:
        if size_bytes > LARGE_REPLY_BYTES:
            problem = f"Prometheus has more series of it than fit in the limit of {LARGE_REPLY_BYTES >> 20} MiB"
            fix = "choose other labels in groupBy, narrow metric.matchLabels, or use source: Pods"
            raise SourceError("PrometheusTooLarge", f"{problem}; {fix}")
        if size_bytes > self._room_bytes:
            await self.take_from(self._large)
            self._room_bytes = LARGE_REPLY_BYTES

    async def take_from(self, turns: _Turns) -> None:
        self.time_limit.reschedule(None)
        await turns.take(self.allowance, self.held, _WAIT_TIMEOUTS * self.seconds)
        self.time_limit.reschedule(asyncio.get_running_loop().time() + _HOLD_TIMEOUTS * self.seconds)


class QueryTurns:
    """Every reply starts small. One that outgrows that is left unread until one of the few large turns is free."""

    def __init__(self) -> None:
        self._small = _Turns(in_all=20, for_a_namespace=NAMESPACE_QUERIES)
        self._large = _Turns(in_all=2, for_a_namespace=1)

    @contextlib.asynccontextmanager
    async def turn(self, allowance: CpuAllowance, seconds: float) -> AsyncIterator[QueryTurn]:
        """`seconds` is the time that Prometheus has for a query."""
        turn = QueryTurn(self._large, allowance, seconds)
        try:
            async with turn.held, turn.time_limit:
                await turn.take_from(self._small)
                yield turn
        except TimeoutError as error:
            problem = f"Prometheus's reply was not read within {_HOLD_TIMEOUTS * seconds:.2g} s"
            fix = "with this namespace's share of the operator's CPU; lengthen the window, or group by fewer labels"
            raise SourceError("PrometheusTimeout", f"{problem} {fix}") from error
