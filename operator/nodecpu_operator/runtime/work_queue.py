"""The one kind of queue. A key in it means "look at this object again", never what changed."""

import asyncio
import logging
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable

from nodecpu_core.kube.client import ApiError, jittered
from nodecpu_operator.runtime.repeat_log import RepeatLog

log = logging.getLogger(__name__)

_WORKERS = 8
# A namespace's admission webhooks decide how long its writes take.
_WORKERS_FOR_A_NAMESPACE = 2
_MAX_BACKOFF_SECONDS = 30


class WorkQueue:
    """Keys are `name` or `namespace/name`. Each waits once, is never worked on twice at a time, and is tried again
    if `reconcile` raises. Namespaces take turns. Nothing starts while keys wait in the queue that it runs `after`.
    """

    def __init__(self, noun: str, reconcile: Callable[[str], Awaitable[None]], after: "WorkQueue | None" = None):
        self._noun = noun
        self._reconcile = reconcile
        self._after = after
        self._waiting: OrderedDict[str, OrderedDict[str, None]] = OrderedDict()
        self._busy: dict[str, bool] = {}  # True where the key was added again meanwhile
        self._busy_in: Counter[str] = Counter()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._failures: dict[str, int] = {}
        self._has_work, self._drained = asyncio.Event(), asyncio.Event()
        self._drained.set()
        self._failures_log = RepeatLog(log)

    def __contains__(self, key: str) -> bool:
        return key in self._busy or key in self._waiting.get(_namespace_of(key), ())

    @property
    def unfinished(self) -> set[str]:
        return {*self._busy, *self._failures}.union(*self._waiting.values())

    def add(self, key: str) -> None:
        if key in self._busy:
            self._busy[key] = True
            return
        if timer := self._timers.pop(key, None):
            timer.cancel()
        self._waiting.setdefault(_namespace_of(key), OrderedDict())[key] = None
        self._has_work.set()
        self._drained.clear()

    def add_in(self, seconds: float, key: str) -> None:
        if timer := self._timers.get(key):
            timer.cancel()
        self._timers[key] = asyncio.get_running_loop().call_later(seconds, self._add_when_due, key)

    def _add_when_due(self, key: str) -> None:
        del self._timers[key]
        self.add(key)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(_WORKERS):
                    workers.create_task(self._work_forever())
        finally:
            for timer in self._timers.values():
                timer.cancel()

    def _next(self) -> str | None:
        for namespace, keys in self._waiting.items():
            if not namespace or self._busy_in[namespace] < _WORKERS_FOR_A_NAMESPACE:
                key, _ = keys.popitem(last=False)
                if keys:
                    self._waiting.move_to_end(namespace)
                else:
                    del self._waiting[namespace]
                if not self._waiting:
                    self._drained.set()
                return key
        return None

    async def _work_forever(self) -> None:
        while True:
            await self._has_work.wait()
            if self._after:
                await self._after._drained.wait()
            if (key := self._next()) is None:
                self._has_work.clear()
                continue
            self._busy[key] = False
            self._busy_in += Counter([_namespace_of(key)])
            await self._attempt(key)
            self._busy_in -= Counter([_namespace_of(key)])
            if self._busy.pop(key):
                self.add(key)
            if self._waiting:
                self._has_work.set()
            await asyncio.sleep(0)

    async def _attempt(self, key: str) -> None:
        try:
            await self._reconcile(key)
            self._failures.pop(key, None)
        except Exception as error:
            self._failures_log.report("%s %s: %s", self._noun, key, error, unexpected=not isinstance(error, ApiError))
            self._failures[key] = failures = self._failures.get(key, 0) + 1
            self.add_in(jittered(min(_MAX_BACKOFF_SECONDS, 1.5 ** min(failures, 10) / 3)), key)
            if not (isinstance(error, ApiError) and 400 <= error.status < 500):
                await asyncio.sleep(jittered(0.5))  # In an outage, do not run through every key.


def _namespace_of(key: str) -> str:
    return key.rpartition("/")[0]
