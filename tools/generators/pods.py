"""Running pods as a real cluster stores them, about 5 kB each, from short plans that a simulator can also act out."""

import hashlib
import time
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from nodecpu_core import names
from tools.harness.client import Object

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_CONTAINERS = ("main", "proxy")
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
_STARTED = time.strftime("%FT%TZ", time.gmtime(time.time() - 86_400))
_TOKEN_MOUNT = {"name": "kube-api-access", "readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io/account"}
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
]
# Admission adds these on any update that finds them missing, which would turn a patch of labels into one of the spec.
_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for taint in ("not-ready", "unreachable")
]
_SETTINGS = [{"name": f"SETTING_{number}", "value": f"a-value-of-ordinary-length-{number}"} for number in range(6)]
_RESOURCES = {"requests": {"cpu": "1", "memory": "256Mi"}, "limits": {"memory": "512Mi"}}


class PodPlan(NamedTuple):
    namespace: str
    name: str
    uid: str
    labels: dict[str, str]
    owner_kind: str
    owner_name: str
    node: str
    ip: str
    container_ids: tuple[str, ...]


def _digest(*words: object) -> str:
    return hashlib.sha256(repr(words).encode()).hexdigest()


def _uid(*words: object) -> str:
    return str(uuid.UUID(_digest(*words)[:32], version=4))


def _suffix(length: int, *words: object) -> str:
    return "".join(_NAME_LETTERS[byte % len(_NAME_LETTERS)] for byte in bytes.fromhex(_digest(*words))[:length])


def plan_workload(
    namespace: str,
    app: str,
    places: Sequence[tuple[str, str]],
    *,
    kind: str = "Deployment",
    sidecar: bool = False,
    labels: dict[str, str] | None = None,
) -> list[PodPlan]:
    """A pod labelled `app=APP` for each (node, address). `kind` can also be StatefulSet or DaemonSet."""
    revision = _suffix(10, namespace, app)
    shared = {"app": app, "app.kubernetes.io/name": app, "app.kubernetes.io/version": "1.24.3", "team": namespace}
    owner = ("ReplicaSet", f"{app}-{revision}") if kind == "Deployment" else (kind, app)
    plans: dict[str, PodPlan] = {}
    for index, (node, ip) in enumerate(places):
        name = f"{app}-{index}" if kind == "StatefulSet" else f"{owner[1]}-{_suffix(5, revision, index)}"
        while name in plans:
            name = f"{owner[1]}-{_suffix(5, name, index)}"
        own = {"pod-template-hash" if kind == "Deployment" else "controller-revision-hash": revision}
        if kind == "StatefulSet":
            own |= {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(index)}
        uid = _uid(namespace, name)
        container_ids = tuple(_digest(uid, container) for container in _CONTAINERS[: 1 + sidecar])
        plans[name] = PodPlan(namespace, name, uid, shared | own | (labels or {}), *owner, node, ip, container_ids)
    return list(plans.values())


def _fields(*keys: str) -> Object:
    return {f"f:{key}": {} for key in keys}


def _managed_fields(plan: PodPlan, owner_uid: str, containers: list[Object]) -> list[Object]:
    metadata = _fields("generateName") | {
        "f:labels": _fields(*plan.labels),
        "f:ownerReferences": {f'k:{{"uid":"{owner_uid}"}}': {}},
    }
    spec = _fields("dnsPolicy", "enableServiceLinks", "restartPolicy", "schedulerName", "securityContext")
    spec["f:containers"] = {f'k:{{"name":"{each["name"]}"}}': _fields(*each) | _SETTING_FIELDS for each in containers}
    entry = {"operation": "Update", "apiVersion": "v1", "time": _STARTED, "fieldsType": "FieldsV1"}
    return [
        entry | {"manager": "kube-controller-manager", "fieldsV1": {"f:metadata": metadata, "f:spec": spec}},
        entry | {"manager": "kubelet", "subresource": "status", "fieldsV1": {"f:status": _STATUS_FIELDS}},
    ]


_SETTING_FIELDS = {"f:env": {f'k:{{"name":"{each["name"]}"}}': _fields("name", "value") for each in _SETTINGS}}
_STATUS_FIELDS = _fields("containerStatuses", "hostIP", "phase", "podIP", "podIPs", "startTime") | {
    "f:conditions": {f'k:{{"type":"{kind}"}}': _fields("lastTransitionTime", "status", "type") for kind in _CONDITIONS}
}


def pod_object(plan: PodPlan, port: int = 8080) -> Object:
    """Its first container has `port`, named `http`."""
    repository, owner_uid = f"example.com/{plan.namespace}/{plan.labels['app']}", _uid(plan.namespace, plan.owner_name)
    usual = {"image": f"{repository}:1.24.3", "env": _SETTINGS, "resources": _RESOURCES, "volumeMounts": [_TOKEN_MOUNT]}
    containers: list[Object] = [{"name": name} | usual for name in _CONTAINERS[: len(plan.container_ids)]]
    containers[0]["ports"] = [{"name": names.PORT_NAME, "containerPort": port, "protocol": "TCP"}]
    running = {"ready": True, "started": True, "restartCount": 0, "state": {"running": {"startedAt": _STARTED}}}
    running |= {"image": usual["image"], "imageID": f"{repository}@sha256:{_digest(repository)}"}
    owner = {"apiVersion": "apps/v1", "kind": plan.owner_kind, "name": plan.owner_name, "uid": owner_uid}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": plan.name,
            "generateName": f"{plan.owner_name}-",
            "namespace": plan.namespace,
            "uid": plan.uid,
            "generation": 1,
            "creationTimestamp": _STARTED,
            "labels": plan.labels,
            "annotations": {"kubectl.kubernetes.io/restartedAt": _STARTED},
            "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
            "managedFields": _managed_fields(plan, owner_uid, containers),
        },
        "spec": {
            "nodeName": plan.node,
            "serviceAccountName": "default",
            "tolerations": _TOLERATIONS,
            "containers": containers,
            "volumes": [{"name": _TOKEN_MOUNT["name"], "projected": {"sources": _TOKEN_SOURCES}}],
        },
        "status": {
            "phase": "Running",
            "qosClass": "Burstable",
            "startTime": _STARTED,
            "podIP": plan.ip,
            "podIPs": [{"ip": plan.ip}],
            "conditions": [{"type": kind, "status": "True", "lastTransitionTime": _STARTED} for kind in _CONDITIONS],
            "containerStatuses": [
                running | {"name": name, "containerID": f"containerd://{container_id}"}
                for name, container_id in zip(_CONTAINERS, plan.container_ids, strict=False)
            ],
        },
    }
