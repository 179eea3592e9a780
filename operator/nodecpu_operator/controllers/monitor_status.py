"""Keeps each monitor's stored status as its target wants it, or says there why it has no target."""

import time

import msgspec

from nodecpu_core.api_paths import monitors_in
from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_core.verdict import MonitorStatus
from nodecpu_operator.runtime.monitor_cache import MonitorCache, MonitorFacts, pack_status, unpack_status
from nodecpu_operator.runtime.work_queue import WorkQueue
from nodecpu_operator.targets.registry import Refusal, Targets
from nodecpu_operator.targets.status_keeper import with_condition


class MonitorStatusController:
    def __init__(self, kube: KubeClient, monitors: MonitorCache, targets: Targets) -> None:
        self._kube = kube
        self._monitors = monitors
        self._targets = targets
        self._queue = WorkQueue("The status of monitor", self._reconcile)

    async def run(self) -> None:
        self._monitors.listeners.append(self._queue.add)
        self._targets.listeners.append(self._queue.add)
        await self._queue.run()

    def _packed_wanted(self, monitor: MonitorFacts) -> bytes | None:
        target = self._targets.get(monitor.key)
        if not isinstance(target, Refusal):
            return target.status.packed_wanted if target else None
        kept = monitor.status
        if not target.keeps_verdict:
            kept = MonitorStatus(conditions=[each for each in kept.conditions if each.type == "Ready"])
        return pack_status(with_condition(kept, target.condition, monitor.generation, time.time()))

    async def _reconcile(self, key: str) -> None:
        monitor = self._monitors.items.get(key)
        if not (monitor and (wanted := self._packed_wanted(monitor)) and wanted != monitor.packed_status):
            return
        path = f"{monitors_in(monitor.namespace)}/{monitor.name}"
        try:
            meta = await self._kube.replace_status(path, monitor.uid, unpack_status(wanted).wire())
        except ApiError as error:
            if error.outdated:
                return
            raise
        version = int(meta.resource_version)
        if meta.generation == monitor.generation:  # Otherwise this would hide the new spec's event from the cache.
            self._monitors.written(msgspec.structs.replace(monitor, version=version, packed_status=wanted))
