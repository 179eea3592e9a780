"""Everything that the leader knows of the cluster, and the watches that keep it so."""

import asyncio
import time
from collections.abc import Callable

import msgspec

from nodecpu_core.api_paths import NODES, PROFILES
from nodecpu_core.kube.client import KubeClient
from nodecpu_core.kube.credentials import Credentials
from nodecpu_core.profile_facts import profile_facts
from nodecpu_operator.runtime.monitor_cache import MonitorCache
from nodecpu_operator.runtime.node_facts import node_facts
from nodecpu_operator.runtime.object_cache import ObjectCache
from nodecpu_operator.runtime.pods.cache import PodCache
from nodecpu_operator.runtime.profile_watch import ProfileWatch
from nodecpu_operator.runtime.watch import Watch, WatchHealth

# With the 25 s that it takes to notice a silent watch, this stays within a minute.
_GIVE_UP_SECONDS = 30


class WatchLostError(Exception):
    """Another process may do better, since the API server answers this one's other requests."""


class Caches:
    def __init__(self, kube: KubeClient, credentials: Credentials, own_namespace: str) -> None:
        self.nodes = ObjectCache(NODES, lambda body: node_facts(msgspec.json.decode(body)))
        self.profiles = ObjectCache(PROFILES, lambda body: profile_facts(msgspec.json.decode(body)))
        self.monitors = MonitorCache()
        self.pods = PodCache(own_namespace)
        self._pod_watch = Watch(kube, self.pods)
        self._for_labels = Watch(kube, self.nodes), ProfileWatch(kube, credentials, self.profiles)
        self._for_targets = Watch(kube, self.monitors), self._pod_watch
        self._started: list[WatchHealth] = []

    @property
    def behind(self) -> list[str]:
        """The kinds that are not loaded yet, or whose watch is down."""
        watches = *self._for_labels, *self._for_targets
        return [each.health.plural for each in watches if not each.health.up_to_date]

    @property
    def has_nodes_and_profiles(self) -> bool:
        return all(watch.health.loaded.is_set() for watch in self._for_labels)

    async def wait_for_nodes_and_profiles(self) -> None:
        for watch in self._for_labels:
            await watch.health.loaded.wait()

    async def wait_for_all(self) -> None:
        for watch in (*self._for_labels, *self._for_targets):
            await watch.health.loaded.wait()

    async def run(self, api_server_answers: Callable[[], bool]) -> None:
        """Pods are listed last, so that labels never wait for them."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._supervise(api_server_answers))
            for watches in (self._for_labels, self._for_targets):
                for watch in watches:
                    watch.health.restart_clock()
                    self._started.append(watch.health)
                    tasks.create_task(watch.run())
                await self.wait_for_nodes_and_profiles()

    async def _supervise(self, api_server_answers: Callable[[], bool]) -> None:
        """An outage is no reason to end: that would lose every monitor's history, and help nobody."""
        outage_at = time.monotonic()
        while True:
            await asyncio.sleep(1)
            if not api_server_answers():
                outage_at = time.monotonic()
            for health in self._started:
                if min(health.down_seconds, time.monotonic() - outage_at) > _GIVE_UP_SECONDS:
                    raise WatchLostError(
                        f"cannot watch {health.plural} for {_GIVE_UP_SECONDS} s although the API server answers: "
                        "check the operator's ClusterRole, the CRDs, and any proxy on the way"
                    )
            if self.pods.has_room_for_those_left_out():
                self._pod_watch.list_again()
