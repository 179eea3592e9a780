"""Writes node labels and profile statuses until they match the rules."""

import asyncio
import logging
import time
from collections import OrderedDict

from msgspec.structs import replace

from nodecpu_core import names
from nodecpu_core.kube.client import ApiError, KubeClient, jittered
from nodecpu_core.kube.objects import NODES, PROFILES
from nodecpu_core.profile_facts import ProfileFacts
from nodecpu_operator.controllers.labels import rules
from nodecpu_operator.controllers.labels.ceilings import make_of
from nodecpu_operator.controllers.labels.clocks import FleetClocks
from nodecpu_operator.controllers.labels.facts import OUR_LABELS, NodeFacts
from nodecpu_operator.runtime import metrics
from nodecpu_operator.runtime.repeat_log import RepeatLog
from nodecpu_operator.store import Store

log = logging.getLogger(__name__)

WORKERS = 8
ABSENT_GRACE_SECONDS = 45
_MAX_BACKOFF_SECONDS = 30


class Labeler:
    """Start it once both stores are complete: a half-filled one would look like a fleet without classes."""

    def __init__(self, kube: KubeClient, nodes: Store[NodeFacts], profiles: Store[ProfileFacts]) -> None:
        self._kube = kube
        self._nodes = nodes
        self._profiles = profiles
        self._fleet = FleetClocks()
        # Pods wait for labels and nothing waits for a status, so the first queue always goes first.
        self._label_queue: OrderedDict[str, None] = OrderedDict()
        self._status_queue: OrderedDict[str, None] = OrderedDict()
        self._busy: dict[str, bool] = {}  # True where the node changed again meanwhile
        self._work = asyncio.Event()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._failures: dict[str, int] = {}
        self._refusals: dict[str, str] = {}
        self._absent_since: dict[str, float] = {}
        self._failures_log = RepeatLog(log)

    async def run(self) -> None:
        for node in self._nodes.items.values():
            if node.labeled:
                self._fleet.record(node.key, node.labels)
        for profile in self._profiles.items.values():
            self._fleet.ceilings.learn(profile)
        self._nodes.on_change, self._profiles.on_change = self._enqueue, self._profile_changed
        for name in sorted(self._nodes.items.keys() | self._profiles.items.keys()):
            self._enqueue(name)
        metrics.LABEL_BACKLOG.set_function(self._backlog)
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(WORKERS):
                    workers.create_task(self._work_forever())
        finally:
            metrics.LABEL_BACKLOG.set_function(lambda: 0)

    def _backlog(self) -> int:
        return len(self._label_queue) + len(self._status_queue) + len(self._failures)

    def _profile_changed(self, name: str) -> None:
        self._enqueue(name)
        if (profile := self._profiles.items.get(name)) and self._fleet.ceilings.learn(profile):
            for twin in self._profiles.items.values():
                if make_of(twin) == make_of(profile):
                    self._enqueue(twin.key)

    def _enqueue(self, name: str) -> None:
        if name in self._busy:
            self._busy[name] = True
            return
        if timer := self._timers.pop(name, None):
            timer.cancel()
        self._status_queue.pop(name, None)
        self._label_queue[name] = None
        self._work.set()

    def _enqueue_in(self, seconds: float, name: str) -> None:
        if timer := self._timers.get(name):
            timer.cancel()
        self._timers[name] = asyncio.get_running_loop().call_later(seconds, self._enqueue, name)

    async def _work_forever(self) -> None:
        while True:
            queue = self._label_queue or self._status_queue
            if not queue:
                self._work.clear()
                await self._work.wait()
                continue
            name, _ = queue.popitem(last=False)
            self._busy[name] = False
            try:
                if queue is self._label_queue:
                    await self._label(name)
                    self._status_queue[name] = None
                else:
                    await self._report(name)
                    if name not in self._refusals:
                        self._failures.pop(name, None)
            except Exception as error:
                self._retry_later(name, error)
                if not (isinstance(error, ApiError) and 400 <= error.status < 500):
                    await asyncio.sleep(jittered(0.5))  # In an outage, do not run through the whole fleet.
            if self._busy.pop(name):
                self._enqueue(name)
            await asyncio.sleep(0)

    def _retry_later(self, name: str, error: Exception) -> None:
        self._failures_log.report("Node %s: %s", name, error, unexpected=not isinstance(error, ApiError))
        self._failures[name] = failures = self._failures.get(name, 0) + 1
        self._enqueue_in(jittered(min(_MAX_BACKOFF_SECONDS, 1.5 ** min(failures, 10) / 3)), name)

    async def _label(self, name: str) -> None:
        node, profile = self._nodes.items.get(name), self._profiles.items.get(name)
        self._refusals.pop(name, None)
        if node is None or not node.labeled or profile:
            self._absent_since.pop(name, None)
        if node is None:
            self._fleet.record(name, {})
        elif profile:
            plan = rules.plan(node, profile, self._fleet, time.time())
            if plan.review_in_seconds is not None:
                self._enqueue_in(plan.review_in_seconds, name)
            if plan.labels is not None:
                await self._write(node, plan.labels, labeled=True)
        elif node.labeled and await self._profile_stays_absent(name):
            await self._write(node, {}, labeled=False)

    async def _profile_stays_absent(self, name: str) -> bool:
        left = self._absent_since.setdefault(name, time.monotonic()) + ABSENT_GRACE_SECONDS - time.monotonic()
        if left > 0:
            self._enqueue_in(left, name)
            return False
        await self._profiles.refresh(self._kube, name)
        return name not in self._profiles.items

    async def _write(self, node: NodeFacts, labels: dict[str, str], *, labeled: bool) -> None:
        self._fleet.record(node.key, labels)
        changes = {key: labels.get(key) for key in OUR_LABELS if labels.get(key) != node.labels.get(key)}
        if not changes and labeled == node.labeled:
            return
        mark = {names.LABELED: "true" if labeled else None}
        try:
            meta = await self._kube.patch_metadata(f"{NODES}/{node.key}", node.uid, str(node.version), changes, mark)
        except ApiError as error:
            if error.outdated:
                await self._nodes.refresh(self._kube, node.key)
                self._enqueue(node.key)
            elif error.status in (400, 403, 422):
                self._refusals[node.key] = str(error)
                self._retry_later(node.key, error)
            else:
                raise
            return
        self._nodes.written(replace(node, version=int(meta.resource_version), labels=labels, labeled=labeled))
        log.log(logging.INFO if node.labeled else logging.DEBUG, "Node %s: changed labels %s", node.key, changes)

    async def _report(self, name: str) -> None:
        profile = self._profiles.items.get(name)
        if profile is None:
            return
        status = rules.status_for(self._nodes.items.get(name), profile, self._refusals.get(name), time.time())
        status_json = status.model_dump_json(exclude_none=True)
        if status_json == profile.status_json:
            return
        try:
            meta = await self._kube.replace_status(f"{PROFILES}/{name}", profile.uid, status.wire())
        except ApiError as error:
            if not error.outdated:
                raise
            await self._profiles.refresh(self._kube, name)
            return
        self._profiles.written(replace(profile, version=int(meta.resource_version), status_json=status_json))
