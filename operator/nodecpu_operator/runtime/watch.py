"""Keeps a cache equal to one of the API server's collections: a list in pages, and then one watch after another."""

import asyncio
import contextlib
import logging
import time
from typing import Protocol

import msgspec

from nodecpu_core.kube.client import WATCH_GRACE_SECONDS, ApiError, KubeClient, jittered
from nodecpu_core.kube.objects import ListMeta
from nodecpu_operator.runtime.repeat_log import RepeatLog

log = logging.getLogger(__name__)

# A watch that has silently died is noticed only when it fails to end, so each is short.
WATCH_SECONDS = 20
_REOPEN_SECONDS = 2
_MAX_PAUSE_SECONDS = 4
_YIELD_EVERY_SECONDS = 0.005


class WatchedCache(Protocol):
    path: str

    def begin_list(self) -> None: ...

    def take(self, event: str | None, body: msgspec.Raw) -> None:
        """`event` is None for an object from a list."""

    def end_list(self) -> None:
        """Drop what was not listed."""


class WatchHealth:
    def __init__(self, path: str) -> None:
        self.plural = path.rpartition("/")[2]
        self.loaded = asyncio.Event()
        self._sound_until = time.monotonic()

    @property
    def down_seconds(self) -> float:
        """Negative while a watch is open."""
        return time.monotonic() - self._sound_until

    @property
    def up_to_date(self) -> bool:
        return self.loaded.is_set() and self.down_seconds < 0

    def opened(self) -> None:
        self._sound_until = time.monotonic() + WATCH_SECONDS + WATCH_GRACE_SECONDS

    def reopening(self) -> None:
        """The last watch has ended, and the next is asked for."""
        self._sound_until = min(self._sound_until, time.monotonic() + _REOPEN_SECONDS)

    def recovering(self) -> None:
        """No watch is open, but a list is under way or the API server has asked for patience."""
        self._sound_until = time.monotonic()

    def failed(self, status: int = 0) -> None:
        if status == 429 or self.down_seconds < 0:
            self.recovering()


class _Versioned(msgspec.Struct):
    """Of an object's metadata, this decodes only the version."""

    metadata: ListMeta


class Watch:
    def __init__(self, kube: KubeClient, cache: WatchedCache) -> None:
        self._kube = kube
        self._cache = cache
        self._version: str | None = None
        self._yield_at = 0.0
        self._failures_log = RepeatLog(log)
        self.health = WatchHealth(cache.path)

    def list_again(self) -> None:
        self._version = None

    async def run(self) -> None:
        while True:
            started = time.monotonic()
            try:
                await self._follow(self._version or await self._list())
            except Exception as error:
                status = error.status if isinstance(error, ApiError) else None
                self._failures_log.report("Cannot watch %s: %s", self.health.plural, error, unexpected=status is None)
                self.health.failed(status or 0)
                if status in (None, 404, 410):
                    self.list_again()
                await asyncio.sleep(jittered(min(_MAX_PAUSE_SECONDS, self.health.down_seconds / 2)))
            await asyncio.sleep(started + 1 - time.monotonic())  # Something between may end every watch at once.

    async def _list(self) -> str:
        self._cache.begin_list()
        async for page in self._kube.pages(self._cache.path, msgspec.Raw):
            if page.metadata.continue_token:
                self.health.recovering()
            for body in page.items or []:
                await self._take(None, body)
        self._cache.end_list()
        self.health.loaded.set()
        self._version = page.metadata.resource_version
        return self._version

    async def _follow(self, version: str) -> None:
        self.health.reopening()
        events = self._kube.watch(self._cache.path, version, WATCH_SECONDS, self.health.opened)
        async with contextlib.aclosing(events):
            async for event in events:
                if event.type == "ERROR":  # Mostly 410 Gone. No other can be resumed from either.
                    self.health.failed()
                    self.list_again()
                if self._version is None:
                    return
                self._version = msgspec.json.decode(event.object, type=_Versioned).metadata.resource_version
                if event.type != "BOOKMARK":
                    await self._take(event.type, event.object)

    async def _take(self, event: str | None, body: msgspec.Raw) -> None:
        try:
            self._cache.take(event, body)
        except Exception:  # One object must not stop the watch of all.
            self._failures_log.report("Cannot read one of the %s", self.health.plural, unexpected=True)
        if time.monotonic() > self._yield_at:
            await asyncio.sleep(0)
            self._yield_at = time.monotonic() + _YIELD_EVERY_SECONDS
