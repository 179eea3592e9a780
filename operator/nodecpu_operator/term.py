"""The work of the leading replica, from when it takes the Lease until it stops or loses it."""

import asyncio
import logging
import time
from typing import Any

from nodecpu_core import names
from nodecpu_core.kube.client import ApiError, KubeClient, jittered
from nodecpu_core.kube.credentials import Credentials
from nodecpu_core.kube.objects import MONITORS, NODES, PROFILES
from nodecpu_core.profile_facts import profile_facts
from nodecpu_operator.controllers.labels.facts import node_facts
from nodecpu_operator.controllers.labels.reconciler import Labeler
from nodecpu_operator.runtime.repeat_log import RepeatLog
from nodecpu_operator.sampling.sources.agents import Agents
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.sampling.sources.prometheus import Prometheus
from nodecpu_operator.settings import Settings
from nodecpu_operator.store import Store
from nodecpu_operator.variance.collector import Sources
from nodecpu_operator.variance.facts import monitor_facts
from nodecpu_operator.variance.monitors import Monitors
from nodecpu_operator.watches import Watches

log = logging.getLogger(__name__)

_CHECK_SECONDS = 15
_RESTART_WATCHES_SECONDS = 45
_STUCK_SECONDS = 300


class Term:
    def __init__(self, settings: Settings, credentials: Credentials, kube: KubeClient, fetcher: Fetcher) -> None:
        self._credentials = credentials
        self._failures_log = RepeatLog(log)
        self._stalled_since: float | None = None
        self.kube = kube
        nodes, profiles = Store(NODES, node_facts), Store(PROFILES, profile_facts)
        monitors = Store(MONITORS, monitor_facts)
        self._stores: dict[str, Store[Any]] = {"nodes": nodes, names.PROFILES: profiles, names.MONITORS: monitors}
        agents = Agents(kube, fetcher, settings.namespace)
        self.sources = Sources(fetcher, Prometheus(settings, fetcher), agents, nodes, profiles)
        self.monitors = Monitors(kube, self.sources, monitors)
        self.loaded = False

    @property
    def stuck(self) -> bool:
        """Whether the watches stay dead although the API server answers. An outage alone is no reason to restart."""
        return self._stalled_since is not None and time.monotonic() - self._stalled_since > _STUCK_SECONDS

    async def run(self) -> None:
        watches = Watches(self._credentials, self._stores)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._check_forever(watches))
                await self._load()
                tasks.create_task(Labeler(self.kube, self.sources.nodes, self.sources.profiles).run())
                tasks.create_task(self.monitors.run())
        finally:
            watches.stop()

    async def _load(self) -> None:
        """kopf does not say when its first lists are done, so count against the API server."""
        for store in self._stores.values():
            while True:
                try:
                    if await store.complete(self.kube):
                        break
                    await asyncio.sleep(0.3)
                except ApiError as error:
                    self._failures_log.report("Cannot count %s: %s", store.path, error)
                    await asyncio.sleep(jittered(2))
        self.loaded = True
        log.info("Leading, with %s", ", ".join(f"{len(store.items)} {kind}" for kind, store in self._stores.items()))

    async def _check_forever(self, watches: Watches) -> None:
        """kopf reports neither what was deleted while a watch was down, nor a watch that never came back."""
        restarted_at = time.monotonic()
        while True:
            await asyncio.sleep(jittered(_CHECK_SECONDS))
            try:
                for store in self._stores.values():
                    await store.complete(self.kube)
            except ApiError as error:
                self._failures_log.report("Cannot check for deleted objects: %s", error)
                self._stalled_since = None
                continue
            self.sources.agents.keep_only(self.sources.nodes.items)
            if watches.overdue_seconds() < _RESTART_WATCHES_SECONDS:
                self._stalled_since = None
                continue
            self._stalled_since = self._stalled_since or time.monotonic()
            if time.monotonic() - restarted_at > _RESTART_WATCHES_SECONDS:
                log.warning("A watch is overdue although the API server answers; starting the watches again")
                restarted_at = time.monotonic()
                watches.restart()
