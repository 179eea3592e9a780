"""The Event that announces a finding."""

from nodecpu_core.formats import timestamp
from nodecpu_core.kube.client import KubeClient
from nodecpu_core.kube.objects import Meta, Stub


async def warn(kube: KubeClient, pod: Meta, reason: str, message: str, now: float) -> None:
    event = {
        "metadata": {"generateName": f"{pod.name[:200].rstrip('.-')}-"},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": pod.namespace,
            "name": pod.name,
            "uid": pod.uid,
        },
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": "nodecpu-operator"},
        "firstTimestamp": timestamp(now),
        "lastTimestamp": timestamp(now),
        "count": 1,
    }
    await kube.send("POST", f"/api/v1/namespaces/{pod.namespace}/events", event, Stub)
