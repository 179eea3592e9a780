"""Keeps a cache equal to one of the API server's collections: a list in pages, and then one watch after another."""

import asyncio
import contextlib
import logging
import math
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
    """Told of each step of the lists and watches of one kind, it knows for how long the cache has been stale."""

    def __init__(self, path: str) -> None:
        self.plural = path.rpartition("/")[2]
        self.loaded = asyncio.Event()
        self._healthy_until = time.monotonic()
        self._overdue_at = math.inf
        self._last_was_silent = self._brought_event = False
        self._most_pages = 0

    @property
    def down_seconds(self) -> float:
        """Negative while a watch is open."""
        return time.monotonic() - self._healthy_until

    @property
    def up_to_date(self) -> bool:
        return self.loaded.is_set() and self.down_seconds < 0

    def restart_clock(self) -> None:
        self._healthy_until = time.monotonic()

    def listed(self, pages: int) -> None:
        """A long list is no fault while it gets further than the tries before it did."""
        if pages > self._most_pages:
            self._most_pages = pages
            self.restart_clock()

    def opening(self) -> None:
        self._healthy_until = min(self._healthy_until, time.monotonic() + _REOPEN_SECONDS)
        self._note_end()

    def opened(self) -> None:
        """After a watch that fell silent, the next is not believed until something has come through it."""
        self._overdue_at, self._most_pages = time.monotonic() + WATCH_SECONDS + WATCH_GRACE_SECONDS, 0
        self._brought_event = False
        if not self._last_was_silent:
            self._healthy_until = self._overdue_at

    def heard(self) -> None:
        """The open watch has brought an event."""
        if self._overdue_at < math.inf:
            self._last_was_silent, self._healthy_until, self._brought_event = False, self._overdue_at, True

    def ended(self) -> None:
        """The other side has ended the watch. If that was at once and it brought nothing, it was no watch."""
        lasted_seconds = time.monotonic() - self._overdue_at + WATCH_SECONDS + WATCH_GRACE_SECONDS
        if self._brought_event or lasted_seconds > _REOPEN_SECONDS:
            self.heard()
        else:
            self._last_was_silent = True
            self.failed()

    def failed(self, status: int = 0) -> None:
        """An API server that asks for patience would ask another replica too."""
        if status == 429 or self.down_seconds < 0:
            self.restart_clock()
        self._note_end()

    def _note_end(self) -> None:
        self._last_was_silent |= time.monotonic() > self._overdue_at - 1
        self._overdue_at = math.inf


class _Versioned(msgspec.Struct):
    """Of an object's metadata, this decodes only the version."""

    metadata: ListMeta


class Watch:
    def __init__(self, kube: KubeClient, cache: WatchedCache) -> None:
        self._kube = kube
        self._cache = cache
        self._version: str | None = None
        self._must_list = False
        self._yield_at = 0.0
        self._failures_log = RepeatLog(log)
        self.health = WatchHealth(cache.path)

    def list_again(self) -> None:
        self._must_list = True

    async def run(self) -> None:
        while True:
            started = time.monotonic()
            try:
                if self._must_list:
                    self._version = None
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
        self._must_list, pages = False, 0
        async for page in self._kube.pages(self._cache.path, msgspec.Raw):
            if page.metadata.continue_token:
                self.health.listed(pages := pages + 1)
            for body in page.items or []:
                await self._take(None, body)
        self._cache.end_list()
        self.health.loaded.set()
        self._version = page.metadata.resource_version
        return self._version

    async def _follow(self, version: str) -> None:
        self.health.opening()
        events = self._kube.watch(self._cache.path, version, WATCH_SECONDS, self.health.opened)
        async with contextlib.aclosing(events):
            async for event in events:
                if event.type == "ERROR":  # Mostly 410 Gone. No other can be resumed from either.
                    self.health.failed()
                    self.list_again()
                    return
                self.health.heard()
                self._version = msgspec.json.decode(event.object, type=_Versioned).metadata.resource_version
                if event.type != "BOOKMARK":
                    await self._take(event.type, event.object)
        self.health.ended()

    async def _take(self, event: str | None, body: msgspec.Raw) -> None:
        try:
            self._cache.take(event, body)
        except Exception:  # One object must not stop the watch of all.
            self._failures_log.report("Cannot read one of the %s", self.health.plural, unexpected=True)
        if time.monotonic() > self._yield_at:
            await asyncio.sleep(0)
            self._yield_at = time.monotonic() + _YIELD_EVERY_SECONDS
