"""Announces each new finding with a Warning Event on its pod."""

import time

from nodecpu_core.formats import timestamp
from nodecpu_core.kube.client import KubeClient
from nodecpu_core.kube.objects import Stub
from nodecpu_operator.runtime.work_queue import WorkQueue
from nodecpu_operator.targets.registry import Targets
from nodecpu_operator.targets.target import Target


class PodEventController:
    def __init__(self, kube: KubeClient, targets: Targets) -> None:
        self._kube = kube
        self._targets = targets
        self._queue = WorkQueue("The Events of monitor", self._reconcile)

    async def run(self) -> None:
        self._targets.listeners.append(self._queue.add)
        await self._queue.run()

    async def _reconcile(self, key: str) -> None:
        """One Event at a time, so that a monitor with thousands takes turns with the others."""
        if not isinstance(target := self._targets.get(key), Target):
            return
        for name, finding in target.findings.items():
            if finding.cause not in ("Unexplained", target.announced.get(name)) and (
                pod := target.roster.pods.get(name)
            ):
                about = {"apiVersion": "v1", "kind": "Pod", "namespace": target.namespace, "name": name}
                now = timestamp(time.time())
                event = {
                    "metadata": {"generateName": f"{name[:200].rstrip('.-')}-"},
                    "involvedObject": about | {"uid": pod.state().uid},
                    "type": "Warning",
                    "reason": finding.cause,
                    "message": finding.evidence,
                    "source": {"component": "nodecpu-operator"},
                    "firstTimestamp": now,
                    "lastTimestamp": now,
                    "count": 1,
                }
                await self._kube.send("POST", f"/api/v1/namespaces/{target.namespace}/events", event, Stub)
                target.announced[name] = finding.cause
                self._queue.add(key)
                return
