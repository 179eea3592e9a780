"""HTTP requests to servers that cannot be trusted: no redirects, and limits on time, size and CPU."""

import asyncio
import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Literal
from urllib.parse import quote

from nodecpu_operator.runtime import metrics
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.sampling.sources.connections import Connection, ConnectionPool, Endpoint
from nodecpu_operator.sampling.sources.http_errors import timed_out, unreachable
from nodecpu_operator.sampling.sources.http_reply import PIECE_BYTES, HttpReply
from nodecpu_operator.sampling.sources.reading import SourceError

ServerKind = Literal["pod", "agent"]

USER_AGENT = "nodecpu-operator"
_ACCEPT = {
    "pod": "text/plain;version=0.0.4,application/openmetrics-text;version=1.0.0;q=0.5,*/*;q=0.1",
    "agent": "application/json",
}
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")
# What is spent outside the pieces of work, which are timed: in the event loop, and on opening and closing sockets.
_WAIT_CPU_SECONDS = 25e-6
_CONNECTION_CPU_SECONDS = 100e-6
_YIELD_AFTER_CPU_SECONDS = 0.002
# A namespace's replies are read in turn, so each of a few hundred large ones is done only when nearly all are.
_PACED_TIMEOUTS = 3


class OutOfCpuError(SourceError):
    """The wait was for the namespace's allowance, and not for the server."""


class Fetcher:
    def __init__(self) -> None:
        self._pool = ConnectionPool()
        self._counters = {
            (kind, result): metrics.SCRAPES.labels(kind, result) for kind in _ACCEPT for result in ("ok", "error")
        }

    def close(self) -> None:
        self._pool.close()

    async def fetch(
        self,
        kind: ServerKind,
        host: str,
        port: int,
        path: str,
        allowance: CpuAllowance,
        seconds: float,
        feed: Callable[[bytes], object],
    ) -> float:
        """Pass the decompressed reply to `feed`, and return when it began, on the monotonic clock.

        The server has `seconds`. Waiting for the allowance, once the request is sent, can add three times as much.
        """
        result = "error"
        try:
            if allowance.overdrawn:
                await allowance.pace()
            exchange = _Exchange(self._pool, (host, port), _request(kind, host, port, path), allowance, seconds, feed)
            answered_at = await exchange.run()
            result = "ok"
        except TimeoutError as error:
            raise timed_out(port, seconds) from error
        except OSError as error:
            raise unreachable(port, error) from error
        finally:
            self._counters[kind, result].inc()
        return answered_at


@lru_cache(maxsize=256)
def _quoted(path: str) -> str:
    return _STRAY_PERCENT.sub("%25", quote(path.removeprefix("/"), safe="/?&=%:@!$'()*+,;", errors="replace"))


def _request(kind: ServerKind, host: str, port: int, path: str) -> bytes:
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return (
        f"GET /{_quoted(path)} HTTP/1.1\r\nHost: {authority}\r\nUser-Agent: {USER_AGENT}\r\n"
        f"Accept: {_ACCEPT[kind]}\r\nAccept-Encoding: gzip\r\n\r\n"
    ).encode()


class _Exchange:
    """One request and its reply."""

    def __init__(
        self,
        pool: ConnectionPool,
        endpoint: Endpoint,
        request: bytes,
        allowance: CpuAllowance,
        seconds: float,
        feed: Callable[[bytes], object],
    ) -> None:
        self._pool = pool
        self._endpoint = endpoint
        self._request = request
        self._allowance = allowance
        self._feed = feed
        self._max_paced_seconds = _PACED_TIMEOUTS * seconds
        self._deadline = time.monotonic() + seconds
        self._paced_seconds = 0.0
        self._unanswered = True

    async def run(self) -> float:
        if kept := self._pool.take(self._endpoint):
            try:
                return await self._run_on(kept)
            except (ConnectionError, SourceError):
                # The server may close an idle connection just as the request is on its way.
                if not self._unanswered:
                    raise
        self._allowance.charge(_CONNECTION_CPU_SECONDS)
        return await self._run_on(Connection(self._endpoint))

    async def _run_on(self, connection: Connection) -> float:
        reply, reusable = HttpReply(self._endpoint[1]), False
        try:
            self._allowance.charge(2 * _WAIT_CPU_SECONDS)
            await connection.send(self._request, self._deadline)
            await connection.wait_for_data(self._deadline)
            answered_at = time.monotonic()
            await self._read(connection, reply)
            reusable = reply.keeps_alive
            return answered_at
        finally:
            self._unanswered = not reply.received_bytes
            reply.close()
            self._pool.give_back(self._endpoint, connection, reusable=reusable)

    async def _read(self, connection: Connection, reply: HttpReply) -> None:
        unyielded_cpu_seconds = 0.0
        while reply.has_piece or not reply.ended:
            if unyielded_cpu_seconds > _YIELD_AFTER_CPU_SECONDS:
                if time.monotonic() > self._deadline:
                    raise TimeoutError
                unyielded_cpu_seconds = 0.0
                await asyncio.sleep(0)
            if self._allowance.overdrawn:
                await self._pace()
            started = time.thread_time()
            try:
                progressed = self._advance(connection, reply)
            finally:
                spent = time.thread_time() - started
                self._allowance.charge(spent)
            unyielded_cpu_seconds += spent
            if not progressed:
                self._allowance.charge(_WAIT_CPU_SECONDS)
                await connection.wait_for_data(self._deadline)
        reply.check_complete()

    def _advance(self, connection: Connection, reply: HttpReply) -> bool:
        """Do one piece of work, unless the server has sent nothing more."""
        if not reply.has_piece:
            data = connection.receive(PIECE_BYTES)
            if data is None:
                return False
            reply.receive(data)
        if reply.has_piece:
            self._feed(reply.next_piece())
        return True

    async def _pace(self) -> None:
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._max_paced_seconds - self._paced_seconds):
                await self._allowance.pace()
        except TimeoutError as error:
            why = "reading its namespace's pages takes more than that namespace's share of the operator's CPU"
            raise OutOfCpuError("Timeout", f"was not read in time, because {why}; lengthen the window") from error
        waited = time.monotonic() - started
        self._paced_seconds += waited
        self._deadline += waited
