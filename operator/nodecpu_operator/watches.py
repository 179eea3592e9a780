"""All of kopf: what is watched, with which settings.

kopf gets a thread and an event loop of its own. It takes over the signals and cancels every task of the loop that it
runs in, and it ends on faults that the operator must outlive, such as a passing 403.
"""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import aiohttp
import kopf

from nodecpu_core import names
from nodecpu_core.kube.client import PAGE_SIZE, jittered
from nodecpu_core.kube.credentials import Credentials
from nodecpu_operator.runtime.repeat_log import RepeatLog
from nodecpu_operator.store import Store

log = logging.getLogger(__name__)

_RESOURCES = {
    "nodes": ("", "v1"),
    names.PROFILES: (names.GROUP, names.VERSION),
    names.MONITORS: (names.GROUP, names.VERSION),
}
_WATCH_SECONDS = 40


class _NoDiffs(kopf.AnnotationsDiffBaseStorage):
    """kopf copies each object to compare it with its last version, which only its stateful handlers need."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.process.ultimate_exiting_timeout = None
    settings.queueing.idle_timeout = 0.01
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.server_timeout = _WATCH_SECONDS
    settings.watching.client_timeout = _WATCH_SECONDS + 10
    settings.watching.reconnect_backoff = jittered(1)
    settings.networking.request_timeout = 30
    settings.networking.error_backoffs = [jittered(seconds) for seconds in (1, 1, 2, 3, 5, 8)]
    return settings


class Watches:
    """Feeds each store, by its resource's plural name, on the event loop that made this object."""

    def __init__(self, credentials: Credentials, stores: Mapping[str, Store[Any]]) -> None:
        self._credentials = credentials
        self._stores = stores
        self._loop = asyncio.get_running_loop()
        self._opened_at = dict.fromkeys(stores, time.monotonic())
        self._stopped = threading.Event()
        self._end_run: Callable[[], object] = lambda: None
        threading.Thread(target=self._supervise, name="kopf", daemon=True).start()

    def overdue_seconds(self) -> float:
        """For how long some watch has been overdue. A sound one is opened anew each time that it expires."""
        return time.monotonic() - min(self._opened_at.values()) - _WATCH_SECONDS

    def restart(self) -> None:
        with contextlib.suppress(RuntimeError):  # That run's loop has closed already.
            self._end_run()

    def stop(self) -> None:
        self._stopped.set()
        self.restart()

    def _supervise(self) -> None:
        # kopf logs every retry as an error. Failures that matter reach the log from here and from the Lease.
        if not log.isEnabledFor(logging.DEBUG):
            logging.getLogger("kopf").setLevel(logging.CRITICAL + 1)
        trouble = RepeatLog(log)
        while not self._stopped.is_set():
            try:
                asyncio.run(self._run())
            except Exception as error:
                trouble.report("The watches failed, and will start again: %r", error)
            self._stopped.wait(jittered(2))

    async def _run(self) -> None:
        loop, end = asyncio.get_running_loop(), asyncio.Event()
        self._end_run = lambda: loop.call_soon_threadsafe(end.set)
        if self._stopped.is_set():
            return
        registry = kopf.OperatorRegistry()
        logins = 0

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            # After a 401, kopf goes on only if it is handed a session that it has not seen.
            nonlocal logins
            await asyncio.sleep(jittered(min(logins, 3)))
            logins += 1
            session = self._credentials.session(self._note_watch)
            return kopf.AiohttpSession(server=self._credentials.server, aiohttp_session=session)

        for plural, (group, version) in _RESOURCES.items():

            @kopf.on.event(group, version, plural, id=plural, param=self._stores[plural], registry=registry)
            async def forward(*, event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
                self._loop.call_soon_threadsafe(param.receive, event["type"], param.extract(event["object"]))

        # kopf's own identity starts from the user's name, and a container's user has none.
        identity: Any = "nodecpu-operator"
        await kopf.operator(
            registry=registry, settings=_settings(), identity=identity, clusterwide=True, standalone=True, stop_flag=end
        )

    async def _note_watch(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        response = await send(request)
        if response.ok and "watch" in request.url.query:
            self._opened_at[request.url.name] = time.monotonic()
        return response
