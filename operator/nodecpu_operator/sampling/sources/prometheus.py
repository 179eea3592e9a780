"""Reads the metric from Prometheus, in one query a window however many pods there are."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from typing import Any

import msgspec

from nodecpu_core import units
from nodecpu_core.monitor import Metric
from nodecpu_core.units import TimeUnit
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.sampling.sources import promql
from nodecpu_operator.sampling.sources.prometheus_api import PrometheusApi
from nodecpu_operator.sampling.sources.prometheus_reply import PackedReadings, TotalsReply
from nodecpu_operator.sampling.sources.prometheus_stream import Envelope, Series, SeriesStream, append_within_limit
from nodecpu_operator.sampling.sources.query_turns import QueryTurn, QueryTurns
from nodecpu_operator.sampling.sources.reading import Reading, SourceError, family_name, missing_metric
from nodecpu_operator.settings import Settings

# What aiohttp spends on a request, and on receiving and decompressing each byte of its reply.
_REQUEST_CPU_SECONDS = 0.0005
_BYTE_CPU_SECONDS = 2e-9
_MAX_NAMES = 1000
_MAX_NAME_CHARACTERS = 256
_MAX_HELP_CHARACTERS = 1000


class _Metadata(msgspec.Struct):
    unit: str = ""
    help: str = ""


class Prometheus:
    """Make it within the event loop. Each namespace must always come with the same allowance."""

    def __init__(self, settings: Settings) -> None:
        self._namespace_label = settings.prometheus_namespace_label
        self._api = PrometheusApi(settings)
        self._turns = QueryTurns()

    async def aclose(self) -> None:
        await self._api.aclose()

    async def read(
        self,
        allowance: CpuAllowance,
        seconds: float,
        namespace: str,
        metric: Metric,
        pods: Collection[str],
        stated_unit: TimeUnit | None = None,
    ) -> Mapping[str, Reading | SourceError]:
        """Raises SourceError where the trouble is not with any one pod."""
        confined = self._namespace_label, namespace
        async with self._turns.turn(allowance, seconds) as turn:
            reply = TotalsReply(metric, pods, stated_unit)
            await self._query(turn, promql.totals_query(metric, confined), reply.add, lambda: reply.size_bytes)
            if not reply.has_samples:
                raise await self._explain_nothing(turn, metric, confined)
            packed = {}
            for pod in list(pods):
                async with _piece_of_work(allowance):
                    packed[pod] = reply.pack(pod)
                await turn.make_room(reply.size_bytes)
            return PackedReadings(packed)

    async def stated_unit(self, allowance: CpuAllowance, seconds: float, metric: Metric) -> TimeUnit | None:
        """The unit on the scraped pages. Metadata have no namespace, so all who serve this name must agree."""
        name = family_name(metric)
        # A counter that was scraped as OpenMetrics is listed without its ending.
        for listed in dict.fromkeys([name, name.removesuffix("_total")]):
            try:
                found = await self._metadata(allowance, seconds, listed)
            except (SourceError, ValueError):
                return None  # Not every server that answers PromQL keeps metadata.
            async with _piece_of_work(allowance):
                stated = {units.from_metadata(each.unit[:32], each.help[:_MAX_HELP_CHARACTERS]) for each in found}
            if stated:
                return stated.pop() if len(stated) == 1 else None
        return None

    async def _metadata(self, allowance: CpuAllowance, seconds: float, name: str) -> list[_Metadata]:
        reply = bytearray()
        async with self._turns.turn(allowance, seconds) as turn:
            await self._ask(turn, "metadata", lambda piece: append_within_limit(reply, piece), params={"metric": name})
        return msgspec.json.decode(reply, type=Envelope[dict[str, list[_Metadata]]]).data.get(name, [])

    async def _explain_nothing(self, turn: QueryTurn, metric: Metric, confined: promql.Matcher) -> SourceError:
        found: set[str] = set()

        def take(series: Series) -> None:
            name = series.metric.get("__name__", "")
            if name in (family_name(metric), f"{family_name(metric)}_sum"):
                found.add(family_name(metric))
            elif len(found) < _MAX_NAMES and len(name) <= _MAX_NAME_CHARACTERS:
                found.add(name.removesuffix("_sum"))

        await self._query(turn, promql.names_query(metric, confined), take)
        if family_name(metric) in found:
            return SourceError("NoMatchingSeries", "Prometheus has no series of it that matches metric.matchLabels")
        problem = missing_metric(metric, found)
        return SourceError(problem.reason, f"Prometheus, where {confined[0]} is {confined[1]}, {problem}")

    async def _query(
        self, turn: QueryTurn, query: str, take: Callable[[Series], None], kept_bytes: Callable[[], int] = lambda: 0
    ) -> None:
        stream = SeriesStream(take)
        try:
            await self._ask(
                turn, "query", stream.feed, kept_bytes, data={"query": query, "timeout": f"{turn.seconds:g}"}
            )
            async with _piece_of_work(turn.allowance):
                stream.finish()
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise SourceError("PrometheusError", "The reply is not Prometheus's; check prometheus.url") from error

    async def _ask(
        self,
        turn: QueryTurn,
        path: str,
        feed: Callable[[bytes], None],
        kept_bytes: Callable[[], int] = lambda: 0,
        **request: Any,
    ) -> None:
        await turn.allowance.pace()
        turn.allowance.charge(_REQUEST_CPU_SECONDS)
        async with contextlib.aclosing(self._api.pieces(path, turn.seconds, **request)) as pieces:
            async for piece in pieces:
                turn.allowance.charge(len(piece) * _BYTE_CPU_SECONDS)
                async with _piece_of_work(turn.allowance):
                    feed(piece)
                await turn.make_room(kept_bytes())


@contextlib.asynccontextmanager
async def _piece_of_work(allowance: CpuAllowance) -> AsyncIterator[None]:
    await asyncio.sleep(0)
    await allowance.pace()
    started = time.thread_time()
    try:
        yield
    finally:
        allowance.charge(time.thread_time() - started)
