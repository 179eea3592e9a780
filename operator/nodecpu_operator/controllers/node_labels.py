"""Writes each Node's labels until they match the rules in `labels/`."""

import logging
import time
from collections.abc import Callable

from msgspec.structs import replace

from nodecpu_core import names
from nodecpu_core.api_paths import NODES
from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_operator.controllers.labels import rules
from nodecpu_operator.controllers.labels.ceilings import make_of
from nodecpu_operator.controllers.labels.clocks import FleetClocks
from nodecpu_operator.runtime.caches import Caches
from nodecpu_operator.runtime.node_facts import OUR_LABELS, NodeFacts
from nodecpu_operator.runtime.work_queue import WorkQueue

log = logging.getLogger(__name__)

ABSENT_GRACE_SECONDS = 45


class NodeLabelController:
    """Run it once Nodes and profiles are loaded: half of them would look like a fleet without classes."""

    def __init__(self, kube: KubeClient, caches: Caches) -> None:
        self._kube = kube
        self._nodes = caches.nodes
        self._profiles = caches.profiles
        self._fleet = FleetClocks()
        self._absent_since: dict[str, float] = {}
        self.queue = WorkQueue("Node", self._reconcile)
        self.refusals: dict[str, str] = {}
        self.on_settled: Callable[[str], None] = lambda name: None
        """Called once a Node has its labels, or the API server has refused them."""

    async def run(self) -> None:
        for node in self._nodes.items.values():
            if node.labeled:
                self._fleet.record(node.key, node.labels)
        for profile in self._profiles.items.values():
            self._fleet.ceilings.learn(profile)
        self._nodes.listeners.append(self.queue.add)
        self._profiles.listeners.append(self._profile_changed)
        for name in sorted(self._nodes.items.keys() | self._profiles.items.keys()):
            self.queue.add(name)
        await self.queue.run()

    def _profile_changed(self, name: str) -> None:
        self.queue.add(name)
        if (profile := self._profiles.items.get(name)) and self._fleet.ceilings.learn(profile):
            for twin in self._profiles.items.values():
                if make_of(twin) == make_of(profile):
                    self.queue.add(twin.key)

    async def _reconcile(self, name: str) -> None:
        self.refusals.pop(name, None)
        try:
            await self._label(name)
        except ApiError as error:
            if error.status in (400, 403, 422):
                self.refusals[name] = str(error)
                self.on_settled(name)
            raise
        self.on_settled(name)

    async def _label(self, name: str) -> None:
        node, profile = self._nodes.items.get(name), self._profiles.items.get(name)
        if node is None or not node.labeled or profile:
            self._absent_since.pop(name, None)
        if node is None:
            self._fleet.record(name, {})
        elif profile:
            plan = rules.plan(node, profile, self._fleet, time.time())
            if plan.review_in_seconds is not None:
                self.queue.add_in(plan.review_in_seconds, name)
            if plan.labels is not None:
                await self._write(node, plan.labels, labeled=True)
        elif node.labeled and await self._profile_stays_absent(name):
            await self._write(node, {}, labeled=False)

    async def _profile_stays_absent(self, name: str) -> bool:
        left = self._absent_since.setdefault(name, time.monotonic()) + ABSENT_GRACE_SECONDS - time.monotonic()
        if left > 0:
            self.queue.add_in(left, name)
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
            if not error.outdated:
                raise
            await self._nodes.refresh(self._kube, node.key)
            self.queue.add(node.key)
            return
        self._nodes.written(replace(node, version=int(meta.resource_version), labels=labels, labeled=labeled))
        log.log(logging.INFO if node.labeled else logging.DEBUG, "Node %s: changed labels %s", node.key, changes)
