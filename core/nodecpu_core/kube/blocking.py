"""The full client, for programs that are not asynchronous."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from nodecpu_core.kube.client import KubeClient, RequestTimeouts
from nodecpu_core.kube.credentials import Credentials

T = TypeVar("T")


class BlockingClient:
    """Runs a `KubeClient` on a thread of its own, so any thread may call it, even one that has a running loop.

    The thread and its connections end when this object is dropped, or when the program exits.
    """

    def __init__(self, credentials: Credentials, timeouts: RequestTimeouts) -> None:
        async def connect() -> KubeClient:
            return KubeClient(credentials, timeouts=timeouts)

        self._loop = asyncio.new_event_loop()
        clients: list[KubeClient] = []
        thread = threading.Thread(target=_serve, args=(self._loop, clients), name="kube-client", daemon=True)
        thread.start()
        weakref.finalize(self, _stop, self._loop, thread)
        self._client = asyncio.run_coroutine_threadsafe(connect(), self._loop).result()
        clients.append(self._client)

    def call(self, request: Callable[[KubeClient], Coroutine[Any, Any, T]]) -> T:
        """Wait for one request, as in `call(lambda kube: kube.get(path, dict))`."""
        return asyncio.run_coroutine_threadsafe(request(self._client), self._loop).result()


def _serve(loop: asyncio.AbstractEventLoop, clients: list[KubeClient]) -> None:
    loop.run_forever()
    if unfinished := asyncio.all_tasks(loop):  # as after Ctrl-C
        for task in unfinished:
            task.cancel()
        loop.run_until_complete(asyncio.wait(unfinished))
    for client in clients:
        loop.run_until_complete(client.aclose())
    loop.close()


def _stop(loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    loop.call_soon_threadsafe(loop.stop)
    if thread is not threading.current_thread():  # The garbage collector can run on any thread.
        thread.join(timeout=1)
