"""A proxy such as HTTPS_PROXY names."""

import asyncio
import contextlib
import ssl
import threading
from typing import Self

from tools.harness.control_plane import ControlPlane

# In the API server's certificate. Only the proxy knows where it is, so a client that reaches it went that way.
SERVER_BEHIND_PROXY = "https://kubernetes.default.svc:6443"


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with contextlib.closing(sink), contextlib.suppress(OSError):
        while chunk := await source.read(65_536):
            sink.write(chunk)


class TunnelProxy:
    """Every tunnel leads to the control plane. `heads` has each CONNECT request, and `status` is the answer to it."""

    def __init__(self, plane: ControlPlane, scheme: str = "http") -> None:
        self._plane, self._scheme = plane, scheme
        self.heads: list[str] = []
        self.status = 200

    def url(self, login: str = "") -> str:
        return f"{self._scheme}://{login}127.0.0.1:{self._port}"

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.CancelledError):
            self.heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(f"HTTP/1.1 {self.status} Proxy\r\n\r\n".encode())
            if self.status == 200:
                from_server, to_server = await asyncio.open_connection(self._plane.host, self._plane.port)
                await asyncio.gather(_copy(reader, to_server), _copy(from_server, writer))

    def __enter__(self) -> Self:
        tls = None
        if self._scheme == "https":
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            tls.load_cert_chain(self._plane.certificate_file, self._plane.key_file)
        started = threading.Event()

        async def serve() -> None:
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            server = await asyncio.start_server(self._tunnel, "127.0.0.1", 0, ssl=tls)
            self._port = server.sockets[0].getsockname()[1]
            started.set()
            await self._stop.wait()
            server.close()

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        self._thread.start()
        started.wait(10)
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)
