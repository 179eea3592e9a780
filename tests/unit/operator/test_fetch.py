"""The fetcher against real sockets, on both event loops."""

import asyncio
import contextlib
import gzip
import random
import socket
import time
import tracemalloc
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st

from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.sampling.sources import connections
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.sampling.sources.http_reply import PIECE_BYTES, HttpReply
from nodecpu_operator.sampling.sources.reading import SourceError

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
GZIP = b"Content-Encoding: gzip\r\n"


def sized(body, headers=b""):
    return OK + headers + b"Content-Length: %d\r\n\r\n" % len(body) + body


def chunks(body, size):
    parts = [body[start : start + size] for start in range(0, len(body), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts, b""])


@pytest.fixture(params=[asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def run(request):
    """Runs a scenario, which is given a fetcher and a way to start servers."""

    async def with_fetcher(scenario):
        async with contextlib.AsyncExitStack() as stack:
            fetcher = stack.enter_context(contextlib.closing(Fetcher()))

            async def serve(reply, *, close=False):
                return await stack.enter_async_context(Server(fetcher, reply, close))

            await scenario(serve)

    return lambda scenario: request.param(with_fetcher(scenario))


class Server:
    """`reply` is what it sends for each request, or a coroutine function that is given the writer."""

    def __init__(self, fetcher, reply, close):
        self.fetcher, self.reply, self.close = fetcher, reply, close
        self.requests, self.writers, self.open = [], [], set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._handle, "127.0.0.1", 0, limit=2**24)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self.writers:
            writer.transport.abort()
        await until(lambda: not self.open)

    async def _handle(self, reader, writer):
        self.writers.append(writer)
        self.open.add(writer)
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            while not writer.is_closing():
                self.requests.append(await reader.readuntil(b"\r\n\r\n"))
                if isinstance(self.reply, bytes):
                    writer.write(self.reply)
                else:
                    await self.reply(writer)
                if self.close:
                    break
        self.open.discard(writer)

    async def get(self, path="/metrics", seconds=10, allowance=None, feed=None):
        body = bytearray()
        allowance = allowance or CpuAllowance(100)
        await self.fetcher.fetch("pod", "127.0.0.1", self.port, path, allowance, seconds, feed or body.extend)
        return body

    async def refusal(self, **options):
        with pytest.raises(SourceError) as refusal:
            await self.get(**options)
        return f"{refusal.value.reason}: {refusal.value}"


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.binary(max_size=8), st.sampled_from([1, 50, PIECE_BYTES])), min_size=1, max_size=3),
    st.booleans(),
    st.sampled_from(["sized", "chunked", "closed"]),
    st.sampled_from([7, 100, PIECE_BYTES]),
)
def test_any_body_in_any_framing_cut_anywhere(repeats, compressed, framing, step):
    parts = [text * times for text, times in repeats]
    sent, headers = (b"".join(map(gzip.compress, parts)), GZIP) if compressed else (b"".join(parts), b"")
    wire = {
        "sized": sized(sent, headers),
        "chunked": OK + headers + b"Transfer-Encoding: chunked\r\n\r\n" + chunks(sent, 61),
        "closed": b"HTTP/1.0 200 OK\r\n" + headers + b"\r\n" + sent,
    }[framing]
    reply, pieces = HttpReply(80), []
    for data in [wire[start : start + step] for start in range(0, len(wire), step)] + [b""] * (framing == "closed"):
        assert not reply.ended
        reply.receive(data)
        while reply.has_piece:
            pieces.append(reply.next_piece())
    reply.check_complete()
    assert (b"".join(pieces), reply.ended, reply.keeps_alive) == (b"".join(parts), True, framing != "closed")
    assert all(len(piece) <= PIECE_BYTES for piece in pieces)


