"""TCP connections that are read only on request, so that a reply which must wait stays with its sender."""

import asyncio
import contextlib
import errno
import os
import resource
import socket
import time
from itertools import islice

Endpoint = tuple[str, int]

MAX_KEPT_CONNECTIONS = 6000
IDLE_SECONDS = 200.0
# For the requests in flight, and for the rest of the operator.
_RESERVED_FILES = 2560
# The kernel's buffers count towards the container's memory, and would otherwise grow to megabytes each.
_RECEIVE_BUFFER_BYTES = 48 * 1024
_SWEEP_SECONDS = 1.0
_CLOSED_IN_ONE_SWEEP = 200


class Connection:
    """A bare socket, because a transport reads 256 kB before it can be paused. Deadlines are monotonic times."""

    __slots__ = ("_loop", "_socket", "_waiter", "_watched", "closed", "idle_since")

    def __init__(self, endpoint: Endpoint) -> None:
        family = socket.AF_INET6 if ":" in endpoint[0] else socket.AF_INET
        socket.inet_pton(family, endpoint[0])  # A name would be looked up, which blocks.
        self._loop = asyncio.get_running_loop()
        self._socket = socket.socket(family)
        self._waiter: asyncio.Future[bool] | None = None
        self._watched = self.closed = False
        self.idle_since: float | None = None
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
        if (code := self._socket.connect_ex(endpoint)) not in (0, errno.EINPROGRESS):
            self.close()
            raise OSError(code, os.strerror(code))

    async def send(self, data: bytes, deadline: float) -> None:
        """Also waits for a new connection to be accepted."""
        while data:
            try:
                data = data[self._socket.send(data) :]
            except BlockingIOError:
                self._unwatch()
                self._loop.add_writer(self._socket.fileno(), self._wake, True)
                try:
                    await self._wait(deadline)
                finally:
                    self._loop.remove_writer(self._socket.fileno())

    async def wait_for_data(self, deadline: float) -> None:
        self._watch()
        await self._wait(deadline)

    def receive(self, max_bytes: int) -> bytes | None:
        """Empty once the server has closed, and None while there is nothing to read."""
        try:
            return self._socket.recv(max_bytes)
        except BlockingIOError:
            return None

    def rest(self) -> None:
        """From now until `idle_since` is cleared, it closes as soon as the server closes or sends anything."""
        self.idle_since = time.monotonic()
        self._watch()

    def close(self) -> None:
        self._unwatch()
        self._socket.close()
        self.closed = True

    async def _wait(self, deadline: float) -> None:
        self._waiter = self._loop.create_future()
        timer = self._loop.call_later(deadline - time.monotonic(), self._wake, False)
        try:
            if not await self._waiter:
                raise TimeoutError
        finally:
            self._waiter = None
            timer.cancel()

    def _wake(self, in_time: bool) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(in_time)

    def _watch(self) -> None:
        # It stays on from one request to the next, which saves several system calls each time.
        if not self._watched:
            self._loop.add_reader(self._socket.fileno(), self._on_readable)
            self._watched = True

    def _unwatch(self) -> None:
        if self._watched:
            self._loop.remove_reader(self._socket.fileno())
            self._watched = False

    def _on_readable(self) -> None:
        if self._waiter is not None:
            self._wake(True)
        elif self.idle_since is None:
            self._unwatch()  # Its reader is waiting for CPU time, and the loop would spin meanwhile.
        else:
            with contextlib.suppress(OSError):
                if self.receive(1) is None:
                    return
            self.close()


class ConnectionPool:
    """Keeps one connection to an endpoint, while there is room.

    A full pool evicts nothing. Endpoints are visited in a cycle, so the least recently used is the next one needed.
    """

    def __init__(self) -> None:
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._capacity = min(MAX_KEPT_CONNECTIONS, open_files - _RESERVED_FILES)
        # In the order of their last use. One that is in use keeps its place.
        self._kept: dict[Endpoint, Connection] = {}
        self._sweep_timer: asyncio.TimerHandle | None = None

    def take(self, endpoint: Endpoint) -> Connection | None:
        connection = self._kept.get(endpoint)
        if connection is None or connection.closed or connection.idle_since is None:
            return None
        connection.idle_since = None
        return connection

    def give_back(self, endpoint: Endpoint, connection: Connection, *, reusable: bool) -> None:
        kept = self._kept.get(endpoint)
        if kept is not None and (kept is connection or kept.closed):
            del self._kept[endpoint]
        if not reusable or endpoint in self._kept or len(self._kept) >= self._capacity:
            connection.close()
            return
        connection.rest()
        self._kept[endpoint] = connection
        if self._sweep_timer is None:
            self._sweep_later()

    def close(self) -> None:
        """Those in use are closed when they are given back."""
        self._capacity = 0
        if self._sweep_timer is not None:
            self._sweep_timer.cancel()
        for connection in self._kept.values():
            if connection.idle_since is not None:
                connection.close()
        self._kept.clear()

    def _sweep_later(self) -> None:
        self._sweep_timer = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)

    def _sweep(self) -> None:
        self._sweep_timer = None
        unused_since = time.monotonic() - IDLE_SECONDS
        for endpoint, connection in list(islice(self._kept.items(), _CLOSED_IN_ONE_SWEEP)):
            if connection.idle_since is not None and connection.idle_since < unused_since:
                self._kept.pop(endpoint).close()
        if self._kept:
            self._sweep_later()
