"""Runs kopf, which feeds the cache of profiles, and makes up for the ways in which it can fail.

kopf gets a thread and an event loop of its own. It cancels every task of the loop that it runs in, it ends on faults
that the operator must outlive, such as a passing 403, and after a 404 its shutdown may never end.
"""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable
from typing import Any

import aiohttp
import kopf

from nodecpu_core.kube.client import ApiError, KubeClient, jittered
from nodecpu_core.kube.credentials import Credentials
from nodecpu_core.kube.objects import Stub
from nodecpu_core.profile_facts import ProfileFacts
from nodecpu_operator import handlers
from nodecpu_operator.runtime.object_cache import ObjectCache
from nodecpu_operator.runtime.repeat_log import RepeatLog
from nodecpu_operator.runtime.watch import WATCH_SECONDS, WatchHealth

log = logging.getLogger(__name__)

_COUNT_EVERY_SECONDS = 15
# Longer than a watch on trial takes to end, and shorter than the operator waits before it gives up.
_RESTART_AFTER_SECONDS = 25
# After a failed request, kopf may pause for long, or never try again.
_MAX_PAUSE_SECONDS = 3
_SHUTDOWN_SECONDS = 2


class ProfileWatch:
    def __init__(self, kube: KubeClient, credentials: Credentials, cache: ObjectCache[ProfileFacts]) -> None:
        self._kube = kube
        self._credentials = credentials
        self._cache = cache
        self._loop = asyncio.get_running_loop()
        self._stopped = threading.Event()
        self._end_kopf: Callable[[], object] = lambda: None
        self._pages = 0
        self._restart_at = math.inf
        self._failures_log = RepeatLog(log)
        self.health = WatchHealth(cache.path)

    async def run(self) -> None:
        threading.Thread(target=self._run_kopf_forever, name="kopf", daemon=True).start()
        try:
            await self._count_forever()
        finally:
            self._stopped.set()
            with contextlib.suppress(RuntimeError):  # Its loop has closed already.
                self._end_kopf()

    async def _count_forever(self) -> None:
        """kopf says neither when its first list is done, nor what was deleted while its watch was down."""
        while True:
            try:
                count = await self._kube.count(self._cache.path)
                if len(self._cache.items) > count:
                    await self._drop_deleted()
                if len(self._cache.items) >= count:
                    self.health.loaded.set()
            except ApiError as error:
                self._failures_log.report("Cannot count the profiles: %s", error)
                await asyncio.sleep(jittered(2))
                continue
            if self.health.loaded.is_set():
                await asyncio.sleep(jittered(_COUNT_EVERY_SECONDS))
                continue
            count_again_at = time.monotonic() + 2
            while len(self._cache.items) < count and time.monotonic() < count_again_at:  # noqa: ASYNC110
                await asyncio.sleep(0.05)

    async def _drop_deleted(self) -> None:
        gone = dict(self._cache.items)
        async for page in self._kube.pages(self._cache.path, Stub):
            for stub in page.items or []:
                gone.pop(stub.metadata.name, None)
        for profile in gone.values():
            self._cache.receive("DELETED", profile)

    def _run_kopf_forever(self) -> None:
        # kopf logs every retry as an error. Failures that matter reach the log from here.
        if not log.isEnabledFor(logging.DEBUG):
            logging.getLogger("kopf").setLevel(logging.CRITICAL + 1)
        while not self._stopped.is_set():
            # Unlike asyncio.run, this does not wait for tasks that outlive their cancellation.
            with contextlib.closing(asyncio.new_event_loop()) as loop:
                loop.set_exception_handler(lambda _, context: log.debug("kopf: %s", context["message"]))
                try:
                    loop.run_until_complete(self._run_kopf())
                except Exception as error:
                    self._failures_log.report("Cannot watch the profiles: %r", error)
            self.health.failed()
            self._stopped.wait(jittered(2))

    async def _run_kopf(self) -> None:
        loop, end = asyncio.get_running_loop(), asyncio.Event()
        self._end_kopf = lambda: loop.call_soon_threadsafe(end.set)
        sessions: list[aiohttp.ClientSession] = []

        async def log_in() -> kopf.AiohttpSession:
            # After a 401, kopf goes on only if it is handed a session that it has not seen.
            await asyncio.sleep(jittered(2 * len(sessions)))
            sessions[:] = [self._credentials.session(self._note_reply)]
            return kopf.AiohttpSession(server=self._credentials.server, aiohttp_session=sessions[0])

        def on_profile(event: str | None, profile: ProfileFacts) -> None:
            if event:
                self.health.heard()
            self._loop.call_soon_threadsafe(self._cache.receive, event, profile)

        # kopf's own identity starts from the user's name, and a container's user has none.
        options: dict[str, Any] = {"identity": "nodecpu-operator", "clusterwide": True, "standalone": True}
        registry, settings = handlers.registry(log_in, on_profile), handlers.settings(WATCH_SECONDS)
        running = asyncio.create_task(kopf.operator(registry=registry, settings=settings, stop_flag=end, **options))
        started, self._restart_at = time.monotonic(), math.inf
        while not (running.done() or end.is_set() or self._stopped.is_set() or time.monotonic() > self._restart_at):
            await asyncio.wait([running], timeout=0.5)
            if min(self.health.down_seconds, time.monotonic() - started) > _RESTART_AFTER_SECONDS:
                break
        end.set()
        await asyncio.wait([running], timeout=_SHUTDOWN_SECONDS)
        for session in sessions:
            await session.close()
        if running.done():
            running.result()

    async def _note_reply(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        self.health.opening()
        self._restart_at = math.inf
        self._pages = self._pages + 1 if "continue" in request.url.query else 0
        try:
            response = await send(request)
        except aiohttp.ClientError:
            self._note_failure(0)
            raise
        if not response.ok:
            self._note_failure(response.status)
        elif "watch" in request.url.query:
            self.health.opened()
            response.content.on_eof(self.health.ended)
        else:
            self.health.listed(self._pages)
        return response

    def _note_failure(self, status: int) -> None:
        self.health.failed(status)
        if status != 429:
            self._restart_at = time.monotonic() + (0 if status == 404 else _MAX_PAUSE_SECONDS)
