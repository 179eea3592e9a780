"""The whole pipeline, as the replica that holds the Lease runs it: caches, targets, rounds and controllers."""

import asyncio
import logging
from collections.abc import Callable

from nodecpu_core import names
from nodecpu_core.kube.client import KubeClient
from nodecpu_core.kube.credentials import Credentials
from nodecpu_operator.controllers.monitor_status import MonitorStatusController
from nodecpu_operator.controllers.node_labels import NodeLabelController
from nodecpu_operator.controllers.pod_events import PodEventController
from nodecpu_operator.controllers.pod_flags import PodFlagController
from nodecpu_operator.controllers.profile_status import ProfileStatusController
from nodecpu_operator.runtime import metrics
from nodecpu_operator.runtime.caches import Caches
from nodecpu_operator.sampling.collector import Sources
from nodecpu_operator.sampling.lanes import Lane, LaneCapacity
from nodecpu_operator.sampling.rounds import Rounds
from nodecpu_operator.sampling.sources.agents import Agents
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.sampling.sources.prometheus import Prometheus
from nodecpu_operator.settings import Settings
from nodecpu_operator.targets.registry import Targets

log = logging.getLogger(__name__)


class Leader:
    def __init__(self, settings: Settings, credentials: Credentials, kube: KubeClient) -> None:
        self._kube = kube
        self.caches = caches = Caches(kube, credentials, settings.namespace)
        self.fetcher = Fetcher()
        self.agents = Agents(self.fetcher, caches.pods, settings.namespace)
        capacity = LaneCapacity()
        rounds = Rounds(self.agents, caches.nodes.items.keys, settings.window_seconds, Lane("", capacity))
        self._sources = Sources(rounds, self.fetcher, Prometheus(settings), caches.pods, caches.nodes, caches.profiles)
        self.targets = Targets(caches.monitors, self._sources, capacity)
        self.loaded = False

    async def run(self, api_server_answers: Callable[[], bool]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.caches.run(api_server_answers))
                await self.caches.wait_for_nodes_and_profiles()
                self._start_labelling(tasks)
                await self.caches.wait_for_all()
                self._start_judging(tasks)
        finally:
            metrics.LABEL_BACKLOG.set_function(lambda: 0)
            self.fetcher.close()
            await self._sources.prometheus.aclose()

    def _start_labelling(self, tasks: asyncio.TaskGroup) -> None:
        labels = NodeLabelController(self._kube, self.caches)
        statuses = ProfileStatusController(self._kube, self.caches, labels)
        tasks.create_task(labels.run())
        tasks.create_task(statuses.run())
        metrics.LABEL_BACKLOG.set_function(lambda: len(labels.queue.unfinished | statuses.queue.unfinished))

    def _start_judging(self, tasks: asyncio.TaskGroup) -> None:
        kube, caches = self._kube, self.caches
        for part in (
            self._sources.rounds,
            MonitorStatusController(kube, caches.monitors, self.targets),
            PodFlagController(kube, caches, self.targets),
            PodEventController(kube, self.targets),
            self.targets,
        ):
            tasks.create_task(part.run())
        self.loaded = True
        counts = f"{len(caches.nodes.items)} nodes, {len(caches.profiles.items)} {names.PROFILES}"
        log.info(
            "Leading, with %s, %d pods, %d %s", counts, len(caches.pods), len(caches.monitors.items), names.MONITORS
        )
