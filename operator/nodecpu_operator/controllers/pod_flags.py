"""Keeps each pod's flag, which is a label and two annotations, in line with all monitors' findings."""

import logging
from collections.abc import Mapping

from nodecpu_core import names
from nodecpu_core.api_paths import pods_in
from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_core.kube.objects import key_of
from nodecpu_operator.runtime.caches import Caches
from nodecpu_operator.runtime.pods.pod import PodFlag
from nodecpu_operator.runtime.work_queue import WorkQueue
from nodecpu_operator.targets.registry import Refusal, Targets
from nodecpu_operator.targets.target import Target

log = logging.getLogger(__name__)

_ECHO_SECONDS = 5
_NO_FLAG = PodFlag(None, None, None)


def choose(owner: str | None, claims: Mapping[str, PodFlag]) -> PodFlag:
    """A flag stays with its monitor for as long as that has a finding, so that two never fight."""
    return claims.get(owner or "") or claims.get(min(claims, default=""), _NO_FLAG)


class PodFlagController:
    """Run it once the caches are loaded: a flag whose monitor is unknown gets cleared."""

    def __init__(self, kube: KubeClient, caches: Caches, targets: Targets) -> None:
        self._kube = kube
        self._caches = caches
        self._targets = targets
        self._queue = WorkQueue("Pod", self._reconcile)
        # The version that our write gave a pod, until the cache has caught up with it.
        self._written: dict[str, int] = {}

    async def run(self) -> None:
        self._caches.pods.flag_listeners.append(self._queue.add)
        self._targets.listeners.append(self._monitor_changed)
        for key in self._caches.pods.flagged():
            self._queue.add(key)
        await self._queue.run()

    def _monitor_changed(self, key: str) -> None:
        namespace, _, name = key.partition("/")
        pods, target = self._caches.pods.namespace(namespace), self._targets.get(key)
        for pod in pods.flagged_by.get(name, set()).union(target.findings if isinstance(target, Target) else ()):
            self._queue.add(key_of(namespace, pod))

    async def _reconcile(self, key: str) -> None:
        namespace, _, name = key.partition("/")
        pod = self._caches.pods.namespace(namespace).by_name.get(name)
        state = pod and pod.state()
        if state and state.version < self._written.get(key, 0):
            self._queue.add_in(_ECHO_SECONDS, key)
            return
        self._written.pop(key, None)
        if not (pod and state):
            return
        flag, targets = state.flag or _NO_FLAG, self._targets.in_namespace(namespace)
        if pod.running and flag.monitor and self._is_left_alone(key_of(namespace, flag.monitor), name):
            return
        claims = {each.name: claim for each in targets.values() if (claim := each.flag_for(name, state.uid))}
        wanted = choose(flag.monitor, claims)
        if wanted == flag:
            return
        labels = {names.UNEVEN_CPU: wanted.cause}
        annotations = {names.EVIDENCE: wanted.evidence, names.FLAGGED_BY: wanted.monitor}
        try:
            meta = await self._kube.patch_metadata(f"{pods_in(namespace)}/{name}", state.uid, "", labels, annotations)
        except ApiError as error:
            if error.outdated:
                return  # It has gone, or another pod has its name.
            if 400 <= error.status < 429 and (target := targets.get(wanted.monitor or flag.monitor or "")):
                target.flag_refusal = f"{name}: {error}"
            raise
        self._written[key] = int(meta.resource_version)
        log.info("Pod %s: %s", key, f"{wanted.cause}: {wanted.evidence}" if wanted.cause else "flag cleared")

    def _is_left_alone(self, monitor: str, pod: str) -> bool:
        target = self._targets.get(monitor)
        if isinstance(target, Refusal):
            return target.keeps_verdict
        return target.leaves_flag_alone(pod) if target else monitor in self._caches.monitors.items