@pytest.mark.parametrize(
    ("reply", "close", "opened"),
    [
        (sized(b"page"), False, 1),
        (CHUNKED + b"4\r\npage\r\n0\r\nTrailer: 1\r\n\r\n", False, 1),
        (b"HTTP/1.1 103 Early Hints\r\n\r\n" + sized(b"page"), False, 1),
        (sized(b"page"), True, 3),
        (sized(b"page", b"Connection: close\r\n"), False, 3),
        (sized(b"page") + sized(b"unasked"), False, 3),
        (b"HTTP/1.0 200 OK\r\n\r\npage", True, 3),
        (b"HTTP/1.1 200 OK\nContent-Type: text/plain\n\npage", True, 3),
    ],
)
def test_a_connection_is_used_again_only_where_that_is_safe(run, reply, close, opened):
    async def scenario(serve):
        server = await serve(reply, close=close)
        assert [await server.get() for _ in range(3)] == [b"page"] * 3
        assert len(server.writers) == opened

    run(scenario)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (b"", "Malformed: gave no complete HTTP reply"),
        (b"SSH-2.0-OpenSSH\r\n", "Malformed: gave no complete HTTP reply"),
        (sized(b"page")[:-1], "Malformed: gave no complete HTTP reply"),
        (CHUNKED + b"4\r\npage\r\n", "Malformed: gave no complete HTTP reply"),
        (sized(gzip.compress(b"page")[:-1], GZIP), "Malformed: gave no complete HTTP reply"),
        (sized(b"page", GZIP), "Malformed: gave no complete HTTP reply"),
        (OK + b"a:b\r\n" * 100_000, "Malformed: sends over 32 KiB of headers"),
        (CHUNKED + b"1\r\na\r\n0\r\nTrailer: " + b"x" * 500_000, "Malformed: sends over 32 KiB of headers"),
        (b"HTTP/1.1 100 Continue\r\n\r\n" * 20_000, "Malformed: sends over 32 KiB of headers"),
        (b"HTTP/1.1 302 Found\r\nLocation: /other\r\n\r\n", "BadStatus: answered with a redirect"),
        (b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n", "BadStatus: answered with an error"),
        (sized(gzip.compress(bytes(2**20)) * 33, GZIP), "TooLarge: serves over 32 MiB"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_refusals(run, reply, said):
    async def scenario(serve):
        server = await serve(reply, close=True)
        assert (await server.refusal()).startswith(said)
        assert len(server.requests) == 1

    run(scenario)


def test_servers_that_are_absent_silent_or_endless(run):
    async def dripping(writer):
        writer.write(OK + b"\r\n")
        while not writer.is_closing():
            writer.write(b"# more\n")
            await asyncio.sleep(0.01)

    async def scenario(serve):
        for reply in (b"", dripping):
            server = await serve(reply)
            assert await server.refusal(seconds=0.1) == f"Timeout: did not answer on port {server.port} within 0.1 s"
        with socket.socket() as not_listening:
            not_listening.bind(("127.0.0.1", 0))
            server.port = not_listening.getsockname()[1]
            assert await server.refusal() == f"Unreachable: cannot be reached on port {server.port}: Connection refused"

    run(scenario)


def test_a_kept_connection_that_went_stale_causes_no_lasting_error(run):
    async def scenario(serve):
        async def reply(writer):
            if writer is stale.writer:
                stale.action(writer)
            else:
                writer.write(sized(b"page"))

        stale, server = SimpleNamespace(writer=None), await serve(reply)
        await server.get()
        for stale.action in (lambda writer: writer.close(), lambda writer: writer.transport.abort()):
            stale.writer = server.writers[-1]
            assert await server.get() == b"page"

        stale.writer, stale.action = server.writers[-1], lambda writer: None
        assert (await server.refusal(seconds=0.05)).startswith("Timeout")
        assert await server.get() == b"page"

        server.writers[-1].write(b"HTTP/1.1 408 Request Timeout\r\n\r\n")
        await until(lambda: not server.open)
        assert await server.get() == b"page"

    run(scenario)


def test_a_path_stays_a_path(run):
    async def scenario(serve):
        server, generator = await serve(sized(b"")), random.Random(1)
        for path in ("/stats?format=prometheus&match=a%20b", "//x@127.0.0.1/metrics"):
            await server.get(path)
            assert server.requests[-1].startswith(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\n".encode())
        for length in (*range(50), 1_000_000):  # The last is too long to be sent at once.
            path = "/" + "".join(generator.choices(" \r\n\t\0#?%/\\:@xé", k=length))
            await server.get(path)
            line, *headers = server.requests[-1].decode("ascii").splitlines()
            _, sent, _ = line.split()
            assert (unquote(sent), "#" in sent, len(headers)) == (path, False, 5)

    run(scenario)


def test_a_full_pool_does_not_thrash_and_empties_when_unused(run, monkeypatch):
    monkeypatch.setattr(connections, "MAX_KEPT_CONNECTIONS", 3)
    monkeypatch.setattr(connections, "_SWEEP_SECONDS", 0.01)

    async def scenario(serve):
        servers = [await serve(sized(b"page")) for _ in range(5)]
        for server in servers * 4:
            await server.get()
        assert [len(server.writers) for server in servers] == [1, 1, 1, 4, 4]
        assert await asyncio.gather(*(servers[0].get() for _ in range(3))) == [b"page"] * 3
        await until(lambda: [len(server.open) for server in servers] == [1, 1, 1, 0, 0])
        monkeypatch.setattr(connections, "IDLE_SECONDS", 0)
        await until(lambda: not any(server.open for server in servers))

    run(scenario)


def test_a_cancelled_or_refused_read_closes_its_connection(run):
    def refuse(piece):
        raise SourceError("BadValue", "no")

    async def scenario(serve):
        server = await serve(sized(b"page")[:-1])
        assert await server.refusal(feed=refuse) == "BadValue: no"
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(server.get(), 0.05)
        await until(lambda: not server.open)

    run(scenario)


def test_waiting_for_cpu_is_not_held_against_the_server_and_buffers_nothing(run):
    async def scenario(serve):
        allowance, page = CpuAllowance(1), sized(bytes(2**23))
        seen = SimpleNamespace(bytes=0)

        async def reply(writer):
            writer.write(page)
            allowance.charge(1.2)
            tracemalloc.start()

        def feed(piece):
            seen.bytes += len(piece)
            if tracemalloc.is_tracing():
                ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/nodecpu_operator/*")])
                seen.held_bytes = sum(trace.size for trace in ours.traces)
                seen.unsent_bytes = server.writers[0].transport.get_write_buffer_size()
                tracemalloc.stop()

        server, started = await serve(reply), time.monotonic()
        try:
            await server.get(seconds=1, allowance=allowance, feed=feed)
            assert time.monotonic() - started > 1
            assert (seen.bytes, 0 < seen.held_bytes < 3 * PIECE_BYTES, seen.unsent_bytes > 0) == (2**23, True, True)
        finally:
            tracemalloc.stop()

    run(scenario)


def test_waiting_for_cpu_has_an_end(run):
    async def scenario(serve):
        async def reply(writer):
            writer.write(sized(b"page"))
            allowance.charge(60)

        allowance = CpuAllowance()
        assert "share of the operator's CPU" in await (await serve(reply)).refusal(seconds=0.2, allowance=allowance)

    run(scenario)


def test_the_work_of_feeding_is_charged(run):
    def work(piece):
        until_cpu_seconds = time.thread_time() + 0.02
        while time.thread_time() < until_cpu_seconds:
            pass

    async def scenario(serve):
        allowance = CpuAllowance(0.005)
        await (await serve(sized(b"page"))).get(allowance=allowance, feed=work)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(allowance.pace(), 0.3)

    run(scenario)
