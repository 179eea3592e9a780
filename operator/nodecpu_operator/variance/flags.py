"""Keeps the label and annotations of flagged pods in line with all monitors' findings."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nodecpu_core import names
from nodecpu_core.kube.client import ApiError, KubeClient, jittered
from nodecpu_core.kube.objects import PODS, Meta, Stub, key_of, pods_in
from nodecpu_operator.runtime.repeat_log import RepeatLog

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 60
_RETRY_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Claim:
    cause: str
    evidence: str


# What a monitor wants flagged, by pod UID. None until it has seen its pods and taken over their flags.
Claims = Mapping[str, Claim] | None


def choose(uid: str, owner: str | None, monitors: Mapping[str, Claims]) -> tuple[str, Claim] | None:
    """The flag that a pod should have. Its monitor keeps it for as long as it has a finding, so two never fight."""
    claims = {name: wanted[uid] for name, wanted in monitors.items() if wanted and uid in wanted}
    if not claims:
        return None
    name = owner if owner in claims else min(claims)
    return name, claims[name]


class Flags:
    def __init__(self, kube: KubeClient) -> None:
        self._kube = kube
        self._claims: dict[str, dict[str, Claims]] = {}
        self._sweep_now = asyncio.Event()
        self._failures_log = RepeatLog(log)

    def claim(self, namespace: str, monitor: str, claims: Claims) -> None:
        self._claims.setdefault(namespace, {})[monitor] = claims

    def withdraw(self, namespace: str, monitor: str) -> None:
        del self._claims[namespace][monitor]
        if not self._claims[namespace]:
            del self._claims[namespace]
        self.request_sweep()

    def request_sweep(self) -> None:
        self._sweep_now.set()

    async def settle(self, pods: Iterable[Meta]) -> str | None:
        """Write the pods whose flag is wrong. Returns the last refusal, if the API server made one."""
        refusal = None
        for pod in pods:
            try:
                await self._settle(pod)
            except ApiError as error:
                if not 400 <= error.status < 500:
                    raise
                if error.outdated:
                    self.request_sweep()
                else:
                    refusal = f"{pod.name}: {error}"
                    self._failures_log.report("Cannot flag or clear pod %s/%s", pod.namespace, refusal)
        return refusal

    async def sweep_forever(self) -> None:
        """Find flags on pods that no monitor looks at any more."""
        while True:
            self._sweep_now.clear()
            pause = _SWEEP_SECONDS
            try:
                flagged = await self._kube.cached(PODS, Stub, labelSelector=names.UNEVEN_CPU)
                await self.settle(stub.metadata for stub in flagged if not stub.metadata.deletion_timestamp)
            except ApiError as error:
                self._failures_log.report("Cannot check the flagged pods: %s", error)
                pause = _RETRY_SECONDS
            await asyncio.sleep(1)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._sweep_now.wait(), jittered(pause))

    async def _settle(self, pod: Meta) -> None:
        monitors = self._claims.get(pod.namespace, {})
        owner, cause = pod.annotations.get(names.FLAGGED_BY), pod.labels.get(names.UNEVEN_CPU)
        if owner in monitors and monitors[owner] is None:
            return
        chosen = choose(pod.uid, owner, monitors)
        monitor, wanted, evidence = (chosen[0], chosen[1].cause, chosen[1].evidence) if chosen else (None, None, None)
        if (owner, cause, pod.annotations.get(names.EVIDENCE)) == (monitor, wanted, evidence):
            return
        await self._kube.patch_metadata(
            f"{pods_in(pod.namespace)}/{pod.name}",
            pod.uid,
            pod.resource_version,
            {names.UNEVEN_CPU: wanted},
            {names.EVIDENCE: evidence, names.FLAGGED_BY: monitor},
        )
        log.info("Pod %s: %s", key_of(pod.namespace, pod.name), f"{wanted}: {evidence}" if chosen else "flag cleared")
