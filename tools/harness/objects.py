"""Nodes and Pods with the status that a kubelet would give them, and the two custom resources."""

import uuid

from nodecpu_core import names
from tools.harness.client import NODES, PROFILES, Client, Object, monitors, pods

_READY = [{"type": "Ready", "status": "True"}]


def ensure_namespace(api: Client, name: str) -> None:
    if not api.find(f"/api/v1/namespaces/{name}"):
        api.create("/api/v1/namespaces", {"metadata": {"name": name}})


def make_node(
    api: Client, name: str, *, labels: dict[str, str] | None = None, boot_id: str | None = None, cpus: int = 4
) -> Object:
    """A Ready Node. One for a real agent needs this machine's boot ID, which `Installation.add_node` gives it."""
    capacity = {"cpu": str(cpus), "memory": "16Gi", "pods": "110"}
    node = {
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"} | (labels or {}),
        },
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": _READY,
            "nodeInfo": {"bootID": boot_id or str(uuid.uuid4())},
        },
    }
    return api.create(NODES, node)


def make_pod(
    api: Client,
    name: str,
    node: str,
    *,
    namespace: str = "default",
    labels: dict[str, str] | None = None,
    ip: str = "127.0.0.1",
    port: int | None = None,
    spec: Object | None = None,
    metadata: Object | None = None,
) -> Object:
    """A Running, Ready pod, whose `port` is named `http`. `spec` and `metadata` replace top-level keys."""
    ports = [{"name": names.PORT_NAME, "containerPort": port}] if port else []
    pod = {
        "metadata": {"name": name, "labels": labels or {}} | (metadata or {}),
        "spec": {"nodeName": node, "containers": [{"name": "main", "image": "none", "ports": ports}]} | (spec or {}),
    }
    return mark_running(api, api.create(pods(namespace), pod), ip)


def mark_running(api: Client, pod: Object, ip: str = "127.0.0.1") -> Object:
    started = pod["metadata"]["creationTimestamp"]
    containers = [
        {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "containerID": f"containerd://{uuid.uuid4().hex * 2}",
            "ready": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": started}},
        }
        for container in pod["spec"]["containers"]
    ]
    status = {"phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}], "startTime": started, "conditions": _READY}
    path = f"{pods(pod['metadata']['namespace'])}/{pod['metadata']['name']}/status"
    return api.patch(path, {"status": status | {"containerStatuses": containers}})


def profile_for(node: Object, **spec: object) -> Object:
    """A profile that belongs to this Node and its boot. `spec` replaces top-level keys."""
    owner = {"apiVersion": "v1", "kind": "Node", "name": node["metadata"]["name"], "uid": node["metadata"]["uid"]}
    least = {"bootID": node["status"]["nodeInfo"]["bootID"], "cpu": {"logicalCPUs": 4}, "pmu": {"level": "none"}}
    return {
        "apiVersion": names.API_VERSION,
        "kind": "NodeCpuProfile",
        "metadata": {"name": owner["name"], "ownerReferences": [owner]},
        "spec": least | spec,
    }


def make_profile(api: Client, node: Object, **spec: object) -> Object:
    return api.create(PROFILES, profile_for(node, **spec))


def make_monitor(api: Client, name: str, *, namespace: str = "default", **spec: object) -> Object:
    """By default it reads `message_processing_seconds` from the `http` port of pods labelled `app=NAME`."""
    usual = {
        "selector": {"matchLabels": {"app": name}},
        "metric": {"name": "message_processing_seconds", "port": names.PORT_NAME},
        "window": "1s",
    }
    monitor = {"apiVersion": names.API_VERSION, "kind": "ProcessingTimeMonitor", "metadata": {"name": name}}
    return api.create(monitors(namespace), monitor | {"spec": usual | spec})
