"""An aiohttp server on a thread of its own, for tests that are otherwise synchronous."""

import asyncio
import socket
import ssl
import threading
from typing import Self

from aiohttp import web


class BackgroundServer:
    """Answers on every loopback address and on no other, so that each simulated pod can have its own."""

    tls: ssl.SSLContext | None = None

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        raise NotImplementedError

    def __enter__(self) -> Self:
        listener = socket.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        listener.bind(("", 0))
        self.port = listener.getsockname()[1]
        started = threading.Event()

        async def serve():
            self.loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            server = web.Server(self.handle, access_log=None, handler_cancellation=True)
            runner = web.ServerRunner(server, shutdown_timeout=0.1)
            await runner.setup()
            await web.SockSite(runner, listener, ssl_context=self.tls, backlog=2048).start()
            started.set()
            await self._stop.wait()
            await runner.cleanup()

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        self._thread.start()
        started.wait(10)
        return self

    def __exit__(self, *_: object) -> None:
        self.loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)
