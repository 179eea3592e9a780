"""Keeps one runner going for each monitor."""

import asyncio
import logging
from dataclasses import dataclass

from pydantic import ValidationError

from nodecpu_core.kube.client import KubeClient
from nodecpu_core.monitor import MonitorSpec
from nodecpu_operator.store import Store
from nodecpu_operator.variance.collector import Sources
from nodecpu_operator.variance.facts import MonitorFacts
from nodecpu_operator.variance.flags import Flags
from nodecpu_operator.variance.runner import Runner
from nodecpu_operator.variance.share import Share

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Running:
    monitor: MonitorFacts
    runner: Runner
    task: asyncio.Task[None]


class Monitors:
    """Start it once the store is complete: a flag whose monitor is unknown gets cleared."""

    def __init__(self, kube: KubeClient, sources: Sources, store: Store[MonitorFacts]) -> None:
        self._kube = kube
        self._sources = sources
        self._store = store
        self._flags = Flags(kube)
        self._shares: dict[str, Share] = {}
        self.running: dict[str, Running] = {}

    async def run(self) -> None:
        self._store.on_change = self._follow
        try:
            for key in self._store.items:
                self._follow(key)
            await self._flags.sweep_forever()
        finally:
            self._store.on_change = lambda key: None
            for each in self.running.values():
                each.task.cancel()

    def _follow(self, key: str) -> None:
        monitor, running = self._store.items.get(key), self.running.get(key)
        if running:
            if monitor and (monitor.uid, monitor.generation) == (running.monitor.uid, running.monitor.generation):
                return
            self._stop(running)
        if monitor:
            self._start(monitor)

    def _start(self, monitor: MonitorFacts) -> None:
        share = self._shares.setdefault(monitor.namespace, Share())
        try:
            spec = MonitorSpec.model_validate_json(monitor.spec_json)
            runner = Runner(self._kube, self._sources, self._flags, share, monitor, spec)
        except ValidationError as error:
            log.error("Monitor %s is ignored; is its CRD from another release? %s", monitor.key, error.errors()[0])
            return
        self._flags.claim(monitor.namespace, monitor.name, None)
        others_starting = sum(each.runner.starting for each in self.running.values())
        self.running[monitor.key] = Running(monitor, runner, asyncio.create_task(runner.run(others_starting)))

    def _stop(self, running: Running) -> None:
        namespace, name = running.monitor.namespace, running.monitor.name
        running.task.cancel()
        del self.running[running.monitor.key]
        self._flags.withdraw(namespace, name)
        self._shares[namespace].release(name)
        # A namespace cannot shed its debt by editing its only monitor.
        in_use = {each.monitor.namespace for each in self.running.values()}
        self._shares = {key: share for key, share in self._shares.items() if key in in_use or share.in_debt}
