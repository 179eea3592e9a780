"""Writes each profile's status, once its Node has been labelled."""

import time

from msgspec.structs import replace

from nodecpu_core.api_paths import PROFILES
from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_operator.controllers.labels import rules
from nodecpu_operator.controllers.node_labels import NodeLabelController
from nodecpu_operator.runtime.caches import Caches
from nodecpu_operator.runtime.work_queue import WorkQueue


class ProfileStatusController:
    def __init__(self, kube: KubeClient, caches: Caches, labels: NodeLabelController) -> None:
        self._kube = kube
        self._nodes = caches.nodes
        self._profiles = caches.profiles
        self._labels = labels
        # Pods wait for labels and nothing waits for a status, so all labels go first.
        self.queue = WorkQueue("Profile", self._reconcile, after=labels.queue)
        labels.on_settled = self.queue.add

    async def run(self) -> None:
        await self.queue.run()

    async def _reconcile(self, name: str) -> None:
        profile = self._profiles.items.get(name)
        if profile is None or name in self._labels.queue:
            return
        status = rules.status_for(self._nodes.items.get(name), profile, self._labels.refusals.get(name), time.time())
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
        if meta.generation == profile.generation:  # Otherwise this would hide the new spec's event from the cache.
            self._profiles.written(replace(profile, version=int(meta.resource_version), status_json=status_json))
