"""Stands between a daemon and the real API server, and misbehaves on request."""

import asyncio
import contextlib
import ssl
import time
from collections.abc import Callable

import aiohttp
from aiohttp import web
from yarl import URL

from tools.harness.background_server import BackgroundServer
from tools.harness.control_plane import ControlPlane

HANG = 0
_PASSED_ON = ("Authorization", "Accept", "Content-Type")


class FaultProxy(BackgroundServer):
    """`fault` sees each request, and returns a status to answer with, HANG, or None to let it through."""

    def __init__(self, plane: ControlPlane) -> None:
        self._upstream = plane.url
        self._trust = ssl.create_default_context(cafile=plane.ca_file)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(plane.certificate_file, plane.key_file)
        self.fault: Callable[[web.BaseRequest], int | None] = lambda request: None
        self.retry_after_seconds = 2
        self.seen: list[tuple[float, str, str]] = []
        self._watches: set[asyncio.BaseTransport] = set()
        self._silenced: set[asyncio.BaseTransport] = set()

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    def fail_with(self, status: int | None) -> None:
        """Treat every request alike from now on, and end the watches that are open."""
        self.fault = lambda request: status
        self.drop_watches()

    def drop_watches(self) -> None:
        for transport in list(self._watches):
            self.loop.call_soon_threadsafe(transport.abort)

    def silence_watches(self) -> None:
        """The watches that are open stay open, and neither deliver anything more nor end."""
        self._silenced = set(self._watches)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.seen.append((time.monotonic(), request.method, request.path))
        while (status := self.fault(request)) == HANG:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        if status:
            failure = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": status, "message": "injected"}
            headers = {"Retry-After": str(self.retry_after_seconds)} if status == 429 else {}
            return web.json_response(failure, status=status, headers=headers)
        transport = request.transport
        if "watch" in request.query:
            self._watches.add(transport)
        response = web.StreamResponse()
        try:
            with contextlib.suppress(aiohttp.ClientError, ConnectionError):
                return await self._forward(request, response)
            transport.abort()
            return response
        finally:
            self._watches.discard(transport)

    async def _forward(self, request: web.BaseRequest, response: web.StreamResponse) -> web.StreamResponse:
        url = URL(self._upstream + request.raw_path, encoded=True)
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        body, forever = await request.read() or None, aiohttp.ClientTimeout()
        async with (
            aiohttp.ClientSession(timeout=forever) as session,
            session.request(request.method, url, headers=headers, data=body, ssl=self._trust) as reply,
        ):
            response.set_status(reply.status)
            response.content_type = reply.content_type
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await self._hang_if_silenced(request)
                await response.write(chunk)
        await self._hang_if_silenced(request)
        return response

    async def _hang_if_silenced(self, request: web.BaseRequest) -> None:
        if request.transport in self._silenced:
            await asyncio.Event().wait()
